find_package(doctest REQUIRED)
find_package(rapidcheck REQUIRED)

add_compile_options(-O0) # the time goes into compiling the tests, and into the libraries that they call
add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest)

# One doctest program per layer, from the C++ files in its folder here.
foreach(layer gdbproto cpu targets stub)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources)
    add_executable(${layer}_tests ${sources})
    target_link_libraries(${layer}_tests PRIVATE ${layer} test_main rapidcheck)
    add_test(NAME ${layer} COMMAND ${layer}_tests)
  endif()
endforeach()
include(cpu/differential/oracles.cmake)
include(cpu/engine/workloads.cmake)

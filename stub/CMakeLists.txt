find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples ${PROJECT_BINARY_DIR}/examples)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/stub/main.cpp$")
add_library(stub STATIC ${sources})
target_link_libraries(stub PUBLIC targets gdbproto PRIVATE examples CLI11::CLI11 nlohmann_json::nlohmann_json)
# CLI11 runs once, and takes far longer to optimise than that.
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS EMUSTUB_VERSION="${PROJECT_VERSION}")

add_executable(emustub main.cpp)
target_link_libraries(emustub PRIVATE stub)

install(TARGETS emustub)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)

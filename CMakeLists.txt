cmake_minimum_required(VERSION 3.25)
# clang keeps the templates of a precompiled header instantiated, where gcc does that again for each file, and so takes
# half as long again. The build needs clang anyway, for the Windows guests' DLLs.
if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  set(CMAKE_CXX_COMPILER clang++)
endif()
project(emustub VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF) # GNU mode defines `linux` and `mips` as macros
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

option(BUILD_TESTING "Build the tests" ON)
option(EMUSTUB_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(EMUSTUB_FUZZ "Also build with libFuzzer's coverage, which makes everything much slower" OFF)
string(COMPARE EQUAL "${CMAKE_SYSTEM_PROCESSOR}" x86_64 host_is_x86_64)
option(EMUSTUB_JIT "Build the JIT, which needs an x86-64 host" ${host_is_x86_64})

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

# A switch that misses a value is an error, so that a new CPU cannot pass a seam unseen (cpu/model.hpp).
add_compile_options(-Wall -Wextra -Wshadow -Werror=switch -Wno-missing-field-initializers)
include_directories(${PROJECT_SOURCE_DIR})
if(NOT host_is_x86_64)
  add_compile_options(-fsigned-char -ffp-contract=off) # as there, since a recording must replay on any host
endif()
if(EMUSTUB_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(EMUSTUB_SANITIZE)
  add_link_options(-fsanitize=address,undefined)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    add_compile_options(-fno-sanitize=function) # generated code carries no signatures for it to check
  endif()
endif()
if(EMUSTUB_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# gcc clears and copies a structure of a few hundred bytes with `rep`, whose start-up shows in each system call and each
# translation. clang-tidy, whose build has no precompiled headers, does not know the option.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND host_is_x86_64 AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  set(no_rep_options -mstringop-strategy=libcall)
endif()

# A layer is a static library of all the .cpp files in its folder, built in parts. Each part precompiles the headers that
# many of its files include, since reading those, and the templates in them, would take most of the time of a build.
macro(add_layer layer)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  add_library(${layer} STATIC)
  add_library(${layer}_dependencies INTERFACE)
  target_link_libraries(${layer} PUBLIC ${layer}_dependencies)
endmacro()

# Takes the files that match from those that are left. Further arguments are HEADERS to precompile, and compiler OPTIONS.
macro(add_part layer part pattern)
  cmake_parse_arguments(its "" "" "HEADERS;OPTIONS" ${ARGN})
  set(chosen ${sources})
  list(FILTER chosen INCLUDE REGEX "${pattern}")
  list(FILTER sources EXCLUDE REGEX "${pattern}")
  add_library(${layer}_${part} OBJECT ${chosen})
  target_link_libraries(${layer}_${part} PRIVATE ${layer}_dependencies)
  target_compile_options(${layer}_${part} PRIVATE ${its_OPTIONS})
  list(TRANSFORM its_HEADERS REPLACE ".+" "<\\0.hpp>")
  target_precompile_headers(${layer}_${part} PRIVATE <algorithm> <charconv> <functional> <map> <memory> <set> <stdexcept>
                            <unordered_map> <fmt/core.h> ${its_HEADERS})
  target_sources(${layer} PRIVATE $<TARGET_OBJECTS:${layer}_${part}>)
endmacro()

foreach(layer gdbproto cpu targets stub)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
  endif()
endforeach()
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The emustub project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "x86 and MIPS emulator for gdb, lldb and Ghidra")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Runs Linux and Windows programs, firmware and single functions under a stock
debugger, forwards and backwards, and explains what is on the stack. It also
checks any other stub against the GDB Remote Serial Protocol.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gdb-multiarch")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "lldb, binutils, binutils-mips-linux-gnu, libc6-amd64-cross, libc6-i386-cross, libc6-mips-cross, libc6-mipsel-cross")
include(CPack)

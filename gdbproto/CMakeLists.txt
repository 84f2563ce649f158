find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(gdbproto STATIC ${sources})
target_include_directories(gdbproto SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
target_link_libraries(gdbproto PUBLIC fmt::fmt PRIVATE Threads::Threads)

# The checker waits on its stub, and takes far longer to optimise than to run.
pkg_check_modules(Expat REQUIRED IMPORTED_TARGET expat)
target_link_libraries(gdbproto PRIVATE PkgConfig::Expat)
list(FILTER sources INCLUDE REGEX "/gdbproto/conform/")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O0)

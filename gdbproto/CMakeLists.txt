find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(gdbproto STATIC ${sources})
target_include_directories(gdbproto SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
target_link_libraries(gdbproto PUBLIC fmt::fmt PRIVATE Threads::Threads)

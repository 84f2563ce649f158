find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
pkg_check_modules(Expat REQUIRED IMPORTED_TARGET expat)

add_layer(gdbproto)
target_link_libraries(gdbproto_dependencies INTERFACE fmt::fmt PkgConfig::Expat Threads::Threads)
target_include_directories(gdbproto_dependencies SYSTEM INTERFACE ${ASIO_INCLUDE_DIR})
# The checker waits on its stub, and takes far longer to optimise than to run.
add_part(gdbproto conform "^conform/" HEADERS gdbproto/conform/probe gdbproto/text OPTIONS -O0)
add_part(gdbproto rest "." HEADERS gdbproto/handlers/handlers)

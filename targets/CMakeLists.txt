pkg_check_modules(Elf REQUIRED IMPORTED_TARGET libelf)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(targets STATIC ${sources})
target_link_libraries(targets PUBLIC cpu PRIVATE PkgConfig::Elf)

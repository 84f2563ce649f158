pkg_check_modules(Elf REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(Containers REQUIRED IMPORTED_TARGET libsquashfs1 liblz4 libzstd)
# Shared, it would load an XML parser and ICU at every start. Its cpio and tar readers need no other library.
find_library(ARCHIVE_LIBRARY libarchive.a REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED) # for its demanglers
find_package(BZip2 REQUIRED)
find_package(LibLZMA 5.4 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(tomlplusplus REQUIRED)

add_compile_options(${no_rep_options})

add_subdirectory(windows/dlls)

add_layer(targets)
list(FILTER sources EXCLUDE REGEX "^windows/dlls/")
target_link_libraries(targets_dependencies INTERFACE cpu windows_dlls PkgConfig::Elf PkgConfig::Containers ${ARCHIVE_LIBRARY}
  ${IBERTY_LIBRARY} BZip2::BZip2 LibLZMA::LibLZMA ZLIB::ZLIB tomlplusplus::tomlplusplus)
add_part(targets net "^linux/net/" HEADERS targets/linux/syscalls/table targets/linux/net/ip_socket)
add_part(targets linux "^linux/" HEADERS targets/linux/syscalls/table targets/linux/file_object targets/config/launch_options)
add_part(targets windows "^windows/" HEADERS targets/windows/imports/rows)
add_part(targets boards "^bare/boards/" HEADERS targets/bare/boards/hardware)
add_part(targets files "^(config|container|files|image|analysis|assembly|spim|recording)/"
  HEADERS targets/files/view targets/machine targets/image/elf targets/config/launch_options)
add_part(targets rest "." HEADERS targets/hooks/call targets/config/launch_options targets/image/elf)

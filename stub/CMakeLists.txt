find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(Dwarf REQUIRED IMPORTED_TARGET libdw libelf)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples ${PROJECT_BINARY_DIR}/examples)

add_layer(stub)
list(REMOVE_ITEM sources main.cpp linked_in.cpp)
target_link_libraries(stub_dependencies INTERFACE targets gdbproto examples CLI11::CLI11 nlohmann_json::nlohmann_json
  PkgConfig::Dwarf)
# These run once for a command, and take far longer to optimise than that.
add_part(stub reports "^(monitor/|report/call|commands/(conform_report|examples|run|trace)\\.)"
  HEADERS stub/monitor/command stub/explain/frames/frames OPTIONS -Og)
add_part(stub explain "^explain/" HEADERS stub/explain/code/inspector stub/explain/frames/frames stub/explain/frames/writer)
add_part(stub commands "^commands/" HEADERS stub/guest OPTIONS -Og)
add_part(stub rest "." HEADERS stub/guest gdbproto/target)
set_source_files_properties(commands/command_line.cpp PROPERTIES
  COMPILE_DEFINITIONS EMUSTUB_VERSION="${PROJECT_VERSION}")

add_executable(emustub main.cpp)
target_link_libraries(emustub PRIVATE stub)
target_link_options(emustub PRIVATE LINKER:-z,relro,-z,now)
# Relocating the shared libstdc++ takes a tenth of a short run. So it is linked in, with the two libraries that need it.
if(NOT EMUSTUB_SANITIZE AND fmt_VERSION VERSION_LESS 11)
  target_sources(emustub PRIVATE linked_in.cpp)
  target_link_options(emustub PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
endif()

install(TARGETS emustub)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)

# What runs inside other tools. The program finds it from its own path, in the build folder as once installed.
file(RELATIVE_PATH data_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/emustub)
set_source_files_properties(host/data_files.cpp PROPERTIES COMPILE_DEFINITIONS EMUSTUB_DATA="${data_from_program}")
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/scripts ${PROJECT_BINARY_DIR}/share SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/scripts/gdb ${PROJECT_SOURCE_DIR}/scripts/lldb
                  ${PROJECT_SOURCE_DIR}/scripts/pwntools
        DESTINATION ${CMAKE_INSTALL_DATADIR}/emustub PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/scripts/ghidra DESTINATION ${CMAKE_INSTALL_DATADIR}/emustub
        USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)

# The trace page's parts become one string in the program.
foreach(part page.html page.css trace.js changes.js story.js lists.js code.js stack.js arrows.js panels.js moves.js)
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/explain/trace/page/${part})
  file(READ ${path} text)
  cmake_path(GET part EXTENSION extension)
  string(APPEND page${extension} "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
string(CONFIGURE "${page.html}" page @ONLY)
file(CONFIGURE OUTPUT trace_page.inc CONTENT "R\"page(@page@)page\"" @ONLY)
set_source_files_properties(explain/trace/page/template.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(TARGET emustub POST_BUILD
  COMMAND emustub --man-page | gzip -9n > emustub.1.gz
  COMMAND emustub --bash-completion > emustub.bash)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/emustub.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/emustub.bash RENAME emustub
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
# These are linked in, and their licences ask for their notices to go with them.
install(FILES /usr/share/doc/libarchive-dev/copyright RENAME libarchive-copyright TYPE DOC OPTIONAL)
install(FILES /usr/share/doc/libiberty-dev/copyright RENAME libiberty-copyright TYPE DOC OPTIONAL)
install(FILES /usr/share/doc/libcapstone-dev/copyright RENAME capstone-copyright TYPE DOC OPTIONAL)
install(FILES /usr/share/doc/libfmt-dev/copyright RENAME fmt-copyright TYPE DOC OPTIONAL)
install(FILES /usr/share/doc/libtomlplusplus-dev/copyright RENAME tomlplusplus-copyright TYPE DOC OPTIONAL)

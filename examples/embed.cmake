# Writes catalog.cpp, which holds each of PROGRAMS and the source beside it.
function(literal path out)
  file(READ ${path} digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
  set(${out} "\"${escaped}\"sv" PARENT_SCOPE)
endfunction()

foreach(path ${PROGRAMS})
  cmake_path(GET path FILENAME name)
  literal(${path}.s source)
  literal(${path} program)
  string(APPEND rows "    {\"${name}\", ${source}, ${program}},\n")
endforeach()

file(WRITE catalog.cpp "#include \"stub/examples.hpp\"
using namespace std::literals;
constexpr stub::Example kExamples[] = {
${rows}};
std::span<const stub::Example> stub::examples() { return kExamples; }
")

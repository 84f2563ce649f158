#include "stub/explain/code/prototype.hpp"

#include <algorithm>

namespace stub::explain {
namespace {

using Kind = SourceType::Kind;

// The result, a colon and the parameters: Void, Int, Unsigned, Long, Quad, siZe, Float, Double, String, Pointer,
// and Memory that may hold a string.
// Then % if the last is a format to print, or & if it is one to scan.
constexpr std::pair<std::string_view, std::string_view> kSignatures[] = {
    {"v:", "abort stack_chk_fail stack_chk_fail_local"},
    {"v:i", "exit Exit"},
    {"v:u", "srand srandom"},
    {"v:p", "free rewind"},
    {"v:s", "perror"},
    {"v:pp", "setbuf"},
    {"v:pz", "bzero"},
    {"v:pi", "longjmp siglongjmp"},
    {"v:mzzp", "qsort"},
    {"v:ssus", "assert_fail"},
    {"i:", "getchar rand getpid getuid geteuid getgid getegid fork"},
    {"i:i", "putchar close dup raise abs toupper tolower isatty"},
    {"i:ii", "dup2 kill listen"},
    {"i:iii", "socket"},
    {"i:s", "puts atoi system unlink remove chdir"},
    {"i:p", "fclose fflush fgetc getc feof ferror fileno atexit setjmp getcontext setcontext"},
    {"i:pp", "swapcontext"},
    {"i:ip", "fputc putc ungetc"},
    {"i:sp", "fputs"},
    {"i:si", "access"},
    {"i:ss", "strcmp strcasecmp stricmp rename"},
    {"i:ssz", "strncmp strncasecmp strnicmp"},
    {"i:mmz", "memcmp"},
    {"i:spp", "execve"},
    {"i:pli", "fseek"},
    {"i:ppiz", "setvbuf"},
    {"i:pzi", "mprotect"},
    {"i:s%", "printf"},
    {"i:ps%", "fprintf sprintf asprintf"},
    {"i:is%", "dprintf printf_chk"},
    {"i:pzs%", "snprintf"},
    {"i:pis%", "fprintf_chk"},
    {"i:pizs%", "sprintf_chk"},
    {"i:pzizs%", "snprintf_chk"},
    {"i:s&", "scanf"},
    {"i:ps&", "fscanf"},
    {"i:ss&", "sscanf"},
    {"u:u", "sleep alarm"},
    {"l:", "random"},
    {"l:s", "atol"},
    {"l:p", "ftell"},
    {"l:spi", "strtol"},
    {"l:ipz", "read"},
    {"l:isz", "write"},
    {"l:ipzi", "recv"},
    {"l:iszi", "send"},
    {"q:s", "atoll"},
    {"q:spi", "strtoll"},
    {"z:s", "strlen"},
    {"z:sz", "strnlen"},
    {"z:ss", "strspn strcspn"},
    {"z:pzzp", "fread"},
    {"z:szzp", "fwrite"},
    {"d:d", "sqrt sin cos tan atan exp log log2 log10 floor ceil round fabs"},
    {"d:dd", "pow fmod atan2 hypot"},
    {"d:s", "atof"},
    {"d:sp", "strtod"},
    {"f:f", "sqrtf sinf cosf expf logf floorf ceilf"},
    {"f:ff", "powf fmodf"},
    {"s:s", "getenv strdup"},
    {"s:p", "gets"},
    {"s:i", "strerror"},
    {"p:ip", "signal"},
    {"s:si", "strchr strrchr"},
    {"s:ss", "strcat strstr strpbrk strtok"},
    {"s:ps", "strcpy stpcpy"},
    {"s:psz", "strncpy strcpy_chk"},
    {"s:ssz", "strncat"},
    {"s:siz", "memchr"},
    {"s:pip", "fgets"},
    {"p:z", "malloc"},
    {"p:zz", "calloc"},
    {"p:pz", "realloc"},
    {"p:ss", "fopen fopen64"},
    {"p:pmz", "memcpy memmove"},
    {"p:piz", "memset"},
};

// Without what a library adds to tell its variants apart, as in __isoc99_scanf and __strlen_avx2.
std::string plain(std::string_view name) {
    name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
    for (const std::string_view prefix : {"isoc99_", "isoc23_", "mingw_", "IO_", "libc_"}) {
        if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    }
    for (const std::string_view suffix : {"_sse", "_ssse", "_avx", "_ia32", "_generic", "@"})
        name = name.substr(0, name.find(suffix));
    return std::string(name);
}

SourceType type_for(char letter, const targets::abi::Convention& convention) {
    const u64 word = convention.word_size;
    switch (letter) {
        case 'i': return {Kind::Signed, 4};
        case 'u': return {Kind::Unsigned, 4};
        case 'l': return {Kind::Signed, convention.long_size};
        case 'q': return {Kind::Signed, 8};
        case 'z': return {Kind::Unsigned, word};
        case 'f': return {Kind::Real, 4};
        case 'd': return {Kind::Real, 8};
        case 's': return {Kind::String, word};
        case 'p': return {Kind::Pointer, word};
        case 'm': return {Kind::Word, word};
        default: return {};
    }
}

// Void if it is none that is known.
SourceType printed_type(char conversion, std::string_view modifiers, const targets::abi::Convention& convention) {
    const auto is_one_of = [&](std::string_view letters) { return letters.find(conversion) != std::string::npos; };
    const auto has = [&](std::string_view part) { return modifiers.find(part) != std::string::npos; };
    if (is_one_of("spn")) return type_for(conversion == 's' ? 's' : 'p', convention);
    if (is_one_of("aAeEfFgG") && !has("L")) return type_for('d', convention);
    if (!is_one_of("cdiouxX")) return {};
    const bool is_quad = has("ll") || has("j") || has("I64");
    SourceType type = type_for(is_quad ? 'q' : has("z") || has("t") ? 'z' : has("l") ? 'l' : 'i', convention);
    type.kind = is_one_of("cdi") ? Kind::Signed : is_one_of("xX") ? Kind::Pointer : Kind::Unsigned;
    return type;
}

void add_formatted(Prototype& prototype, std::string_view format, bool scans,
                   const targets::abi::Convention& convention) {
    for (size_t at = format.find('%'); at < format.size(); at = format.find('%', at + 1)) {
        const size_t start = at + 1;
        at = format.find_first_not_of("0123456789-+ #'.*hljztLI", start);
        if (at == std::string::npos) return;
        if (format[at] == '%' || (format[at] == 'm' && !scans)) continue;
        const std::string_view modifiers = format.substr(start, at - start);
        const auto stars = std::count(modifiers.begin(), modifiers.end(), '*');
        SourceType type = scans ? type_for('p', convention) : printed_type(format[at], modifiers, convention);
        type.is_variable_argument = true;
        prototype.is_variadic = type.kind == Kind::Void;
        if (prototype.is_variadic) return;
        if (!scans) prototype.parameters.insert(prototype.parameters.end(), stars, type_for('i', convention));
        if (!scans || stars == 0) prototype.parameters.push_back(type);
    }
}

}  // namespace

std::optional<Prototype> library_prototype(std::string_view name, const targets::abi::Convention& convention,
                                           const std::function<std::string(size_t)>& text_of) {
    const std::string wanted = ' ' + plain(name) + ' ';
    const auto* row = std::find_if(std::begin(kSignatures), std::end(kSignatures), [&](const auto& entry) {
        return (' ' + std::string(entry.second) + ' ').find(wanted) != std::string::npos;
    });
    if (row == std::end(kSignatures)) return std::nullopt;
    Prototype prototype{.result = type_for(row->first[0], convention)};
    for (const char letter : row->first.substr(2)) {
        if (letter == '%' || letter == '&') {
            add_formatted(prototype, text_of(prototype.parameters.size() - 1), letter == '&', convention);
        } else {
            prototype.parameters.push_back(type_for(letter, convention));
        }
    }
    return prototype;
}

}  // namespace stub::explain

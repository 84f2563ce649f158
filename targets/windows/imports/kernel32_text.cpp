// Every code page is UTF-8, and the locale is American English.
#include <algorithm>
#include <compare>

#include "targets/hooks/wide_text.hpp"
#include "targets/windows/error_codes.hpp"
#include "targets/windows/imports/table.hpp"
#include "targets/windows/imports/text.hpp"

namespace targets::windows {
namespace {

constexpr u64 kUtf8 = 65001;

template <bool kToWide>
u64 convert(ImportContext& call) {
    const u64 from_unit = kToWide ? 1 : 2;
    const u64 to_unit = kToWide ? 2 : 1;
    const u64 refuses_invalid = kToWide ? 8 : 0x80;
    const auto [page, flags, from] = call.words<3>();
    const i32 length = call.integer();
    const Address to = call.word();
    const u32 capacity = call.integer();
    if (from == 0 || length == 0) return call.fail(kErrorInvalidParameter);
    const std::string source =
        length >= 0 ? call.read(from, length * from_unit)
                    : (kToWide ? call.read_text(from) : call.read_wide(from)) + std::string(from_unit, '\0');
    const std::string bytes = kToWide ? hooks::to_utf16(source) : hooks::from_utf16(source);
    if ((flags & refuses_invalid) != 0 && (kToWide ? hooks::from_utf16(bytes) : hooks::to_utf16(bytes)) != source)
        return call.fail(kErrorNoUnicodeTranslation);
    if (capacity != 0 && bytes.size() / to_unit > capacity) return call.fail(kErrorInsufficientBuffer);
    if (capacity != 0) call.write(to, bytes);
    if (!kToWide) call.store_if_asked(call.words<2>()[1], 4, 0);
    return bytes.size() / to_unit;
}

template <bool kIsWide>
u64 length(ImportContext& call) {
    const Address start = call.word();
    return start == 0 ? 0 : kIsWide ? call.read_wide(start).size() / 2 : call.read_text(start).size();
}

u64 like(ImportContext& call, std::string_view name) { return hooks::find_function(name)->serve(call); }

// Capitals that lie a fixed distance below their small letters: Latin, Greek and Cyrillic.
constexpr std::array<int, 3> kCapitals[] = {{'A', 'Z', 32},     {0xc0, 0xd6, 32},   {0xd8, 0xde, 32},
                                            {0x391, 0x3a1, 32}, {0x3a3, 0x3ab, 32}, {0x400, 0x40f, 80},
                                            {0x410, 0x42f, 32}};

char16_t to_case(char16_t c, bool is_upper) {
    for (const auto& [first, last, distance] : kCapitals) {
        const int capital = is_upper ? c - distance : c;
        if (capital >= first && capital <= last) return is_upper ? capital : capital + distance;
    }
    return c;
}

u16 type_of(char16_t c) {
    constexpr u16 kUpper = 1, kLower = 2, kPunctuation = 0x10, kControl = 0x20, kLetter = 0x100, kDefined = 0x200;
    if (c < 0xc0) return kDefined | (c < 0x80 ? ascii_type(c) : c < 0xa0 ? kControl : kPunctuation);
    return kDefined | kLetter | (to_case(c, false) != c ? kUpper : to_case(c, true) != c ? kLower : 0);
}

// A string and its length, which is negative if a NUL ends it. That NUL is then a part of it.
Units take_counted(ImportContext& call, bool is_wide) {
    const Address start = call.word();
    const i32 count = call.integer();
    const Units units = count < 0 ? read_units(call, start, is_wide) + u'\0'
                                  : units_of(call.read(start, count * unit_size(is_wide)), is_wide);
    return is_wide ? units : encode(bytes_of(units, false), true);
}

template <bool kIsWide>
u64 get_string_type(ImportContext& call) {
    if (!kIsWide) call.word();
    if (call.integer() != 1) return call.fail(kErrorInvalidFlags);
    Units text = take_counted(call, kIsWide);
    std::ranges::transform(text, text.begin(), type_of);
    call.write(call.word(), bytes_of(text, true));
    return 1;
}

template <bool kIsWide>
u64 map_string(ImportContext& call) {
    constexpr u32 kLower = 0x100, kUpper = 0x200, kLinguistic = 0x100'0000;
    const u32 flags = call.words<2>()[1] & ~kLinguistic;
    Units text = take_counted(call, kIsWide);
    const Address to = call.word();
    const u32 capacity = call.integer();
    if (flags != kLower && flags != kUpper) return call.fail(kErrorInvalidFlags);
    for (char16_t& c : text) c = to_case(c, flags == kUpper);
    if (!kIsWide) text = encode(decode(text, true), false);
    if (capacity != 0 && capacity < text.size()) return call.fail(kErrorInsufficientBuffer);
    if (capacity != 0) call.write(to, bytes_of(text, kIsWide));
    return text.size();
}

// As in a dictionary: symbols, digits, and then letters. Case decides only a tie, and so do hyphens and apostrophes.
int collate(const Units& first, const Units& second, bool ignores_case) {
    const auto key_of = [&](const Units& text) {
        std::array<std::u32string, 3> key;
        for (const char16_t c : std::u16string_view(text.c_str())) {
            if (c == '-' || c == '\'') {
                key[2] += key[0].size() << 16 | c;
                continue;
            }
            key[0] += to_case(c, false) | (type_of(c) & 0x104) << 16;
            key[1] += !ignores_case && to_case(c, false) != c;
        }
        return key;
    };
    const auto order = key_of(first) <=> key_of(second);
    return std::is_lt(order) ? -1 : std::is_gt(order);
}

template <bool kIsWide>
u64 compare_string(ImportContext& call) {
    const bool ignores_case = (call.words<2>()[1] & 0x11) != 0;
    const Units first = take_counted(call, kIsWide);
    return 2 + collate(first, take_counted(call, kIsWide), ignores_case);
}

template <bool kIsWide, bool kIgnoresCase>
u64 compare(ImportContext& call) {
    const auto [first, second] = call.words<2>();
    if (first == 0 || second == 0) return (first != 0) - (second != 0);
    return collate(encode(call.text_at(first, kIsWide), true), encode(call.text_at(second, kIsWide), true),
                   kIgnoresCase);
}

template <bool kAppends>
u64 copy_wide(ImportContext& call) {
    const auto [to, from] = call.words<2>();
    write_units(call, to + (kAppends ? call.read_wide(to).size() : 0), read_units(call, from, true), true);
    return to;
}

template <bool kIsWide>
u64 copy_bounded(ImportContext& call) {
    const auto [to, from] = call.words<2>();
    if (const u32 size = call.integer()) write_units(call, to, read_units(call, from, kIsWide, size - 1), kIsWide);
    return to;
}

// The numbers below 4 stand for the system's and the thread's own.
bool take_code_page(ImportContext& call) {
    const u32 page = call.integer();
    return page < 4 || page == kUtf8;
}

u64 get_code_page_info(ImportContext& call) {
    if (!take_code_page(call)) return call.fail(kErrorInvalidParameter);
    call.write(call.word(), std::string{4, 0, 0, 0, '?'} + std::string(13, '\0'));
    return 1;
}

u64 set_code_page(ImportContext& call) { return take_code_page(call) ? 1 : call.fail(kErrorInvalidParameter); }

constexpr Import kRows[] = {
    {"MultiByteToWideChar", convert<true>, 6},
    {"WideCharToMultiByte", convert<false>, 8},
    {"GetACP", returns<kUtf8>},
    {"GetOEMCP", returns<kUtf8>},
    {"GetConsoleOutputCP", returns<kUtf8>},
    {"IsDBCSLeadByte", returns<0>, 1},
    {"IsDBCSLeadByteEx", returns<0>, 2},
    {"lstrlenA", length<false>, 1},
    {"lstrlenW", length<true>, 1},
    {"lstrcpyA", [](ImportContext& call) { return like(call, "strcpy"); }, 2},
    {"lstrcatA", [](ImportContext& call) { return like(call, "strcat"); }, 2},
    // The oldest programs import these without the A.
    {"lstrlen", length<false>, 1},
    {"lstrcpy", [](ImportContext& call) { return like(call, "strcpy"); }, 2},
    {"lstrcat", [](ImportContext& call) { return like(call, "strcat"); }, 2},
    {"lstrcpyn", copy_bounded<false>, 3},
    {"lstrcmp", compare<false, false>, 2},
    {"lstrcmpi", compare<false, true>, 2},
    {"lstrcpyW", copy_wide<false>, 2},
    {"lstrcatW", copy_wide<true>, 2},
    {"lstrcpynA", copy_bounded<false>, 3},
    {"lstrcpynW", copy_bounded<true>, 3},
    {"lstrcmpA", compare<false, false>, 2},
    {"lstrcmpW", compare<true, false>, 2},
    {"lstrcmpiA", compare<false, true>, 2},
    {"lstrcmpiW", compare<true, true>, 2},
    {"CompareStringA", compare_string<false>, 6},
    {"CompareStringW", compare_string<true>, 6},
    {"CompareStringEx", compare_string<true>, 9},
    {"LCMapStringA", map_string<false>, 6},
    {"LCMapStringW", map_string<true>, 6},
    {"LCMapStringEx", map_string<true>, 9},
    {"GetStringTypeA", get_string_type<false>, 5},
    {"GetStringTypeW", get_string_type<true>, 4},
    {"GetCPInfo", get_code_page_info, 2},
    {"IsValidCodePage", [](ImportContext& call) -> u64 { return call.integer() == kUtf8; }, 1},
    {"GetConsoleCP", returns<kUtf8>},
    {"SetConsoleCP", set_code_page, 1},
    {"SetConsoleOutputCP", set_code_page, 1},
    {"AreFileApisANSI", returns<1>},
};

}  // namespace

std::span<const Import> kernel32_text() { return kRows; }

}  // namespace targets::windows

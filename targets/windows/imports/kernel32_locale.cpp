// There is one locale, American English.
#include <charconv>

#include "targets/config/text.hpp"
#include "targets/windows/error_codes.hpp"
#include "targets/windows/imports/rows.hpp"
#include "targets/windows/imports/text.hpp"

namespace targets::windows {
namespace {

constexpr u32 kEnglish = 0x409;

// Runs of LCTYPEs, each with the number of its first. A bar follows each value.
constexpr std::pair<u32, std::string_view> kFacts[] = {
    {0x01,
     "0409|English (United States)|ENU|English|1|United States|USA|United States|0409|1|437|,|1|.|,|3;0|2|1|"
     "0123456789|$|USD|.|,|3;0|2|2|0|0|/|:|M/d/yyyy|dddd, MMMM d, yyyy|0|0|0|1|0|0|0|AM|PM|"},
    {0x2a, "Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday|Mon|Tue|Wed|Thu|Fri|Sat|Sun|"},
    {0x38, "January|February|March|April|May|June|July|August|September|October|November|December|"},
    {0x44, "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec||-|3|0|1|0|1|0|"},
    {0x59, "en|US|"},
    {0x5c, "en-US|"},
    {0x1001, "English|United States|h:mm:ss tt|1252|0|"},
    {0x1009, "1|1|0|6|0|||1|"},
};

// The numbers with no language stand for the user's, the system's and the invariant one.
bool take_locale(ImportContext& call) {
    const u32 locale = call.integer();
    return locale == kEnglish || locale == 0x7f || (locale & 0x3ff) == 0;
}

std::optional<std::string> find_fact(u32 type) {
    for (auto [number, rest] : kFacts) {
        for (; !rest.empty(); ++number, rest.remove_prefix(rest.find('|') + 1)) {
            if (number == type) return std::string(rest.substr(0, rest.find('|')));
        }
    }
    return std::nullopt;
}

u64 get_locale_info(ImportContext& call, bool is_wide) {
    constexpr u32 kAsNumber = 0x2000'0000;
    if (!take_locale(call)) return call.fail(kErrorInvalidParameter);
    const auto [type, buffer] = call.words<2>();
    const u32 capacity = call.integer();
    const auto fact = find_fact(type & 0xffff);
    if (!fact) return call.fail(kErrorInvalidFlags);
    std::string bytes = bytes_of(encode(*fact + '\0', is_wide), is_wide);
    if ((type & kAsNumber) != 0) {
        u16 number = 0;
        std::from_chars(fact->data(), fact->data() + fact->size(), number, fact == "0409" ? 16 : 10);
        bytes = {static_cast<char>(number), static_cast<char>(number >> 8), 0, 0};
    }
    const u64 size = bytes.size() / unit_size(is_wide);
    if (capacity != 0 && capacity < size) return call.fail(kErrorInsufficientBuffer);
    if (capacity != 0) call.write(buffer, bytes);
    return size;
}

void fill(Rows& rows) {
    rows.add("GetUserDefaultLCID GetUserDefaultLangID GetUserDefaultUILanguage GetThreadLocale", 0, returns<kEnglish>);
    rows.add("GetSystemDefaultLCID GetSystemDefaultLangID GetSystemDefaultUILanguage", 0, returns<kEnglish>);
    rows.add("SetThreadLocale", 1,
             [](ImportContext& call) { return take_locale(call) ? 1 : call.fail(kErrorInvalidParameter); });
    rows.add("IsValidLocale", 2, [](ImportContext& call) -> u64 { return call.integer() == kEnglish; });
    rows.add_both<get_locale_info>("GetLocaleInfo", 4);
}

}  // namespace

std::span<const Import> kernel32_locale() {
    static const Rows rows(fill);
    return rows.all();
}

}  // namespace targets::windows

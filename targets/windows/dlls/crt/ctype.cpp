// Kinds of characters, and the rest of the "C" locale, which is the only one.
#include "targets/windows/dlls/crt/bytes.hpp"

extern "C" IMPORT const u16 emustub__ctype[];  // that of EOF comes first

namespace crt {
namespace {

enum Type {
    kUpper = 1,
    kLower = 2,
    kDigit = 4,
    kSpace = 8,
    kPunctuation = 0x10,
    kControl = 0x20,
    kBlank = 0x40,
    kHex = 0x80,
    kLetter = kUpper | kLower,
    kWideLetter = kLetter | 0x100
};

INLINE int type_of(u32 c, int types) { return c < 0x80 ? emustub__ctype[c + 1] & types : 0; }

// Ten strings, and eight characters that are not available. The newer runtimes add eight wide strings.
struct Conventions {
    const char* narrow[10];
    char counts[8];
    const wchar_t* wide[8];
};

constexpr Conventions kConventions{{".", "", "", "", "", "", "", "", "", ""},
                                   {127, 127, 127, 127, 127, 127, 127, 127},
                                   {L".", L"", L"", L"", L"", L"", L"", L""}};

}  // namespace

extern "C" {

EXPORT int isupper(int c) { return type_of(c, kUpper); }
EXPORT int islower(int c) { return type_of(c, kLower); }
EXPORT int isalpha(int c) { return type_of(c, kLetter); }
EXPORT int isdigit(int c) { return type_of(c, kDigit); }
EXPORT int isxdigit(int c) { return type_of(c, kHex); }
EXPORT int isalnum(int c) { return type_of(c, kLetter | kDigit); }
EXPORT int isspace(int c) { return type_of(c, kSpace); }
EXPORT int ispunct(int c) { return type_of(c, kPunctuation); }
EXPORT int iscntrl(int c) { return type_of(c, kControl); }
EXPORT int isgraph(int c) { return type_of(c, kLetter | kDigit | kPunctuation); }
EXPORT int isprint(int c) { return type_of(c, kLetter | kDigit | kPunctuation | kBlank); }
EXPORT int _isctype(int c, int types) { return type_of(c, types); }
EXPORT int tolower(int c) { return to_lower(c); }
EXPORT int toupper(int c) { return to_upper(c); }

EXPORT int iswupper(u16 c) { return type_of(c, kUpper); }
EXPORT int iswlower(u16 c) { return type_of(c, kLower); }
EXPORT int iswalpha(u16 c) { return type_of(c, kWideLetter); }
EXPORT int iswdigit(u16 c) { return type_of(c, kDigit); }
EXPORT int iswxdigit(u16 c) { return type_of(c, kHex); }
EXPORT int iswalnum(u16 c) { return type_of(c, kWideLetter | kDigit); }
EXPORT int iswspace(u16 c) { return type_of(c, kSpace); }
EXPORT int iswpunct(u16 c) { return type_of(c, kPunctuation); }
EXPORT int iswcntrl(u16 c) { return type_of(c, kControl); }
EXPORT int iswctype(u16 c, u16 types) { return type_of(c, types) | (c == '\t' ? types & kBlank : 0); }
EXPORT int towlower(u16 c) { return to_lower(c); }
EXPORT int towupper(u16 c) { return to_upper(c); }

EXPORT const u16* __pctype_func() { return emustub__ctype + 1; }
EXPORT const Conventions* localeconv() { return &kConventions; }
EXPORT int ___lc_codepage_func() { return 0; }
EXPORT int ___mb_cur_max_func() { return 1; }
}

}  // namespace crt

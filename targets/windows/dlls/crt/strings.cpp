// string.h, and its wide forms.
#include "targets/windows/dlls/crt/bytes.hpp"
#include "targets/windows/dlls/crt/teb.hpp"

extern "C" {
IMPORT int emustub_strcpy_s(char* to, size_t size, const char* from);
IMPORT int emustub_strcat_s(char* to, size_t size, const char* from);
}

namespace crt {
namespace {

constexpr size_t kNoLimit = ~size_t{0};

INLINE u32 code_of(char c) { return static_cast<u8>(c); }
INLINE u32 code_of(wchar_t c) { return c; }

template <bool kEndsAtNul>
INLINE int compare(const void* first, const void* second, size_t limit) {
    const auto *a = static_cast<const u8*>(first), *b = static_cast<const u8*>(second);
    for (size_t i = 0; i < limit; ++i) {
        if (limit - i >= sizeof(Vector) && stays_in_page(a + i) && stays_in_page(b + i)) {
            const auto part = load<Vector>(a + i);
            const u32 ends = kEndsAtNul ? equal_bytes(part, Vector{}) : 0;
            i += __builtin_ctz(~equal_bytes(part, load<Vector>(b + i)) | ends | 0x8000);
        }
        if (a[i] != b[i]) return a[i] < b[i] ? -1 : 1;
        if (kEndsAtNul && a[i] == 0) break;
    }
    return 0;
}

template <bool kFoldsCase, class Char>
INLINE int compare_each(const Char* a, const Char* b, size_t limit = kNoLimit) {
    for (size_t i = 0; i < limit && (a[i] != 0 || b[i] != 0); ++i) {
        if (a[i] == b[i]) continue;
        const int first = kFoldsCase ? to_lower(code_of(a[i])) : code_of(a[i]);
        const int second = kFoldsCase ? to_lower(code_of(b[i])) : code_of(b[i]);
        if (first != second) return first < second ? -1 : 1;
    }
    return 0;
}

template <class Char>
INLINE Char* copy(Char* to, const Char* from) {
    return static_cast<Char*>(move(to, from, (length(from) + 1) * sizeof(Char)));
}

template <class Char>
INLINE Char* copy_padded(Char* to, const Char* from, size_t size) {
    const size_t count = length(from, size);
    move(to, from, count * sizeof(Char));
    return fill(to + count, 0, (size - count) * sizeof(Char)), to;
}

template <class Char>
INLINE Char* append(Char* to, const Char* from, size_t limit) {
    Char* end = to + length(to);
    const size_t count = length(from, limit);
    move(end, from, count * sizeof(Char));
    return end[count] = 0, to;
}

template <class Char>
INLINE const Char* find_first(const Char* text, Char wanted) {
    const Char* found = find_in_text(text, wanted);
    return *found == wanted ? found : nullptr;
}

template <class Char>
INLINE const Char* find_last(const Char* text, Char wanted) {
    if (wanted == 0) return text + length(text);
    const Char* last = nullptr;
    while (*(text = find_in_text(text, wanted)) != 0) last = text++;
    return last;
}

template <class Char>
INLINE const Char* find_text(const Char* text, const Char* wanted) {
    if (*wanted == 0) return text;
    for (; *(text = find_in_text(text, *wanted)) != 0; ++text) {
        size_t same = 1;
        while (wanted[same] != 0 && text[same] == wanted[same]) ++same;
        if (wanted[same] == 0) return text;
        if (text[same] == 0) break;
    }
    return nullptr;
}

// A bit for each low byte spares most characters the search.
template <class Char>
struct Set {
    INLINE explicit Set(const Char* list) : members(list) {
        for (; *list != 0; ++list) bits[static_cast<u8>(*list) / 32] |= 1U << *list % 32U;
    }

    INLINE bool has(Char c) const {
        if ((bits[static_cast<u8>(c) / 32] >> c % 32U & 1) == 0) return false;
        return sizeof c == 1 || *find_in_text(members, c) != 0;
    }

    INLINE size_t span(const Char* text, bool of_members) const {
        size_t count = 0;
        while (text[count] != 0 && has(text[count]) == of_members) ++count;
        return count;
    }

    const Char* members;
    u32 bits[8]{};
};

template <class Char>
INLINE const Char* find_any(const Char* text, const Char* wanted) {
    text += Set(wanted).span(text, false);
    return *text != 0 ? text : nullptr;
}

template <class Char>
INLINE Char* change_case(Char* text, int change(int)) {
    for (Char* next = text; *next != 0; ++next) *next = static_cast<Char>(change(*next));
    return text;
}

}  // namespace

extern "C" {

EXPORT void* memcpy(void* to, const void* from, size_t size) { return move(to, from, size); }
EXPORT void* memmove(void* to, const void* from, size_t size) { return move(to, from, size); }
EXPORT void* memset(void* to, int value, size_t size) { return fill(to, static_cast<char>(value), size); }
EXPORT int memcmp(const void* a, const void* b, size_t size) { return compare<false>(a, b, size); }

EXPORT const void* memchr(const char* bytes, int wanted, size_t size) {
    const size_t index = distance_to(static_cast<char>(wanted), bytes, size);
    return index < size ? bytes + index : nullptr;
}

EXPORT size_t strlen(const char* text) { return length(text); }
EXPORT size_t strnlen(const char* text, size_t limit) { return length(text, limit); }
EXPORT char* strcpy(char* to, const char* from) { return copy(to, from); }
EXPORT char* strncpy(char* to, const char* from, size_t size) { return copy_padded(to, from, size); }
EXPORT char* strcat(char* to, const char* from) { return copy(to + length(to), from), to; }
EXPORT char* strncat(char* to, const char* from, size_t limit) { return append(to, from, limit); }
EXPORT int strcmp(const char* a, const char* b) { return compare<true>(a, b, kNoLimit); }
EXPORT int strcoll(const char* a, const char* b) { return compare<true>(a, b, kNoLimit); }
EXPORT int strncmp(const char* a, const char* b, size_t limit) { return compare<true>(a, b, limit); }
EXPORT int _stricmp(const char* a, const char* b) { return compare_each<true>(a, b); }
EXPORT int _strcmpi(const char* a, const char* b) { return compare_each<true>(a, b); }
EXPORT int _stricoll(const char* a, const char* b) { return compare_each<true>(a, b); }
EXPORT int _strnicmp(const char* a, const char* b, size_t limit) { return compare_each<true>(a, b, limit); }
EXPORT const char* strchr(const char* text, char wanted) { return find_first(text, wanted); }
EXPORT const char* strrchr(const char* text, char wanted) { return find_last(text, wanted); }
EXPORT const char* strstr(const char* text, const char* wanted) { return find_text(text, wanted); }
EXPORT const char* strpbrk(const char* text, const char* wanted) { return find_any(text, wanted); }
EXPORT size_t strspn(const char* text, const char* members) { return Set(members).span(text, true); }
EXPORT size_t strcspn(const char* text, const char* members) { return Set(members).span(text, false); }
EXPORT char* _strlwr(char* text) { return change_case(text, to_lower); }
EXPORT char* _strupr(char* text) { return change_case(text, to_upper); }

EXPORT char* _strrev(char* text) {
    for (char *first = text, *end = text + length(text); first + 1 < end;) {
        const char held = *--end;
        *end = *first;
        *first++ = held;
    }
    return text;
}

EXPORT char* strtok(char* text, const char* separators) {
    char*& next = thread_data().next_token;
    if (text == nullptr && (text = next) == nullptr) return nullptr;
    const Set set(separators);
    text += set.span(text, true);
    char* end = text + set.span(text, false);
    next = *end != 0 ? end + 1 : nullptr;
    if (*end != 0) *end = 0;
    return end != text ? text : nullptr;
}

EXPORT int strcpy_s(char* to, size_t size, const char* from) {
    const bool fits = to != nullptr && from != nullptr && length(from, size) < size;
    return fits ? (copy(to, from), 0) : emustub_strcpy_s(to, size, from);
}

EXPORT int strcat_s(char* to, size_t size, const char* from) {
    const bool fits = to != nullptr && from != nullptr && length(to, size) + length(from, size) < size;
    return fits ? (copy(to + length(to), from), 0) : emustub_strcat_s(to, size, from);
}

EXPORT size_t wcslen(const wchar_t* text) { return length(text); }
EXPORT size_t wcsnlen(const wchar_t* text, size_t limit) { return length(text, limit); }
EXPORT wchar_t* wcscpy(wchar_t* to, const wchar_t* from) { return copy(to, from); }
EXPORT wchar_t* wcsncpy(wchar_t* to, const wchar_t* from, size_t size) { return copy_padded(to, from, size); }
EXPORT wchar_t* wcscat(wchar_t* to, const wchar_t* from) { return copy(to + length(to), from), to; }
EXPORT wchar_t* wcsncat(wchar_t* to, const wchar_t* from, size_t limit) { return append(to, from, limit); }
EXPORT int wcscmp(const wchar_t* a, const wchar_t* b) { return compare_each<false>(a, b); }
EXPORT int wcscoll(const wchar_t* a, const wchar_t* b) { return compare_each<false>(a, b); }
EXPORT int wcsncmp(const wchar_t* a, const wchar_t* b, size_t limit) { return compare_each<false>(a, b, limit); }
EXPORT int _wcsicmp(const wchar_t* a, const wchar_t* b) { return compare_each<true>(a, b); }
EXPORT int _wcsnicmp(const wchar_t* a, const wchar_t* b, size_t limit) { return compare_each<true>(a, b, limit); }
EXPORT const wchar_t* wcschr(const wchar_t* text, wchar_t wanted) { return find_first(text, wanted); }
EXPORT const wchar_t* wcsrchr(const wchar_t* text, wchar_t wanted) { return find_last(text, wanted); }
EXPORT const wchar_t* wcsstr(const wchar_t* text, const wchar_t* wanted) { return find_text(text, wanted); }
EXPORT const wchar_t* wcspbrk(const wchar_t* text, const wchar_t* wanted) { return find_any(text, wanted); }
EXPORT size_t wcsspn(const wchar_t* text, const wchar_t* members) { return Set(members).span(text, true); }
EXPORT size_t wcscspn(const wchar_t* text, const wchar_t* members) { return Set(members).span(text, false); }
EXPORT wchar_t* _wcslwr(wchar_t* text) { return change_case(text, to_lower); }
EXPORT wchar_t* _wcsupr(wchar_t* text) { return change_case(text, to_upper); }
}

}  // namespace crt

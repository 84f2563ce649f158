#pragma once

#include "targets/windows/dlls/crt/digits.hpp"

using List = __builtin_va_list;

// What the patterns of printf and scanf have in common.
namespace crt {

// A long number is left unfinished, so that its next digit fails as a conversion.
INLINE size_t take_count(const char*& pattern) {
    size_t count = 0;
    while (is_digit(*pattern) && count < 1000) count = count * 10 + *pattern++ - '0';
    return count;
}

enum class Length { None, Long, LongLong };

INLINE Length take_length(const char*& pattern) {
    if (*pattern == 'l') return *++pattern == 'l' ? (++pattern, Length::LongLong) : Length::Long;
    if (pattern[0] == 'I' && pattern[1] == '6' && pattern[2] == '4') return pattern += 3, Length::LongLong;
    if (*pattern == 'z') return ++pattern, sizeof(size_t) == 8 ? Length::LongLong : Length::Long;
    return Length::None;
}

}  // namespace crt

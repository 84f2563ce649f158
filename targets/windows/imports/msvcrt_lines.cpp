// Wide characters and lines on streams, and gets_s.
#include <bit>
#include <cstdio>

#include "targets/windows/buffers.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/imports/table.hpp"
#include "targets/windows/imports/text.hpp"

namespace targets::windows {
namespace {

constexpr u64 kWideEnd = 0xffff;

u64 put(ImportContext& call, OpenFile* file, const Units& text, u64 result) {
    const files::Error error = write_wide(call, file, decode(text, true));
    return error == files::kOk ? result : call.fail_errno(error, kWideEnd);
}

template <bool kTakesStream>
u64 put_character(ImportContext& call) {
    const auto c = static_cast<char16_t>(call.word());
    return put(call, kTakesStream ? take_stream(call) : find_file(call, 1), Units(1, c), c);
}

template <bool kTakesStream>
u64 put_line(ImportContext& call) {
    const Units text = read_units(call, call.word(), true);
    return kTakesStream ? put(call, take_stream(call), text, 0) : put(call, find_file(call, 1), text + u'\n', 0);
}

// A character that would need a surrogate pair becomes U+FFFD.
u64 read_character(Input& input, const OpenFile* file) {
    const int first = input.get();
    if (first == EOF) return kWideEnd;
    if (holds_utf16(file)) return input.peek() == EOF ? kWideEnd : first | input.get() << 8;
    if (first < 0x80) return first;
    std::string bytes(1, static_cast<char>(first));
    for (int left = std::countl_one(static_cast<u8>(first)) - 1; left > 0 && (input.peek() & 0xc0) == 0x80; --left)
        bytes += static_cast<char>(input.get());
    const Units units = encode(bytes, true);
    return units.size() == 1 ? units[0] : 0xfffd;
}

template <bool kTakesStream>
u64 get_character(ImportContext& call) {
    OpenFile* file = kTakesStream ? take_stream(call) : find_file(call, 0);
    Input input(call, file);
    const u64 c = read_character(input, file);
    input.commit();
    return c;
}

u64 unget_character(ImportContext& call) {
    const Units c(1, static_cast<char16_t>(call.word()));
    OpenFile* file = take_stream(call);
    return c[0] != kWideEnd && put_back(file, holds_utf16(file) ? bytes_of(c, true) : decode(c, true)) ? c[0]
                                                                                                       : kWideEnd;
}

u64 get_line(ImportContext& call) {
    const Address start = call.word();
    const i32 size = call.integer();
    OpenFile* file = take_stream(call);
    Input input(call, file);
    Units line;
    for (u64 c = 0; std::ssize(line) + 1 < size && c != '\n' && (c = read_character(input, file)) != kWideEnd;)
        line += static_cast<char16_t>(c);
    if (!line.empty()) write_units(call, start, line, true);
    input.commit();
    return line.empty() ? 0 : start;
}

u64 get_line_securely(ImportContext& call) {
    const auto [start, size] = call.words<2>();
    if (start == 0 || size == 0) return refuse_parameter(call, EINVAL, 0);
    Input input(call, find_file(call, 0));
    const std::string line = input.read(ImportContext::kUnlimited, '\n');
    const std::string text = line.substr(0, line.find('\n'));
    call.write_text(start, text.size() < size ? text : "");
    input.commit();
    return text.size() >= size ? refuse_parameter(call, ERANGE, 0) : line.empty() ? 0 : start;
}

constexpr Import kRows[] = {
    {"fputwc", put_character<true>}, {"putwc", put_character<true>},     {"putwchar", put_character<false>},
    {"fputws", put_line<true>},      {"_putws", put_line<false>},        {"fgetwc", get_character<true>},
    {"getwc", get_character<true>},  {"getwchar", get_character<false>}, {"fgetws", get_line},
    {"gets_s", get_line_securely},   {"ungetwc", unget_character},
};

}  // namespace

std::span<const Import> msvcrt_lines() { return kRows; }

}  // namespace targets::windows

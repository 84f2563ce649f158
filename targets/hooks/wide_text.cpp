#include "targets/hooks/wide_text.hpp"

#include <iconv.h>

namespace targets::hooks {
namespace {

const char* utf16_name(ByteOrder order) { return order == ByteOrder::Big ? "UTF-16BE" : "UTF-16LE"; }

std::string convert(std::string text, const char* from, const char* to, size_t unit, std::string_view replacement) {
    iconv_t converter = iconv_open(to, from);
    std::string out(text.size() * 3, '\0');
    char* next = text.data();
    char* end = out.data();
    size_t left = text.size();
    size_t room = out.size();
    while (iconv(converter, &next, &left, &end, &room) == ~size_t{0} && left >= unit) {
        end += replacement.copy(end, room);
        room -= replacement.size();
        next += unit;
        left -= unit;
    }
    iconv_close(converter);
    out.resize(end - out.data());
    return out;
}

}  // namespace

std::string to_utf16(std::string_view text, ByteOrder order) {
    return convert(std::string(text), "UTF-8", utf16_name(order), 1, order == ByteOrder::Big ? "\xff\xfd" : "\xfd\xff");
}

std::string from_utf16(std::string_view bytes, ByteOrder order) {
    return convert(std::string(bytes), utf16_name(order), "UTF-8", 2, "\xef\xbf\xbd");
}

}  // namespace targets::hooks

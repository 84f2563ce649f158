#include "gdbproto/parser.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "gdbproto/text.hpp"

namespace gdbproto {

bool Parser::skip(std::string_view prefix) {
    if (!ok_ || !rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
}

Parser& Parser::expect(std::string_view prefix) {
    require(skip(prefix));
    return *this;
}

Word Parser::number() {
    const std::string_view digits = hex_digits();
    Word value = 0;
    require(std::from_chars(digits.data(), digits.data() + digits.size(), value, 16).ec == std::errc{});
    return ok_ ? value : 0;
}

Word Parser::number_up_to(Word limit) {
    const Word value = number();
    require(value <= limit);
    return ok_ ? value : 0;
}

Range Parser::range() {
    const Address start = number();
    return {start, expect(",").number()};
}

std::string_view Parser::until(char end) {
    const std::string_view field = rest_.substr(0, rest_.find(end));
    rest_.remove_prefix(field.size());
    return field;
}

std::string_view Parser::rest() { return std::exchange(rest_, {}); }

Bytes Parser::hex_bytes() { return take(from_hex(hex_digits())); }

std::string Parser::hex_text() {
    std::string text(as_text(hex_bytes()));
    require(text.find('\0') == std::string::npos);
    return text;
}

Bytes Parser::binary() { return take(unescape(rest())); }

std::string_view Parser::hex_digits() {
    const std::string_view digits(rest_.begin(), std::find_if_not(rest_.begin(), rest_.end(), hex_digit));
    rest_.remove_prefix(digits.size());
    return digits;
}

Bytes Parser::take(std::optional<Bytes> decoded) {
    require(decoded.has_value());
    return std::move(decoded).value_or(Bytes{});
}

}  // namespace gdbproto

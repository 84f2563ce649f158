#include "gdbproto/text.hpp"

#include <fmt/core.h>

namespace gdbproto {
namespace {

constexpr char kEscape = '}';
constexpr Byte kEscapeMask = 0x20;

}  // namespace

std::optional<Byte> hex_digit(char digit) {
    if (digit >= '0' && digit <= '9') return digit - '0';
    if (digit >= 'a' && digit <= 'f') return digit - 'a' + 10;
    if (digit >= 'A' && digit <= 'F') return digit - 'A' + 10;
    return std::nullopt;
}

void append_hex(std::string& out, ByteView bytes) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    for (const Byte byte : bytes) {
        out += kDigits[byte >> 4];
        out += kDigits[byte & 15];
    }
}

std::string to_hex(ByteView bytes) {
    std::string out;
    out.reserve(2 * bytes.size());
    append_hex(out, bytes);
    return out;
}

std::optional<Bytes> from_hex(std::string_view digits) {
    if (digits.size() % 2 != 0) return std::nullopt;
    Bytes bytes(digits.size() / 2);
    for (size_t i = 0; i < bytes.size(); ++i) {
        const auto high = hex_digit(digits[2 * i]);
        const auto low = hex_digit(digits[2 * i + 1]);
        if (!high || !low) return std::nullopt;
        bytes[i] = *high << 4 | *low;
    }
    return bytes;
}

std::string escape(ByteView bytes) {
    std::string out;
    out.reserve(bytes.size());
    for (const Byte byte : bytes) {
        const bool special = byte == '$' || byte == '#' || byte == '*' || byte == kEscape;
        if (special) out += kEscape;
        out += static_cast<char>(special ? byte ^ kEscapeMask : byte);
    }
    return out;
}

std::optional<Bytes> unescape(std::string_view data) {
    Bytes bytes;
    bytes.reserve(data.size());
    for (size_t i = 0; i < data.size(); ++i) {
        const bool escaped = data[i] == kEscape;
        if (escaped && ++i == data.size()) return std::nullopt;
        bytes.push_back(escaped ? data[i] ^ kEscapeMask : data[i]);
    }
    return bytes;
}

std::string escape_xml(std::string_view text) {
    std::string out;
    for (const char c : text) {
        switch (c) {
            case '<': out += "&lt;"; break;
            case '>': out += "&gt;"; break;
            case '&': out += "&amp;"; break;
            case '"': out += "&quot;"; break;
            default: out += static_cast<Byte>(c) < ' ' ? '?' : c;  // XML 1.0 cannot carry control characters
        }
    }
    return out;
}

std::string printable(std::string_view text) {
    std::string out;
    for (const char c : text) {
        if (c >= ' ' && c <= '~') {
            out += c;
        } else {
            out += fmt::format("\\x{:02x}", static_cast<Byte>(c));
        }
    }
    return out;
}

}  // namespace gdbproto

#include "stub/messages.hpp"

#include <fmt/core.h>

#include <cstdio>

namespace stub {

std::string harmless(std::string_view text) {
    std::string out;
    for (size_t i = 0; i < text.size(); ++i) {
        const u8 byte = text[i];
        const bool opens_c1_control = byte == 0xc2 && i + 1 < text.size() && static_cast<u8>(text[i + 1]) < 0xa0;
        if ((byte < ' ' && byte != '\n') || byte == 0x7f || opens_c1_control) {
            out += fmt::format("\\x{:02x}", byte);
        } else {
            out += text[i];
        }
    }
    return out;
}

void say(std::string_view message) { std::fputs(fmt::format("emustub: {}\n", harmless(message)).c_str(), stderr); }

std::string hex_word(u64 value, unsigned size) { return fmt::format("0x{:0{}x}", value, 2 * size); }

}  // namespace stub

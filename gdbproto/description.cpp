#include "gdbproto/description.hpp"

#include <fmt/core.h>

namespace gdbproto {
namespace {

std::string attribute(std::string_view name, const std::string& value) {
    return value.empty() ? "" : fmt::format(" {}=\"{}\"", name, value);
}

Address last_address(unsigned pointer_size) { return ~Address{0} >> (64 - 8 * pointer_size); }

}  // namespace

std::string Description::xml() const {
    std::string out = fmt::format(
        "<?xml version=\"1.0\"?>\n<!DOCTYPE target SYSTEM \"gdb-target.dtd\">\n<target version=\"1.0\">\n"
        "<architecture>{}</architecture>\n<osabi>{}</osabi>\n",
        architecture, osabi);
    for (const Feature& feature : features) {
        out += fmt::format("<feature name=\"{}\">\n{}", feature.name, feature.types);
        for (size_t number = 0; number < registers.size(); ++number) {
            const Register& reg = registers[number];
            if (reg.feature != feature.name) continue;
            out += fmt::format("<reg name=\"{}\" bitsize=\"{}\" regnum=\"{}\"{}{}{}/>\n", reg.name, 8 * reg.size,
                               number, attribute("type", reg.type), attribute("group", reg.group),
                               attribute("altname", reg.alias));
        }
        out += "</feature>\n";
    }
    return out + "</target>\n";
}

std::optional<Address> Description::address(Word sent) const {
    const Address last = last_address(pointer_size);
    if (sent <= last || sent >= ~(last >> 1)) return sent & last;
    return std::nullopt;
}

std::optional<Range> Description::range(Range sent) const {
    const auto start = address(sent.start);
    if (!start || (sent.length != 0 && sent.length - 1 > last_address(pointer_size) - *start)) return std::nullopt;
    return Range{*start, sent.length};
}

Word Description::decode(ByteView bytes) const {
    Word value = 0;
    for (size_t i = 0; i < bytes.size(); ++i) value = value << 8 | bytes[big_endian ? i : bytes.size() - 1 - i];
    return value;
}

void Description::encode(std::span<Byte> bytes, Word value) const {
    for (size_t i = 0; i < bytes.size(); ++i, value >>= 8) bytes[big_endian ? bytes.size() - 1 - i : i] = value & 0xff;
}

}  // namespace gdbproto

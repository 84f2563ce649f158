#include <regex.h>

#include <charconv>

#include "gdbproto/conform/probe.hpp"
#include "gdbproto/text.hpp"

namespace gdbproto::conform {

void require(bool holds, std::string_view otherwise) {
    if (!holds) throw Failure{std::string(otherwise)};
}

void skip_unless(bool holds, std::string_view otherwise) {
    if (!holds) throw Skip{std::string(otherwise)};
}

bool matches(const std::string& text, const std::string& pattern) {
    regex_t compiled;
    require(regcomp(&compiled, ("^(" + pattern + ")$").c_str(), REG_EXTENDED | REG_NOSUB) == 0, "bad pattern");
    const bool found = text.find('\0') == std::string::npos && regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
    regfree(&compiled);
    return found;
}

bool is_error(const std::string& reply) {
    return reply.starts_with("E.") || (reply.starts_with('E') && reply.size() == 3 && from_hex(reply.substr(1)));
}

bool is_stop(const std::string& reply) { return reply.size() >= 3 && (reply[0] == 'S' || reply[0] == 'T'); }

bool is_trap(const std::string& reply) { return is_stop(reply) && reply.substr(1, 2) == "05"; }

Word number(std::string_view hex) {
    Word value = 0;
    const auto [end, error] = std::from_chars(hex.begin(), hex.end(), value, 16);
    require(error == std::errc{} && end == hex.end(), "expected a hexadecimal number");
    return value;
}

bool is_same_thread(const std::string& one, const std::string& other) {
    return number(one.substr(one.find('.') + 1)) == number(other.substr(other.find('.') + 1));
}

std::string decoded(std::string_view hex) {
    const std::optional<Bytes> bytes = from_hex(hex);
    if (!bytes) throw Failure{"expected bytes in hexadecimal"};
    return std::string(as_text(*bytes));
}

std::map<std::string, std::string> fields(std::string_view text) {
    std::map<std::string, std::string> pairs;
    while (!text.empty()) {
        const std::string_view pair = text.substr(0, text.find(';'));
        const size_t colon = pair.find(':');
        require(colon != std::string_view::npos, "expected key:value pairs");
        pairs.emplace(pair.substr(0, colon), pair.substr(colon + 1));
        text.remove_prefix(std::min(pair.size() + 1, text.size()));
    }
    return pairs;
}

std::map<std::string, std::string> stop_fields(const std::string& stop) {
    require(is_stop(stop), "expected a stop reply");
    return fields(std::string_view(stop).substr(3));
}

}  // namespace gdbproto::conform

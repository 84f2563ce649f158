#pragma once

#include <optional>
#include <string>
#include <utility>

#include "gdbproto/text.hpp"

namespace gdbproto {

// The protocol gives error numbers no meaning. These are the nearest errno values.
enum class Error : Byte { Refused = 0x01, NoProcess = 0x03, TooBig = 0x07, BadAddress = 0x0e, Malformed = 0x16 };

class Reply {
public:
    Reply(std::string payload) : payload_(std::move(payload)) {}
    Reply(const char* payload) : payload_(payload) {}
    Reply(Error error) : payload_("E") {
        const auto number = static_cast<Byte>(error);
        append_hex(*payload_, {&number, 1});
    }

    static Reply ok() { return "OK"; }
    static Reply ok_or(bool success, Error error) { return success ? ok() : error; }
    static Reply unsupported() { return ""; }
    static Reply none() { return {}; }

    const std::optional<std::string>& payload() const { return payload_; }

private:
    Reply() = default;

    std::optional<std::string> payload_;
};

}  // namespace gdbproto

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gdbproto/types.hpp"

// `$payload#checksum` and the single bytes between packets (GDB manual, "Overview").
namespace gdbproto {

constexpr size_t kMaxPacketSize = 0x20000;

// Appends `payload` as a packet, run-length encoded. Binary data in it is already escaped.
void append_frame(std::string& out, std::string_view payload);

struct Frame {
    enum class Kind : Byte {
        Packet,
        BadChecksum,
        Oversized,
        Ack,
        Nak,
        Interrupt,
        Http,  // the stream opened with a request line, as from a web page that aims at this port
    };

    Kind kind;
    std::string payload;
};

// Finds frames in a byte stream, however it was split.
class Deframer {
public:
    std::optional<Frame> feed(char byte);

private:
    enum class State : Byte { Opening, Method, Between, Payload, ChecksumHigh, ChecksumLow };

    std::optional<Frame> between_packets(char byte);
    void in_payload(char byte);
    Frame finish(char low_digit);

    State state_ = State::Opening;
    std::string payload_;
    Byte sum_ = 0;
    char high_digit_ = 0;
    bool oversized_ = false;
};

}  // namespace gdbproto

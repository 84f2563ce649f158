#include "gdbproto/framing.hpp"

#include <numeric>
#include <utility>

#include "gdbproto/text.hpp"

namespace gdbproto {
namespace {

constexpr char kInterrupt = 0x03;
constexpr size_t kCountBias = 29;
constexpr size_t kMinRepeats = ' ' - kCountBias;
constexpr size_t kMaxRepeats = '~' - kCountBias;

// How many copies of the first character follow it, limited to what a count character can say.
size_t count_repeats(std::string_view text) {
    size_t repeats = 0;
    while (repeats < kMaxRepeats && repeats + 1 < text.size() && text[repeats + 1] == text[0]) ++repeats;
    while (repeats + kCountBias == '#' || repeats + kCountBias == '$') --repeats;
    return repeats < kMinRepeats ? 0 : repeats;
}

}  // namespace

void append_frame(std::string& out, std::string_view payload) {
    out += '$';
    const size_t start = out.size();
    for (size_t i = 0; i < payload.size(); ++i) {
        out += payload[i];
        // gdb expands runs before escapes and lldb after, so no run starts inside an escape.
        if (i > 0 && payload[i - 1] == '}') continue;
        if (const size_t repeats = count_repeats(payload.substr(i))) {
            out += '*';
            out += static_cast<char>(repeats + kCountBias);
            i += repeats;
        }
    }
    const Byte sum = std::accumulate(out.begin() + start, out.end(), 0U);
    out += '#';
    append_hex(out, {&sum, 1});
}

std::optional<Frame> Deframer::feed(char byte) {
    switch (state_) {
        case State::Opening:
        case State::Method:
            if (byte >= 'A' && byte <= 'Z') {
                state_ = State::Method;
                break;
            }
            if (std::exchange(state_, State::Between) == State::Method && byte == ' ') return Frame{Frame::Kind::Http};
            [[fallthrough]];
        case State::Between: return between_packets(byte);
        case State::Payload: in_payload(byte); break;
        case State::ChecksumHigh:
            if (byte == '$') return between_packets(byte);
            high_digit_ = byte;
            state_ = State::ChecksumLow;
            break;
        case State::ChecksumLow: return byte == '$' ? between_packets(byte) : finish(byte);
    }
    return std::nullopt;
}

std::optional<Frame> Deframer::between_packets(char byte) {
    switch (byte) {
        case '+': return Frame{Frame::Kind::Ack};
        case '-': return Frame{Frame::Kind::Nak};
        case kInterrupt: return Frame{Frame::Kind::Interrupt};
        case '$':
            state_ = State::Payload;
            payload_.clear();
            sum_ = 0;
            oversized_ = false;
            return std::nullopt;
        default: return std::nullopt;
    }
}

void Deframer::in_payload(char byte) {
    if (byte == '$') {
        between_packets(byte);  // the packet before was cut short
    } else if (byte == '#') {
        state_ = State::ChecksumHigh;
    } else {
        sum_ += byte;
        oversized_ = payload_.size() == kMaxPacketSize;
        if (!oversized_) payload_ += byte;
    }
}

Frame Deframer::finish(char low_digit) {
    state_ = State::Between;
    if (hex_digit(high_digit_) != sum_ >> 4 || hex_digit(low_digit) != (sum_ & 15)) return {Frame::Kind::BadChecksum};
    if (oversized_) return {Frame::Kind::Oversized};
    return {Frame::Kind::Packet, std::exchange(payload_, {})};
}

}  // namespace gdbproto

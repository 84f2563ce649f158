#pragma once

#include <cstdio>
#include <deque>
#include <optional>
#include <string>

#include "gdbproto/framing.hpp"
#include "gdbproto/transport/stream.hpp"

namespace gdbproto {

// Whole packets over a stream, with acknowledgement and retransmission. Output gathers until the link has to wait,
// so an acknowledgement and its reply leave in one write.
class Link {
public:
    // Packets are written to `log`, unless it is null.
    Link(Stream& stream, std::FILE* log) : stream_(stream), log_(log) {}

    // Blocks for the next sound packet. Gives nothing once the client has gone.
    std::optional<std::string> receive();
    void send(std::string_view payload);
    void notify(std::string_view payload);  // a notification, which is not acknowledged
    void flush();

    // For use while the target runs: takes in what has arrived, waiting as `wait` says. Packets keep until `receive`.
    void poll(const Wait& wait);
    // An interrupt that came while the target was stopped is kept for its next run (GDB manual, "Interrupts").
    bool take_interrupt();
    void forget_past_interrupt() { interrupted_ = false; }

    void stop_acknowledging() { acknowledging_ = false; }
    bool idle() const { return frames_.empty() && !closed_; }
    bool closed() const { return closed_; }

private:
    void read_frames();
    std::optional<std::string> handle(Frame frame);
    void acknowledge(char mark);
    void log(std::string_view direction, std::string_view payload);

    Stream& stream_;
    std::FILE* log_;
    Deframer deframer_;
    std::deque<Frame> frames_;
    size_t backlog_ = 0;  // bytes read since `frames_` was last empty
    std::string output_;
    std::string unacknowledged_;
    bool acknowledging_ = true;
    bool interrupted_ = false;
    bool closed_ = false;
};

}  // namespace gdbproto

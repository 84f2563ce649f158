#pragma once

#include "gdbproto/transport/stream.hpp"

namespace gdbproto {

// A stream that polls for a moment before a read sleeps, since a debugger's next packet mostly comes sooner than an
// idle core would wake. Where the two share a core that only holds the debugger up, so polls that fail get rarer.
class BusyWaitingStream final : public Stream {
public:
    explicit BusyWaitingStream(Stream& inner) : inner_(inner) {}

    size_t read(std::span<char> buffer) override;
    bool write(std::string_view bytes) override { return inner_.write(bytes); }
    bool wait_readable(const Wait& other) override { return inner_.wait_readable(other); }

private:
    void spin();

    Stream& inner_;
    unsigned back_off_ = 0;  // how many reads go without polling after the next failure
    unsigned skips_ = 0;     // how many still do
};

}  // namespace gdbproto

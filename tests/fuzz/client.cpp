#include "tests/fuzz/client.hpp"

#include "gdbproto/session.hpp"
#include "tests/gdbproto/fake_target.hpp"

namespace fuzz {
namespace {

// A client that interrupts whatever runs for more than a moment.
struct Impatient final : gdbproto::Stream {
    std::deque<std::string> reads;
    bool is_waiting = false;

    size_t read(std::span<char> buffer) override {
        if (std::exchange(is_waiting, false)) return std::string_view("\x03").copy(buffer.data(), 1);
        if (reads.empty()) return 0;
        const size_t size = reads.front().copy(buffer.data(), buffer.size());
        if (reads.front().erase(0, size).empty()) reads.pop_front();
        return size;
    }
    bool write(std::string_view /*bytes*/) override { return true; }
    bool wait_readable(const gdbproto::Wait& /*other*/) override { return is_waiting = true; }
};

}  // namespace

void converse(stub::Debuggee& debuggee, std::deque<std::string> reads) {
    Impatient client;
    client.reads = std::move(reads);
    gdbproto::Session session(client, debuggee, {gdbproto::FileView::Guest});
    for (std::optional<std::string> request; !session.finished && (request = session.link.receive());)
        session.answer(*request);
}

std::string packet(std::string_view payload) { return gdbproto::testing::packet(payload); }

std::string monitor(std::string_view command) { return packet("qRcmd," + gdbproto::to_hex(command)); }

}  // namespace fuzz

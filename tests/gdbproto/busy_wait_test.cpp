#include "gdbproto/transport/busy_wait.hpp"

#include <doctest/doctest.h>

#include <array>
#include <utility>

namespace {

// A client on the same core, whose packet comes only once the reader sleeps.
struct Neighbour final : gdbproto::Stream {
    bool was_polled = false;
    int reads_after_polling = 0;

    size_t read(std::span<char> buffer) override {
        reads_after_polling += std::exchange(was_polled, false) ? 1 : 0;
        return std::string_view("+").copy(buffer.data(), 1);
    }
    bool write(std::string_view /*bytes*/) override { return true; }
    bool wait_readable(const gdbproto::Wait& /*other*/) override {
        was_polled = true;
        return false;
    }
};

}  // namespace

TEST_CASE("polling before a read gets rare where it never pays, and is still tried now and then") {
    Neighbour client;
    gdbproto::BusyWaitingStream stream(client);
    std::array<char, 4> buffer{};
    const auto polls_in = [&](int reads) {
        while (reads-- > 0) REQUIRE(stream.read(buffer) == 1);
        return std::exchange(client.reads_after_polling, 0);
    };
    CHECK(polls_in(1) == 1);
    CHECK(polls_in(1000) < 15);
    const int later = polls_in(1000);
    CHECK(later > 0);
    CHECK(later < 5);
}

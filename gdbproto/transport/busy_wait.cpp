#include "gdbproto/transport/busy_wait.hpp"

#include <algorithm>
#include <chrono>

namespace gdbproto {
namespace {

constexpr std::chrono::microseconds kLongest{200};
constexpr unsigned kMostSkips = 255;

}  // namespace

size_t BusyWaitingStream::read(std::span<char> buffer) {
    if (skips_ > 0) {
        --skips_;
    } else if (!inner_.wait_readable({.timeout_ms = 0})) {
        spin();
    }
    return inner_.read(buffer);
}

void BusyWaitingStream::spin() {
    const auto end = std::chrono::steady_clock::now() + kLongest;
    bool has_come = false;
    while (!has_come && std::chrono::steady_clock::now() < end) has_come = inner_.wait_readable({.timeout_ms = 0});
    skips_ = has_come ? 0 : back_off_;
    back_off_ = has_come ? back_off_ / 2 : std::min(2 * back_off_ + 1, kMostSkips);
}

}  // namespace gdbproto

#include "targets/event.hpp"

#include "targets/time_units.hpp"

#include <poll.h>

#include <algorithm>
#include <ctime>

namespace targets {
namespace {}  // namespace

HostTime host_now() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * kSecond + now.tv_nsec;
}

void wait_for(const Wait& wait) {
    std::vector<pollfd> descriptors;
    for (const int fd : wait.readable) descriptors.push_back({fd, POLLIN, 0});
    for (const int fd : wait.writable) descriptors.push_back({fd, POLLOUT, 0});
    const HostTime left = wait.deadline ? std::max<HostTime>(*wait.deadline - host_now(), 0) : 0;
    const timespec timeout{left / kSecond, left % kSecond};
    ppoll(descriptors.data(), descriptors.size(), wait.deadline ? &timeout : nullptr, nullptr);
}

}  // namespace targets

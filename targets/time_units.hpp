#pragma once

#include "targets/event.hpp"

namespace targets {

constexpr HostTime kMillisecond = 1'000'000;
constexpr HostTime kSecond = 1000 * kMillisecond;

}  // namespace targets

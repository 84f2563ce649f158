#pragma once

#include "stub/debugger/debuggee.hpp"

namespace fuzz {

// A guest that has no terminal, and that a debugger could attach to.
struct QuietGuest {
    explicit QuietGuest(targets::LaunchOptions launch) : guest(quietly(std::move(launch)), false), debuggee(guest) {}

    static stub::GuestOptions quietly(targets::LaunchOptions launch) {
        launch.input = launch.output = launch.errors = -1;
        return {.launch = std::move(launch), .history = 16 << 20};
    }

    stub::Guest guest;
    stub::Debuggee debuggee;
};

}  // namespace fuzz

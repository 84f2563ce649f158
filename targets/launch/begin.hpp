#pragma once

#include "targets/launch/launch.hpp"

namespace targets {

// Gives a machine that has just been launched its hooks::Hooks, and carries out options.plan: afterwards it stands at
// tick 0, where the user wants to start. Throws one message that names the cause.
void begin(Machine& machine, const LaunchOptions& options);

// The same in two parts, for a plan that is meant for a program that some process has yet to execute. The second is
// called at that program's first instruction, if there is such a plan. It leaves the clock as it is.
void begin_before_followed(Machine& machine, const LaunchOptions& options);
bool has_plan_for_followed(const LaunchOptions& options);
void begin_followed(Machine& machine, const LaunchOptions& options);

}  // namespace targets

#pragma once

#include <deque>

#include "stub/debugger/debuggee.hpp"

namespace fuzz {

std::string packet(std::string_view payload);
std::string monitor(std::string_view command);

// Sends the stub these bytes, one string to a read, and drops its answers.
void converse(stub::Debuggee& debuggee, std::deque<std::string> reads);

}  // namespace fuzz

#pragma once

#include "stub/coverage/counter.hpp"

// Each takes the stretches by file and address.
namespace stub::coverage {

std::string format_drcov(const std::deque<CodeFile>& files, std::span<const Stretch> stretches);
std::string format_lcov(const std::deque<CodeFile>& files, std::span<const Stretch> stretches);

}  // namespace stub::coverage

#pragma once

#include "targets/analysis/symbols.hpp"

namespace stub {

std::string thread_title(const targets::ThreadInfo& thread);  // "thread 4244 (worker) of process 4243"
// The selected thread's title, or nothing if it is all that the machine has had.
std::string title_if_one_of_many(const targets::Machine& machine);

// Says how the guest died. For a crash: the cause, the faulting instruction and the registers.
void report_death(targets::Symbols& symbols, const targets::Event& death);

}  // namespace stub

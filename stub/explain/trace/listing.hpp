#pragma once

#include <nlohmann/json_fwd.hpp>

#include "stub/explain/trace/call_tree.hpp"

// The call tree, written out.
namespace stub::trace {

std::string signature(const TracedCall& call);  // as "add(a=1, b=2) = 3"
// Each thread has a heading, unless the one that the trace began in is the only one.
std::string tree_as_text(const std::vector<TracedThread>& threads, targets::ThreadId first);
nlohmann::ordered_json call_as_json(const TracedCall& call, const targets::ThreadInfo& thread);
nlohmann::ordered_json tree_as_json(const std::vector<TracedThread>& threads);

}  // namespace stub::trace

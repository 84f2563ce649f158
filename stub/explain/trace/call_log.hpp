#pragma once

#include "stub/explain/trace/call_tree.hpp"

namespace stub::trace {

struct LoggedCall {
    TracedCall call;
    targets::ThreadInfo thread;
    std::string thread_title;  // if it is one of many
    Address return_address = 0;
    std::string caller;  // the place that it returns to
};

struct CallLog {
    std::vector<LoggedCall> calls;
    std::optional<Tick> next;  // of the first that was left out
};

// Replays history from a tick to its end, and gives the first `count` calls of a function, in any process that has the
// selected one's program. It leaves the machine anywhere, and throws if the function is unknown.
CallLog log_calls(explain::Inspector& inspector, const std::string& function, Tick from, size_t count,
                  const Timeline::ProgressCallback& on_progress);

}  // namespace stub::trace

#include "stub/explain/smash/lifetimes.hpp"

#include <fmt/core.h>

#include "stub/explain/frames/threads.hpp"
#include "stub/explain/smash/smash.hpp"
#include "stub/report/crash.hpp"
#include "stub/report/messages.hpp"
#include "stub/report/signal_numbers.hpp"

namespace stub::explain {

void explain_death(Guest& guest, const targets::Event& death) {
    report_death(guest.symbols(), death);
    if (!signal_is_crash(death.number)) return;
    if (const auto smash = explain_crash(guest)) say(*smash);
}

// Other deaths than crashes are for the parent to tell of, and the first process's parent is emustub.
void LifetimeReporter::operator()(const targets::Event& event) {
    constexpr unsigned kMostCrashes = 16;
    using Kind = targets::Event::Kind;
    if (event.kind == Kind::Executing && guest_.launch().log_commands) guest_.tell(describe_command(guest_, event));
    if (event.kind != Kind::ProcessKilled) return;
    if (guest_.machine().inspection().is_first_process()) return explain_death(guest_, event);
    if (!signal_is_crash(event.number)) return;
    if (++crashes_ <= kMostCrashes) explain_death(guest_, event);
    if (crashes_ == kMostCrashes + 1)
        say(fmt::format("more than {} processes have crashed; the rest go unreported", kMostCrashes));
}

}  // namespace stub::explain

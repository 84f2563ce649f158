// Which of the machine's events a debugger hears of, and how.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "stub/debugger/breakpoint_address.hpp"
#include "stub/debugger/runner.hpp"
#include "stub/report/signal_numbers.hpp"

namespace stub {
namespace {

using gdbproto::Stop;
using targets::Event;

Stop::Kind watch_stop(cpu::Access kind) {
    if (kind == (cpu::kRead | cpu::kWrite)) return Stop::Kind::AccessWatch;
    return kind == cpu::kRead ? Stop::Kind::ReadWatch : Stop::Kind::WriteWatch;
}

Runner::Alias alias_for(const targets::Machine& machine, Address shown) {
    const Address pc = machine.state().pc;
    Runner::Alias alias{machine.now(), {{machine.traits().pc_register, pc, shown}}};
    const std::optional<size_t> link = machine.architecture().find_register("ra");
    if (!link) return alias;
    const Address back =
        machine.architecture().read_integer(machine.state(), *link) & cpu::low_bits(machine.traits().address_bits);
    if (std::ranges::count(machine.inspection().aliases_of(back), back - pc + shown) != 0)
        alias.registers.push_back({*link, back, back - pc + shown});
    return alias;
}

}  // namespace

// A client that hears of no fork keeps the parent, and the child runs unseen.
bool Runner::is_for_client(const Event& event) {
    if (event.kind == Event::Kind::Paused || event.kind == Event::Kind::Switched) return false;
    const bool is_inferior = inferiors_.contains(guest_.machine().inspection().pid());
    targets::Journal& journal = guest_.machine().journal();
    const bool is_first_played = journal.playback() && guest_.machine().now() > played_until_;
    if (is_first_played) played_until_ = guest_.machine().now();
    const bool is_news = event.is_of_lifetime() && (!journal.replaying() || is_first_played);
    if (is_news && (!is_inferior || event.kind == Event::Kind::Executing)) report_lifetime_(event);
    switch (event.kind) {
        case Event::Kind::Executing: steps_.discount_tick(); return false;
        case Event::Kind::Forked: return resume_.events.fork && lookout_.sees_selected();
        case Event::Kind::Vforked: steps_.discount_tick(); [[fallthrough]];
        case Event::Kind::VforkDone: return resume_.events.vfork && lookout_.sees_selected();
        case Event::Kind::Executed: return guest_.awaits_followed() ? guest_.take_if_followed() : is_inferior;
        case Event::Kind::ProcessExited:
        case Event::Kind::ProcessKilled: return is_inferior;
        default: return true;
    }
}

bool Runner::is_none_resumed() const {
    const std::vector<ThreadId>& held = lookout_.held();
    const auto may_run = [&](const gdbproto::Action& action) { return inferiors_.find(action.threads).has_value(); };
    if (held.empty() || std::any_of(resume_.actions.begin(), resume_.actions.end(), may_run)) return false;
    const std::vector<gdbproto::Thread> threads = inferiors_.threads();
    return std::all_of(threads.begin(), threads.end(), [&](const gdbproto::Thread& thread) {
        return std::binary_search(held.begin(), held.end(), static_cast<ThreadId>(thread.id.thread));
    });
}

// A client expects to hear of a thread that it has resumed. Where all are asleep, it keeps the one that it had.
void Runner::select_for_stop() {
    targets::Machine& machine = guest_.machine();
    if (lookout_.sees_selected() && !machine.scheduler().is_asleep(machine.thread())) return;
    std::vector<gdbproto::ThreadId> choices;
    if (resume_.action_for(home_) != nullptr) choices.push_back(home_);
    for (const gdbproto::Action& action : resume_.actions) choices.push_back(action.threads);
    choices.insert(choices.end(), {home_, {home_.process}, {}});
    for (const gdbproto::ThreadId& choice : choices) {
        if (const auto thread = inferiors_.find(choice)) return target_.select(*thread);
    }
}

void Runner::tell_if_stuck(const targets::Wait& wait, gdbproto::Console& console) {
    if (wait.is_for_host() || lookout_.held().empty() || std::exchange(has_told_of_wait_, true)) return;
    console.print("emustub: all that was resumed is waiting, and the debugger holds the other threads; Ctrl-C stops\n");
}

Stop Runner::to_stop(const Event& event) {
    const u64 number = event.number;
    unseen_stop_.reset();
    if (event.is_of_lifetime() || event.is_exit()) return lifetime_stop(event);
    switch (event.kind) {
        case Event::Kind::Breakpoint: return breakpoint_stop();
        case Event::Kind::Watch: return {.kind = watch_stop(event.watch.kind), .value = event.watch.address};
        case Event::Kind::Signal: deliveries_.note_stop(event.number); return {.signal = to_gdb_signal(event.number)};
        case Event::Kind::SyscallEntry: return {.kind = Stop::Kind::SyscallEntry, .value = number};
        case Event::Kind::SyscallReturn: return {.kind = Stop::Kind::SyscallReturn, .value = number};
        case Event::Kind::Paused:
            if (!is_none_resumed()) return {};
            select_for_stop();
            return {.kind = Stop::Kind::NoneResumed, .signal = gdbproto::kNoSignal};
        default:
            select_for_stop();
            return {.kind = event.kind == Event::Kind::HistoryStart ? Stop::Kind::HistoryBegin : Stop::Kind::Signalled};
    }
}

Stop Runner::breakpoint_stop() {
    const targets::Machine& machine = guest_.machine();
    const gdbproto::Points& points = triggers_->points(machine.inspection().pid());
    const Address pc = machine.state().pc;
    const Address shown = breakpoint_address(points, machine, pc).value_or(pc) | (pc & machine.traits().isa_bit);
    if (shown != pc) alias_ = alias_for(machine, shown);
    const auto kind = points.breakpoint_hit(shown, target_);
    // One in a delay slot stops at the branch, and gdb's `break *ADDR` may lack the ISA bit. The client then sees no
    // breakpoint at the pc to step over, and would never get on.
    if (!kind) {
        unseen_stop_ = machine.now();
        return {};  // gdb would take `swbreak` with no breakpoint at the pc for a stale event, and go on
    }
    return {.kind = *kind == gdbproto::BreakpointKind::Software ? Stop::Kind::SoftwareBreakpoint
                                                                : Stop::Kind::HardwareBreakpoint};
}

Stop Runner::lifetime_stop(const Event& event) {
    const ProcessId process = guest_.machine().inspection().pid();
    const u64 number = event.number;
    switch (event.kind) {
        case Event::Kind::Forked:
            inferiors_.add(event.number);
            steps_.note_stop_in_call();
            return {.kind = Stop::Kind::Fork, .value = number};
        case Event::Kind::Vforked: inferiors_.add(event.number); return {.kind = Stop::Kind::Vfork, .value = number};
        case Event::Kind::VforkDone: steps_.note_stop_in_call(); return {.kind = Stop::Kind::VforkDone};
        case Event::Kind::Executed: {
            const bool was_inferior = inferiors_.contains(process);
            inferiors_.add(process);
            return {.kind = was_inferior ? Stop::Kind::Exec : Stop::Kind::Signalled};
        }
        default: break;
    }
    const gdbproto::ThreadId ended{static_cast<u64>(inferiors_.latest(process).id)};
    event.is_exit() ? inferiors_.clear() : inferiors_.remove(process);
    if (event.kind == Event::Kind::Exited || event.kind == Event::Kind::ProcessExited)
        return {.kind = Stop::Kind::Exited, .value = number, .thread = ended};
    return {.kind = Stop::Kind::Terminated, .signal = to_gdb_signal(event.number), .thread = ended};
}

}  // namespace stub

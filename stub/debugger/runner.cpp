#include "stub/debugger/runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <limits>

#include "stub/debugger/condition_filter.hpp"
#include "stub/explain/smash/smash.hpp"
#include "stub/report/messages.hpp"
#include "stub/report/signal_numbers.hpp"

namespace stub {
namespace {

using gdbproto::Stop;
using targets::Event;

constexpr targets::HostTime kMillisecond = 1'000'000;
constexpr targets::HostTime kReportInterval = 2000 * kMillisecond;
constexpr targets::HostTime kSliceTime = 2 * kMillisecond;

cpu::Access to_access(gdbproto::WatchKind kind) {
    if (kind == gdbproto::WatchKind::Access) return cpu::kRead | cpu::kWrite;
    return kind == gdbproto::WatchKind::Read ? cpu::kRead : cpu::kWrite;
}

Stop::Kind watch_stop(cpu::Access kind) {
    if (kind == (cpu::kRead | cpu::kWrite)) return Stop::Kind::AccessWatch;
    return kind == cpu::kRead ? Stop::Kind::ReadWatch : Stop::Kind::WriteWatch;
}

gdbproto::Wait to_wait(const targets::Wait& wait) {
    gdbproto::Wait out{.readable = wait.readable, .writable = wait.writable};
    if (wait.deadline) {
        const i64 left = (*wait.deadline - targets::host_now()) / kMillisecond + 1;
        out.timeout_ms = static_cast<int>(std::clamp<i64>(left, 0, std::numeric_limits<int>::max()));
    }
    return out;
}

// On x86-64 a return to an address that is not canonical faults before it is made.
bool is_failed_return(const targets::Machine& machine, const Event& event) {
    if (event.kind != Event::Kind::Signal || event.number != SIGSEGV || !machine.traits().jumps_check_target)
        return false;
    const Address sp = machine.architecture().stack_pointer(machine.state());
    const auto target = machine.memory().peek_integer(sp, sizeof(Address));
    return target && machine.core().calls().mismatched_return(*target, sp);
}

}  // namespace

void Runner::resume(const gdbproto::Resume& resume, const gdbproto::Triggers& triggers) {
    resume_ = resume;
    triggers_ = &triggers;
    start_ = guest_.machine().now();
    next_report_ = targets::host_now() + kReportInterval;
    if (checked_return_ != start_) checked_return_.reset();
    observe(triggers);
    const bool is_stale = resume.signal == std::exchange(stale_signal_, gdbproto::kNoSignal);
    if (!resume.backwards) guest_.timeline().resume_with(is_stale ? 0 : from_gdb_signal(resume.signal));
}

void Runner::note_move(gdbproto::Signal signal) {
    unseen_stop_ = guest_.machine().now();
    if (signal != gdbproto::kSigTrap) stale_signal_ = signal;
}

void Runner::observe(const gdbproto::Triggers& triggers) {
    observer_ = {};
    for (const auto& [breakpoint, conditions] : triggers.breakpoints) {
        std::vector<cpu::Filter>& filters = observer_.probes.filters;
        // With a software and a hardware breakpoint at one address, neither's conditions tell all.
        if (observer_.probes.breakpoints.contains(breakpoint.address)) {
            if (!filters.empty() && filters.back().breakpoint == breakpoint.address) filters.pop_back();
        } else if (auto filter =
                       make_filter(breakpoint.address, conditions, guest_.machine().architecture(), registers_)) {
            filters.push_back(std::move(*filter));
        }
        observer_.probes.breakpoints.insert(breakpoint.address);
    }
    observer_.probes.condition = [this](Address address) { return breakpoint_holds(address); };
    for (const gdbproto::Watchpoint& watch : triggers.watchpoints) {
        observer_.probes.watches.push_back({watch.address, watch.length, to_access(watch.kind)});
    }
    // A step reports every signal, or the debugger would find itself in a handler without knowing why.
    for (int signal = 1; signal < targets::kSignalCount; ++signal) {
        observer_.signals[signal] = resume_.step || !triggers.passed_signals[to_gdb_signal(signal)];
    }
    if (triggers.syscalls) {
        observer_.all_syscalls = triggers.syscalls->empty();
        observer_.syscalls.assign(triggers.syscalls->begin(), triggers.syscalls->end());
    }
}

// The breakpoints stay in the observer during a step, because a change of the set drops translated code.
bool Runner::breakpoint_holds(Address address) {
    if (resume_.step) return false;
    if (guest_.machine().now() == start_ && unseen_stop_ == start_) return false;
    return triggers_->breakpoint_hit(address, target_).has_value();
}

gdbproto::Progress Runner::run_slice(gdbproto::Console& console) {
    const std::optional<Event> event = advance(console);
    if (!event) return gdbproto::Running{};
    if (event->kind == Event::Kind::Blocked) return to_wait(event->wait);
    // A program's own breakpoint needs no explaining, and a fatal signal was explained when it was reported.
    const Stop stop = to_stop(*event);
    const bool obvious = event->is_exit() || (event->kind == Event::Kind::Signal && stop.signal == gdbproto::kSigTrap);
    if (!obvious && !event->message.empty()) console.print(fmt::format("emustub: {}\n", harmless(event->message)));
    return stop;
}

void Runner::interrupt() {
    if (std::exchange(searching_, false)) guest_.timeline().interrupt_search();
}

std::optional<Event> Runner::advance(gdbproto::Console& console) {
    try {
        if (!resume_.backwards) return resume_.step ? step_forward() : run_forward();
        return resume_.step ? step_back() : search_back(console);
    } catch (const targets::Divergence& error) {
        interrupt();
        return Event{.kind = Event::Kind::Stopped, .message = error.what()};
    }
}

std::optional<Event> Runner::step_forward() {
    const targets::Machine& machine = guest_.machine();
    const targets::HostTime end = targets::host_now() + kSliceTime;
    do {
        const Tick before = machine.now();
        const Event event = run_until(before + 1);
        if (event.kind != Event::Kind::Paused) return event;
        if (machine.now() == before) continue;
        const Address pc = machine.state().pc;
        if (!resume_.step_range.contains(pc) || triggers_->breakpoint_hit(pc, target_)) return event;
    } while (targets::host_now() < end);
    return std::nullopt;
}

// gdb steps MIPS by planting a breakpoint where it expects the instruction to lead. That is wrong for eret, a delivered
// exception and a hook, so a resume that looks like such a step stops where it lands.
std::optional<Event> Runner::run_guessed_step(const std::vector<Address>& expected) {
    const Event event = run_until(start_ + 1);
    const targets::Machine& machine = guest_.machine();
    if (event.kind != Event::Kind::Paused) return event;
    const bool went_as_expected = std::find(expected.begin(), expected.end(), machine.state().pc) != expected.end();
    if (machine.now() == start_ || went_as_expected || observer_.probes.breakpoints.contains(machine.state().pc))
        return std::nullopt;
    return event;
}

// Empty unless the resume looks like such a step.
std::vector<Address> Runner::guessed_successors() const {
    const targets::Machine& machine = guest_.machine();
    if (!successors_ || machine.now() != start_ || resume_.signal != 0) return {};
    const std::vector<Address> expected = successors_(machine.state(), machine.memory());
    const auto is_planted = [&](Address address) { return observer_.probes.breakpoints.contains(address); };
    return std::any_of(expected.begin(), expected.end(), is_planted) ? expected : std::vector<Address>{};
}

bool Runner::is_step() const { return resume_.step || !guessed_successors().empty(); }

std::optional<Event> Runner::run_forward() {
    if (const std::vector<Address> expected = guessed_successors(); !expected.empty()) {
        std::optional<Event> event = run_guessed_step(expected);
        if (event || guest_.machine().now() == start_) return event;
    }
    const Event event = run_until(std::numeric_limits<Tick>::max());
    return event.kind == Event::Kind::Paused ? std::nullopt : std::optional(event);
}

// --limit stops the guest once, on the way past.
Event Runner::run_until(Tick tick) {
    const std::optional<Tick> limit = guest_.options().limit;
    if (!limit || start_ >= *limit) return run_checked(tick);
    Event event = run_checked(std::min(tick, *limit));
    if (event.kind != Event::Kind::Paused || guest_.machine().now() < *limit) return event;
    return {.kind = Event::Kind::Stopped, .message = fmt::format("stopped at the --limit of {} ticks", *limit)};
}

// Adds what `monitor checks` asks for.
Event Runner::run_checked(Tick tick) {
    const Tick now = guest_.machine().now();
    const bool lets_pass = checked_return_ == now;
    observer_.probes.stop_at_bad_return = guest_.checks == Guest::Checks::Stop && !lets_pass;
    Event event = guest_.timeline().run(lets_pass ? now + 1 : tick, observer_);
    if (event.kind == Event::Kind::BadReturn ||
        (observer_.probes.stop_at_bad_return && is_failed_return(guest_.machine(), event))) {
        checked_return_ = guest_.machine().now();
        const auto report = explain::explain_bad_return(guest_);
        constexpr const char* kAdvice =
            "\nemustub: `monitor checks stop` stopped before this return; `continue` makes it";
        if (report) return {.kind = Event::Kind::BadReturn, .message = *report + kAdvice};
        if (event.kind == Event::Kind::BadReturn) return {};
    }
    if (event.kind == Event::Kind::Signal && signal_is_crash(event.number) && event.number != SIGTRAP) {
        if (const auto report = explain::explain_crash(guest_))
            event.message += (event.message.empty() ? "" : "\nemustub: ") + *report;
    }
    return event;
}

std::optional<Event> Runner::step_back() {
    std::optional<Event> event = guest_.timeline().step_back(0, 0, observer_);
    searching_ = !event;
    return event;
}

std::optional<Event> Runner::search_back(gdbproto::Console& console) {
    std::optional<Event> event = guest_.timeline().search_back(0, observer_);
    searching_ = !event;
    if (searching_ && targets::host_now() >= next_report_) {
        next_report_ = targets::host_now() + kReportInterval;
        console.print(fmt::format("emustub: searched {:.0f}% of history; Ctrl-C stops here\n",
                                  100 * guest_.timeline().search_progress()));
    }
    return event;
}

Stop Runner::to_stop(const Event& event) {
    const u64 number = event.number;
    unseen_stop_.reset();
    switch (event.kind) {
        case Event::Kind::Breakpoint: return breakpoint_stop();
        case Event::Kind::Watch: return {.kind = watch_stop(event.watch.kind), .value = event.watch.address};
        case Event::Kind::Signal: return {.signal = to_gdb_signal(event.number)};
        case Event::Kind::SyscallEntry: return {.kind = Stop::Kind::SyscallEntry, .value = number};
        case Event::Kind::SyscallReturn: return {.kind = Stop::Kind::SyscallReturn, .value = number};
        case Event::Kind::Exited: return {.kind = Stop::Kind::Exited, .value = number};
        case Event::Kind::Killed: return {.kind = Stop::Kind::Terminated, .signal = to_gdb_signal(event.number)};
        case Event::Kind::HistoryStart: return {.kind = Stop::Kind::HistoryBegin};
        default: return {};
    }
}

Stop Runner::breakpoint_stop() {
    const auto kind = triggers_->breakpoint_hit(guest_.machine().state().pc, target_);
    if (!kind) {
        // One in a delay slot stops at the branch. lldb sees no breakpoint there to step over, and would never get on.
        unseen_stop_ = guest_.machine().now();
        return {};  // gdb would take `swbreak` with no breakpoint at the pc for a stale event, and go on
    }
    return {.kind = *kind == gdbproto::BreakpointKind::Software ? Stop::Kind::SoftwareBreakpoint
                                                                : Stop::Kind::HardwareBreakpoint};
}

}  // namespace stub

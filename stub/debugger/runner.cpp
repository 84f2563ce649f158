#include "stub/debugger/runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <limits>
#include <utility>

#include "stub/debugger/breakpoint_address.hpp"
#include "stub/explain/crash/crash.hpp"
#include "stub/explain/frames/threads.hpp"
#include "stub/explain/smash/smash.hpp"
#include "stub/report/messages.hpp"
#include "stub/report/signal_numbers.hpp"
#include "targets/time_units.hpp"

namespace stub {
namespace {

using gdbproto::Stop;
using targets::Event;

constexpr targets::HostTime kReportInterval = 2000 * targets::kMillisecond;
constexpr targets::HostTime kSliceTime = 2 * targets::kMillisecond;
constexpr unsigned kStepsPerClockRead = 8;

gdbproto::Wait to_wait(const targets::Wait& wait) {
    gdbproto::Wait out{.readable = wait.readable, .writable = wait.writable};
    if (wait.deadline) {
        const i64 left = (*wait.deadline - targets::host_now()) / targets::kMillisecond + 1;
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

Runner::Runner(Guest& guest, gdbproto::Target& target, Inferiors& inferiors, RegisterViews& views)
    : guest_(guest),
      target_(target),
      inferiors_(inferiors),
      lookout_(guest, inferiors, deliveries_, views, collector_,
               [this](Address address) { return breakpoint_holds(address); }),
      steps_(guest, target, views) {}

void Runner::resume(const gdbproto::Resume& resume, const gdbproto::Triggers& triggers) {
    resume_ = resume;
    triggers_ = &triggers;
    home_ = inferiors_.selected();
    start_ = guest_.machine().now();
    next_report_ = targets::host_now() + kReportInterval;
    has_told_of_wait_ = false;
    if (checked_return_ != start_) checked_return_.reset();
    lookout_.prepare(resume_, triggers);
    known_code_ = guest_.machine().core().known_code().ranges.size();
    steps_.begin(resume_, triggers);
    is_step_ = !steps_.empty();
    may_announce_ = !resume.backwards && std::ranges::all_of(resume.actions, [](const gdbproto::Action& action) {
        return action.signal == gdbproto::kNoSignal;
    });
    resume.backwards ? deliveries_.note_move(guest_.machine().thread()) : deliveries_.resume(resume_);
}

void Runner::forget_stop() {
    played_until_ = 0;
    unseen_stop_.reset();
    alias_.reset();
    steps_.forget_stop();
}

void Runner::note_move() {
    steps_.forget_stop();
    unseen_stop_ = guest_.machine().now();
    deliveries_.note_move();
}

// The breakpoints stay in the observer during a step, because a change of the set drops translated code.
bool Runner::breakpoint_holds(Address address) {
    const gdbproto::ThreadId thread = inferiors_.selected();
    if (const gdbproto::Action* action = resume_.action_for(thread); action != nullptr && action->step) return false;
    if (guest_.machine().now() == start_ && unseen_stop_ == start_) return false;
    // To step past a breakpoint, a client removes only those at the pc.
    const auto placed = breakpoint_address(triggers_->points(thread.process), guest_.machine(), address);
    if (guest_.machine().now() == start_ && placed != address &&
        placed != guest_.machine().traits().code_address(address))
        return false;
    return breakpoint_hit(triggers_->points(thread.process), guest_.machine(), address, target_).has_value();
}

bool Runner::has_new_modules() const {
    return listed_modules && guest_.machine().inspection().modules(guest_.machine()).size() > *listed_modules;
}

// gdb resumes as before once it has read the new modules. So in a step it may hear of them only before anything has
// run.
gdbproto::Progress Runner::run_slice(gdbproto::Console& console) {
    const bool announces = std::exchange(may_announce_, !resume_.backwards && !is_step_);
    if (announces && has_new_modules()) {
        listed_modules = guest_.machine().inspection().modules(guest_.machine()).size();
        return Stop{.kind = Stop::Kind::Libraries, .signal = gdbproto::kNoSignal, .thread = inferiors_.selected()};
    }
    const bool was_aliased = alias_ && alias_->tick == start_;
    guest_.timeline().is_interrupted = [&console] { return console.interrupted(); };
    std::optional<Event> event = advance(console);
    guest_.timeline().is_interrupted = nullptr;
    if (!event) return gdbproto::Running{};
    if (event->kind == Event::Kind::Blocked) {
        tell_if_stuck(event->wait, console);
        return to_wait(event->wait);
    }
    if (event->kind == Event::Kind::Deadlock) event->message = explain::describe_deadlock(guest_);
    // A program's own breakpoint needs no explaining, and a fatal signal was explained when it was reported.
    Stop stop = to_stop(*event);
    if (event->kind == Event::Kind::Breakpoint && alias_ && alias_->tick == guest_.machine().now() && !was_aliased)
        event->message =
            fmt::format("the code of {:#x} is running at {:#x}", alias_->registers[0].shown, alias_->registers[0].real);
    if (!stop.is_final()) stop.thread = inferiors_.selected();
    const bool obvious = stop.is_final() || event->is_of_lifetime() ||
                         (event->kind == Event::Kind::Signal && stop.signal == gdbproto::kSigTrap);
    if (!obvious && !event->message.empty()) console.print(fmt::format("emustub: {}\n", harmless(event->message)));
    return stop;
}

void Runner::interrupt() {
    if (std::exchange(searching_, false)) guest_.timeline().interrupt_search();
    select_for_stop();
}

std::optional<Event> Runner::advance(gdbproto::Console& console) {
    try {
        std::optional<Event> event = resume_.backwards ? go_back(console) : go_forward();
        if (event) guest_.timeline().verify();
        return event;
    } catch (const targets::Divergence& error) {
        interrupt();
        return Event{.kind = Event::Kind::Stopped, .message = error.what()};
    }
}

// Paused means that a step is over, or that nothing is left to run. A thread that is being stepped runs one tick at a
// time, and the others up to each switch.
std::optional<Event> Runner::go_forward() {
    const targets::Machine& machine = guest_.machine();
    const targets::HostTime end = targets::host_now() + kSliceTime;
    if (steps_.is_over()) return Event{};
    for (unsigned round = 1;; ++round) {
        lookout_.observer().switches = !steps_.empty() || !lookout_.held().empty() || collector_.has_steps();
        const ThreadId running = machine.scheduler().running();
        const bool is_stepped = steps_.contains(running) || collector_.is_stepping(running);
        const bool was_tracing = collector_.run.is_running();
        const Tick before = machine.now();
        Event event = steps_.must_give_way() ? give_way() : run_until(is_stepped ? before + 1 : ~Tick{0});
        if (was_tracing) follow_trace(event);
        if (event.kind != Event::Kind::Blocked && is_for_client(event)) return event;
        if (steps_.is_over() || is_none_resumed()) return Event{};
        if (event.kind == Event::Kind::Blocked) return event;
        if (const size_t now = guest_.machine().core().known_code().ranges.size();
            std::exchange(known_code_, now) != now) {
            lookout_.prepare(resume_, *triggers_);
            return std::nullopt;
        }
        const bool was_quick = is_stepped && machine.now() == before + 1 && round % kStepsPerClockRead != 0;
        if (!was_quick && targets::host_now() >= end) return std::nullopt;
    }
}

// The tracepoints are placed anew when the trace run has stopped, or a process has another program.
void Runner::follow_trace(Event& event) {
    if (std::exchange(lookout_.has_paused_for_trace, false) && event.kind == Event::Kind::Breakpoint) event = {};
    if (collector_.has_steps() && !event.is_exit()) collector_.collect_steps();
    if (!collector_.run.is_running() || event.kind == Event::Kind::Executed) lookout_.prepare(resume_, *triggers_);
}

// The running thread is held for the one tick that a switch takes.
Event Runner::give_way() {
    std::vector<ThreadId>& held = lookout_.observer().held;
    const std::vector<ThreadId> usual = held;
    const ThreadId running = guest_.machine().scheduler().running();
    held.insert(std::lower_bound(held.begin(), held.end(), running), running);
    const Event event = run_until(guest_.machine().now() + 1);
    held = usual;
    return event.kind == Event::Kind::Blocked ? Event{} : event;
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
    lookout_.stops_at_bad_returns = guest_.checks == Guest::Checks::Stop && !lets_pass;
    Event event = guest_.timeline().run(lets_pass ? now + 1 : tick, lookout_.observer());
    if (event.kind == Event::Kind::Signal && deliveries_.settle(event.number)) return {};
    if (event.kind == Event::Kind::BadReturn ||
        (lookout_.stops_at_bad_returns && is_failed_return(guest_.machine(), event))) {
        checked_return_ = guest_.machine().now();
        const auto report = explain::explain_bad_return(guest_);
        constexpr const char* kAdvice =
            "\nemustub: `monitor checks stop` stopped before this return; `continue` makes it";
        if (report) return {.kind = Event::Kind::BadReturn, .message = report->text() + kAdvice};
        if (event.kind == Event::Kind::BadReturn) return {};
    }
    if (event.kind == Event::Kind::Signal && signal_is_crash(event.number) && event.number != SIGTRAP) {
        for (const Findings& report : explain::explain_crash(guest_, event.number))
            event.message += (event.message.empty() ? "" : "\nemustub: ") + report.text();
    }
    return event;
}

std::optional<Event> Runner::go_back(gdbproto::Console& console) {
    Timeline& timeline = guest_.timeline();
    const gdbproto::Action& action = resume_.actions.front();
    const auto stepped = static_cast<ThreadId>(action.step ? action.threads.thread : 0);
    const Tick floor = inferiors_.youngest().birth;
    std::optional<Event> event =
        action.step ? timeline.step_back(stepped, floor, lookout_.observer())
                    : timeline.search_back(floor, triggers_->has_points() ? lookout_.observer() : targets::Observer{});
    searching_ = !event;
    if (event && action.step && guest_.machine().scheduler().has_thread(stepped)) target_.select(action.threads);
    if (event && event->kind == Event::Kind::HistoryStart) event->message = explain_history_start(stepped);
    if (searching_ && !action.step && targets::host_now() >= next_report_) {
        next_report_ = targets::host_now() + kReportInterval;
        console.print(
            fmt::format("emustub: searched {:.0f}% of history; Ctrl-C stops here\n", 100 * timeline.search_progress()));
    }
    return event;
}

// Nothing where the recording itself begins.
std::string Runner::explain_history_start(ThreadId stepped) const {
    const targets::Machine& machine = guest_.machine();
    const Inferiors::Inferior& youngest = inferiors_.youngest();
    if (youngest.birth > guest_.timeline().earliest() &&
        (stepped == 0 || stepped == youngest.id || machine.now() == youngest.birth)) {
        return fmt::format("a debugger cannot undo the {} of process {} at tick {}; `monitor goto` goes further back",
                           youngest.has_executed ? "exec" : "fork", youngest.id, youngest.birth);
    }
    if (stepped == 0 || machine.now() == guest_.timeline().earliest()) return "";
    return fmt::format("thread {} has no earlier step; another thread can go further back", stepped);
}

}  // namespace stub

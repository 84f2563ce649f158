#include "stub/free_run.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <csignal>
#include <limits>
#include <utility>

#include "stub/report/messages.hpp"
#include "targets/files/stream.hpp"
#include "targets/linux/inheritance.hpp"
#include "targets/windows/system.hpp"

namespace stub {
namespace {

using targets::Event;
namespace linux = targets::linux;

constexpr int kFaults[] = {SIGSEGV, SIGBUS, SIGILL, SIGABRT};

// The C library needs those below SIGRTMIN. The JIT cannot run with SIGSEGV or SIGFPE blocked, so they come by way of
// the guest's Termination.
std::vector<int> signals_for_guest() {
    std::vector<int> signals;
    for (int signal = 1; signal <= SIGRTMAX; ++signal) {
        const bool is_reserved = signal >= linux::kSigRealTime && signal < SIGRTMIN;
        if (!is_reserved && signal != SIGSEGV && signal != SIGFPE) signals.push_back(signal);
    }
    return signals;
}

bool always_ends(int signal) { return signal == SIGINT || signal == SIGTERM; }

// Whether it would do nothing to a process that had left its signals as it found them.
bool is_harmless(int signal) {
    const linux::Inheritance& inherited = linux::inheritance();
    return linux::does_nothing_by_default(signal) || ((inherited.ignored | inherited.blocked) & linux::only(signal));
}

}  // namespace

FreeRun::FreeRun(Guest& guest, std::function<void(const Event&)> on_lifetime)
    : guest_(guest),
      on_lifetime_(std::move(on_lifetime)),
      host_signals_(signals_for_guest()),
      limit_(guest.options().limit.value_or(std::numeric_limits<Tick>::max())) {
    targets::files::HostStream::yield_to({host_signals_.descriptor(), guest.termination().descriptor()});
}

FreeRun::~FreeRun() { targets::files::HostStream::yield_to({}); }

// A shell's user may well press Ctrl-C twice or thrice, so it takes more than that, and a warning.
bool FreeRun::is_insisted_on(int signal) {
    constexpr targets::HostTime kLongestGap = 2'000'000'000;
    constexpr unsigned kWarning = 3, kEnough = 5;
    const targets::HostTime now = targets::host_now();
    in_a_row_ = now - std::exchange(last_ending_signal_, now) < kLongestGap ? in_a_row_ + 1 : 1;
    if (in_a_row_ == kWarning)
        say(fmt::format("the guest handles {}; twice more ends the run", signal == SIGINT ? "Ctrl-C" : "SIGTERM"));
    return in_a_row_ == kEnough;
}

// A guest that ignores or blocks SIGINT or SIGTERM ends all the same, so that Ctrl-C always works.
void FreeRun::pass_on(int signal) {
    const bool is_played = guest_.is_recording_played();
    const bool has_no_handlers = (is_played || !guest_.machine().inspection().is_linux()) && !always_ends(signal);
    if (has_no_handlers && is_harmless(signal)) return;
    if (has_no_handlers && linux::stops_by_default(signal)) return take_default_action(signal);
    if (always_ends(signal)) ending_signal_ = signal;
    if (is_played) return finish({.kind = Event::Kind::Killed, .number = signal});
    guest_.machine().raise(signal);
    if (always_ends(signal) && (!guest_.machine().system().has_signal_for_anyone() || is_insisted_on(signal)))
        finish({.kind = Event::Kind::Killed, .number = signal});
}

void FreeRun::take_host_signals() {
    constexpr targets::HostTime kInterval = 1'000'000;
    next_look_ = targets::host_now() + kInterval;
    std::vector<int> signals;
    while (signals.size() < linux::SignalQueue::kMaxQueued) {
        std::optional<int> signal = guest_.termination().take();
        if (!signal) signal = host_signals_.take();
        if (!signal) break;
        // Those two go first, or another that is pending would hide that they are not.
        signals.insert(always_ends(*signal) ? signals.begin() : signals.end(), *signal);
    }
    for (const int signal : signals) pass_on(signal);
}

// Ctrl-Z must work while a pager holds up the report.
void FreeRun::finish(Event end) {
    end_ = std::move(end);
    for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) unblock_signal(signal);
    // Windows would lose this in a crash, but it is what a user looks at first.
    const targets::Machine& machine = guest_.machine();
    if (const auto* windows = dynamic_cast<const targets::windows::Subsystem*>(&machine.inspection()))
        print_output(windows->buffered_output(machine));
}

targets::Observer FreeRun::usual_observer() {
    targets::Observer observer{.lifetimes = true};
    for (const int signal : kFaults) observer.signals.set(signal);
    return observer;
}

Event FreeRun::run(Tick limit, const targets::Observer& observer) {
    if (end_) return *end_;
    guest_.timeline().is_interrupted = [this] {
        std::array<pollfd, 2> signals{
            {{host_signals_.descriptor(), POLLIN}, {guest_.termination().descriptor(), POLLIN}}};
        return poll(signals.data(), signals.size(), 0) > 0;
    };
    const std::optional<Event> fault = std::exchange(fault_, std::nullopt);
    const Tick start = guest_.machine().now();
    if (fault) guest_.timeline().resume_with(fault->number);
    Event event = guest_.timeline().run(std::min(fault ? start + 1 : limit, limit_), observer);
    guest_.timeline().is_interrupted = nullptr;
    if (event.kind == Event::Kind::Signal && std::ranges::count(kFaults, event.number) != 0) fault_ = event;
    if (fault && guest_.machine().now() > start && !event.is_exit() && !event.is_of_lifetime()) on_lifetime_(*fault);
    // What ends the first process from outside ends the run, or its daemons would keep the terminal.
    if (event.kind == Event::Kind::ProcessKilled && event.number == ending_signal_ &&
        guest_.machine().inspection().is_first_process())
        event.kind = Event::Kind::Killed;
    if (event.is_of_lifetime()) on_lifetime_(event);
    if (event.is_exit() || event.kind == Event::Kind::Finished || event.kind == Event::Kind::Stopped ||
        event.kind == Event::Kind::Deadlock ||
        (event.kind == Event::Kind::Paused && guest_.machine().now() >= limit_)) {
        guest_.timeline().verify();
        finish(event);
    } else if (event.kind == Event::Kind::Blocked) {
        if (event.number != 0) take_default_action(event.number);
        event.wait.readable.push_back(host_signals_.descriptor());
        event.wait.readable.push_back(guest_.termination().descriptor());
        targets::wait_for(event.wait);
        take_host_signals();
        return {};
    } else if (!fault_ && targets::host_now() >= next_look_) {
        take_host_signals();
    }
    return event;
}

Event FreeRun::run_to_end() {
    while (!end_) run(limit_, usual_observer());
    return *end_;
}

bool FreeRun::run_to_followed() {
    while (guest_.awaits_followed() && !end_) {
        if (run(limit_, usual_observer()).kind == Event::Kind::Executed) guest_.take_if_followed();
    }
    return !guest_.awaits_followed();
}

void FreeRun::close(bool failed) {
    if (std::exchange(is_closed_, true)) return;
    // Windows would lose what these hold, but it may be emustub that stopped the program.
    targets::Machine& machine = guest_.machine();
    const auto* windows = dynamic_cast<const targets::windows::Subsystem*>(&machine.inspection());
    if (windows != nullptr && !machine.journal().replaying() && !machine.journal().playback()) {
        if (const auto error = windows->write_file_buffers(machine); error != targets::files::kOk)
            say("the guest's last writes did not reach the host: " + std::make_error_code(error).message());
    }
    guest_.close_run(failed);
}

int FreeRun::close_after(const std::function<int()>& command) {
    int status = 0;
    try {
        status = command();
    } catch (const std::exception&) {
        try {
            close(false);
        } catch (const std::exception& second) {
            say(second.what());
        }
        throw;
    }
    close(status != 0);
    return status;
}

}  // namespace stub

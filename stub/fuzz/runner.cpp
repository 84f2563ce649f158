#include "stub/fuzz/runner.hpp"

#include <algorithm>
#include <csignal>
#include <limits>

#include "cpu/instruction.hpp"
#include "stub/explain/smash/smash.hpp"
#include "stub/report/signal_numbers.hpp"
#include "targets/analysis/main_function.hpp"
#include "targets/hooks/hooks.hpp"
#include "targets/pause.hpp"

namespace stub::fuzz {
namespace {

using targets::Event;
using targets::Machine;
using enum Outcome::Kind;

const targets::hooks::CallSequence* calls_of(const Machine& machine) {
    return targets::hooks::hooks_of(machine).calls();
}

std::optional<Address> find_main(const Machine& machine) {
    const targets::Module program = machine.inspection().modules(machine).at(0);
    const targets::FileContents file = machine.inspection().read_file(machine, program.path);
    const auto main = file.bytes
                          ? targets::analysis::find_linux_main(targets::image::read_elf(file.bytes, program.path))
                          : std::nullopt;
    return main ? std::optional(*main + program.bias) : std::nullopt;
}

bool follows_call(const Machine& machine, Address address) {
    constexpr unsigned kLongestCall = 8;
    cpu::Instruction instruction;
    for (unsigned size = 2; size <= kLongestCall; ++size) {
        instruction.lift(machine.architecture(), machine.memory(), address - size, machine.state().mode);
        if (instruction.flow().kind == cpu::ControlFlow::Kind::Call && instruction.flow().next == address) return true;
    }
    return false;
}

}  // namespace

std::optional<Outcome> Runner::run_to_start(const std::string& place) {
    const Machine& machine = guest_.machine();
    for (Event event; guest_.awaits_followed();) {
        if (auto outcome = run_slice(observer_, event)) return outcome;
        if (event.kind == Event::Kind::Executed) guest_.take_if_followed();
    }
    if (!place.empty()) return run_to(guest_.symbols().resolve_code(place));
    if (const auto* sequence = calls_of(machine)) {
        const auto calls = sequence->calls();
        const auto first = std::ranges::find_if(calls, &targets::hooks::Invocation::takes_input);
        if (first == calls.end() || first == calls.begin()) return std::nullopt;
        if (auto outcome = run_to(std::prev(first)->return_address())) return outcome;
        guest_.timeline().run(machine.now() + 1, {});
        return std::nullopt;
    }
    const bool has_main = machine.inspection().is_linux() && guest_.launch().entry.empty();
    const std::optional<Address> main = has_main ? find_main(machine) : std::nullopt;
    return main ? run_to(*main) : std::nullopt;
}

std::optional<Outcome> Runner::run_to(Address address) {
    targets::Observer observer = observer_;
    observer.probes.breakpoints.insert(address);
    for (Event event; event.kind != Event::Kind::Breakpoint;) {
        if (auto outcome = run_slice(observer, event)) return outcome;
    }
    return std::nullopt;
}

void Runner::skip_results() {
    Machine& machine = guest_.machine();
    const auto* sequence = calls_of(machine);
    if (sequence == nullptr) return;
    observer_.probes.breakpoints.insert(sequence->calls().back().return_address());
    // Firmware's code map notes each place that is new to it, and undoing that would drop all translated code. So it
    // is shown the return addresses now, where the machine pauses before it runs anything.
    const Address pc = machine.state().pc;
    for (const targets::hooks::Invocation& call : sequence->calls()) {
        machine.state().pc = call.return_address();
        if (!machine.core().known_code().contains(machine.state().pc))
            guest_.timeline().run(machine.now() + 1, {.each_tick = true});
    }
    machine.state().pc = pc;
}

Outcome Runner::run() {
    has_started_ = true;
    for (Event event; event.kind != Event::Kind::Breakpoint;) {
        if (auto outcome = run_slice(observer_, event)) return std::move(*outcome);
    }
    return {};
}

std::optional<Outcome> Runner::run_slice(const targets::Observer& observer, Event& event) {
    Machine& machine = guest_.machine();
    const Tick limit = guest_.options().limit.value_or(std::numeric_limits<Tick>::max());
    event = guest_.timeline().run(limit, observer);
    // A rehearsal would undo its run, and with that the log that leads back to the start.
    if (has_started_ && !guest_.timeline().recording() && machine.devices())
        machine.devices()->wanted_rehearsal() = nullptr;
    if (event.kind == Event::Kind::BadReturn && !is_smashed())
        event = guest_.timeline().run(machine.now() + 1, {.lifetimes = true});
    if (event.kind == Event::Kind::Breakpoint) return std::nullopt;
    if (auto outcome = judge(event)) return outcome;
    if (machine.now() >= limit) return Outcome{};
    return gives_up_() ? std::optional(Outcome{Hang}) : std::nullopt;
}

std::optional<Outcome> Runner::judge(const Event& event) {
    const bool is_first =
        event.is_exit() || (event.is_of_lifetime() && guest_.machine().inspection().is_first_process());
    switch (event.kind) {
        case Event::Kind::Finished: return Outcome{Normal, 0, event};
        case Event::Kind::Exited: return Outcome{Normal, event.number, event};
        case Event::Kind::Killed:
        case Event::Kind::ProcessKilled:
            return is_first || signal_is_crash(event.number) ? std::optional(Outcome{Crash, event.number, event})
                                                             : std::nullopt;
        case Event::Kind::BadReturn: return Outcome{Crash, SIGSEGV, event};
        case Event::Kind::Stopped: return Outcome{Crash, event.number > 0 ? event.number : SIGABRT, event};
        case Event::Kind::Deadlock: return Outcome{Hang, 0, event};
        case Event::Kind::Blocked: return judge_wait(event);
        default: return std::nullopt;
    }
}

// The clock has jumped over a sleep already. Firmware that rests is waiting for more input than there is.
std::optional<Outcome> Runner::judge_wait(const Event& event) {
    const Machine& machine = guest_.machine();
    if (targets::is_pause(event)) return std::nullopt;
    if (!event.wait.readable.empty() || !event.wait.writable.empty()) {
        constexpr targets::HostTime kLongestWait = 10'000'000;
        targets::Wait wait = event.wait;
        wait.deadline = std::min(wait.deadline.value_or(INT64_MAX), targets::host_now() + kLongestWait);
        targets::wait_for(wait);
        return std::nullopt;
    }
    const bool rests = has_started_ && machine.inspection().kind() == targets::GuestKind::Firmware &&
                       machine.core().supervisor() == nullptr;
    return rests || !event.wait.deadline ? std::optional(Outcome{Normal, 0, event}) : std::nullopt;
}

// setcontext and its kin put another call's return address there on purpose. The rest takes an analysis of the
// function, which is too slow to repeat.
bool Runner::is_smashed() {
    const Machine& machine = guest_.machine();
    const auto target =
        machine.memory().peek_integer(machine.core().calls().top()->return_slot, machine.traits().word_size());
    const cpu::Instruction instruction(machine.architecture(), machine.memory(), machine.state().pc,
                                       machine.state().mode);
    if (follows_call(machine, instruction.flow().target_in(machine.state()).value_or(target.value_or(0)))) return false;
    const auto [known, is_new] = smashed_returns_.try_emplace(machine.state().pc);
    if (is_new) known->second = explain::explain_bad_return(guest_).has_value();
    return known->second;
}

}  // namespace stub::fuzz

#include "stub/fuzz/campaign.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "stub/fuzz/afl.hpp"
#include "stub/fuzz/feedback.hpp"
#include "stub/fuzz/input_file.hpp"
#include "stub/fuzz/runner.hpp"
#include "stub/host/exit_status.hpp"
#include "stub/host/signals.hpp"
#include "targets/hooks/hooks.hpp"
#include "targets/repeatable_source.hpp"

namespace stub::fuzz {
namespace {

using targets::Machine;
using targets::hooks::CallInput;

std::string setting(const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr ? value : "";
}

void keep_nothing(GuestOptions& options) {
    options.history = 0;
    options.keep = {.discards = true};
    if (setting("AFL_DEBUG_CHILD").empty()) options.launch.output = options.launch.errors = -1;
}

// What is left to be read from files would be read again in each run, and its code be compared again.
void page_in_files(cpu::Memory& memory) {
    constexpr u64 kLargest = 64 << 20;
    for (const auto& [start, region] : memory.regions()) {
        if (region.file != cpu::kNoFile && region.access != cpu::kNoAccess && region.size() <= kLargest)
            memory.page_in(start, region.size());
    }
}

// The machine as it was when this was made, with its clock.
class Start {
public:
    explicit Start(Machine& machine)
        : machine_(machine),
          snapshot_(machine.snapshot()),
          source_(dynamic_cast<targets::RepeatableSource&>(machine.journal().source())),
          progress_(source_.progress()) {
        machine.core().recorder().begin_epoch();
        machine.core().recorder().set_repeating(true);
    }

    void restore() {
        machine_.restore(snapshot_, {});
        machine_.journal().discard_future();
        source_.progress() = progress_;
    }

private:
    Machine& machine_;
    Machine::Snapshot snapshot_;
    targets::RepeatableSource& source_;
    targets::RepeatableSource::Progress progress_;
};

bool has_call_input(const Machine& machine) {
    const auto* calls = targets::hooks::hooks_of(machine).calls();
    return calls != nullptr && calls->input().start != 0;
}

void run_to_start(Guest& guest, Runner& runner) {
    const std::string place = setting("AFL_ENTRYPOINT");
    if (!place.empty() && has_call_input(guest.machine()))
        throw std::runtime_error("runs begin with the call that takes `input`; unset AFL_ENTRYPOINT");
    if (!runner.run_to_start(place)) return;
    guest.require_followed();
    throw std::runtime_error(
        fmt::format("the guest has ended before {}", place.empty() ? "it takes its input" : "AFL_ENTRYPOINT"));
}

bool takes_libraries(const Guest& guest) {
    return !setting("AFL_INST_LIBS").empty() || is_runtime(guest.launch().file);
}

ByteView read_test_case(Bytes& buffer) {
    buffer.resize(CallInput::kLeastRoom);
    return ByteView(buffer).first(std::max<ssize_t>(pread(STDIN_FILENO, buffer.data(), buffer.size(), 0), 0));
}

// AFL++ knows a hang only by its own time limit, which some of its tools do not have.
void await_timeout(ForkServer& server) {
    constexpr int kMostMilliseconds = 5000;
    for (int waited = 0; waited < kMostMilliseconds && !server.is_timed_out(); ++waited) poll(nullptr, 0, 1);
}

int wait_status_of(const Outcome& outcome) {
    return outcome.kind == Outcome::Kind::Crash ? W_EXITCODE(0, outcome.number) : W_EXITCODE(outcome.number & 0xff, 0);
}

}  // namespace

void serve_campaign(GuestOptions options, std::span<u8> edges) {
    ForkServer server;
    keep_nothing(options);
    InputFile input(options.launch);
    Guest guest(std::move(options), false);
    Machine& machine = guest.machine();
    bool has_greeted = false;
    Runner runner(guest, [&] { return has_greeted && server.is_timed_out(); });
    input.await_first_run(!guest.launch().plan.calls.empty() && guest.awaits_followed(),
                          [&] { run_to_start(guest, runner); });
    const bool is_for_call = has_call_input(machine);
    if (is_for_call && input.is_named()) throw std::runtime_error("`input` and `size` come from stdin; leave @@ out");

    runner.skip_results();
    if (setting("AFL_DEBUG_CHILD").empty()) machine.on_notice = nullptr;
    page_in_files(machine.memory());
    Feedback feedback(machine, edges, attach_comparison_map(), takes_libraries(guest));
    Start start(machine);
    const bool needs_new = feedback.comparisons() && feedback.comparisons()->is_since_4_20();
    server.greet(needs_new ? ForkServer::Greeting::New : ForkServer::Greeting::Old, feedback.map_size(),
                 is_for_call || input.is_in_use());
    has_greeted = true;
    for (Bytes buffer; server.await_run(); start.restore()) {
        std::optional<ByteView> test_case = server.test_case();
        if (!test_case && !input.is_named()) test_case = read_test_case(buffer);
        if (is_for_call) {
            targets::hooks::hooks_of(machine).give_input(
                machine, test_case->first(std::min(test_case->size(), CallInput::kLeastRoom)));
        } else if (test_case) {
            input.fill(*test_case);
        }
        feedback.begin_run();
        const Outcome outcome = runner.run();
        if (outcome.event.kind == targets::Event::Kind::Deadlock) await_timeout(server);
        server.report(wait_status_of(outcome));
    }
}

int serve_one_run(GuestOptions options, std::span<u8> edges) {
    keep_nothing(options);
    show_input_path(options.launch);
    Guest guest(std::move(options), false);
    Runner runner(guest, [&] {
        pollfd signal{guest.termination().descriptor(), POLLIN, 0};
        return poll(&signal, 1, 0) > 0;
    });
    run_to_start(guest, runner);
    runner.skip_results();
    Feedback feedback(guest.machine(), edges, attach_comparison_map(), takes_libraries(guest));
    feedback.begin_run();
    const Outcome outcome = runner.run();
    if (outcome.kind != Outcome::Kind::Crash)
        return outcome.kind == Outcome::Kind::Hang ? kLimitReached : outcome.number;
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    take_default_action(outcome.number);
    return kKilledBySignal + outcome.number;
}

}  // namespace stub::fuzz

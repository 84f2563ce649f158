#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <stdexcept>

#include "stub/commands/guest_options.hpp"
#include "stub/explain/crash/lifetimes.hpp"
#include "stub/explain/frames/threads.hpp"
#include "stub/explain/smash/smash.hpp"
#include "stub/fuzz/afl.hpp"
#include "stub/fuzz/campaign.hpp"
#include "stub/fuzz/input_file.hpp"
#include "stub/fuzz/runner.hpp"
#include "stub/report/listing.hpp"
#include "stub/report/messages.hpp"
#include "targets/windows/system.hpp"

namespace stub {
namespace {

using fuzz::Outcome;
using targets::Event;

void refuse_if(bool is_wrong, std::string_view cause) {
    if (is_wrong) throw std::runtime_error(std::string(cause));
}

// Tells whether the guest's arguments are the user's, or a target file's.
struct WatchedLine final : CommandLine {
    explicit WatchedLine(CommandLine& whole) : line(whole) {}

    std::vector<std::string> parse(const std::vector<Option>& options) override {
        std::vector<std::string> words = line.parse(options);
        has_arguments = words.size() > 1;
        return words;
    }

    CommandLine& line;
    bool has_arguments = false;
};

bool names_input_file(targets::LaunchOptions launch) { return !fuzz::show_input_path(launch).empty(); }

// Each run must be the same for the same input, and leave nothing behind.
void make_repeatable(targets::LaunchOptions& launch) {
    refuse_if(!launch.network.is_private(),
              "fuzzing must not reach the host's network; leave --publish and --reach out");
    refuse_if(std::ranges::any_of(launch.mounts, &targets::Mount::writable),
              "fuzzing must not write to the host; leave :rw out");
    refuse_if(launch.on_learned != nullptr || launch.learns_devices.value_or(false),
              "fuzzing needs devices that stay as they are; learn them with `emustub run --save-target FILE`, and fuzz "
              "that FILE");
    launch.repeatability.counts_ticks = true;
    launch.repeatability.seed = launch.repeatability.seed.value_or(0);
}

void explain_crash(Guest& guest, const Event& event) {
    if (event.kind == Event::Kind::BadReturn) {
        const std::optional<Findings> smash = explain::explain_bad_return(guest);
        say(smash ? smash->text() : "a return address is damaged");
    } else if (event.kind == Event::Kind::Stopped) {
        say(fmt::format("{} at {}", event.message, format_place(guest.symbols(), guest.machine().state().pc)));
    } else {
        explain::LifetimeReporter{guest}(event);
    }
}

std::string describe_end(const Event& event) {
    switch (event.kind) {
        case Event::Kind::Exited: return fmt::format("the guest exited with status {}", event.number);
        case Event::Kind::Blocked: return "the guest waits for more than its input";
        case Event::Kind::Paused: return "the run has reached its --limit";
        default: return event.message;
    }
}

// As a fuzzer would judge it, but with history, so that a crash can be explained.
int run_one_input(GuestOptions options) {
    Guest guest(std::move(options), false);
    fuzz::Runner runner(guest, [&] {
        pollfd signal{guest.termination().descriptor(), POLLIN, 0};
        return poll(&signal, 1, 0) > 0;
    });
    std::optional<Outcome> outcome = runner.run_to_start("");
    if (!outcome) outcome = runner.run();
    if (const auto* windows = dynamic_cast<const targets::windows::Subsystem*>(&guest.machine().inspection()))
        print_output(windows->buffered_output(guest.machine()));
    guest.close_run(outcome->kind != Outcome::Kind::Normal);
    if (outcome->kind == Outcome::Kind::Crash) {
        explain_crash(guest, outcome->event);
        return kKilledBySignal + outcome->number;
    }
    if (outcome->event.kind == Event::Kind::Deadlock) say(explain::describe_deadlock(guest));
    if (outcome->kind == Outcome::Kind::Hang) return kLimitReached;
    guest.require_followed();
    say(fmt::format("no crash in {} ticks: {}", guest.machine().now(), describe_end(outcome->event)));
    return outcome->number;
}

}  // namespace

int fuzz_command(CommandLine& line) {
    WatchedLine watched(line);
    GuestOptions options = parse_guest(watched, {});
    // That file is mounted and written to, wherever it lies.
    refuse_if(!watched.has_arguments && names_input_file(options.launch),
              "a target file's args cannot name AFL++'s input file; put @@ on the command line");
    refuse_if(options.recording != nullptr, "a recording has one input for good; fuzz the program itself");
    refuse_if(!options.record.empty(), "to record one input, give `emustub run` the same options");
    make_repeatable(options.launch);
    const std::span<u8> edges = fuzz::attach_edge_map();
    if (edges.empty()) return run_one_input(std::move(options));
    refuse_if(!options.launch.input_file.empty(), "AFL++ gives the input; leave --stdin out");
    refuse_if(!options.coverage.empty(), "--coverage is for one input, outside AFL++");
    if (!fuzz::ForkServer::is_wanted()) return fuzz::serve_one_run(std::move(options), edges);
    fuzz::serve_campaign(std::move(options), edges);
    return 0;
}

}  // namespace stub

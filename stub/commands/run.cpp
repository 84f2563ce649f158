#include "stub/commands/run.hpp"

#include <fmt/core.h>

#include "stub/commands/guest_options.hpp"
#include "stub/explain/crash/lifetimes.hpp"
#include "stub/explain/frames/threads.hpp"
#include "stub/report/call.hpp"
#include "stub/report/listing.hpp"
#include "stub/report/messages.hpp"
#include "targets/hooks/caller.hpp"
#include "targets/hooks/hooks.hpp"

namespace stub {

using targets::Event;

namespace {

// What the function printed comes before its result. With `as_json` that is the last line, on a line of its own.
int print_result(targets::Machine& machine, const targets::hooks::CallResults& result, bool as_json) {
    int status = 0;
    try {
        if (!targets::hooks::flush_output(machine)) {
            say("cannot write what the function left in its stdio buffers");
            status = kOwnFailure;
        }
    } catch (const std::runtime_error& cause) {
        say(cause.what());
    }
    const Report report = report_calls(result);
    const std::string json = report.json.dump(-1, ' ', true, Json::error_handler_t::replace);
    print_output(as_json ? "\n" + json + "\n" : report.text);
    return status;
}

// For a run that has ended in a later call.
void print_earlier_results(const targets::Machine& machine) {
    const auto* calls = machine.hooks() != nullptr ? targets::hooks::hooks_of(machine).calls() : nullptr;
    if (calls == nullptr || calls->calls().size() == 1 || targets::hooks::hooks_of(machine).result(machine)) return;
    for (const targets::hooks::CallResult& result : calls->earlier_results()) print_output(result.text);
    say(fmt::format("the run ended in call {} of {}", calls->earlier_results().size() + 1, calls->calls().size()));
}

}  // namespace

int conclude(Guest& guest, FreeRun& run, bool as_json) {
    const Event end = run.run_to_end();
    const targets::Machine& machine = guest.machine();
    print_earlier_results(machine);
    if (end.kind == Event::Kind::Exited) return end.number;
    if (end.kind == Event::Kind::Killed) {
        run.close(true);
        run.report(end);
        return kKilledBySignal + end.number;
    }
    if (end.kind == Event::Kind::Deadlock) {
        say(explain::describe_deadlock(guest));
        return kLimitReached;
    }
    const auto result = targets::hooks::hooks_of(machine).result(machine);
    if (end.kind == Event::Kind::Finished && result) {
        // The run is closed before the flush is undone, which has written to the guest's files too.
        int status = 0;
        guest.timeline().run_and_undo(
            [&] { status = run.close_after([&] { return print_result(guest.machine(), *result, as_json); }); });
        return status;
    }
    const bool is_end_of_recording =
        end.kind == Event::Kind::Stopped && end.number == targets::history::kRecordingEnded;
    if (end.kind == Event::Kind::Stopped && end.number != 0 && !is_end_of_recording) {
        say(end.message);
        return end.number == targets::files::kOutputLost ? kOwnFailure : kKilledBySignal + end.number;
    }
    const std::string place = format_place(guest.symbols(), machine.state().pc);
    if (end.kind == Event::Kind::Paused || is_end_of_recording) {
        say(fmt::format("stopped at {} by {} {} ticks", place,
                        is_end_of_recording ? "the end of the recording, after" : "the --limit of", machine.now()));
        return kLimitReached;
    }
    const bool is_in_call = end.is_halt && machine.core().calls().depth() != 0;
    const std::string calls = is_in_call ? fmt::format("  in {}\n", explain::calls_of(guest, machine.thread())) : "";
    print_output(harmless(fmt::format("{} at {}\n{}", end.message, place, calls)) + format_registers(machine));
    return 0;
}

int conclude_unfollowed(Guest& guest, FreeRun& run) {
    const int status = conclude(guest, run, false);
    run.close(true);
    if (!run.was_interrupted()) guest.require_followed();
    return status;
}

int run_command(CommandLine& line) {
    bool as_json = false;
    Guest guest(parse_guest(line, {flag("--json", "Print the result of --call as one line of JSON", as_json)}), false);
    FreeRun run(guest, explain::LifetimeReporter(guest));
    return run.close_after(
        [&] { return run.run_to_followed() ? conclude(guest, run, as_json) : conclude_unfollowed(guest, run); });
}

}  // namespace stub

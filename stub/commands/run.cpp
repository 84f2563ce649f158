#include <fmt/core.h>

#include <csignal>
#include <limits>

#include "stub/call_report.hpp"
#include "stub/commands/guest_options.hpp"
#include "stub/crash_report.hpp"
#include "stub/host_signals.hpp"
#include "stub/listing.hpp"
#include "stub/messages.hpp"
#include "targets/hooks/caller.hpp"
#include "targets/hooks/layer.hpp"

namespace stub {
namespace {

using targets::Event;

// A guest with a handler gets the signal. One that ignores or blocks it ends all the same, so that Ctrl-C always works.
bool pass_to_guest(targets::Machine& machine, int signal) {
    machine.raise(signal);
    return machine.environment().pending_signal().has_value();
}

// Gives Paused at the limit.
Event run_to_end(Guest& guest) {
    const HostSignals host_signals{SIGINT, SIGTERM};
    const Tick limit = guest.options().limit.value_or(std::numeric_limits<Tick>::max());
    const targets::Observer nothing;
    while (true) {
        Event event = guest.timeline().run(limit, nothing);
        if (event.kind == Event::Kind::Blocked) {
            event.wait.readable.push_back(host_signals.descriptor());
            targets::wait_for(event.wait);
        } else if (event.kind != Event::Kind::Paused || guest.machine().now() >= limit) {
            return event;
        }
        const std::optional<int> signal = host_signals.take();
        if (signal && !pass_to_guest(guest.machine(), *signal)) return {.kind = Event::Kind::Killed, .number = *signal};
    }
}

// What the function printed comes before its result. With `as_json` that is the last line, on a line of its own.
void print_result(targets::Machine& machine, const targets::hooks::Result& result, bool as_json) {
    try {
        targets::hooks::flush_output(machine);
    } catch (const std::runtime_error& cause) {
        say(cause.what());
    }
    const monitor::Report report = report_call(result);
    const std::string json = report.json.dump(-1, ' ', true, monitor::Json::error_handler_t::replace);
    fmt::print("{}", as_json ? "\n" + json + "\n" : report.text);
}

int conclude(Guest& guest, const Event& end, bool as_json) {
    const targets::Machine& machine = guest.machine();
    if (end.kind == Event::Kind::Exited) return end.number;
    if (end.kind == Event::Kind::Killed) {
        report_death(guest, end);
        return kKilledBySignal + end.number;
    }
    const auto result = targets::hooks::layer_of(machine).result(machine);
    if (end.kind == Event::Kind::Finished && result) {
        guest.timeline().try_out([&] { print_result(guest.machine(), *result, as_json); });
        return 0;
    }
    if (end.kind == Event::Kind::Stopped && end.number != 0) {
        say(end.message);
        return kKilledBySignal + end.number;
    }
    const std::string place = format_place(guest, machine.state().pc);
    if (end.kind == Event::Kind::Paused) {
        say(fmt::format("stopped at {} by the --limit of {} ticks", place, machine.now()));
        return kLimitReached;
    }
    fmt::print("{}\n{}", harmless(fmt::format("{} at {}", end.message, place)), format_registers(machine));
    return 0;
}

}  // namespace

int run_command(CommandLine& line) {
    bool as_json = false;
    Guest guest(parse_guest(line, {flag("--json", "Print the result of --call as one line of JSON", as_json)}), false);
    const int status = conclude(guest, run_to_end(guest), as_json);
    guest.print_closing_notes(status != 0);
    return status;
}

}  // namespace stub

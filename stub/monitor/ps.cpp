// The processes and threads.
#include <fmt/core.h>

#include "stub/monitor/command.hpp"
#include "targets/config/path.hpp"

namespace stub::monitor {

Report ps(const Request& request) {
    constexpr std::string_view kStates[] = {"live", "stopped", "zombie"};
    const targets::Machine& machine = request.guest.machine();
    const std::vector<targets::ThreadInfo> threads = machine.inspection().threads(machine);
    Report report{.json = {{"processes", Json::array()}}};
    for (const targets::ProcessInfo& process : machine.inspection().processes()) {
        const std::string_view state = kStates[static_cast<size_t>(process.state)];
        report.text += fmt::format(
            "process {}{}{}: {}\n", process.id, process.parent == 0 ? "" : fmt::format(", child of {}", process.parent),
            process.state == targets::ProcessInfo::State::Live ? "" : fmt::format(", {}", state),
            targets::command_line(process.arguments.empty() ? std::vector{request.guest.launch().file}
                                                            : process.arguments));
        Json own = Json::array();
        for (const targets::ThreadInfo& thread : threads) {
            if (thread.process != process.id) continue;
            const std::string activity = !thread.activity.empty()                     ? "waits for " + thread.activity
                                         : thread.id == machine.scheduler().running() ? "has the CPU"
                                                                                      : "is ready";
            report.text +=
                fmt::format("{} thread {}{} {}\n", thread.id == machine.thread() ? '*' : ' ', thread.id,
                            thread.name.empty() ? "" : " (" + targets::printable(thread.name) + ")", activity);
            own.push_back({{"id", thread.id},
                           {"name", thread.name},
                           {"waits_for", thread.activity.empty() ? Json() : Json(thread.activity)}});
        }
        report.json["processes"].push_back({{"id", process.id},
                                            {"parent", process.parent},
                                            {"state", state},
                                            {"arguments", process.arguments},
                                            {"threads", own}});
    }
    return report;
}

}  // namespace stub::monitor

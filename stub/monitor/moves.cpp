// The place in history, and moves to another.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "stub/host/data_files.hpp"
#include "stub/monitor/command.hpp"
#include "stub/report/listing.hpp"
#include "targets/config/numbers.hpp"

namespace stub::monitor {
namespace {

bool is_number(const std::string& word) {
    return std::isdigit(static_cast<u8>(word[0])) != 0 || word[0] == '+' || word[0] == '-';
}

// Debuggers keep the registers and memory that they have read until they resume the guest themselves.
Report arrival(const Request& request) {
    Guest& guest = request.guest;
    ++guest.moves;
    Report report = now(request);
    if (!guest.hints) return report;
    if (request.console.belongs_to_lldb()) {
        report.text += "lldb shows the new place after its next step.\n";
        if (const auto script = find_data_file("lldb/emustub_lldb.py"))
            report.text += fmt::format("To have it follow every move, type:\n  command script import {}\n", *script);
        return report;
    }
    report.text += "gdb still shows the old place. Type:\n  maint flush register-cache\n  maint flush dcache\n";
    if (const auto script = find_data_file("gdb/emustub.py")) {
        report.text += fmt::format("or have it follow every move:\n  source {}\n", *script);
    }
    return report;
}

}  // namespace

Tick tick_named(Timeline& timeline, const std::string& word) {
    if (word == "start") return timeline.earliest();
    if (word == "end") return timeline.latest();
    if (!is_number(word)) {
        const auto mark = timeline.marks().find(word);
        if (mark != timeline.marks().end()) return mark->second;
        throw std::runtime_error(fmt::format("there is no mark '{}'; `monitor mark` lists them", word));
    }
    if (word[0] != '+' && word[0] != '-') return targets::parse_number(word);
    const Tick now = timeline.now();
    const u64 distance = targets::parse_number(word.substr(1));
    return word[0] == '+' ? now + std::min(distance, ~now) : now - std::min(distance, now);
}

Report now(const Request& request) {
    Guest& guest = request.guest;
    const Timeline& timeline = guest.timeline();
    const targets::Machine& machine = guest.machine();
    const Address pc = machine.state().pc;
    const std::vector<cpu::CallFrame> calls =
        machine.core().calls().live_frames(machine.architecture().stack_pointer(machine.state()));
    const std::string who = machine.scheduler().thread_count() == 1
                                ? ""
                                : fmt::format(" in thread {}.{}", machine.inspection().pid(), machine.thread());
    const std::string extent = timeline.recording()
                                   ? fmt::format("history holds ticks {} to {}", timeline.earliest(), timeline.latest())
                                   : "history is off";
    return {fmt::format("tick {} at {}{}; {}\n", timeline.now(), format_place(guest.symbols(), pc), who, extent),
            {{"tick", timeline.now()},
             {"pc", Request::json_word(pc)},
             {"pid", machine.inspection().pid()},
             {"thread", machine.thread()},
             {"running", machine.scheduler().running()},
             {"depth", calls.size()},
             {"earliest", timeline.earliest()},
             {"latest", timeline.latest()},
             {"history_bytes", timeline.bytes()}}};
}

Report digest(const Request& request) {
    const std::string text = fmt::format("{:#018x}", request.guest.machine().digest());
    return {text + '\n', {{"digest", text}}};
}

Report go_to(const Request& request) {
    if (request.words.empty()) throw std::runtime_error("usage: monitor goto TICK|MARK");
    Timeline& timeline = request.recorded_timeline();
    const Tick tick = tick_named(timeline, request.words[0]);
    if (tick > timeline.latest()) {
        throw std::runtime_error(
            fmt::format("the guest has not reached tick {} yet; history ends at tick {}", tick, timeline.latest()));
    }
    if (tick < timeline.earliest()) {
        throw std::runtime_error(
            fmt::format("tick {} is forgotten, since history starts at tick {}; a larger --history keeps more", tick,
                        timeline.earliest()));
    }
    const Tick origin = timeline.now();
    if (tick == origin) return now(request);
    const Timeline::ProgressCallback on_progress = request.on_progress();
    timeline.seek(tick, [&](double done) { return !request.console.interrupted() && on_progress(done); });
    // A tick within a debugger's own call stands for the call's end, which would leave a short move back where it
    // began.
    bool is_there = tick >= origin || timeline.now() != origin;
    while (!is_there) is_there = timeline.step_back(0, 0, {}).has_value();
    return arrival(request);
}

Report mark(const Request& request) {
    Timeline& timeline = request.recorded_timeline();
    if (!request.words.empty()) {
        const std::string& name = request.words[0];
        if (is_number(name) || name == "start" || name == "end") {
            throw std::runtime_error(
                fmt::format("'{}' already means a tick to `monitor goto`; choose another name", name));
        }
        timeline.marks()[name] = timeline.now();
        return {fmt::format("{} is tick {}\n", name, timeline.now()), {{"name", name}, {"tick", timeline.now()}}};
    }
    Report report{.json = {{"marks", Json::array()}}};
    for (const auto& [name, tick] : timeline.marks()) {
        report.text += fmt::format("{:>12}  {}{}\n", tick, name, tick < timeline.earliest() ? " (forgotten)" : "");
        report.json["marks"].push_back({{"name", name}, {"tick", tick}});
    }
    if (report.text.empty()) report.text = "there are no marks; `monitor mark NAME` sets one\n";
    return report;
}

Report restart(const Request& request) {
    Guest& guest = request.guest;
    const bool has_left_recording = guest.is_recording_played() && !guest.machine().journal().playback();
    const bool is_kept = guest.timeline().recording() && guest.timeline().earliest() == 0 && !has_left_recording;
    if (is_kept) {
        guest.timeline().seek(0);
    } else {
        guest.restart();
    }
    Report report = arrival(request);
    if (!is_kept && !guest.is_recording_played())
        report.text.insert(0, "history does not reach back to the start, so the program was loaded anew\n");
    return report;
}

Report hints(const Request& request) {
    bool& shown = request.guest.hints;
    if (!request.words.empty()) {
        const std::string& word = request.words[0];
        if (word != "on" && word != "off") throw std::runtime_error("usage: monitor hints [on|off]");
        shown = word == "on";
    }
    return {fmt::format("hints are {}\n", shown ? "on" : "off"), {{"hints", shown}, {"moves", request.guest.moves}}};
}

}  // namespace stub::monitor

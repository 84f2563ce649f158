// Every write to some bytes, and every call of a function, in the whole run.
#include <fmt/core.h>

#include <algorithm>

#include "stub/explain/trace/call_log.hpp"
#include "stub/explain/trace/listing.hpp"
#include "stub/monitor/command.hpp"
#include "stub/monitor/operands.hpp"
#include "stub/monitor/write.hpp"
#include "targets/config/numbers.hpp"

namespace stub::monitor {
namespace {

constexpr u64 kMostListed = 100'000;

struct Page {
    std::vector<std::string> operands;
    Tick from = 0;
    size_t count = 100;
};

Page page_in(const Request& request, size_t most_operands, std::string_view usage) {
    Timeline& timeline = request.recorded_timeline();
    Page page{.from = timeline.earliest()};
    bool is_sound = true;
    for (auto word = request.words.begin(); word != request.words.end(); ++word) {
        const bool has_value = word + 1 != request.words.end();
        if (*word == "--from" && has_value) {
            page.from = std::clamp(tick_named(timeline, *++word), timeline.earliest(), timeline.latest());
        } else if (*word == "--count" && has_value) {
            page.count = targets::parse_number(*++word);
        } else {
            is_sound &= !word->starts_with("--");
            page.operands.push_back(*word);
        }
    }
    if (!is_sound || page.operands.empty() || page.operands.size() > most_operands)
        throw std::runtime_error(fmt::format("usage: monitor {} [--from TICK|MARK] [--count N]", usage));
    if (page.count == 0 || page.count > kMostListed)
        throw std::runtime_error(fmt::format("N must be from 1 to {}", kMostListed));
    return page;
}

// `report` has the rows. `command` is also the name for what they are.
void finish(Report& report, const Request& request, const Page& page, std::string_view command,
            std::optional<Tick> next) {
    const Timeline& timeline = request.guest.timeline();
    report.json["from"] = page.from;
    report.json["next"] = next ? Json(*next) : Json();
    if (report.text.empty()) {
        report.text = fmt::format("there are no {} from tick {} to {}\n", command, page.from, timeline.latest());
        return;
    }
    report.text.insert(0, fmt::format("{:>12}\n", "tick"));
    if (page.from == timeline.earliest() && page.from != 0)
        report.text.insert(0, fmt::format("history begins at tick {}; a larger --history keeps more\n", page.from));
    if (!next) return;
    std::string operands;
    for (const std::string& operand : page.operands) operands += operand + ' ';
    report.text += fmt::format("and more; `monitor {} {}--from {}` goes on\n", command, operands, *next);
}

// Unlike a seek, it leaves no checkpoints on the way.
void run_to(Timeline& timeline, Tick tick, const Timeline::ProgressCallback& on_progress) {
    while (timeline.now() < tick && !timeline.run(tick, {}).is_exit())
        on_progress(static_cast<double>(timeline.now()) / static_cast<double>(timeline.latest()));
}

// At most `count` ticks, from the present one on.
std::vector<Tick> find_writes(Timeline& timeline, const explain::WriteWatch& watch, size_t count,
                              const Timeline::ProgressCallback& on_progress) {
    std::vector<Tick> ticks;
    const Tick start = timeline.now(), end = timeline.latest();
    while (timeline.now() < end && ticks.size() < count && !timeline.machine().exit()) {
        const targets::Event event = timeline.run(end, watch.observer);
        on_progress(static_cast<double>(timeline.now() - start) / static_cast<double>(end - start));
        if (event.kind != targets::Event::Kind::Watch) continue;
        const Tick tick = timeline.now() - (event.access_is_done ? 1 : 0);
        if (watch.address()) ticks.push_back(tick);
        run_to(timeline, tick + 1, on_progress);
    }
    return ticks;
}

}  // namespace

// The writes are found at full speed, and then replayed again, since each is told from what stood before it.
Report writes(const Request& request) {
    Page page = page_in(request, 2, "writes ADDR [LEN]");
    Timeline& timeline = request.guest.timeline();
    explain::Inspector inspector(request.guest);
    const Span span = span_in(inspector, page.operands);
    const explain::WriteWatch watch = explain::watch_writes(inspector, span.start, span.size);
    const Timeline::ProgressCallback on_progress = request.on_progress();
    page.from = std::max(page.from, watch.since);
    Report report{.json = {{"writes", Json::array()}}};
    std::optional<Tick> next;
    timeline.visit_history([&] {
        timeline.seek(page.from, on_progress);
        std::vector<Tick> ticks = find_writes(timeline, watch, page.count + 1, on_progress);
        if (ticks.size() > page.count) next = ticks.back();
        ticks.resize(std::min(ticks.size(), page.count));
        if (!ticks.empty()) timeline.seek(ticks[0], on_progress);
        std::map<Tick, explain::Inspector> inspectors;  // one for each program, as several may share the memory
        for (const Tick tick : ticks) {
            run_to(timeline, tick, on_progress);
            targets::Machine& machine = timeline.machine();
            machine.select_thread(machine.scheduler().running());
            const Tick image = machine.inspection().lineage().back().since;
            explain::Inspector& theirs = inspectors.try_emplace(image, request.guest).first->second;
            theirs.subject.become_selected();
            Write write = replay_write(theirs, {watch.address().value_or(span.start), span.size}, true);
            report.text += fmt::format("{:>12}  {}, by {}\n", write.tick, write.change, write.author);
            report.json["writes"].push_back(std::move(write.json));
        }
    });
    finish(report, request, page, "writes", next);
    return report;
}

Report calls(const Request& request) {
    Page page = page_in(request, 1, "calls FUNC");
    explain::Inspector inspector(request.guest);
    page.from = std::max(page.from, inspector.subject.since());
    const std::string& operand = page.operands[0];
    const std::string function =
        operand.starts_with('$') ? Request::json_word(address_in(inspector, operand)) : operand;
    trace::CallLog log;
    request.guest.timeline().visit_history(
        [&] { log = trace::log_calls(inspector, function, page.from, page.count, request.on_progress()); });
    Report report{.json = {{"calls", Json::array()}}};
    for (const trace::LoggedCall& one : log.calls) {
        report.text += fmt::format("{:>12}  {}, from {}{}{}\n", one.call.tick, trace::signature(one.call), one.caller,
                                   one.thread_title.empty() ? "" : ", in ", one.thread_title);
        Json row = trace::call_as_json(one.call, one.thread);
        row.erase("depth");
        row["caller"] = one.caller;
        row["return_address"] = Request::json_word(one.return_address);
        report.json["calls"].push_back(std::move(row));
    }
    finish(report, request, page, "calls", log.next);
    return report;
}

}  // namespace stub::monitor

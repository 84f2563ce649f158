// The calls really made, and who wrote a word.
#include "stub/explain/frames/frames.hpp"

#include <fmt/core.h>

#include "stub/monitor/command.hpp"
#include "stub/monitor/write.hpp"
#include "stub/report/crash.hpp"
#include "stub/report/messages.hpp"
#include "targets/config/numbers.hpp"

namespace stub::monitor {
namespace {

constexpr u64 kDefaultFrames = 1000, kMostFrames = 100'000;

Json json_word(std::optional<u64> value) { return value ? Json(Request::json_word(*value)) : Json(); }

std::string describe_return(explain::Inspector& inspector, const explain::Frame& frame) {
    if (!frame.call) return frame.is_inferred() ? "is the last that is known on this stack" : "was not called";
    if (frame.interruption)
        return fmt::format("handles {}, taken at tick {}{}", explain::title_of(*frame.interruption),
                           frame.interruption->tick, frame.interruption->was_user ? " in user mode" : "");
    std::string text = frame.signal ? "handles a signal" : "returns to " + explain::return_place_of(inspector, frame);
    if (const std::string called = explain::called_name(inspector, frame); !called.empty())
        text.insert(0, "called as " + called + ", ");
    if (frame.source == explain::Frame::Source::Hijack) text.insert(0, "REACHED BY A RETURN, ");
    if (!frame.return_slot) return fmt::format("{}, held in {}", text, inspector.convention.link_register);
    text += fmt::format(", kept at {:#x}", *frame.return_slot);
    if (frame.source == explain::Frame::Source::SwitchedStack) return text + " (inferred)";
    if (frame.has_narrow_slot) return text;
    const auto found = inspector.word_at(*frame.return_slot);
    return found && found != inspector.word_for(frame.call->return_address)
               ? fmt::format("{}: OVERWRITTEN with {:#x}", text, *found)
               : text;
}

Report list_frames(explain::Inspector& inspector, size_t limit) {
    const explain::Frames frames = explain::frames_of(inspector, limit);
    constexpr size_t kWidestAligned = 32;
    size_t width = 0;
    for (const explain::Frame& frame : frames.list)
        width = std::max(width, std::min(frame.title().size(), kWidestAligned));
    Report report{.json = {{"frames", Json::array()}, {"left_out", frames.left_out}}};
    for (const explain::Frame& frame : frames.list) {
        report.text += fmt::format("#{:<2} {} in {:{}}  {}\n", report.json["frames"].size(),
                                   hex_word(frame.pc, inspector.pointer_size), frame.title(), width,
                                   describe_return(inspector, frame));
        report.json["frames"].push_back(
            {{"function", frame.function.empty() ? Json() : Json(frame.function)},
             {"entry", json_word(frame.call ? frame.call->entry : frame.start)},
             {"return_address", frame.call ? json_word(frame.call->return_address) : Json()},
             {"return_slot", json_word(frame.return_slot)},
             {"pc", json_word(frame.pc)},

             {"signal", frame.signal != nullptr},
             {"inferred", frame.is_inferred()}});
        if (const auto& by = frame.interruption) {
            report.json["frames"].back()["interruption"] = {{"name", by->name},
                                                            {"vector", by->vector ? Json(*by->vector) : Json()},
                                                            {"tick", by->tick},
                                                            {"from_user", by->was_user}};
        }
    }
    if (frames.left_out != 0) report.text += fmt::format("and {} more; `monitor frames N` shows N\n", frames.left_out);
    return report;
}

// The machine stands before the write.
Report report_write(explain::Inspector& inspector, Address start, const Bytes& present) {
    constexpr size_t kFramesShown = 32;
    const Report frames = list_frames(inspector, kFramesShown);
    Write write = replay_write(inspector, {start, present.size()}, false);
    std::string text =
        fmt::format("written at tick {} by {}\n{}\n{}", write.tick, write.author, write.change, frames.text);
    if (write.left && write.left != present)
        text += fmt::format("since then a debugger or a new mapping has made it {}\n",
                            show_bytes(inspector.machine, present));
    write.json["frames"] = frames.json["frames"];
    return {text + fmt::format("`monitor goto {}` goes to just before the write\n", write.tick), write.json};
}

}  // namespace

Report frames(const Request& request) {
    const u64 limit = request.words.empty() ? kDefaultFrames : targets::parse_number(request.words[0]);
    if (limit == 0 || limit > kMostFrames) throw std::runtime_error(fmt::format("N must be from 1 to {}", kMostFrames));
    explain::Inspector inspector(request.guest);
    Report report = list_frames(inspector, limit);
    if (const std::string title = title_if_one_of_many(inspector.machine); !title.empty())
        report.text.insert(0, title + ":\n");
    return report;
}

Report writer(const Request& request) {
    if (request.words.empty()) throw std::runtime_error("usage: monitor writer ADDR [LEN]");
    Timeline& timeline = request.recorded_timeline();
    explain::Inspector inspector(request.guest);
    const Span span = span_in(inspector, request.words);
    const Address start = span.start;
    const Bytes present = contents(inspector.machine, span);
    if (present.empty())
        throw std::runtime_error(fmt::format("nothing is mapped at {:#x}; `monitor map` lists the regions", start));

    const Tick since = inspector.subject.since();
    Report report{
        since > timeline.earliest()
            ? fmt::format("nothing has written to {:#x} since this program was executed; `monitor goto {}` goes to "
                          "just before that\n",
                          start, since - 2)
            : fmt::format("nothing has written to {:#x} since history began, at tick {}\n", start, timeline.earliest()),
        {{"tick", nullptr}}};
    timeline.visit_history([&] {
        const auto address = explain::go_to_last_write(inspector, start, present.size(), 0, request.on_progress());
        if (!address) return;
        explain::Inspector theirs(request.guest);
        report = report_write(theirs, *address, present);
    });
    return report;
}

Report checks(const Request& request) {
    constexpr std::pair<std::string_view, std::string_view> kModes[] = {
        {"off", "crashes are not explained"},
        {"report", "a crash is explained, and so is a damaged stack behind it"},
        {"stop", "the guest stops before it returns through a damaged address"}};
    Guest::Checks& mode = request.guest.checks;
    if (!request.words.empty()) {
        const auto* found = std::find_if(std::begin(kModes), std::end(kModes),
                                         [&](const auto& row) { return row.first == request.words[0]; });
        if (found == std::end(kModes)) throw std::runtime_error("usage: monitor checks [off|report|stop]");
        mode = static_cast<Guest::Checks>(found - kModes);
    }
    const auto& [name, meaning] = kModes[static_cast<size_t>(mode)];
    return {fmt::format("checks {}: {}\n", name, meaning), {{"checks", name}}};
}

}  // namespace stub::monitor

#include <fmt/format.h>

#include "stub/monitor/command.hpp"
#include "stub/stack/frames.hpp"
#include "stub/stack/study.hpp"

namespace stub::monitor {
namespace {

using stack::Inspector;
using stack::Study;

std::string describe_popping(const Inspector& inspector, const Study& study) {
    const auto popped = study.behaviour.popped;
    if (!popped) return "has not returned, so who pops is unknown";
    if (!study.fits.empty() && study.fits[0].pops_result_address)
        return "pops only its first argument: the hidden address of the structure that it returns";
    if (*popped > 0 && inspector.callees_may_pop())
        return fmt::format("pops {} bytes of arguments as it returns", *popped);
    return study.behaviour.words.empty() ? "pops no arguments" : "leaves its stack arguments for the caller to remove";
}

std::vector<std::string> evidence_of(Inspector& inspector, const Study& study) {
    std::vector<std::string> lines;
    const auto add = [&](std::string_view verb, std::string_view what, Address pc) {
        lines.push_back(
            fmt::format("{} {}: `{}` at {}", verb, what, inspector.instruction_at(pc), inspector.names.place(pc)));
    };
    const auto word = [&](u64 offset) {
        return "the caller's " + inspector.dialect.spell(inspector.name_of(inspector.sp), static_cast<i64>(offset));
    };
    const stack::Behaviour& behaviour = study.behaviour;
    for (const stack::Register which :
         study.fits.empty() ? std::vector(inspector.followed_registers().begin(), inspector.followed_registers().end())
                            : study.fits[0].registers) {
        if (behaviour.registers.contains(which))
            add("reads", fmt::format("{} before writing it", inspector.name_of(which)), behaviour.registers.at(which));
    }
    for (const auto& [offset, pc] : behaviour.words) add("reads", word(offset), pc);
    for (const auto& [offset, pc] : behaviour.written_words) add("stores to", word(offset), pc);
    if (lines.empty()) lines.emplace_back("reads no register and no stack word of its caller's");
    lines.push_back(describe_popping(inspector, study));
    return lines;
}

std::string source_of(const Study& study) {
    if (!study.called_at) return "its code alone; recent history holds no call of it";
    if (!study.is_from_code) return fmt::format("its call at tick {}", *study.called_at);
    return fmt::format("its code, and its call at tick {}{}", *study.called_at,
                       study.has_returned ? "" : ", which has not returned");
}

Json to_json(const stack::Value& value) {
    return {{"name", value.name.empty() ? Json() : Json(value.name)},
            {"where", value.where},
            {"value", Request::json_word(value.bits)},
            {"text", value.text}};
}

Report report_on(Inspector& inspector, const std::string& name, const Study& study) {
    std::vector<std::string> others;
    std::vector<std::string> registers;
    std::vector<std::string> arguments;
    Json values = Json::array();
    for (size_t i = 1; i < study.fits.size(); ++i) others.emplace_back(study.fits[i].convention->name);
    if (study.fits.empty()) {
        for (const auto& [which, pc] : study.behaviour.registers) registers.emplace_back(inspector.name_of(which));
    } else {
        for (const stack::Register which : study.fits[0].registers) registers.emplace_back(inspector.name_of(which));
    }
    for (const stack::Value& value : study.arguments) {
        arguments.push_back(
            fmt::format("{}{} = {}", value.where, value.name.empty() ? "" : " (" + value.name + ")", value.text));
        values.push_back(to_json(value));
    }
    const std::vector<std::string> evidence = evidence_of(inspector, study);
    const std::optional<i64> popped = study.behaviour.popped;

    std::string text = fmt::format(
        "{}: {}", name, study.fits.empty() ? "none of the known conventions" : study.fits[0].convention->name);
    if (!others.empty()) text += fmt::format(" (also fits {})", fmt::join(others, ", "));
    if (!arguments.empty()) text += fmt::format("\n  arguments  {}", fmt::join(arguments, ", "));
    if (study.result) text += fmt::format("\n  result     {} = {}", study.result->where, study.result->text);
    text +=
        fmt::format("\n  evidence   {}\n  seen in    {}\n", fmt::join(evidence, "\n             "), source_of(study));
    for (const std::string& problem : study.problems) text += fmt::format("  PROBLEM    it {}\n", problem);
    return {text,
            {{"function", name},
             {"convention", study.fits.empty() ? Json() : Json(study.fits[0].convention->name)},
             {"also_fits", others},
             {"callee_pops", popped ? Json(inspector.callees_may_pop() ? std::max<i64>(*popped, 0) : 0) : Json()},
             {"register_arguments", registers},
             {"evidence", evidence},
             {"arguments", values},
             {"result", study.result ? to_json(*study.result) : Json()},
             {"problems", study.problems},
             {"tick", study.called_at ? Json(*study.called_at) : Json()}}};
}

}  // namespace

Report convention(const Request& request) {
    Inspector inspector(request.guest);
    const stack::Frame frame = stack::frames_of(inspector, 1).list.at(0);
    if (request.words.empty()) {
        if (!frame.call)
            throw std::runtime_error("no call is under way; name a function, as in `monitor convention main`");
        return report_on(inspector, frame.title(),
                         stack::study_function(inspector, frame.start, frame.base, request.patience()));
    }
    const Address entry = request.guest.symbols().resolve(request.words[0]);
    if (inspector.machine.memory().accessible(entry, 1, cpu::kExecute) == 0) {
        throw std::runtime_error(fmt::format("there is no code at {:#x}; `monitor map` lists the regions", entry));
    }
    return report_on(inspector, inspector.names.place(entry),
                     stack::study_function(inspector, entry, std::nullopt, request.patience()));
}

}  // namespace stub::monitor

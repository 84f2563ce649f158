#include "stub/explain/trace/listing.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "stub/report/crash.hpp"

namespace stub::trace {
namespace {

using Json = nlohmann::ordered_json;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json to_json(const explain::ShownValue& value) {
    return {{"name", text_or_null(value.name)},
            {"where", value.where},
            {"value", fmt::format("{:#x}", value.bits)},
            {"text", value.text},
            {"guess", value.is_guess()}};
}

}  // namespace

Json call_as_json(const TracedCall& call, const targets::ThreadInfo& thread) {
    constexpr std::string_view kKinds[] = {"call", "tail-call", "signal", "handler", "return", "gadget"};
    constexpr std::string_view kEnds[] = {"never", "returned", "unwound", "unseen", "diverted"};
    Json arguments = Json::array();
    for (const explain::ShownValue& argument : call.arguments) arguments.push_back(to_json(argument));
    return {{"function", text_or_null(call.function)},
            {"entry", fmt::format("{:#x}", call.entry)},
            {"depth", call.depth},
            {"tick", call.tick},
            {"thread", thread.id},
            {"process", thread.process},
            {"kind", kKinds[static_cast<size_t>(call.kind)]},
            {"end", kEnds[static_cast<size_t>(call.end)]},
            {"arguments", std::move(arguments)},
            {"result", call.result ? to_json(*call.result) : Json()}};
}

std::string signature(const TracedCall& call) {
    constexpr std::string_view kKinds[] = {"", " [tail call]",           " [signal handler]",
                                           "", " [reached by a return]", " [gadget]"};
    constexpr std::string_view kEnds[] = {" [did not return]", "", " [left without returning]",
                                          " [the trace ends within it]", ""};
    std::string text = call.function.empty() ? fmt::format("{:#x}(", call.entry) : call.function + '(';
    for (const explain::ShownValue& argument : call.arguments) {
        text += fmt::format("{}{}{}{}", &argument == call.arguments.data() ? "" : ", ", argument.name,
                            argument.name.empty() ? "" : "=", argument.text);
    }
    const std::string hijack = call.end == TracedCall::End::Diverted ? " [RETURNED TO " + call.diverted_to + "]" : "";
    return fmt::format("{}){}{}{}{}{}", text, call.result ? " = " + call.result->text : "",
                       call.handles.empty() ? "" : " [handles " + call.handles + "]",
                       kKinds[static_cast<size_t>(call.kind)], kEnds[static_cast<size_t>(call.end)], hijack);
}

std::string tree_as_text(const std::vector<TracedThread>& threads, targets::ThreadId first) {
    constexpr size_t kDeepestIndented = 32;
    std::string text;
    for (const auto& [thread, calls] : threads) {
        if (threads.size() > 1 || thread.id != first)
            text += fmt::format("{}{}:\n", text.empty() ? "" : "\n", thread_title(thread));
        for (const TracedCall& call : *calls) {
            text.append(2 * std::min(call.depth, kDeepestIndented), ' ');
            if (call.depth > kDeepestIndented) text += fmt::format("[{}] ", call.depth);
            text += signature(call) + '\n';
        }
    }
    return text;
}

Json tree_as_json(const std::vector<TracedThread>& threads) {
    Json list = Json::array();
    for (const auto& [thread, calls] : threads) {
        for (const TracedCall& call : *calls) list.push_back(call_as_json(call, thread));
    }
    return list;
}

}  // namespace stub::trace

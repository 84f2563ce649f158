#include "stub/monitor/monitor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <iterator>
#include <sstream>

#include "stub/monitor/command.hpp"
#include "stub/monitor/window.hpp"
#include "stub/report/messages.hpp"
#include "targets/config/text.hpp"

namespace stub::monitor {
namespace {

using targets::trim;

Report help(const Request& request);

enum class Changes : u8 { Nothing, WithArguments, Always };  // the machine, or its place in history

struct Command {
    std::string_view name;
    std::string_view arguments;
    size_t max_words;
    Report (*run)(const Request&);
    std::string_view summary;
    Changes changes = Changes::Nothing;
};

constexpr Command kCommands[] = {
    {"frames", "[N]", 1, frames, "List the calls really made, innermost first"},
    {"stack", "[N]", 1, draw_stack, "Draw frame N (0) word by word"},
    {"convention", "[FUNC]", 1, convention, "Tell a function's calling convention from what it did"},
    {"checks", "[off|report|stop]", 1, checks, "What a damaged return address does"},
    {"writer", "ADDR [LEN]", 2, writer, "Find the instruction or system call that last wrote there"},
    {"writes", "ADDR [LEN]", 6, writes, "List every write there in the run, with its tick"},
    {"calls", "FUNC", 5, calls, "List every call of FUNC in the run, with its tick"},
    {"origin", "NAME|$REG|ADDR", 1, origin, "Follow a value back to where it was made"},
    {"crash", "", 0, crash, "Explain the present crash, however long the search takes"},
    {"now", "", 0, now, "Show the place in history, and how far history reaches"},
    {"digest", "", 0, digest, "Show a hash of the whole machine, which is equal for equal machines"},
    {"goto", "TICK|MARK", 1, go_to, "Go to a tick or mark, +N or -N ticks away, or to the start or end",
     Changes::Always},
    {"mark", "[NAME]", 1, mark, "Name the present tick, or list the marks"},
    {"restart", "", 0, restart, "Go back to the program's first instruction", Changes::Always},
    {"hints", "[on|off]", 1, hints, "Whether a move tells what to type so that the debugger sees it"},
    {"call", "FUNC(ARGS) [ABI]", ~size_t{0}, call, "Call a function, and then put the machine back as it was"},
    {"hook", "[FUNC=VALUE]", ~size_t{0}, hook, "List the hooks or add one; `hook delete FUNC` takes one away",
     Changes::WithArguments},
    {"map", "", 0, map, "List the memory regions and devices"},
    {"translate", "[ADDR]", 1, translate, "Show how a board's MMU maps ADDR (the pc)"},
    {"tables", "[NAME]", 1, tables, "List a board's segments, gdt, ldt, tss, idt, pages or tlb"},
    {"physical", "ADDR [LEN]", 2, physical, "Show LEN bytes (64) of a board's physical memory"},
    {"screen", "", 0, screen, "Show the text on a board's screen"},
    {"ps", "", 0, ps, "List the processes and threads, and what each waits for"},
    {"window", "[ANSWER]", ~size_t{0}, window, "List the windows of a Windows program, or answer the active one",
     Changes::WithArguments},
    {"disas", "[ADDR] [N]", 2, disas, "Disassemble N instructions (10) from ADDR (the pc)"},
    {"help", "", 1, help, "List these commands"},
};

std::string usage(const Command& command) {
    return fmt::format("{}{}{}", command.name, command.arguments.empty() ? "" : " ", command.arguments);
}

Report help(const Request& /*request*/) {
    Report report;
    for (const Command& command : kCommands) {
        report.text += fmt::format("  {:26}{}\n", usage(command), command.summary);
        report.json["commands"].push_back(
            {{"name", command.name}, {"arguments", command.arguments}, {"summary", command.summary}});
    }
    report.text +=
        "With --json a command prints one line of JSON. ADDR is a symbol or a hexadecimal address.\n"
        "`writes` and `calls` also take --from TICK|MARK and --count N (100).\n";
    return report;
}

// Only from either end, so that it can occur inside a string argument.
bool take_json_option(std::string_view& text) {
    constexpr std::string_view kOption = "--json";
    if (text.starts_with(kOption)) {
        text = trim(text.substr(kOption.size()));
    } else if (text.ends_with(kOption)) {
        text = trim(text.substr(0, text.size() - kOption.size()));
    } else {
        return false;
    }
    return true;
}

const Command& find_command(std::string_view name) {
    for (const Command& command : kCommands) {
        if (command.name == name) return command;
    }
    constexpr std::pair<std::string_view, std::string_view> kOfQemu[] = {
        {"info", "gdb's `info registers`, or `monitor tables`"},
        {"xp", "`monitor physical`"},
        {"gva2gpa", "`monitor translate`"},
        {"system_reset", "`monitor restart`"}};
    for (const auto& [theirs, ours] : kOfQemu) {
        if (theirs == name)
            throw std::runtime_error(fmt::format("'{}' is a command of qemu's monitor; here, use {}", name, ours));
    }
    throw std::runtime_error(fmt::format("there is no monitor command '{}'; `monitor help` lists them", name));
}

// A name may hold spaces, as `operator new` does. So a first argument that is one goes on up to a number.
std::vector<std::string> words_of(std::string_view text, const Command& command) {
    std::istringstream stream{std::string(text)};
    std::vector<std::string> words{std::istream_iterator<std::string>(stream), {}};
    const bool takes_name =
        command.arguments == "[FUNC]" || command.arguments == "FUNC" || command.arguments.find("ADDR") <= 1;
    const auto is_number = [](const std::string& word) {
        return word.find_first_of("-0123456789") == 0 && word.find_first_of(",>") == std::string::npos;
    };
    for (; takes_name && words.size() > 1 && !is_number(words[0]) && !is_number(words[1]);
         words.erase(words.begin() + 1))
        words[0] += ' ' + words[1];
    return words;
}

std::string run(Guest& guest, std::string_view line, gdbproto::Console& console, bool is_in_trace_frame) {
    const std::string_view name = line.substr(0, line.find_first_of(" \t"));
    const Command& command = find_command(name.empty() ? "help" : name);
    std::string_view text = trim(line.substr(name.size()));
    const bool as_json = take_json_option(text);
    const Request request{guest, text, words_of(text, command), console};
    if (request.words.size() > command.max_words) throw std::runtime_error("usage: monitor " + usage(command));
    if (is_in_trace_frame &&
        (command.changes == Changes::Always || (command.changes == Changes::WithArguments && !text.empty()))) {
        throw std::runtime_error(fmt::format(
            "a trace frame is only for looking at; `tfind none` leaves it, and `monitor goto {}` then goes to its tick",
            guest.machine().now()));
    }

    const Report report = command.run(request);
    return as_json ? report.json.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n" : harmless(report.text);
}

}  // namespace

std::string Request::json_word(u64 value) { return fmt::format("{:#x}", value); }

Timeline& Request::recorded_timeline() const {
    if (!guest.timeline().recording()) throw std::runtime_error("there is no history, since --history is 0");
    return guest.timeline();
}

Timeline::ProgressCallback Request::on_progress() const {
    constexpr targets::HostTime kInterval = 1'000'000'000;
    return [&out = console, next = targets::host_now() + kInterval](double done) mutable {
        if (out.interrupted()) throw std::runtime_error("interrupted");
        if (targets::host_now() < next) return true;
        next = targets::host_now() + kInterval;
        out.print(fmt::format("emustub: {:.0f}% of the way; Ctrl-C gives up\n", 100 * done));
        return true;
    };
}

Destination destination_of(std::string_view line) {
    line = trim(line);
    std::string_view text = trim(line.substr(std::min(line.find_first_of(" \t"), line.size())));
    take_json_option(text);
    if (text.starts_with('+') || text.starts_with('-')) return Destination::Distance;
    return !text.empty() && std::isdigit(static_cast<u8>(text[0])) != 0 ? Destination::Tick : Destination::Name;
}

bool execute(Guest& guest, std::string_view line, gdbproto::Console& console, bool is_in_trace_frame) {
    try {
        console.print(run(guest, trim(line), console, is_in_trace_frame));
        return true;
    } catch (const std::runtime_error& error) {
        console.print(fmt::format("emustub: {}\n", harmless(error.what())));
        return false;
    }
}

}  // namespace stub::monitor

#include "stub/commands/command_line.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <csignal>
#include <sstream>

#include "cpu/memory/host_limit.hpp"
#include "stub/closing.hpp"
#include "stub/commands/command.hpp"
#include "stub/commands/reference.hpp"
#include "stub/host/signals.hpp"
#include "stub/report/messages.hpp"
#include "targets/linux/inheritance.hpp"

namespace stub {
namespace {

struct Subcommand {
    std::string_view name;
    std::string_view operands;
    int (*run)(CommandLine&);
    std::string_view summary;
};

constexpr Subcommand kSubcommands[] = {
    {"debug", "FILE [ARGS...]", debug_command, "Open gdb or lldb on a program"},
    {"serve", "FILE [ARGS...]", serve_command, "Load a program and wait for a debugger"},
    {"run", "FILE [ARGS...]", run_command, "Run a program to its end, with no debugger"},
    {"trace", "FILE [ARGS...]", trace_command,
     "Run a program and show its calls, or write a page that steps through it"},
    {"fuzz", "FILE [ARGS...]", fuzz_command, "Be a target for afl-fuzz, or by itself judge the one input on stdin"},
    {"inspect", "FILE", inspect_command, "List what a file or a firmware image holds, and how to run each part"},
    {"conform", "[ENDPOINT]", conform_command, "Check any stub against the protocol"},
    {"examples", "[NAME]", examples_command, "List the built-in programs, or print the source of one"},
    {"imports", "", imports_command, "List the Windows functions that emustub serves"},
};

constexpr const char* kSummary = "Emulates x86 and MIPS programs for gdb, lldb and Ghidra, forwards and backwards.";
constexpr const char* kFileHelp =
    "FILE is an ELF or PE file, firmware (raw, Intel HEX, S-record, uImage or hex:BYTES), a target file (*.toml),\na "
    "recording or "
    "example:NAME. Everything after it goes to the guest.";

class HelpFormatter final : public CLI::Formatter {
public:
    explicit HelpFormatter(std::string_view operands) : operands_(operands) { column_width(34); }

    std::string make_usage(const CLI::App* /*app*/, std::string name) const override {
        return fmt::format("Usage: {} [OPTIONS] {}\n", name, operands_);
    }

private:
    std::string_view operands_;
};

// One level of the command line. CLI11's own subcommands and positionals are not used, because they would reinterpret
// a guest's arguments, such as `[a-z]` and `--`.
class Level final : public CommandLine {
public:
    Level(const std::string& name, std::string_view operands, std::string_view summary, std::vector<std::string> words)
        : app_(std::string(summary), name), words_(std::move(words)) {
        app_.prefix_command();
        app_.formatter(std::make_shared<HelpFormatter>(operands));
    }

    CLI::App& app() { return app_; }

    std::vector<std::string> parse(const std::vector<Option>& options) override {
        for (const Option& option : options) add(option);
        try {
            app_.parse(std::vector<std::string>(words_.rbegin(), words_.rend()));
        } catch (const CLI::Success& request) {
            std::ostringstream text;
            app_.exit(request, text);
            print_output(text.str());
            throw;
        } catch (const CLI::ParseError& error) {
            refuse(error.what());
        }
        std::vector<std::string> rest = app_.remaining();
        if (!rest.empty() && rest[0] == "--") return {rest.begin() + 1, rest.end()};
        if (!rest.empty() && rest[0].starts_with('-')) refuse("there is no option " + rest[0]);
        return rest;
    }

    [[noreturn]] void refuse(std::string_view cause) const {
        throw std::runtime_error(fmt::format("{}; see `{} --help`", cause, app_.get_name()));
    }

private:
    void add(const Option& option) {
        if (option.value.empty()) {
            app_.add_flag_callback(
                option.names, [&option] { option.take(""); }, option.help);
            return;
        }
        const auto take_all = [&option](const CLI::results_t& values) {
            try {
                for (const std::string& value : values) option.take(value);
            } catch (const std::runtime_error& error) {
                throw std::runtime_error(fmt::format("{}: {}", option.names, error.what()));
            }
            return true;
        };
        app_.add_option(option.names, take_all, option.help)->type_name(option.value)->take_all();
    }

    CLI::App app_;
    std::vector<std::string> words_;
};

std::string list_subcommands() {
    std::string text = "Commands:\n";
    for (const Subcommand& row : kSubcommands) text += fmt::format("  {:12}{}\n", row.name, row.summary);
    return text + "\n`emustub COMMAND --help` lists a command's options. To begin: emustub debug example:callme";
}

Reference reference() {
    Reference all{EMUSTUB_VERSION, kSummary, kFileHelp};
    for (const Subcommand& row : kSubcommands) {
        all.commands.push_back({row.name, row.operands, row.summary, options_of(row.run)});
    }
    return all;
}

int dispatch(std::vector<std::string> words) {
    Level top("emustub", "COMMAND ...", kSummary, std::move(words));
    top.app().set_version_flag("--version", "emustub " EMUSTUB_VERSION);
    top.app().footer(list_subcommands());
    std::string (*document)(const Reference&) = nullptr;
    words = top.parse(
        {{"--man-page", "", "Print the man page", [&](auto&) { document = man_page; }},
         {"--bash-completion", "", "Print the completion script", [&](auto&) { document = bash_completion; }}});
    if (document) {
        print_output(document(reference()));
        return 0;
    }
    if (words.empty()) top.refuse("a command is missing, as in `emustub debug example:callme`");
    for (const Subcommand& row : kSubcommands) {
        if (row.name != words[0]) continue;
        // Where no guest takes the words after the operand, options may follow it.
        const bool has_guest = row.operands.ends_with("[ARGS...]");
        if (!has_guest && words.size() > 1 && !words[1].starts_with('-')) {
            std::rotate(words.begin() + 1, words.begin() + 2, words.end());
        }
        Level level("emustub " + words[0], row.operands, row.summary, {words.begin() + 1, words.end()});
        if (has_guest) level.app().footer(kFileHelp);
        return row.run(level);
    }
    top.refuse(fmt::format("'{0}' is not a command (to run a program: `emustub run {0}`)", words[0]));
}

// Quietly, as other tools do. It returns if emustub was started with the signal ignored or blocked.
void die_of_closed_pipe() {
    const targets::linux::Inheritance& inherited = targets::linux::inheritance();
    if ((inherited.ignored | inherited.blocked) & targets::linux::only(SIGPIPE)) return;
    take_default_action(SIGPIPE);
}

}  // namespace

Option flag(std::string names, std::string help, bool& is_set) {
    return {std::move(names), "", std::move(help), [&is_set](const std::string&) { is_set = true; }};
}

int run_command_line(std::vector<std::string> words) {
    try {
        const int status = dispatch(std::move(words));
        return Closing::has_failed() ? kOwnFailure : status;
    } catch (const CLI::Success&) {
        return 0;
    } catch (const std::bad_alloc&) {
        say("out of memory" + cpu::host_memory_limit() + "; a smaller --history may help");
    } catch (const std::system_error& error) {
        if (error.code() == std::errc::broken_pipe) die_of_closed_pipe();
        say(error.what());
    } catch (const std::exception& error) {
        say(error.what());
    }
    return kOwnFailure;
}

}  // namespace stub

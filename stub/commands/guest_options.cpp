#include "stub/commands/guest_options.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "targets/numbers.hpp"

namespace stub {
namespace {

using Text = const std::string&;

// The guest's path is absolute, so the host's may hold colons.
targets::files::Mount parse_mount(Text text) {
    const bool writable = text.ends_with(":rw");
    const std::string paths = writable || text.ends_with(":ro") ? text.substr(0, text.size() - 3) : text;
    const size_t colon = paths.rfind(":/");
    if (colon == std::string::npos || colon == 0) {
        throw std::runtime_error(
            fmt::format("'{}' is not HOST:GUEST[:rw] with an absolute GUEST, like ./data:/data", text));
    }
    return {paths.substr(0, colon), paths.substr(colon + 1), writable};
}

std::string parse_variable(Text text) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos || equals == 0)
        throw std::runtime_error(fmt::format("'{}' is not NAME=VALUE", text));
    return text;
}

cpu::EngineKind parse_engine(Text text) {
    if (text == "interpreter") return cpu::EngineKind::Interpreter;
    if (text != "jit") throw std::runtime_error(fmt::format("'{}' is not an engine: choose jit or interpreter", text));
    if (const std::string_view obstacle = cpu::jit_obstacle(); !obstacle.empty()) {
        throw std::runtime_error(fmt::format("the JIT cannot run, since {}; use --engine interpreter", obstacle));
    }
    return cpu::EngineKind::Jit;
}

std::vector<Option> options_for(GuestOptions& guest) {
    targets::LaunchOptions& launch = guest.launch;
    return {
        {"--sysroot", "DIR", "The guest's /", [&](Text text) { launch.sysroot = text; }},
        {"--mount", "HOST:GUEST[:rw]", "Show the guest a file or folder; repeatable",
         [&](Text text) { launch.mounts.push_back(parse_mount(text)); }},
        {"--env", "NAME=VALUE", "Set a variable for the guest; repeatable",
         [&](Text text) { launch.variables.push_back(parse_variable(text)); }},
        {"--stdin", "FILE", "The guest's input", [&](Text text) { launch.input_file = text; }},
        {"--history", "SIZE", "Memory for going backwards (1G); 0 turns recording off",
         [&](Text text) { guest.history = targets::parse_number(text); }},
        {"--limit", "TICKS", "Stop after this many instructions",
         [&](Text text) { guest.limit = targets::parse_number(text); }},
        {"--engine", "jit|interpreter", "How to execute (jit on x86-64 hosts)",
         [&](Text text) { launch.engine = parse_engine(text); }},
        flag("--log-syscalls", "Write the guest's system calls to stderr", launch.log_syscalls),
    };
}

}  // namespace

GuestOptions parse_guest(CommandLine& line, std::vector<Option> options) {
    GuestOptions guest;
    for (Option& option : options_for(guest)) options.push_back(std::move(option));
    const std::vector<std::string> words = line.parse(options);
    if (words.empty()) throw std::runtime_error("FILE is missing: name a program, or try example:callme");
    guest.launch.file = words[0];
    guest.launch.arguments.assign(words.begin() + 1, words.end());
    return guest;
}

}  // namespace stub

// How a debugger starts the program again, and learns that it was rebuilt.
#include <fmt/core.h>

#include "gdbproto/parser.hpp"
#include "stub/debugger/debuggee.hpp"
#include "stub/report/messages.hpp"
#include "targets/config/path.hpp"
#include "targets/files/host.hpp"
#include "targets/files/host_record.hpp"

namespace stub {

using gdbproto::Stop;

void Debuggee::serve_own_debugger(HostCopies& copies) { host_copies_ = &copies; }

// Compared as text, so that a client learns nothing about the host's files.
bool Debuggee::is_program(const std::string& path) const {
    using namespace targets;
    using namespace targets::files;
    const HostRecord::Scope own_files(nullptr);
    const auto absolute = [](const std::string& name) {
        return without_dots(name.starts_with('/') ? name : join(real_path("."), name));
    };
    const std::string& file = guest_.options().launch.file;
    const std::string wanted = absolute(path);
    return path.empty() || program_names_.contains(wanted) || wanted == absolute(file) || wanted == real_path(file) ||
           (host_copies_ && real_path(path) == real_path(host_copies_->program()));
}

// gdb shows no reason for a refused `vRun`. So it is told, as by a shell that failed, of a process that exits at once.
bool Debuggee::restart(const gdbproto::Launch& launch) try {
    if (!is_program(launch.program)) {
        say(fmt::format("cannot run {}: this emustub runs only {}", launch.program, guest_.first_program()));
        return false;
    }
    const bool may_exit = has_ended_ && launch.syntax == gdbproto::Launch::Syntax::Shell;
    if (std::exchange(script_follows_, false)) {
        awaiting_ = launch;
    } else {
        try {
            host_copies_ ? launcher_.start_on_host_files(launch, std::nullopt) : launcher_.start_in_view(launch);
            note_load();
            may_report_exec_ = true;
            return true;
        } catch (const std::runtime_error& error) {
            guest_.tell(error.what());
            if (!may_exit) return false;
        }
    }
    show_stand_in();
    return true;
} catch (const std::runtime_error& error) {
    guest_.tell(error.what());
    return false;
}

// The client is shown the last run's machine in place of a process that has yet to be started, or could not be. It must
// have the id and the CPU that the real one will have.
void Debuggee::show_stand_in() {
    if (awaiting_ && !guest_.shows_first_program()) guest_.restart();
    keep_only(machine().inspection().pid());
    last_stop_ = {};
    has_ended_ = false;
    start_failed_ = true;
}

void Debuggee::note_load() {
    runner_.forget_stop();
    runner_.deliveries().clear();
    runner_.collector().note_load();
    if (on_program_for_lldb) on_program_for_lldb("");
    allocations_.clear();
    left_behind_.clear();
    inferiors_.clear();
    last_stop_ = {};
    start_failed_ = has_ended_ = false;
    if (!guest_.awaits_followed()) note_program();
}

void Debuggee::note_program() {
    inferiors_.add(machine().inspection().pid());
    program_names_.insert(targets::without_dots(executable()));
    if (host_copies_) symbols_are_stale_ |= host_copies_->update();
    if (const auto program = fetched_program_ ? symbol_bytes() : nullptr) {
        symbols_are_stale_ = hash_of(*program) != fetched_program_;
    }
}

// The stop that comes before the first instruction of a run, if there is one. gdb reads a program's symbols again at an
// exec, and never otherwise if it fetched the file from a stub.
std::optional<Stop> Debuggee::first_stop() {
    awaiting_.reset();
    if (std::exchange(start_failed_, false)) {
        end_run({.kind = Stop::Kind::Exited, .value = 1}, true);
        return last_stop_;
    }
    if (std::exchange(may_report_exec_, false) && std::exchange(symbols_are_stale_, false)) {
        return Stop{.kind = Stop::Kind::Exec};
    }
    advise_on_symbols();
    return std::nullopt;
}

void Debuggee::advise_on_symbols() {
    if (!std::exchange(symbols_are_stale_, false)) return;
    guest_.tell("the program has changed; to see its new symbols, type: file " + symbol_source());
}

std::string Debuggee::symbol_source() const {
    return host_copies_ && host_copies_->is_copy_of(executable()) ? host_copies_->program() : "target:" + symbol_file();
}

// The `monitor` commands of scripts/gdb/emustub_gdb/runs.py. Nothing if it is none of them.
std::optional<bool> Debuggee::script_request(std::string_view command, gdbproto::Console& console) try {
    gdbproto::Parser args(command);
    if (command == "gdb-stale-symbols") {
        if (std::exchange(symbols_are_stale_, false)) console.print(symbol_source());
    } else if (command == "gdb-before-run") {
        // With --follow the process's id is not known until it is there, so no stand-in can have it.
        script_follows_ = host_copies_ != nullptr && guest_.options().follow.empty();
        if (script_follows_) host_copies_->update_for_next_run();
        if (host_copies_) {
            console.print(host_copies_->program());  // which the script takes in place of a fetched one
            fetched_program_.reset();
        }
    } else if (command == "gdb-upset") {
        const Upset upset = std::exchange(upset_, Upset::None);
        if (upset != Upset::None) console.print(upset == Upset::Program ? "program" : "process");
    } else if (args.skip("gdb-command-line ")) {
        std::optional<gdbproto::Launch> launch = std::exchange(awaiting_, std::nullopt);
        if (!launch) return true;
        const std::string line = args.hex_text();
        launch->folder = args.expect(",").hex_text();
        while (args.skip(",")) launch->variables.push_back(args.hex_text());
        if (!args.complete()) return false;
        launcher_.start_on_host_files(*launch, line);
        note_load();
    } else {
        return std::nullopt;
    }
    return true;
} catch (const std::runtime_error& error) {
    say(error.what());
    return true;  // an error in the midst of `run` would have gdb go on in the background
}

}  // namespace stub

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cpu/core.hpp"
#include "targets/files/mount.hpp"
#include "targets/hooks/plan.hpp"
#include "targets/settings.hpp"

namespace targets {

class Machine;

// What to run, and what it may see.
struct LaunchOptions {
    std::string file;                    // a host path, or just the name of a program given as `bytes`
    std::shared_ptr<const Bytes> bytes;  // a built-in program
    std::vector<std::string> arguments;  // those after the program's name
    std::vector<std::string> variables;  // NAME=VALUE
    std::string sysroot;
    std::vector<files::Mount> mounts;
    // More files for the guest and its debugger to read, such as a built-in program's source.
    std::vector<std::pair<std::string, Bytes>> extra_files;

    // Host descriptors, which stay the caller's; -1 is like /dev/null. The caller ignores SIGPIPE.
    int input = 0;
    int output = 1;
    int errors = 2;
    std::string input_file;  // takes the place of `input`

    // Firmware. Addresses stay text until the CPU and the symbols are known.
    std::string arch;
    std::string base;
    std::string entry;
    std::string symbols;            // a host path
    std::vector<std::string> maps;  // ADDR:SIZE
    bool bare = false;
    bool deliver_exceptions = false;
    std::vector<Setting> memories;  // a target file's tables; with one that holds a file, `file` may be empty
    std::vector<Setting> devices;

    hooks::Plan plan;  // for `begin`

    cpu::EngineKind engine = cpu::EngineKind::Jit;
    bool log_syscalls = false;  // through Machine::on_notice
};

// A machine that stands at its first instruction. Throws one message that names the cause.
std::unique_ptr<Machine> launch(const LaunchOptions& options);

// For loaders: the address that options.entry names.
Address find_entry(const Machine& machine, const LaunchOptions& options);

}  // namespace targets

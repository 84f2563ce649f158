#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cpu/core.hpp"
#include "targets/files/mount.hpp"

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

    cpu::EngineKind engine = cpu::EngineKind::Jit;
    bool log_syscalls = false;  // through Machine::on_notice
};

// A machine that stands at its first instruction. Throws one message that names the cause.
std::unique_ptr<Machine> launch(const LaunchOptions& options);

}  // namespace targets

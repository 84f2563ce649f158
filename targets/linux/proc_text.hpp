#pragma once

#include "targets/linux/kernel_state.hpp"

// The contents of the files in /proc.
namespace targets::linux {

// What a file is about.
struct ProcSubject {
    const KernelState& kernel;
    const Machine& machine;
    files::Host host;
    HostTime now;
    const Process* process = nullptr;
    const Task* task = nullptr;  // null for a zombie
    bool is_of_thread = false;

    const cpu::Memory& memory() const { return machine.core().space(task->space).memory(); }
    const Program& program() const { return kernel.program_of(*task); }
};

struct ProcText {
    std::string_view name;
    u32 permissions;
    std::string (*make)(const ProcSubject&);
    bool needs_task = true;  // or else it is empty
};

std::span<const ProcText> process_texts();  // in /proc/PID and /proc/PID/task/TID
std::span<const ProcText> system_texts();   // in /proc itself

}  // namespace targets::linux

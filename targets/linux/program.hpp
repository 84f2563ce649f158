#pragma once

#include <set>

#include "targets/linux/port.hpp"

namespace targets::linux {

// What is settled when a program is loaded.
struct Program {
    const Port* port = nullptr;
    ByteOrder byte_order{};
    std::vector<Module> modules;  // the program, then its loader if it has one
    std::vector<std::string> arguments;
    bool reads_imply_execution = false;
    Address heap_start = 0;
    Address debug_pointer = 0;  // where the loader keeps the address of its r_debug, if it says
    Address signal_page = 0;
    Address vdso = 0;
    Address vsyscall = 0;  // AT_SYSINFO
    Bytes auxv;
    // In the first stack, from low to high.
    Address stack_start = 0;
    Address arguments_start = 0;
    Address variables_start = 0;
    Address variables_end = 0;

    const Platform& platform() const { return port->platform(); }
    // None of these CPUs can refuse to read a page that it may write or execute.
    cpu::Access effective_access(cpu::Access asked) const {
        if (asked == cpu::kNoAccess) return asked;
        return asked | cpu::kRead | (reads_imply_execution && (asked & cpu::kRead) ? cpu::kExecute : cpu::kNoAccess);
    }
};

inline u32 personality_of(const Program& program) {
    constexpr u32 kNoRandomAddresses = 0x4'0000, kReadImpliesExec = 0x40'0000;
    return kNoRandomAddresses | (program.reads_imply_execution ? kReadImpliesExec : 0);
}

// What madvise or mlock has said of a range.
struct Advice {
    enum class Kind : u8 { Guard, NotForChild, WipedInChild, Locked };

    Kind kind{};
    Address start = 0;
    Address end = 0;
    cpu::Access access = cpu::kNoAccess;  // before it became a guard
};

// What the kernel knows of one of the machine's spaces.
struct AddressSpace {
    std::shared_ptr<const Program> program;
    Address heap_end = 0;
    std::set<cpu::FileId> files;  // that it maps
    std::vector<Advice> advice;
    u32 users = 1;
};

}  // namespace targets::linux

#pragma once

#include "targets/linux/descriptors.hpp"
#include "targets/linux/port.hpp"

namespace targets::linux {

struct Executable;

using TableId = u64;

// The numbers of linux/capability.h.
enum class Capability : u8 {
    Chown = 0,
    OverrideAccess = 1,
    Owner = 3,
    Kill = 5,
    SetGroup,
    SetUser,
    BindLowPorts = 10,
    Network = 12,
    RawSockets,
    LockMemory,
    IpcOwner,
    RawIo = 17,
    Chroot,
    Ptrace,
    Admin = 21,
    Nice = 23,
    Resources,
    SetTime,
    Mknod = 27
};

struct Credentials {
    static constexpr u64 kAllCapabilities = cpu::low_bits(41);

    struct Ids {
        u32 real = 0;
        u32 effective = 0;
        u32 saved = 0;
        u32 for_files = 0;
    };

    bool can(Capability what) const { return effective >> static_cast<u8>(what) & 1; }
    bool is_in(u32 one) const {
        return one == group.effective || std::find(groups.begin(), groups.end(), one) != groups.end();
    }

    Ids user;
    Ids group;
    std::vector<u32> groups;
    u64 effective = 0;  // capabilities
    u64 permitted = 0;
    u64 inheritable = 0;
    bool keeps_capabilities = false;
};

// What follows a signal handler that has ended a wait. SA_RESTART asks.
enum class Restart : u8 { Never, IfAsked, Always };

// What a system call that has to wait or pause remembers from one try to the next.
struct SyscallProgress {
    std::optional<HostTime> deadline;
    u64 transferred = 0;
    u64 emptied = 0;                // of a range that is to be unmapped
    std::optional<u64> place;       // in a file, a queue or memory, as the first try chose it
    std::optional<SignalSet> mask;  // to restore when it is over
    bool has_paused = false;
    OpenFileId file = 0;  // that it keeps open, whatever becomes of the descriptor
    // Called when it is over, however that comes about: to leave a queue.
    void (*clean_up)(SyscallContext&) = nullptr;
};

// A system call that has been tried, and is not over.
struct UnfinishedCall {
    Tick tick = 0;  // of the thread's own
    Address pc = 0;
    Address stack_pointer = 0;
    cpu::Stop stop;
    SyscallRequest request;
    SyscallProgress progress;
};

struct Scheduling {
    enum Policy : int { kOther, kFifo, kRoundRobin, kBatch, kIdle = 5 };

    int policy = kOther;
    int priority = 0;
    int nice = 0;
    bool resets_on_fork = false;
};

// The current folder and what goes with it.
struct FileSystemContext {
    std::string folder;
    u32 umask = 022;
    std::string root;  // empty until chroot. All paths in the kernel include it.
    u32 users = 1;
};

// A thread. It shares each of its tables with others, or not, as the flags of clone said.
struct Task {
    static constexpr size_t kMaxNameLength = 15;

    ThreadId id = 0;
    ProcessId process = 0;
    std::string name;  // comm
    cpu::SpaceId space = 0;
    TableId descriptors = 0;
    TableId file_system = 0;
    TableId actions = 0;
    Credentials credentials;
    std::shared_ptr<const std::vector<Origin>> lineage;

    SignalSet mask = 0;
    SignalQueue signals;
    AlternateStack stack;
    SignalInfo latest_signal;
    TrapRecord latest_trap;

    std::optional<UnfinishedCall> call;
    std::optional<UnfinishedCall> set_aside;         // half done when a debugger called a function
    SyscallProgress own_work;                        // of the kernel for it, outside any call
    std::shared_ptr<const Executable> next_program;  // between the two ticks of an exec
    ProcessId vfork_child = 0;                       // for which it sleeps

    Address clear_on_exit = 0;  // CLONE_CHILD_CLEARTID
    Address robust_list = 0;
    Scheduling scheduling;
    u32 personality = 0;
    u64 timer_slack = 50'000;
    bool has_no_new_privileges = false;
};

}  // namespace targets::linux

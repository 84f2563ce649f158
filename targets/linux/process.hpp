#pragma once

#include <set>

#include "targets/linux/task.hpp"
#include "targets/linux/timers.hpp"

namespace targets::linux {

struct Limit {
    static constexpr u64 kInfinite = ~u64{0};
    enum Resource : u8 {
        kCpuTime,
        kFileSize,
        kData,
        kStack,
        kCore,
        kResident,
        kTasks,
        kDescriptors,
        kLockedMemory,
        kAddressSpace,
        kLocks,
        kSignals,
        kQueueBytes,
        kNice,
        kRealTimePriority,
        kRealTime,
        kCount
    };

    u64 soft = kInfinite;
    u64 hard = kInfinite;
};

// What has become of a process, as waitid tells it.
struct ChildNews {
    int code = 0;    // kChildExited and its kin
    int status = 0;  // or a signal
};

// A thread group.
struct Process {
    // An ending one is taken down by the first of its threads to have a turn.
    enum class State : u8 { Live, Stopped, Ending, Zombie };

    ProcessId id = 0;
    ProcessId parent = 0;
    ProcessId group = 0;
    ProcessId session = 0;
    std::set<ThreadId> tasks;
    std::set<ProcessId> children;

    State state = State::Live;
    std::optional<ChildNews> news;  // that its parent has yet to hear
    int exit_signal = kSigChild;
    int death_signal = 0;  // that it gets when its parent ends
    ThreadId vfork_parent = 0;
    std::string last_name;  // of a zombie
    u32 last_user = 0;

    SignalQueue signals;
    Timers timers;
    std::array<Limit, Limit::kCount> limits;

    Tick started = 0;
    Tick executed = 0;
    HostTime start_time = 0;
    i64 cpu_time = 0;  // of its threads that are gone
    i64 cpu_time_of_children = 0;
    bool has_executed = false;
    bool is_subreaper = false;
    bool is_dumpable = true;
    bool is_traced = false;
};

}  // namespace targets::linux

#pragma once

#include "targets/config/named_cpu.hpp"
#include "targets/linux/mapped_files.hpp"
#include "targets/linux/process.hpp"
#include "targets/linux/program.hpp"

namespace targets::files {
class HostLocks;
}

namespace targets::linux {

class Gateway;

constexpr ProcessId kFirstPid = 4242;
// Neither is in the machine. The one is the first process's parent and leads its session, and the other takes orphans.
constexpr ProcessId kOutsidePid = 4241, kInitPid = 1;
constexpr std::string_view kKernelRelease = "6.1.0-emustub";

// Stated limits.
constexpr u64 kMemoryLimit = u64{8} << 30;  // of what all processes together have touched
constexpr size_t kMaxRegions = 16384;
constexpr u64 kMaxDescriptors = 4096;
constexpr size_t kMaxOpenFiles = 32768;
constexpr size_t kMaxTasks = 8192;     // zombies too
constexpr size_t kMaxProcesses = 512;  // live ones
constexpr u64 kStackSize = 8 << 20;
constexpr u64 kMaxStackSize = 120 << 20;  // what lies between the stack and the first mapping, less a gap

// An object that is to `notice` when a key is woken.
struct Listener {
    WaitKey key = 0;
    ObjectId object = 0;
    u64 cookie = 0;

    bool operator==(const Listener&) const = default;
    bool operator<(const Listener& other) const {
        return std::tie(key, object, cookie) < std::tie(other.key, other.object, other.cookie);
    }
};

// What is settled when the machine starts.
struct KernelSettings {
    std::shared_ptr<files::HostLocks> host_locks;
    bool log_syscalls = false;
    bool is_for_firmware = false;  // which has one thread, and keeps its memory
    bool has_sysroot = false;
    std::shared_ptr<HostStream> console;  // what /dev/tty opens, if anything
    std::shared_ptr<Gateway> gateway;     // unless the network is private
    const NamedCpu* cpu = nullptr;        // for each program that it can run
};

extern template class IdTable<ThreadId, Task>;
extern template class IdTable<ProcessId, Process>;
extern template class IdTable<cpu::SpaceId, AddressSpace>;
extern template class IdTable<TableId, Descriptors>;
extern template class IdTable<TableId, FileSystemContext>;
extern template class IdTable<TableId, SignalActions>;
extern template class IdTable<OpenFileId, OpenFile>;

// Everything that system calls read and change, apart from the CPU and memory. A value.
struct KernelState {
    const Program& program_of(const Task& task) const { return *spaces[task.space].program; }
    // The main thread, or any if that has exited. Null for a zombie.
    const Task* leader_of(const Process& process) const {
        if (process.tasks.empty()) return nullptr;
        return &tasks[process.tasks.contains(process.id) ? process.id : *process.tasks.begin()];
    }

    std::shared_ptr<const KernelSettings> settings;

    IdTable<ThreadId, Task> tasks;
    IdTable<ProcessId, Process> processes;
    IdTable<cpu::SpaceId, AddressSpace> spaces;
    IdTable<TableId, Descriptors> descriptor_tables;
    IdTable<TableId, FileSystemContext> file_systems;
    IdTable<TableId, SignalActions> action_tables;
    IdTable<OpenFileId, OpenFile> files;
    Objects objects;
    files::SharedMap<Listener, bool> listeners;
    MappedFileTable mapped_files;
    files::View view;

    u64 next_id = 1;  // of a table or an open file
    ProcessId latest_pid = kFirstPid;
    bool have_pids_wrapped = false;
    size_t live_processes = 1;
    std::optional<ChildNews> first_process_end;
    ProcessId foreground = kFirstPid;  // the console's group
    // When each process's timers want a look: those of real time, then those of CPU time.
    std::array<files::SharedMap<std::pair<HostTime, ProcessId>, bool>, 2> timer_looks;
    i64 date_offset = 0;  // from the host's, once the guest has set its clock
    std::string host_name = "emustub";
    std::string domain_name = "(none)";
    files::Shared<std::set<std::string>> notices;  // given already
};

}  // namespace targets::linux

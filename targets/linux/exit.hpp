#pragma once

#include "targets/linux/syscalls/call.hpp"

// The ends of calls, threads and processes.
namespace targets::linux {

void end_call(SyscallContext& call);  // the thread's unfinished one, if any

// The running thread, which is not its process's last. The context is of no use afterwards.
void exit_thread(SyscallContext& call);
void kill_other_threads(SyscallContext& call);
// Does what Linux does for a thread that leaves its memory. True if the space is to be removed, once the thread is out.
bool leave_space(SyscallContext& call);

// A process ends in two ticks, so that it can be looked at in between. The machine's end takes none.
Event begin_exit(SyscallContext& call, ChildNews end, std::string message = {});
std::optional<Event> finish_exit(SyscallContext& call);
void reap(KernelState& kernel, ProcessId zombie);

// Whether no member of a process group has a parent that could continue it.
bool is_orphaned(const KernelState& kernel, ProcessId group);

}  // namespace targets::linux

#pragma once

#include "targets/linux/syscalls/call.hpp"

// Gets signals to the threads that are to take them. Nothing here asks whether the sender may.
namespace targets::linux {

// Each gives ESRCH if there is nobody, and EAGAIN if the queue is full.
Error send_to_thread(SyscallContext& call, ThreadId id, SignalInfo info);
Error send_to_process(SyscallContext& call, ProcessId id, SignalInfo info);
Error send_to_group(SyscallContext& call, ProcessId group, const SignalInfo& info);
void force_signal(SyscallContext& call, SignalInfo info);  // a fault, which can be neither blocked nor ignored

void set_signal_mask(SyscallContext& call, SignalSet mask);
void set_signal_action(SyscallContext& call, int signal, const SignalAction& action);
void pass_on_signals(SyscallContext& call, ThreadId from);  // of the process, which that thread can no longer take

// For a thread that waits for signals, on the key Awaited::Signals.
inline SignalSet pending_signals(const SyscallContext& call) {
    return call.task.signals.pending() | call.process.signals.pending();
}
std::optional<SignalInfo> take_signal(SyscallContext& call, SignalSet among);

// What is delivered before the thread's next instruction.
const SignalInfo* deliverable_signal(const Task& task, const Process& process);
std::optional<SignalInfo> take_deliverable_signal(SyscallContext& call);

// Gives a process's parent the news in it.
void tell_parent(SyscallContext& call, Process& process);
SignalInfo news_as_signal(const KernelState& kernel, const Process& process);

}  // namespace targets::linux

#pragma once

#include "targets/windows/call.hpp"

// The beginning and the end of a thread.
namespace targets::windows {

// Gives the thread its TEB, its stack and its images' thread-local data, and `state` the registers for them. False if
// there is no room.
bool set_up_thread(Machine& machine, Process& process, ThreadId id, u64 stack_size, cpu::State& state);
bool give_thread_data(Machine& machine, Process& process, const WindowsThread& thread, size_t image);
void map_stack_reserve(ImportContext& call);  // once it has overflowed, so that handlers can run

// Gives its id, or 0 if there is no room.
ThreadId start_thread(ImportContext& call, Address function, u64 argument, u64 stack_size, bool is_suspended);
u64 run_thread(ImportContext& call);                                                // serves kThreadEntry
u64 take_fiber_value(ImportContext& call, const WindowsThread& thread, u32 index);  // and leave 0
u64 exit_thread(ImportContext& call, u32 code);

}  // namespace targets::windows

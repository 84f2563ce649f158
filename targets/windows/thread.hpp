#pragma once

#include <functional>

#include "targets/machine.hpp"

namespace targets::windows {

class ImportContext;

// What a served function does once the guest's function that it called has returned.
using Sequel = std::function<u64(ImportContext&, u64 result)>;

// A served function that is calling one of the guest's.
struct Callback {
    Address stack_pointer = 0;  // at the served function's entry
    u64 frame_pointer = 0;
    u64 popped = 0;
    Sequel sequel;
    // For x86-64's unwinder: the CONTEXT at which the stack goes on, if that is not the served function's caller; and
    // the DISPATCHER_CONTEXT, if an unwind is under way there.
    Address context = 0;
    Address unwinding = 0;
};

// An EXCEPTION_RECORD.
struct Exception {
    u32 code = 0;
    u32 flags = 0;
    Address address = 0;
    std::vector<u64> parameters;
};

// A trap of the CPU's, on its way to the dispatcher.
struct Fault {
    Event signal;
    std::optional<Exception> exception;  // none if no handler may see it
};

// A C++ catch block of Microsoft's kind that is running.
struct Catch {
    Address stack_pointer = 0;  // below the frames that threw
    Address frame = 0;          // that it was found in: the registration record, or on x86-64 the establisher frame
    Exception exception;
    i32 state = 0;        // of that frame meanwhile
    i32 first_inner = 0;  // the states of the block itself
    i32 last_inner = 0;
    Address saved_stack = 0;  // on i386, the frame's own stack pointer
};

// A call that had to wait, and is tried again.
struct Waiting {
    Address pc = 0;
    Address stack_pointer = 0;
    std::optional<HostTime> deadline;
    std::string activity;
};

struct WindowsThread {
    enum class Sleep : u8 { TimedOut, Asleep, Woken };  // on a condition variable

    Address teb = 0;
    Address tls_vector = 0;
    Address stack_start = 0;
    Address stack_end = 0;
    std::vector<Origin> lineage;
    u64 object = 0;      // that is signalled when it ends
    u64 own_handle = 0;  // that is closed then, if _beginthread made it
    u32 suspensions = 0;
    int priority = 0;
    std::optional<Waiting> waiting;
    Address condition = 0;
    Sleep sleep{};
    std::vector<Callback> callbacks;
    std::optional<Fault> pending;
    std::optional<Fault> dispatched;  // the latest
    std::vector<Catch> catches;
};

}  // namespace targets::windows

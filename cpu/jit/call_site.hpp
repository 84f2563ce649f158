#pragma once

#include "cpu/call_stack.hpp"

namespace cpu::jit {

// What is known of a call when it is compiled.
//
// Generated code pushes a shadow frame in shorthand: the stack pointer, and in place of the return address a pointer to
// the call's site. A return finds there both the address to check and the code to go on with, which saves about as much
// as the push cost. Frames are written out in full when generated code ends, and most are gone by then.
struct CallSite {
    Address return_address = 0;
    const u8* continuation = nullptr;
    Address entry = 0;
    i32 slot_offset = 0;  // from the stack pointer
    bool knows_entry = false;
    bool knows_slot = false;
};

// Lets generated code return from a frame that is written in full, by way of a site that stands in for its own.
void abbreviate(CallFrame& frame, CallSite& stand_in);
// Writes out the frames from the newest down to the one that has the stand-in.
void write_out(CallFrame* newest, const CallSite& stand_in, u64 address_mask);

}  // namespace cpu::jit

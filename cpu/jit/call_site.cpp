#include "cpu/jit/call_site.hpp"

#include <utility>

namespace cpu::jit {

void abbreviate(CallFrame& frame, CallSite& stand_in) {
    stand_in.return_address = std::exchange(frame.return_address, reinterpret_cast<uintptr_t>(&stand_in));
}

void write_out(CallFrame* newest, const CallSite& stand_in, u64 address_mask) {
    for (CallFrame* frame = newest;; --frame) {
        const auto& site = *reinterpret_cast<const CallSite*>(frame->return_address);
        frame->return_address = site.return_address;
        if (&site == &stand_in) return;
        frame->entry = site.knows_entry ? site.entry : frame->entry & address_mask;
        frame->stack_pointer &= address_mask;
        if (site.knows_slot) frame->return_slot = frame->stack_pointer + site.slot_offset;
        frame->return_slot &= address_mask;
    }
}

}  // namespace cpu::jit

#pragma once

#include <asmjit/x86.h>

#include "cpu/engine.hpp"
#include "cpu/jit/call_site.hpp"

// What generated code and the C++ around it agree on.
//
// rbp points into State, r14 to the newest shadow frame, and rsp to a Frame. r15 counts the budget down, and gs's base
// is the window's origin, or behind an MMU the soft TLB.
// rax, rdx, xmm14 and xmm15 are scratch. The rest hold values, and between regions the busiest slots are pinned to
// them.
namespace cpu::jit {

namespace x64 = asmjit::x86;

// A general register by its number, or a vector register by its number plus kFirstVector.
using Register = u8;
using RegisterSet = u32;
constexpr Register kRax = 0, kRdx = 2, kFirstVector = 16, kScratchVector = kFirstVector + 15;
constexpr Register kNoRegister = 0xff;
constexpr RegisterSet only(Register reg) { return RegisterSet{1} << reg; }

void for_each_register(RegisterSet set, auto visit) {
    for (; set != 0; set &= set - 1) visit(static_cast<Register>(std::countr_zero(set)));
}

constexpr Register kGeneralRegisters[] = {3, 12, 13, 6, 7, 1, 8, 9, 10, 11};  // those that calls preserve first
constexpr size_t kPinnedGeneral = 8;
constexpr size_t kVectorRegisters = 14;
constexpr size_t kPinnedVectors = 12;
constexpr RegisterSet kGeneralSet = 0x3fca;
constexpr RegisterSet kVectorSet = ((RegisterSet{1} << kVectorRegisters) - 1) << kFirstVector;
constexpr RegisterSet kUnpinnedSet = only(10) | only(11) | only(kFirstVector + 12) | only(kFirstVector + 13);
constexpr RegisterSet kPreservedSet = only(3) | only(12) | only(13);

constexpr x64::Gp kStateRegister = x64::rbp;
constexpr x64::Gp kTopRegister = x64::r14;
constexpr x64::Gp kBudgetRegister = x64::r15;

// Types narrower than I32 are worked on as I32, and what lies above a value's width is unspecified.
inline x64::Gp general(Register reg, ir::Type type) {
    return type == ir::Type::I64 ? x64::Gp(x64::gpq(reg)) : x64::gpd(reg);
}
x64::Gp exact(Register reg, ir::Type type);
inline x64::Xmm xmm(Register reg) { return x64::xmm(reg - kFirstVector); }
inline unsigned size_of(ir::Type type) { return std::max(bytes_of(type), 1U); }
// rbp points this far into State, so that one signed byte reaches the first 256 bytes of the CPU's registers.
constexpr i32 kStateBias = offsetof(State, storage) + 128;
inline x64::Mem in_state(u64 offset, unsigned size) {
    return x64::ptr(kStateRegister, static_cast<i32>(offset) - kStateBias, size);
}

inline x64::Mem in_newest_call(size_t offset, ir::Type type = ir::Type::I64) {
    return x64::ptr(kTopRegister, static_cast<i32>(offset), size_of(type));
}

struct Pin {
    ir::Slot slot;
    Register reg;
};

// Remembers where indirect jumps and returns went.
struct JumpTarget {
    Address pc;
    const u8* code;

    static constexpr u32 kOffsetMask = 0xffff0;
    static constexpr size_t kCount = kOffsetMask / 16 + 1;
    static size_t index(Address pc) { return (pc * 4 & kOffsetMask) / 16; }
};

// What generated code asks of a device, and the answer.
struct DeviceRead {
    const EngineContext* parts;
    Address address;
    Address pc;
    Tick tick;
    u64 size;
    u64 value;
};

struct alignas(16) HostFrame {
    static constexpr size_t kSpills = 192;

    // Copied from the Runtime on entry.
    struct Shared {
        const CallFrame* last_usable;
        JumpTarget* jump_targets;
        const u8* watch_filter;
        u64 fold_bits;
        u64 linear_end;
        Tick end_tick;  // at which the budget is zero
    } shared;
    u32 mxcsr;
    u32 host_mxcsr;
    u32 x87_is_on_host;  // and not in State
    u32 x87_operand;
    DeviceRead device_read;
    std::array<Vector, kSpills> spills;
};

inline x64::Mem in_frame(size_t offset, unsigned size = 8) {
    return x64::ptr(x64::rsp, static_cast<i32>(offset), size);
}

// What crosses the boundary when generated code starts and ends.
struct JitRuntime {
    HostFrame::Shared shared{};
    CallFrame* top = nullptr;
    CallSite stand_in;
    i64 budget = 0;
    u32 site = 0;  // for a fault, the offset of the host instruction; for a missing block, 1 after a computed jump
    u32 mxcsr = 0;
    u32 x87_is_on_host = 0;
    std::array<Vector, 32> registers{};  // as a site left them
};

// A shadow frame that an inlined call has yet to push.
struct LazyFrame {
    const CallSite* site;
    i32 distance;     // from the stack pointer to the frame's
    bool knows_slot;  // as the site does, which cannot be read until it is committed
};

// A slot whose value had not reached State at a site. Those of size 0 come last, and their addends number LazyFrames.
struct Recovery {
    u16 offset;
    u8 size;
    Register reg;  // or kNoRegister, for a constant
    i32 addend;

    bool operator==(const Recovery&) const = default;
};

// A place where code may leave before a guest instruction. Nothing is written back there: this says how to do it later.
struct ExitSite {
    Address pc;
    u32 code_offset;
    RegisterSet pins;  // the pinned registers that hold their slots' values
    u32 first_recovery;
    u16 recoveries;
    u16 refund : 15;         // ticks charged on entry that will not run
    bool slot_is_ahead : 1;  // the newest shadow frame has no return slot yet, whatever its call site says
};

// Generated code takes this from the budget to make the next region leave at once. It does so when the stack pointer
// is out of range, which no region expects.
constexpr i64 kWildStackCharge = i64{1} << 62;

struct TlbMiss {
    u32 site;
    u16 size;
    u16 kind;  // of SoftTlb
};

// Entry points that every block shares.
struct Thunks {
    using Enter = Engine::Exit (*)(const u8* code);

    Enter enter;
    // These take the guest's pc in rax.
    const u8* missing;
    const u8* missing_from_table;
    // Continuations, which take their call site in rax.
    const u8* missing_return;
    const u8* stand_in_return;
    const u8* call;  // calls rax with State and, third, rdx. It changes no register but rax and rdx
    // Is called with an address in rdx, and a TlbMiss in rax. It gives the host's address as their sum, or leaves.
    const u8* refill;
    // These take the site in eax.
    const u8* leave;
    const u8* fault;
    const u8* budget;
    const u8* stale;
};

}  // namespace cpu::jit

#include "cpu/mips/exceptions.hpp"

namespace cpu::mips {
namespace {

// Cause.ExcCode, under the manual's names.
enum ExceptionCode : u32 { kMod = 1, kTlbL, kTlbS, kAdEL, kAdES, kSys = 8, kBp, kRi, kCpU, kOv, kTr, kFpe = 15 };

constexpr u32 kCauseInterrupts = 0x0880'ff00;  // DC, IV and IP, which an exception leaves alone
constexpr u32 kCauseDelaySlot = 1U << 31;
constexpr Address kKernelStart = 0x8000'0000;

ExceptionCode code_of(const State& state, const Stop& stop) {
    const bool store = stop.access == kWrite;
    const bool forbidden = (state.mode & kKernelMode) == 0 && stop.address >= kKernelStart;
    switch (stop.trap) {
        case Trap::Unmapped:
        case Trap::Protected:
            if (forbidden) return store ? kAdES : kAdEL;
            return !store ? kTlbL : stop.trap == Trap::Protected ? kMod : kTlbS;
        case Trap::Misaligned: return store ? kAdES : kAdEL;
        case Trap::Syscall: return kSys;
        case Trap::Breakpoint: return kBp;
        case Trap::UnusableCoprocessor: return kCpU;
        case Trap::Overflow: return kOv;
        case Trap::Conditional: return kTr;
        case Trap::Float: return kFpe;
        default: return kRi;
    }
}

}  // namespace

void note_exception(State& state, const Stop& stop) {
    Registers& cpu = registers(state);
    const ExceptionCode code = code_of(state, stop);
    cpu.cp0.cause = (cpu.cp0.cause & kCauseInterrupts) | code << 2 | (code == kCpU ? stop.code << 28 : 0) |
                    (stop.in_delay_slot ? kCauseDelaySlot : 0);
    if (code <= kAdES) cpu.cp0.bad_vaddr = static_cast<u32>(stop.address);
    if (code == kFpe) note_float_trap(state, stop.code);
    cpu.linked = 0;
}

}  // namespace cpu::mips

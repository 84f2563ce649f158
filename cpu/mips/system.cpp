// Traps, hints and hardware registers.
#include "cpu/mips/lifter.hpp"

namespace cpu::mips {
namespace {

using ir::Condition;

void nop(Lifter& /*l*/, Word /*w*/, u32 /*variant*/) {}
void raise(Lifter& l, Word w, u32 trap) { l.ir().trap({static_cast<Trap>(trap), w.field(6, 20)}); }
void unusable(Lifter& l, Word /*w*/, u32 coprocessor) { l.ir().trap({Trap::UnusableCoprocessor, coprocessor}); }

void trap_if(Lifter& l, Word w, u32 condition) {
    l.ir().trap_if(l.ir().compare(static_cast<Condition>(condition), l.read(w.rs()), l.read(w.rt())),
                   {Trap::Conditional, w.field(6, 10)});
}

void trap_if_immediate(Lifter& l, Word w, u32 condition) {
    l.ir().trap_if(l.ir().compare(static_cast<Condition>(condition), l.read(w.rs()), w.offset()), {Trap::Conditional});
}

void rdhwr(Lifter& l, Word w, u32 /*variant*/) {
    enum : u32 { kCpuNumber, kSynciStep, kCycleCounter, kCounterResolution, kUserLocal = 29 };
    constexpr u32 kCacheLineSize = 32;
    switch (w.rd()) {
        case kCpuNumber: return l.write(w.rt(), l.constant(0));
        case kSynciStep: return l.write(w.rt(), l.constant(kCacheLineSize));
        case kCycleCounter: return l.write(w.rt(), trunc(Type::I32, l.ir().tick()));
        case kCounterResolution: return l.write(w.rt(), l.constant(1));
        case kUserLocal:
            return l.write(w.rt(), l.ir().get(ir::register_slot(offsetof(Registers, cp0.user_local), Type::I32)));
        default: return l.ir().trap({Trap::IllegalInstruction});
    }
}

constexpr Row kRows[] = {
    {"000000 cccccccccccccccccccc 001100", "syscall", raise, variant_of(Trap::Syscall)},
    {"000000 cccccccccccccccccccc 001101", "break", raise, variant_of(Trap::Breakpoint)},
    {"011100 cccccccccccccccccccc 111111", "sdbbp", raise, variant_of(Trap::Breakpoint)},
    {"000000 sssss ttttt cccccccccc 110000", "tge", trap_if, variant_of(Condition::GeS)},
    {"000000 sssss ttttt cccccccccc 110001", "tgeu", trap_if, variant_of(Condition::GeU)},
    {"000000 sssss ttttt cccccccccc 110010", "tlt", trap_if, variant_of(Condition::LtS)},
    {"000000 sssss ttttt cccccccccc 110011", "tltu", trap_if, variant_of(Condition::LtU)},
    {"000000 sssss ttttt cccccccccc 110100", "teq", trap_if, variant_of(Condition::Eq)},
    {"000000 sssss ttttt cccccccccc 110110", "tne", trap_if, variant_of(Condition::Ne)},
    {"000001 sssss 01000 iiiiiiiiiiiiiiii", "tgei", trap_if_immediate, variant_of(Condition::GeS)},
    {"000001 sssss 01001 iiiiiiiiiiiiiiii", "tgeiu", trap_if_immediate, variant_of(Condition::GeU)},
    {"000001 sssss 01010 iiiiiiiiiiiiiiii", "tlti", trap_if_immediate, variant_of(Condition::LtS)},
    {"000001 sssss 01011 iiiiiiiiiiiiiiii", "tltiu", trap_if_immediate, variant_of(Condition::LtU)},
    {"000001 sssss 01100 iiiiiiiiiiiiiiii", "teqi", trap_if_immediate, variant_of(Condition::Eq)},
    {"000001 sssss 01110 iiiiiiiiiiiiiiii", "tnei", trap_if_immediate, variant_of(Condition::Ne)},
    {"000000 00000 00000 00000 yyyyy 001111", "sync", nop},
    {"000001 bbbbb 11111 iiiiiiiiiiiiiiii", "synci", nop},
    {"110011 bbbbb hhhhh iiiiiiiiiiiiiiii", "pref", nop},
    {"011111 00000 ttttt ddddd 00000 111011", "rdhwr", rdhwr},
    {"101111 bbbbb ooooo iiiiiiiiiiiiiiii", "cache", unusable, 0},
    {"010000 xxxxxxxxxxxxxxxxxxxxxxxxxx", "cop0", unusable, 0},
    {"010010 xxxxxxxxxxxxxxxxxxxxxxxxxx", "cop2", unusable, 2},
    {"11xx10 bbbbb ttttt iiiiiiiiiiiiiiii", "lwc2", unusable, 2},
};

}  // namespace

std::span<const Row> system_rows() { return kRows; }

}  // namespace cpu::mips

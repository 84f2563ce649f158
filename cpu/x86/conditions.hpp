#pragma once

#include "cpu/x86/lifter.hpp"

// The rows of an instruction that comes in all sixteen conditions. The low bits of its opcode tell which.
#define CPU_X86_CONDITIONAL_ROWS(stem, lift)                                                                      \
    {ZYDIS_MNEMONIC_##stem##O, lift}, {ZYDIS_MNEMONIC_##stem##NO, lift}, {ZYDIS_MNEMONIC_##stem##B, lift},        \
        {ZYDIS_MNEMONIC_##stem##NB, lift}, {ZYDIS_MNEMONIC_##stem##Z, lift}, {ZYDIS_MNEMONIC_##stem##NZ, lift},   \
        {ZYDIS_MNEMONIC_##stem##BE, lift}, {ZYDIS_MNEMONIC_##stem##NBE, lift}, {ZYDIS_MNEMONIC_##stem##S, lift},  \
        {ZYDIS_MNEMONIC_##stem##NS, lift}, {ZYDIS_MNEMONIC_##stem##P, lift}, {ZYDIS_MNEMONIC_##stem##NP, lift},   \
        {ZYDIS_MNEMONIC_##stem##L, lift}, {ZYDIS_MNEMONIC_##stem##NL, lift}, {ZYDIS_MNEMONIC_##stem##LE, lift}, { \
        ZYDIS_MNEMONIC_##stem##NLE, lift                                                                          \
    }

namespace cpu::x86 {

inline Value opcode_condition(Lifter& l) {
    return l.flags().test(static_cast<ConditionCode>(l.instruction().opcode & 15));
}

}  // namespace cpu::x86

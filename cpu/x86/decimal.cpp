// The BCD adjustments, which exist only outside 64-bit mode.
#include "cpu/x86/lifter.hpp"

namespace cpu::x86 {
namespace {

using ir::Op;

Value flag_if(Value condition, u32 flags) { return zext(Type::I32, condition) * flags; }

Value low_digit_overflows(Lifter& l, Value flags) {
    return above(l.get(kRax, Type::I8) & 15, 9) | any_of(flags, kAdjust);
}

Value result_flags(Lifter& l, Value result) {
    l.flags().set(FlagKind::Logic, result);
    return flag_if(l.flags().test(ConditionCode::Z), kZero) | flag_if(l.flags().test(ConditionCode::S), kSign) |
           flag_if(l.flags().test(ConditionCode::P), kParity);
}

// daa and das
void adjust_packed(Lifter& l, u32 variant) {
    const auto op = static_cast<Op>(variant);
    const Value flags = l.flags().all();
    const Value al = l.get(kRax, Type::I8);
    const Value low = low_digit_overflows(l, flags);
    const Value high = above(al, 0x99) | any_of(flags, kCarry);
    const Value result = l.ir().binary(op, al, trunc(Type::I8, flag_if(low, 0x06) | flag_if(high, 0x60)));
    const Value carry = op == Op::Sub ? high | (low & below(al, 6)) : high;
    l.set(kRax, result);
    l.flags().set_explicit(result_flags(l, result) | flag_if(low, kAdjust) | flag_if(carry, kCarry));
}

// aaa and aas
void adjust_unpacked(Lifter& l, u32 variant) {
    const Value low = low_digit_overflows(l, l.flags().all());
    const Value ax =
        l.ir().binary(static_cast<Op>(variant), l.get(kRax, Type::I16), trunc(Type::I16, flag_if(low, 0x106))) & 0xff0f;
    l.set(kRax, ax);
    l.flags().set_explicit(result_flags(l, trunc(Type::I8, ax)) | flag_if(low, kAdjust | kCarry));
}

void aam(Lifter& l, u32 /*variant*/) {
    const Value base = l.ir().constant(Type::I32, l.immediate(0) & 0xff);
    const Value al = zext(Type::I32, l.get(kRax, Type::I8));
    const Value tens = l.ir().divide(Op::DivU, l.ir().constant(Type::I32, 0), al, base);
    const Value ones = al - tens * base;
    l.set(kRax, trunc(Type::I16, (tens << 8) | ones));
    l.flags().set(FlagKind::Logic, trunc(Type::I8, ones));
}

void aad(Lifter& l, u32 /*variant*/) {
    const Value tens = l.get_register(ZYDIS_REGISTER_AH) * (l.immediate(0) & 0xff);
    const Value sum = l.get(kRax, Type::I8) + tens;
    l.set(kRax, zext(Type::I16, sum));
    l.flags().set(FlagKind::Add, sum, tens);
}

constexpr Row kRows[] = {
    {ZYDIS_MNEMONIC_DAA, adjust_packed, variant_of(Op::Add)},
    {ZYDIS_MNEMONIC_DAS, adjust_packed, variant_of(Op::Sub)},
    {ZYDIS_MNEMONIC_AAA, adjust_unpacked, variant_of(Op::Add)},
    {ZYDIS_MNEMONIC_AAS, adjust_unpacked, variant_of(Op::Sub)},
    {ZYDIS_MNEMONIC_AAM, aam},
    {ZYDIS_MNEMONIC_AAD, aad},
};

}  // namespace

std::span<const Row> decimal_rows() { return kRows; }

}  // namespace cpu::x86

#include "cpu/x86/lifter.hpp"

namespace cpu::x86 {
namespace {

using ir::Op;

// One value for both operands lets `xor eax, eax` and its kin fold.
Value read_source(Lifter& l, Value first) {
    const bool same = !l.is_memory(0) && l.operand(1).type == ZYDIS_OPERAND_TYPE_REGISTER &&
                      l.operand(0).reg.value == l.operand(1).reg.value;
    return same ? first : sext(first.type, l.read(1));
}

void add(Lifter& l, u32 with_carry) {
    const Value a = l.read(0);
    const Value b = read_source(l, a);
    const Value carry = with_carry != 0 ? l.flags().carry() : Value{};
    const Value sum = carry ? a + b + zext(a.type, carry) : a + b;
    l.write(0, sum);
    l.flags().set(FlagKind::Add, sum, b, carry);
}

void sub(Lifter& l, u32 with_borrow) {
    const Value a = l.read(0);
    const Value b = read_source(l, a);
    const Value borrow = with_borrow != 0 ? l.flags().carry() : Value{};
    if (!borrow) l.ir().note_comparison(a, b);
    const Value difference = borrow ? a - b - zext(a.type, borrow) : a - b;
    l.write(0, difference);
    l.flags().set(FlagKind::Sub, difference, b.index == a.index ? l.ir().constant(a.type, 0) : b, borrow);
}

void cmp(Lifter& l, u32 /*variant*/) {
    const Value a = l.read(0);
    const Value b = read_source(l, a);
    l.ir().note_comparison(a, b);
    l.flags().set(FlagKind::Compare, a, b);
}

Value combine(Lifter& l, Op op) {
    const Value a = l.read(0);
    const Value result = l.ir().binary(op, a, read_source(l, a));
    l.flags().set(FlagKind::Logic, result);
    return result;
}

void logic(Lifter& l, u32 op) { l.write(0, combine(l, static_cast<Op>(op))); }
void test(Lifter& l, u32 /*variant*/) { combine(l, Op::And); }
void invert(Lifter& l, u32 /*variant*/) { l.write(0, ~l.read(0)); }

void neg(Lifter& l, u32 /*variant*/) {
    const Value a = l.read(0);
    l.write(0, -a);
    l.flags().set(FlagKind::Compare, l.ir().constant(a.type, 0), a);
}

void step(Lifter& l, u32 variant) {
    const auto direction = static_cast<Step>(variant);
    const Value result = direction == Step::Increment ? l.read(0) + 1 : l.read(0) - 1;
    l.write(0, result);
    l.flags().set_stepped(direction, result);
}

// Results of twice the operand's size lie in AH:AL, or in rDX:rAX.
void write_pair(Lifter& l, Value high, Value low) {
    l.set(kRax, low);
    if (high.type == Type::I8) {
        l.set_register(ZYDIS_REGISTER_AH, high);
    } else {
        l.set(kRdx, high);
    }
}

void multiply(Lifter& l, u32 variant) {
    const auto kind = static_cast<FlagKind>(variant);
    const unsigned operands = l.instruction().operand_count_visible;
    if (operands == 1) {
        const Value b = l.read(0);
        const Value a = l.get(kRax, b.type);
        l.flags().set(kind, a, b);
        write_pair(l, l.ir().binary(kind == FlagKind::MulU ? Op::MulHighU : Op::MulHighS, a, b), a * b);
        return;
    }
    const Value a = l.read(operands - 2);
    const Value b = l.read(operands - 1);
    l.flags().set(kind, a, b);
    l.write(0, a * b);
}

void divide(Lifter& l, u32 variant) {
    const auto op = static_cast<Op>(variant);
    const Value divisor = l.read(0);
    const Type type = divisor.type;
    const Value low = l.get(kRax, type);
    const Value high = type == Type::I8 ? l.get_register(ZYDIS_REGISTER_AH) : l.get(kRdx, type);
    Value quotient;
    if (divisor.bits() >= 32) {
        quotient = l.ir().divide(op, high, low, divisor);
    } else {
        const auto extend = [&](Value value) {
            return op == Op::DivS ? sext(Type::I32, value) : zext(Type::I32, value);
        };
        const Value dividend = (extend(high) << low.bits()) | zext(Type::I32, low);
        const Value wide = l.ir().divide(op, op == Op::DivS ? sar(dividend, 31) : l.ir().constant(Type::I32, 0),
                                         dividend, extend(divisor));
        quotient = trunc(type, wide);
        l.ir().trap_if(ne(extend(quotient), wide), {Trap::Divide});
    }
    write_pair(l, low - quotient * divisor, quotient);
}

void xadd(Lifter& l, u32 /*variant*/) {
    const Value a = l.read(0);
    const Value b = l.read(1);
    const Value sum = a + b;
    l.write(1, a);
    l.write(0, sum);
    l.flags().set(FlagKind::Add, sum, b);
}

// A register that is not written keeps its upper half too.
void set_if(Lifter& l, Value condition, unsigned gpr, Value value) {
    const Value before = l.get(gpr);
    l.set(gpr, value);
    l.set(gpr, select(condition, l.get(gpr), before));
}

void cmpxchg(Lifter& l, u32 /*variant*/) {
    const Value found = l.read(0);
    const Value expected = l.get(kRax, found.type);
    const Value equal = eq(expected, found);
    if (found.type == Type::I32 && !l.is_memory(0)) {
        set_if(l, equal, l.operand(0).reg.value - ZYDIS_REGISTER_EAX, l.read(1));
    } else {
        l.write(0, select(equal, l.read(1), found));
    }
    set_if(l, ~equal, kRax, found);
    l.flags().set(FlagKind::Compare, expected, found);
}

void cmpxchg_pair(Lifter& l, u32 half_bits) {
    ir::Builder& ir = l.ir();
    const Type half = ir::type_of_width(half_bits);
    const auto lane = half == Type::I64 ? ir::Lane::I64 : ir::Lane::I32;
    if (half == Type::I64)
        ir.trap_if(any_of(l.address_of(0), 15),
                   {.trap = Trap::GeneralProtection, .detail = "the address is not a multiple of 16"});
    const Value found = half == Type::I64 ? l.read(0) : ir.vector_from(l.read(0));
    const Value low = ir.extract(lane, found, 0);
    const Value high = ir.extract(lane, found, 1);
    const Value equal = eq(low, l.get(kRax, half)) & eq(high, l.get(kRdx, half));

    const Value stored = ir.insert(lane, ir.vector_from(select(equal, l.get(kRbx, half), low)), 1,
                                   select(equal, l.get(kRcx, half), high));
    const Value flags = (l.flags().all() & ~u64{kZero}) | (zext(Type::I32, equal) * kZero);
    l.write(0, half == Type::I64 ? stored : ir.extract(ir::Lane::I64, stored, 0));
    set_if(l, ~equal, kRax, low);
    set_if(l, ~equal, kRdx, high);
    l.flags().set_explicit(flags);
}

constexpr Row kRows[] = {
    {ZYDIS_MNEMONIC_ADD, add, 0},
    {ZYDIS_MNEMONIC_ADC, add, 1},
    {ZYDIS_MNEMONIC_SUB, sub, 0},
    {ZYDIS_MNEMONIC_SBB, sub, 1},
    {ZYDIS_MNEMONIC_CMP, cmp},
    {ZYDIS_MNEMONIC_AND, logic, variant_of(Op::And)},
    {ZYDIS_MNEMONIC_OR, logic, variant_of(Op::Or)},
    {ZYDIS_MNEMONIC_XOR, logic, variant_of(Op::Xor)},
    {ZYDIS_MNEMONIC_TEST, test},
    {ZYDIS_MNEMONIC_NOT, invert},
    {ZYDIS_MNEMONIC_NEG, neg},
    {ZYDIS_MNEMONIC_INC, step, variant_of(Step::Increment)},
    {ZYDIS_MNEMONIC_DEC, step, variant_of(Step::Decrement)},
    {ZYDIS_MNEMONIC_MUL, multiply, variant_of(FlagKind::MulU)},
    {ZYDIS_MNEMONIC_IMUL, multiply, variant_of(FlagKind::MulS)},
    {ZYDIS_MNEMONIC_DIV, divide, variant_of(Op::DivU)},
    {ZYDIS_MNEMONIC_IDIV, divide, variant_of(Op::DivS)},
    {ZYDIS_MNEMONIC_XADD, xadd},
    {ZYDIS_MNEMONIC_CMPXCHG, cmpxchg},
    {ZYDIS_MNEMONIC_CMPXCHG8B, cmpxchg_pair, 32},
    {ZYDIS_MNEMONIC_CMPXCHG16B, cmpxchg_pair, 64},
};

}  // namespace

std::span<const Row> arithmetic_rows() { return kRows; }

}  // namespace cpu::x86

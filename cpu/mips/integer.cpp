#include "cpu/mips/lifter.hpp"

namespace cpu::mips {
namespace {

using ir::Condition;
using ir::Op;

constexpr ir::Slot kHi = ir::register_slot(offsetof(Registers, hi), Type::I32);
constexpr ir::Slot kLo = ir::register_slot(offsetof(Registers, lo), Type::I32);

void registers_op(Lifter& l, Word w, u32 op) {
    l.write(w.rd(), l.ir().binary(static_cast<Op>(op), l.read(w.rs()), l.read(w.rt())));
}
void logic_immediate(Lifter& l, Word w, u32 op) {
    l.write(w.rt(), l.ir().binary(static_cast<Op>(op), l.read(w.rs()), w.immediate()));
}
void addiu(Lifter& l, Word w, u32 /*variant*/) { l.write(w.rt(), l.read(w.rs()) + w.offset()); }
void nor(Lifter& l, Word w, u32 /*variant*/) { l.write(w.rd(), ~(l.read(w.rs()) | l.read(w.rt()))); }
void lui(Lifter& l, Word w, u32 /*variant*/) { l.write(w.rt(), l.constant(w.immediate() << 16)); }

// These trap even when the destination is $zero.
Value add_or_trap(Lifter& l, Value a, Value b) {
    const Value sum = a + b;
    l.ir().trap_if(is_negative((a ^ sum) & (b ^ sum)), {Trap::Overflow});
    return sum;
}
void add(Lifter& l, Word w, u32 /*variant*/) { l.write(w.rd(), add_or_trap(l, l.read(w.rs()), l.read(w.rt()))); }
void addi(Lifter& l, Word w, u32 /*variant*/) {
    l.write(w.rt(), add_or_trap(l, l.read(w.rs()), l.constant(w.offset())));
}

void sub(Lifter& l, Word w, u32 /*variant*/) {
    const Value a = l.read(w.rs());
    const Value b = l.read(w.rt());
    const Value difference = a - b;
    l.ir().trap_if(is_negative((a ^ b) & (a ^ difference)), {Trap::Overflow});
    l.write(w.rd(), difference);
}

void slt(Lifter& l, Word w, u32 condition) {
    l.write(w.rd(), zext(Type::I32, l.ir().compare(static_cast<Condition>(condition), l.read(w.rs()), l.read(w.rt()))));
}

void slti(Lifter& l, Word w, u32 condition) {
    l.write(w.rt(), zext(Type::I32, l.ir().compare(static_cast<Condition>(condition), l.read(w.rs()), w.offset())));
}

void shift(Lifter& l, Word w, u32 op) { l.write(w.rd(), l.ir().binary(static_cast<Op>(op), l.read(w.rt()), w.sa())); }
void shift_variable(Lifter& l, Word w, u32 op) {
    l.write(w.rd(), l.ir().binary(static_cast<Op>(op), l.read(w.rt()), l.read(w.rs())));
}

void move_if(Lifter& l, Word w, u32 condition) {
    l.write(w.rd(), select(l.ir().compare(static_cast<Condition>(condition), l.read(w.rt()), 0), l.read(w.rs()),
                           l.read(w.rd())));
}

void count_leading(Lifter& l, Word w, u32 ones) {
    l.write(w.rd(), l.ir().unary(Op::LeadingZeros, l.read(w.rs()) ^ ones));
}
void extend(Lifter& l, Word w, u32 bits) {
    l.write(w.rd(), sext(Type::I32, trunc(ir::type_of_width(bits), l.read(w.rt()))));
}
void wsbh(Lifter& l, Word w, u32 /*variant*/) { l.write(w.rd(), rotr(l.ir().unary(Op::ByteSwap, l.read(w.rt())), 16)); }
void ext(Lifter& l, Word w, u32 /*variant*/) { l.write(w.rt(), (l.read(w.rs()) >> w.sa()) & low_bits(w.rd() + 1)); }

void ins(Lifter& l, Word w, u32 /*variant*/) {
    const u64 mask = low_bits(w.rd() + 1) & ~low_bits(w.sa());
    l.write(w.rt(), (l.read(w.rt()) & ~mask) | ((l.read(w.rs()) << w.sa()) & mask));
}

void move_from(Lifter& l, Word w, u32 high) { l.write(w.rd(), l.ir().get(high != 0 ? kHi : kLo)); }
void move_to(Lifter& l, Word w, u32 high) { l.ir().put(high != 0 ? kHi : kLo, l.read(w.rs())); }

// The variant is how the operands are extended.
Value product(Lifter& l, Word w, u32 extension) {
    const auto operand = [&](u32 gpr) { return l.ir().convert(static_cast<Op>(extension), Type::I64, l.read(gpr)); };
    return operand(w.rs()) * operand(w.rt());
}

Value accumulator(Lifter& l) { return (zext(Type::I64, l.ir().get(kHi)) << 32) | zext(Type::I64, l.ir().get(kLo)); }

void set_accumulator(Lifter& l, Value value) {
    l.ir().put(kHi, trunc(Type::I32, value >> 32));
    l.ir().put(kLo, trunc(Type::I32, value));
}

void mult(Lifter& l, Word w, u32 extension) { set_accumulator(l, product(l, w, extension)); }
void madd(Lifter& l, Word w, u32 extension) { set_accumulator(l, accumulator(l) + product(l, w, extension)); }
void msub(Lifter& l, Word w, u32 extension) { set_accumulator(l, accumulator(l) - product(l, w, extension)); }

// Division never traps. Where the manual leaves the result unpredictable, this divides by one.
void divide(Lifter& l, Word w, u32 variant) {
    const auto op = static_cast<Op>(variant);
    const Value a = l.read(w.rs());
    Value b = l.read(w.rt());
    b = select(eq(b, 0), l.constant(1), b);
    if (op == Op::DivS) b = select(eq((a ^ 0x8000'0000) | ~b, 0), l.constant(1), b);
    const Value quotient = l.ir().divide(op, op == Op::DivS ? sar(a, 31) : l.constant(0), a, b);
    l.ir().put(kLo, quotient);
    l.ir().put(kHi, a - quotient * b);
}

constexpr u32 kSigned = variant_of(Op::SignExtend);
constexpr u32 kUnsigned = variant_of(Op::ZeroExtend);

constexpr Row kRows[] = {
    {"000000 sssss ttttt ddddd 00000 100001", "addu", registers_op, variant_of(Op::Add)},
    {"000000 sssss ttttt ddddd 00000 100101", "or", registers_op, variant_of(Op::Or)},
    {"000000 00000 ttttt ddddd aaaaa 000000", "sll", shift, variant_of(Op::Shl)},
    {"000000 00000 ttttt ddddd aaaaa 000010", "srl", shift, variant_of(Op::Shr)},
    {"000000 00001 ttttt ddddd aaaaa 000010", "rotr", shift, variant_of(Op::Rotr)},
    {"000000 00000 ttttt ddddd aaaaa 000011", "sra", shift, variant_of(Op::Sar)},
    {"000000 sssss ttttt ddddd 00000 000100", "sllv", shift_variable, variant_of(Op::Shl)},
    {"000000 sssss ttttt ddddd 00000 000110", "srlv", shift_variable, variant_of(Op::Shr)},
    {"000000 sssss ttttt ddddd 00001 000110", "rotrv", shift_variable, variant_of(Op::Rotr)},
    {"000000 sssss ttttt ddddd 00000 000111", "srav", shift_variable, variant_of(Op::Sar)},
    {"000000 sssss ttttt ddddd 00000 100011", "subu", registers_op, variant_of(Op::Sub)},
    {"000000 sssss ttttt ddddd 00000 100100", "and", registers_op, variant_of(Op::And)},
    {"000000 sssss ttttt ddddd 00000 100110", "xor", registers_op, variant_of(Op::Xor)},
    {"000000 sssss ttttt ddddd 00000 100111", "nor", nor},
    {"000000 sssss ttttt ddddd 00000 100000", "add", add},
    {"000000 sssss ttttt ddddd 00000 100010", "sub", sub},
    {"000000 sssss ttttt ddddd 00000 101010", "slt", slt, variant_of(Condition::LtS)},
    {"000000 sssss ttttt ddddd 00000 101011", "sltu", slt, variant_of(Condition::LtU)},
    {"000000 sssss ttttt ddddd 00000 001010", "movz", move_if, variant_of(Condition::Eq)},
    {"000000 sssss ttttt ddddd 00000 001011", "movn", move_if, variant_of(Condition::Ne)},
    {"000000 00000 00000 ddddd 00000 010000", "mfhi", move_from, 1},
    {"000000 sssss 00000 00000 00000 010001", "mthi", move_to, 1},
    {"000000 00000 00000 ddddd 00000 010010", "mflo", move_from, 0},
    {"000000 sssss 00000 00000 00000 010011", "mtlo", move_to, 0},
    {"000000 sssss ttttt 00000 00000 011000", "mult", mult, kSigned},
    {"000000 sssss ttttt 00000 00000 011001", "multu", mult, kUnsigned},
    {"000000 sssss ttttt 00000 00000 011010", "div", divide, variant_of(Op::DivS)},
    {"000000 sssss ttttt 00000 00000 011011", "divu", divide, variant_of(Op::DivU)},
    {"001000 sssss ttttt iiiiiiiiiiiiiiii", "addi", addi},
    {"001001 sssss ttttt iiiiiiiiiiiiiiii", "addiu", addiu},
    {"001010 sssss ttttt iiiiiiiiiiiiiiii", "slti", slti, variant_of(Condition::LtS)},
    {"001011 sssss ttttt iiiiiiiiiiiiiiii", "sltiu", slti, variant_of(Condition::LtU)},
    {"001100 sssss ttttt iiiiiiiiiiiiiiii", "andi", logic_immediate, variant_of(Op::And)},
    {"001101 sssss ttttt iiiiiiiiiiiiiiii", "ori", logic_immediate, variant_of(Op::Or)},
    {"001110 sssss ttttt iiiiiiiiiiiiiiii", "xori", logic_immediate, variant_of(Op::Xor)},
    {"001111 00000 ttttt iiiiiiiiiiiiiiii", "lui", lui},
    {"011100 sssss ttttt 00000 00000 000000", "madd", madd, kSigned},
    {"011100 sssss ttttt 00000 00000 000001", "maddu", madd, kUnsigned},
    {"011100 sssss ttttt ddddd 00000 000010", "mul", registers_op, variant_of(Op::Mul)},
    {"011100 sssss ttttt 00000 00000 000100", "msub", msub, kSigned},
    {"011100 sssss ttttt 00000 00000 000101", "msubu", msub, kUnsigned},
    {"011100 sssss ttttt ddddd 00000 100000", "clz", count_leading, 0},
    {"011100 sssss ttttt ddddd 00000 100001", "clo", count_leading, ~u32{0}},
    {"011111 sssss ttttt mmmmm lllll 000000", "ext", ext},
    {"011111 sssss ttttt mmmmm lllll 000100", "ins", ins},
    {"011111 00000 ttttt ddddd 00010 100000", "wsbh", wsbh},
    {"011111 00000 ttttt ddddd 10000 100000", "seb", extend, 8},
    {"011111 00000 ttttt ddddd 11000 100000", "seh", extend, 16},
};

}  // namespace

std::span<const Row> integer_rows() { return kRows; }

}  // namespace cpu::mips

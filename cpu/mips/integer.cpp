// Arithmetic, logic, shifts and bit fields.
#include "cpu/mips/lifter.hpp"

namespace cpu::mips {
namespace {

using ir::Condition;
using ir::Op;

// A variant is an Op or a number, with these.
constexpr u32 kWhole = 1 << 8;  // it works on whole registers, and not on their low words
constexpr u32 kBy32More = 1 << 9;

constexpr u32 word_op(Op op) { return variant_of(op); }
constexpr u32 whole_op(Op op, u32 options = 0) { return variant_of(op) | kWhole | options; }
constexpr Op op_of(u32 variant) { return static_cast<Op>(variant & 0xff); }

Value source(Lifter& l, const Operand& operand, u32 variant) {
    return (variant & kWhole) != 0 ? l.read(operand) : l.word(operand);
}

void nop(Lifter& /*l*/, const Decoded& /*d*/, u32 /*variant*/) {}
void move(Lifter& l, const Decoded& d, u32 variant) { l.write(d[0], source(l, d[1], variant)); }

void binary(Lifter& l, const Decoded& d, u32 variant) {
    const Value b = source(l, d.last(), variant) + ((variant & kBy32More) != 0 ? 32 : 0);
    const Value a = source(l, d.left(), variant);
    if (op_of(variant) == Op::Xor) l.ir().note_comparison(a, b);
    l.write(d[0], l.ir().binary(op_of(variant), a, b));
}

void nor(Lifter& l, const Decoded& d, u32 /*variant*/) { l.write(d[0], ~(l.read(d[1]) | l.read(d[2]))); }
void complement(Lifter& l, const Decoded& d, u32 /*variant*/) { l.write(d[0], ~l.read(d[1])); }
void negate(Lifter& l, const Decoded& d, u32 variant) { l.write(d[0], -source(l, d[1], variant)); }

// `lui` and its kin. The variant's number is the shift.
Value upper(Lifter& l, const Operand& operand, u32 variant) {
    return sext((variant & kWhole) != 0 ? l.type() : Type::I32, trunc(Type::I16, l.read(operand))) << (variant & 0xff);
}
void lui(Lifter& l, const Decoded& d, u32 variant) { l.write(d[0], upper(l, d[1], variant)); }
void add_upper(Lifter& l, const Decoded& d, u32 variant) {
    l.write(d[0], source(l, d.left(), variant) + upper(l, d.last(), variant));
}
void add_upper_to_pc(Lifter& l, const Decoded& d, u32 low_bits_cleared) {
    l.write(d[0], (l.ir().address(d.pc) + l.pointer(upper(l, d[1], kWhole | 16))) & ~low_bits(low_bits_cleared));
}

void scaled_add(Lifter& l, const Decoded& d, u32 variant) {
    l.write(d[0], (source(l, d[1], variant) << d[3].number()) + source(l, d[2], variant));
}

// These trap even when the destination is $zero.
void trapping(Lifter& l, const Decoded& d, u32 variant) {
    const Value a = d.count() == 2 ? source(l, Operand{}, variant) : source(l, d[1], variant);
    const Value b = source(l, d.last(), variant);
    const Value result = l.ir().binary(op_of(variant), a, b);
    l.ir().trap_if(is_negative((a ^ result) & (op_of(variant) == Op::Add ? b ^ result : a ^ b)), {Trap::Overflow});
    l.write(d[0], result);
}

void set_if(Lifter& l, const Decoded& d, u32 condition) {
    const Value b = l.read(d[2]), a = l.read(d[1]);
    l.ir().note_comparison(a, b);
    l.write(d[0], zext(l.type(), l.ir().compare(static_cast<Condition>(condition), a, b)));
}

Value tested(Lifter& l, const Decoded& d, u32 condition) {
    return l.ir().compare(static_cast<Condition>(condition), l.read(d[2]), 0);
}
void move_if(Lifter& l, const Decoded& d, u32 condition) {
    l.write(d[0], select(tested(l, d, condition), l.read(d[1]), l.read(d[0])));
}
void select_if(Lifter& l, const Decoded& d, u32 condition) {
    l.write(d[0], select(tested(l, d, condition), l.read(d[1]), 0));
}

constexpr u32 kOnes = 1;
void count_leading(Lifter& l, const Decoded& d, u32 variant) {
    const Value value = source(l, d[1], variant);
    l.write(d[0], l.ir().unary(Op::LeadingZeros, (variant & kOnes) != 0 ? ~value : value));
}

void extend(Lifter& l, const Decoded& d, u32 bits) { l.write(d[0], trunc(ir::type_of_width(bits), l.read(d.last()))); }

// Swaps neighbouring groups of `size` bits.
Value swap_groups(Value value, unsigned size) {
    const u64 mask = ~u64{0} / (low_bits(size) + 2);
    return (value >> size & mask) | (value & mask) << size;
}
void swap_bytes(Lifter& l, const Decoded& d, u32 variant) { l.write(d[0], swap_groups(source(l, d[1], variant), 8)); }
void dshd(Lifter& l, const Decoded& d, u32 /*variant*/) { l.write(d[0], rotr(swap_groups(l.read(d[1]), 16), 32)); }
void bitswap(Lifter& l, const Decoded& d, u32 variant) {
    l.write(d[0], swap_groups(swap_groups(swap_groups(source(l, d[1], variant), 1), 2), 4));
}

void align(Lifter& l, const Decoded& d, u32 variant) {
    const unsigned bits = 8 * d[3].number();
    const Value high = source(l, d[2], variant);
    l.write(d[0], bits == 0 ? high : high << bits | source(l, d[1], variant) >> (high.bits() - bits));
}

// The last two operands are the field's position and size.
u64 field_mask(const Decoded& d) { return low_bits(static_cast<unsigned>(std::max<i64>(d.last().value, 0))); }

void ext(Lifter& l, const Decoded& d, u32 variant) {
    l.write(d[0], (source(l, d[1], variant) >> d[2].number()) & field_mask(d));
}

void ins(Lifter& l, const Decoded& d, u32 variant) {
    const u64 mask = field_mask(d) << d[2].number();
    l.write(d[0], (source(l, d[0], variant) & ~mask) | ((source(l, d[1], variant) << d[2].number()) & mask));
}

constexpr Row kRows[] = {
    {"000000 00000 00000 00000 00000 000000", "nop", nop},
    {"000000 00000 00000 00000 00001 000000", "ssnop", nop},
    {"000000 00000 00000 00000 00011 000000", "ehb", nop},
    {"000000 00000 00000 00000 00101 000000", "pause", nop},
    {"000000 sssss 00000 ddddd 00000 100101", "move $d, $s", move, kWhole},
    {"000000 sssss 00000 ddddd 00000 100001", "move $d, $s", move},
    {"000000 sssss 00000 ddddd 00000 101101", "move $d, $s", move, kWhole, kWide},
    {"000000 sssss 00000 ddddd 00000 100111", "not $d, $s", complement},
    {"000000 00000 ttttt ddddd 00000 100011", "negu $d, $t", negate},
    {"000000 00000 ttttt ddddd 00000 100010", "neg $d, $t", trapping, word_op(Op::Sub)},
    {"000000 00000 ttttt ddddd 00000 101111", "dnegu $d, $t", negate, kWhole, kWide},

    {"000000 sssss ttttt ddddd 00000 100001", "addu $d, $s, $t", binary, word_op(Op::Add)},
    {"000000 sssss ttttt ddddd 00000 100011", "subu $d, $s, $t", binary, word_op(Op::Sub)},
    {"000000 sssss ttttt ddddd 00000 100100", "and $d, $s, $t", binary, whole_op(Op::And)},
    {"000000 sssss ttttt ddddd 00000 100101", "or $d, $s, $t", binary, whole_op(Op::Or)},
    {"000000 sssss ttttt ddddd 00000 100110", "xor $d, $s, $t", binary, whole_op(Op::Xor)},
    {"000000 sssss ttttt ddddd 00000 100111", "nor $d, $s, $t", nor},
    {"000000 sssss ttttt ddddd 00000 100000", "add $d, $s, $t", trapping, word_op(Op::Add)},
    {"000000 sssss ttttt ddddd 00000 100010", "sub $d, $s, $t", trapping, word_op(Op::Sub)},
    {"000000 sssss ttttt ddddd 00000 101010", "slt $d, $s, $t", set_if, variant_of(Condition::LtS)},
    {"000000 sssss ttttt ddddd 00000 101011", "sltu $d, $s, $t", set_if, variant_of(Condition::LtU)},
    {"001000 sssss ttttt iiiiiiiiiiiiiiii", "addi $t, $s, #-i", trapping, word_op(Op::Add), kUntilR2},
    {"001001 sssss ttttt iiiiiiiiiiiiiiii", "addiu $t, $s, #-i", binary, word_op(Op::Add)},
    {"001010 sssss ttttt iiiiiiiiiiiiiiii", "slti $t, $s, #-i", set_if, variant_of(Condition::LtS)},
    {"001011 sssss ttttt iiiiiiiiiiiiiiii", "sltiu $t, $s, #-i", set_if, variant_of(Condition::LtU)},
    {"001100 sssss ttttt iiiiiiiiiiiiiiii", "andi $t, $s, #i", binary, whole_op(Op::And)},
    {"001101 sssss ttttt iiiiiiiiiiiiiiii", "ori $t, $s, #i", binary, whole_op(Op::Or)},
    {"001110 sssss ttttt iiiiiiiiiiiiiiii", "xori $t, $s, #i", binary, whole_op(Op::Xor)},
    {"001111 00000 ttttt iiiiiiiiiiiiiiii", "lui $t, #i", lui, 16},

    {"000000 00000 ttttt ddddd aaaaa 000000", "sll $d, $t, #a", binary, word_op(Op::Shl)},
    {"000000 00000 ttttt ddddd aaaaa 000010", "srl $d, $t, #a", binary, word_op(Op::Shr)},
    {"000000 00001 ttttt ddddd aaaaa 000010", "rotr $d, $t, #a", binary, word_op(Op::Rotr), kSinceR2},
    {"000000 00000 ttttt ddddd aaaaa 000011", "sra $d, $t, #a", binary, word_op(Op::Sar)},
    {"000000 sssss ttttt ddddd 00000 000100", "sllv $d, $t, $s", binary, word_op(Op::Shl)},
    {"000000 sssss ttttt ddddd 00000 000110", "srlv $d, $t, $s", binary, word_op(Op::Shr)},
    {"000000 sssss ttttt ddddd 00001 000110", "rotrv $d, $t, $s", binary, word_op(Op::Rotr), kSinceR2},
    {"000000 sssss ttttt ddddd 00000 000111", "srav $d, $t, $s", binary, word_op(Op::Sar)},

    // Realtek's MIPS I cores have the first two.
    {"000000 sssss ttttt ddddd 00000 001010", "movz $d, $s, $t", move_if, variant_of(Condition::Eq), kUntilR2},
    {"000000 sssss ttttt ddddd 00000 001011", "movn $d, $s, $t", move_if, variant_of(Condition::Ne), kUntilR2},
    {"011100 sssss ttttt ddddd 00000 000010", "mul $d, $s, $t", binary, word_op(Op::Mul), kR2},
    {"011100 sssss ttttt ddddd 00000 100000", "clz $d, $s", count_leading, 0, kR2},
    {"011100 sssss ttttt ddddd 00000 100001", "clo $d, $s", count_leading, kOnes, kR2},
    {"011111 sssss ttttt mmmmm lllll 000000", "ext $t, $s, #l, #m+1", ext, 0, kSinceR2},
    {"011111 sssss ttttt mmmmm lllll 000100", "ins $t, $s, #l, #ml:span", ins, 0, kSinceR2},
    {"011111 00000 ttttt ddddd 00010 100000", "wsbh $d, $t", swap_bytes, 0, kSinceR2},
    {"011111 00000 ttttt ddddd 10000 100000", "seb $d, $t", extend, 8, kSinceR2},
    {"011111 00000 ttttt ddddd 11000 100000", "seh $d, $t", extend, 16, kSinceR2},

    {"000000 sssss ttttt ddddd 00000 101101", "daddu $d, $s, $t", binary, whole_op(Op::Add), kWide},
    {"000000 sssss ttttt ddddd 00000 101111", "dsubu $d, $s, $t", binary, whole_op(Op::Sub), kWide},
    {"000000 sssss ttttt ddddd 00000 101100", "dadd $d, $s, $t", trapping, whole_op(Op::Add), kWide},
    {"000000 sssss ttttt ddddd 00000 101110", "dsub $d, $s, $t", trapping, whole_op(Op::Sub), kWide},
    {"011000 sssss ttttt iiiiiiiiiiiiiiii", "daddi $t, $s, #-i", trapping, whole_op(Op::Add), kR2Wide},
    {"011001 sssss ttttt iiiiiiiiiiiiiiii", "daddiu $t, $s, #-i", binary, whole_op(Op::Add), kWide},
    {"000000 00000 ttttt ddddd aaaaa 111000", "dsll $d, $t, #a", binary, whole_op(Op::Shl), kWide},
    {"000000 00000 ttttt ddddd aaaaa 111010", "dsrl $d, $t, #a", binary, whole_op(Op::Shr), kWide},
    {"000000 00001 ttttt ddddd aaaaa 111010", "drotr $d, $t, #a", binary, whole_op(Op::Rotr), kWide},
    {"000000 00000 ttttt ddddd aaaaa 111011", "dsra $d, $t, #a", binary, whole_op(Op::Sar), kWide},
    {"000000 00000 ttttt ddddd aaaaa 111100", "dsll32 $d, $t, #a", binary, whole_op(Op::Shl, kBy32More), kWide},
    {"000000 00000 ttttt ddddd aaaaa 111110", "dsrl32 $d, $t, #a", binary, whole_op(Op::Shr, kBy32More), kWide},
    {"000000 00001 ttttt ddddd aaaaa 111110", "drotr32 $d, $t, #a", binary, whole_op(Op::Rotr, kBy32More), kWide},
    {"000000 00000 ttttt ddddd aaaaa 111111", "dsra32 $d, $t, #a", binary, whole_op(Op::Sar, kBy32More), kWide},
    {"000000 sssss ttttt ddddd 00000 010100", "dsllv $d, $t, $s", binary, whole_op(Op::Shl), kWide},
    {"000000 sssss ttttt ddddd 00000 010110", "dsrlv $d, $t, $s", binary, whole_op(Op::Shr), kWide},
    {"000000 sssss ttttt ddddd 00001 010110", "drotrv $d, $t, $s", binary, whole_op(Op::Rotr), kWide},
    {"000000 sssss ttttt ddddd 00000 010111", "dsrav $d, $t, $s", binary, whole_op(Op::Sar), kWide},
    {"011100 sssss ttttt ddddd 00000 100100", "dclz $d, $s", count_leading, kWhole, kR2Wide},
    {"011100 sssss ttttt ddddd 00000 100101", "dclo $d, $s", count_leading, kWhole | kOnes, kR2Wide},
    {"011111 sssss ttttt mmmmm lllll 000011", "dext $t, $s, #l, #m+1", ext, kWhole, kWide},
    {"011111 sssss ttttt mmmmm lllll 000001", "dextm $t, $s, #l, #m+33", ext, kWhole, kWide},
    {"011111 sssss ttttt mmmmm lllll 000010", "dextu $t, $s, #l+32, #m+1", ext, kWhole, kWide},
    {"011111 sssss ttttt mmmmm lllll 000111", "dins $t, $s, #l, #ml:span", ins, kWhole, kWide},
    {"011111 sssss ttttt mmmmm lllll 000101", "dinsm $t, $s, #l, #ml:span+32", ins, kWhole, kWide},
    {"011111 sssss ttttt mmmmm lllll 000110", "dinsu $t, $s, #l+32, #ml:span", ins, kWhole, kWide},
    {"011111 00000 ttttt ddddd 00010 100100", "dsbh $d, $t", swap_bytes, kWhole, kWide},
    {"011111 00000 ttttt ddddd 00101 100100", "dshd $d, $t", dshd, 0, kWide},

    {"000000 sssss ttttt ddddd 00010 011000", "mul $d, $s, $t", binary, word_op(Op::Mul), kR6},
    {"000000 sssss ttttt ddddd 00011 011000", "muh $d, $s, $t", binary, word_op(Op::MulHighS), kR6},
    {"000000 sssss ttttt ddddd 00010 011001", "mulu $d, $s, $t", binary, word_op(Op::Mul), kR6},
    {"000000 sssss ttttt ddddd 00011 011001", "muhu $d, $s, $t", binary, word_op(Op::MulHighU), kR6},
    {"000000 sssss ttttt ddddd 00000 110101", "seleqz $d, $s, $t", select_if, variant_of(Condition::Eq), kR6},
    {"000000 sssss ttttt ddddd 00000 110111", "selnez $d, $s, $t", select_if, variant_of(Condition::Ne), kR6},
    {"000000 sssss 00000 ddddd 00001 010000", "clz $d, $s", count_leading, 0, kR6},
    {"000000 sssss 00000 ddddd 00001 010001", "clo $d, $s", count_leading, kOnes, kR6},
    {"000000 sssss ttttt ddddd 000aa 000101", "lsa $d, $s, $t, #a+1", scaled_add, 0, kR6},
    {"011111 sssss ttttt ddddd 010bb 100000", "align $d, $s, $t, #b", align, 0, kR6},
    {"011111 00000 ttttt ddddd 00000 100000", "bitswap $d, $t", bitswap, 0, kR6},
    {"001111 sssss ttttt iiiiiiiiiiiiiiii", "aui $t, $s, #i", add_upper, 16, kR6},
    {"111011 sssss 00iiiiiiiiiiiiiiiiiii", "lapc $s, ~-i*4", move, kWhole, kR6},
    {"111011 sssss 11110 iiiiiiiiiiiiiiii", "auipc $s, #i", add_upper_to_pc, 0, kR6},
    {"111011 sssss 11111 iiiiiiiiiiiiiiii", "aluipc $s, #i", add_upper_to_pc, 16, kR6},

    {"000000 sssss ttttt ddddd 00010 011100", "dmul $d, $s, $t", binary, whole_op(Op::Mul), kR6Wide},
    {"000000 sssss ttttt ddddd 00011 011100", "dmuh $d, $s, $t", binary, whole_op(Op::MulHighS), kR6Wide},
    {"000000 sssss ttttt ddddd 00010 011101", "dmulu $d, $s, $t", binary, whole_op(Op::Mul), kR6Wide},
    {"000000 sssss ttttt ddddd 00011 011101", "dmuhu $d, $s, $t", binary, whole_op(Op::MulHighU), kR6Wide},
    {"000000 sssss 00000 ddddd 00001 010010", "dclz $d, $s", count_leading, kWhole, kR6Wide},
    {"000000 sssss 00000 ddddd 00001 010011", "dclo $d, $s", count_leading, kWhole | kOnes, kR6Wide},
    {"000000 sssss ttttt ddddd 000aa 010101", "dlsa $d, $s, $t, #a+1", scaled_add, kWhole, kR6Wide},
    {"011111 sssss ttttt ddddd 01bbb 100100", "dalign $d, $s, $t, #b", align, kWhole, kR6Wide},
    {"011111 00000 ttttt ddddd 00000 100100", "dbitswap $d, $t", bitswap, kWhole, kR6Wide},
    {"011101 sssss ttttt iiiiiiiiiiiiiiii", "daui $t, $s, #i", add_upper, kWhole | 16, kR6Wide},
    {"000001 sssss 00110 iiiiiiiiiiiiiiii", "dahi $s, #i", add_upper, kWhole | 32, kR6Wide},
    {"000001 sssss 11110 iiiiiiiiiiiiiiii", "dati $s, #i", add_upper, kWhole | 48, kR6Wide},
};

}  // namespace

std::span<const Row> integer_rows() { return kRows; }

}  // namespace cpu::mips

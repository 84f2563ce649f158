// A branch and its delay slot are lifted as one instruction.
#include "cpu/mips/lifter.hpp"

namespace cpu::mips {
namespace {

using ir::Condition;

// A variant is a Condition, with these.
constexpr u32 kLikely = 1 << 8;
constexpr u32 kLink = 1 << 9;

constexpr u32 when(Condition condition, u32 options = 0) { return variant_of(condition) | options; }

void branch_and_link(Lifter& l, const Decoded& d, Value taken, u32 variant) {
    const bool likely = (variant & kLikely) != 0;
    if ((variant & kLink) != 0) l.write(kRa, l.ir().address(l.return_address(d)));
    l.branch(d, taken, likely);
    // A `bal` to the next instruction only asks where it is.
    const auto target = static_cast<Address>(d.last().value);
    if ((variant & kLink) == 0 || taken.constant() == 0 || target == l.next_pc()) return;
    l.ir().call(l.ir().address(target), l.stack_pointer(), {}, likely || taken.constant() ? Value{} : taken);
}

// It compares as many registers as it has, with zero for the others.
void compare(Lifter& l, const Decoded& d, u32 variant) {
    const auto side = [&](size_t index) { return index + 1 < d.count() ? l.read(d[index]) : l.constant(0); };
    if (d.count() == 3) l.ir().note_comparison(l.read(d[0]), l.read(d[1]));
    branch_and_link(l, d, l.ir().compare(static_cast<Condition>(variant & 0xff), side(0), side(1)), variant);
}

// On MIPS64 an operand that is no word counts as an overflow too.
void if_overflow(Lifter& l, const Decoded& d, u32 wanted) {
    const Value a = l.word(d[0]), b = l.word(d[1]), sum = a + b;
    const Value overflows =
        is_negative((a ^ sum) & (b ^ sum)) | ne(sext(l.type(), a), l.read(d[0])) | ne(sext(l.type(), b), l.read(d[1]));
    l.branch(d, wanted != 0 ? overflows : ~overflows, false);
}

void bposge32(Lifter& l, const Decoded& d, u32 /*variant*/) {
    l.branch(d, any_of(l.ir().get(kDspControlSlot), 32), false);
}

void transfer(Lifter& l, const Decoded& d, Value target, unsigned link) {
    target = l.ir().guessed(target);
    l.write(link, l.ir().address(l.return_address(d)));
    l.lift_slot(d, target);
    if (link == kZero) return l.ir().jump(target);
    l.ir().call(target, l.stack_pointer(), {});
}

// A `jalx` to the next word only changes the encoding, as compressed code does to reach coprocessor 0.
void jump(Lifter& l, const Decoded& d, u32 link) {
    const auto target = static_cast<Address>(d[0].value);
    transfer(l, d, l.ir().address(target), link);
    if (link != kZero && (target ^ d.pc) % 2 != 0 && (target & ~Address{1}) == align_up(l.next_pc() & ~Address{1}, 4))
        l.ir().jump(l.ir().address(target));
}

// Whether an instruction within `reach` bytes before this one has that mnemonic, and those first and last registers.
bool follows(const Lifter& l, const Decoded& d, unsigned reach, std::string_view mnemonic, unsigned first, Gpr last) {
    const unsigned step = d.pc % 2 != 0 ? 2 : 4;
    for (unsigned distance = step; distance <= reach; distance += step) {
        const Decoded earlier = l.peek(d.pc - distance);
        if (earlier.entry != nullptr && earlier.entry->mnemonic == mnemonic && earlier[0].number() == first &&
            earlier.last().number() == last)
            return true;
    }
    return false;
}

// A lazy-binding stub keeps the return address in t7 and enters the resolver with `jalr t9`, which never returns.
void call_through(Lifter& l, const Decoded& d, unsigned link, unsigned gpr, Value target) {
    transfer(l, d, target, link);
    if (gpr == kT9 && follows(l, d, 8, "move", kT7, kRa)) l.ir().jump(target);
}

void jalr(Lifter& l, const Decoded& d, u32 /*variant*/) {
    call_through(l, d, d.count() == 2 ? d[0].number() : u32{kRa}, d.last().number(), l.pointer(l.read(d.last())));
}

void jr(Lifter& l, const Decoded& d, u32 /*variant*/) { jump_to_register(l, d, d[0].number()); }

void jump_indexed(Lifter& l, const Decoded& d, u32 link) {
    if (link == kZero && d[1].value == 0) return jump_to_register(l, d, d[0].number());
    call_through(l, d, link, d[0].number(), l.pointer(l.read(d[0])) + l.pointer(l.read(d[1])));
}

// The first MIPS16 cannot load ra, so it returns through an argument register. The stub that lets it call a function
// with a floating-point result keeps its own return address in s2.
bool is_return(const Lifter& l, const Decoded& d, unsigned gpr) {
    if (gpr == kS2) return l.traits().model.has(kMips16e) && follows(l, d, 64, "move", kS2, kRa);
    if (gpr == kA2 || gpr == kA3) return d.pc % 2 != 0 && follows(l, d, 32, "lw", gpr, kSp);
    return gpr == kRa;
}

void reserved(Lifter& l, const Decoded& /*d*/, u32 /*variant*/) {
    l.ir().trap({Trap::IllegalInstruction, 0, kExecute, "Release 6 has dropped it"});
}

constexpr auto kDelayed = Transfer::Delayed;
constexpr auto kCompact = Transfer::Compact;
constexpr auto kForbidding = Transfer::Forbidding;
using enum Condition;

constexpr Row kRows[] = {
    {"000000 sssss 00000 00000 10000 001000", "jr.hb $s", jr, 0, kR2, kDelayed},
    {"000000 sssss 00000 00000 hhhhh 001000", "jr $s", jr, 0, kUntilR2, kDelayed},
    {"000000 sssss 00000 00000 10000 001001", "jr.hb $s", jr, 0, kR6, kDelayed},
    {"000000 sssss 00000 00000 hhhhh 001001", "jr $s", jr, 0, kR6, kDelayed},
    {"000000 sssss 00000 ddddd 10000 001001", "jalr.hb $d, $s", jalr, 0, kSinceR2, kDelayed},
    {"000000 sssss 00000 11111 hhhhh 001001", "jalr $s", jalr, 0, kAlways, kDelayed},
    {"000000 sssss 00000 ddddd hhhhh 001001", "jalr $d, $s", jalr, 0, kAlways, kDelayed},
    {"000010 iiiiiiiiiiiiiiiiiiiiiiiiii", "j ^i*4", jump, kZero, kAlways, kDelayed},
    {"000011 iiiiiiiiiiiiiiiiiiiiiiiiii", "jal ^i*4", jump, kRa, kAlways, kDelayed},
    {"011101 iiiiiiiiiiiiiiiiiiiiiiiiii", "jalx !i*4", jump, kRa, kUntilR2, kDelayed},

    {"000100 00000 00000 iiiiiiiiiiiiiiii", "b @-i*4", compare, when(Eq), kAlways, kDelayed},
    {"000100 sssss 00000 iiiiiiiiiiiiiiii", "beqz $s, @-i*4", compare, when(Eq), kAlways, kDelayed},
    {"000101 sssss 00000 iiiiiiiiiiiiiiii", "bnez $s, @-i*4", compare, when(Ne), kAlways, kDelayed},
    {"000100 sssss ttttt iiiiiiiiiiiiiiii", "beq $s, $t, @-i*4", compare, when(Eq), kAlways, kDelayed},
    {"000101 sssss ttttt iiiiiiiiiiiiiiii", "bne $s, $t, @-i*4", compare, when(Ne), kAlways, kDelayed},
    {"000110 sssss 00000 iiiiiiiiiiiiiiii", "blez $s, @-i*4", compare, when(LeS), kAlways, kDelayed},
    {"000111 sssss 00000 iiiiiiiiiiiiiiii", "bgtz $s, @-i*4", compare, when(GtS), kAlways, kDelayed},
    {"000001 sssss 00000 iiiiiiiiiiiiiiii", "bltz $s, @-i*4", compare, when(LtS), kAlways, kDelayed},
    {"000001 sssss 00001 iiiiiiiiiiiiiiii", "bgez $s, @-i*4", compare, when(GeS), kAlways, kDelayed},
    {"000001 00000 10001 iiiiiiiiiiiiiiii", "bal @-i*4", compare, when(Eq, kLink), kAlways, kDelayed},
    {"000001 00000 10000 iiiiiiiiiiiiiiii", "nal[@-i*4]", compare, when(Ne, kLink), kR6, kDelayed},
    {"000001 sssss 10000 iiiiiiiiiiiiiiii", "bltzal $s, @-i*4", compare, when(LtS, kLink), kUntilR2, kDelayed},
    {"000001 sssss 10001 iiiiiiiiiiiiiiii", "bgezal $s, @-i*4", compare, when(GeS, kLink), kUntilR2, kDelayed},
    {"000001 00000 11100 iiiiiiiiiiiiiiii", "bposge32 @-i*4", bposge32, 0, kR2Dsp, kDelayed},

    {"010100 sssss ttttt iiiiiiiiiiiiiiii", "beql $s, $t, @-i*4", compare, when(Eq, kLikely), kR2, kDelayed},
    {"010101 sssss ttttt iiiiiiiiiiiiiiii", "bnel $s, $t, @-i*4", compare, when(Ne, kLikely), kR2, kDelayed},
    {"010110 sssss 00000 iiiiiiiiiiiiiiii", "blezl $s, @-i*4", compare, when(LeS, kLikely), kR2, kDelayed},
    {"010111 sssss 00000 iiiiiiiiiiiiiiii", "bgtzl $s, @-i*4", compare, when(GtS, kLikely), kR2, kDelayed},
    {"000001 sssss 00010 iiiiiiiiiiiiiiii", "bltzl $s, @-i*4", compare, when(LtS, kLikely), kR2, kDelayed},
    {"000001 sssss 00011 iiiiiiiiiiiiiiii", "bgezl $s, @-i*4", compare, when(GeS, kLikely), kR2, kDelayed},
    {"000001 sssss 10010 iiiiiiiiiiiiiiii", "bltzall $s, @-i*4", compare, when(LtS, kLink | kLikely), kR2, kDelayed},
    {"000001 sssss 10011 iiiiiiiiiiiiiiii", "bgezall $s, @-i*4", compare, when(GeS, kLink | kLikely), kR2, kDelayed},

    {"110010 iiiiiiiiiiiiiiiiiiiiiiiiii", "bc @-i*4", compare, when(Eq), kR6, kCompact},
    {"111010 iiiiiiiiiiiiiiiiiiiiiiiiii", "balc @-i*4", compare, when(Eq, kLink), kR6, kCompact},
    {"110110 00000 ttttt 0000000000000000", "jrc $t", jr, 0, kR6, kCompact},
    {"110110 00000 ttttt iiiiiiiiiiiiiiii", "jic $t, #-i", jump_indexed, kZero, kR6, kCompact},
    {"111110 00000 ttttt 0000000000000000", "jalrc $t", jalr, 0, kR6, kCompact},
    {"111110 00000 ttttt iiiiiiiiiiiiiiii", "jialc $t, #-i", jump_indexed, kRa, kR6, kCompact},
    {"110110 sssss iiiiiiiiiiiiiiiiiiiii", "beqzc $s, @-i*4", compare, when(Eq), kR6, kForbidding},
    {"111110 sssss iiiiiiiiiiiiiiiiiiiii", "bnezc $s, @-i*4", compare, when(Ne), kR6, kForbidding},
    {"010110 sssss 00000 iiiiiiiiiiiiiiii", nullptr, reserved, 0, kR6},
    {"010110 00000 ttttt iiiiiiiiiiiiiiii", "blezc $t, @-i*4", compare, when(LeS), kR6, kForbidding},
    {"010110 sssss ttttt iiiiiiiiiiiiiiii if s=t", "bgezc $t, @-i*4", compare, when(GeS), kR6, kForbidding},
    {"010110 sssss ttttt iiiiiiiiiiiiiiii", "bgec $s, $t, @-i*4", compare, when(GeS), kR6, kForbidding},
    {"010111 sssss 00000 iiiiiiiiiiiiiiii", nullptr, reserved, 0, kR6},
    {"010111 00000 ttttt iiiiiiiiiiiiiiii", "bgtzc $t, @-i*4", compare, when(GtS), kR6, kForbidding},
    {"010111 sssss ttttt iiiiiiiiiiiiiiii if s=t", "bltzc $t, @-i*4", compare, when(LtS), kR6, kForbidding},
    {"010111 sssss ttttt iiiiiiiiiiiiiiii", "bltc $s, $t, @-i*4", compare, when(LtS), kR6, kForbidding},
    {"000110 00000 ttttt iiiiiiiiiiiiiiii", "blezalc $t, @-i*4", compare, when(LeS, kLink), kR6, kForbidding},
    {"000110 sssss ttttt iiiiiiiiiiiiiiii if s=t", "bgezalc $t, @-i*4", compare, when(GeS, kLink), kR6, kForbidding},
    {"000110 sssss ttttt iiiiiiiiiiiiiiii", "bgeuc $s, $t, @-i*4", compare, when(GeU), kR6, kForbidding},
    {"000111 00000 ttttt iiiiiiiiiiiiiiii", "bgtzalc $t, @-i*4", compare, when(GtS, kLink), kR6, kForbidding},
    {"000111 sssss ttttt iiiiiiiiiiiiiiii if s=t", "bltzalc $t, @-i*4", compare, when(LtS, kLink), kR6, kForbidding},
    {"000111 sssss ttttt iiiiiiiiiiiiiiii", "bltuc $s, $t, @-i*4", compare, when(LtU), kR6, kForbidding},
    {"001000 sssss ttttt iiiiiiiiiiiiiiii if s>=t", "bovc $s, $t, @-i*4", if_overflow, true, kR6, kForbidding},
    {"001000 00000 ttttt iiiiiiiiiiiiiiii", "beqzalc $t, @-i*4", compare, when(Eq, kLink), kR6, kForbidding},
    {"001000 sssss ttttt iiiiiiiiiiiiiiii", "beqc $s, $t, @-i*4", compare, when(Eq), kR6, kForbidding},
    {"011000 sssss ttttt iiiiiiiiiiiiiiii if s>=t", "bnvc $s, $t, @-i*4", if_overflow, false, kR6, kForbidding},
    {"011000 00000 ttttt iiiiiiiiiiiiiiii", "bnezalc $t, @-i*4", compare, when(Ne, kLink), kR6, kForbidding},
    {"011000 sssss ttttt iiiiiiiiiiiiiiii", "bnec $s, $t, @-i*4", compare, when(Ne), kR6, kForbidding},
};

}  // namespace

void jump_to_register(Lifter& l, const Decoded& decoded, unsigned gpr) {
    const Value target = l.pointer(l.read(gpr));
    transfer(l, decoded, target, kZero);
    if (is_return(l, decoded, gpr)) l.ir().return_to(target, l.stack_pointer());
}

std::span<const Row> branch_rows() { return kRows; }

}  // namespace cpu::mips

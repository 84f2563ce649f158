// Works out the status flags from a FlagRecord at run time. flags.cpp does the same in IR, and the two must agree.
#include "cpu/ir/integer.hpp"
#include "cpu/x86/flags.hpp"

namespace cpu::x86 {
namespace {

using namespace flag_tag;

struct Width {
    unsigned bits;

    Width(u64 tag, unsigned shift) : bits(8U << (tag >> shift & 3)) {}
    u64 cut(u64 value) const { return value & low_bits(bits); }
    bool top(u64 value) const { return (value >> (bits - 1) & 1) != 0; }
};

constexpr u32 flag(bool set, u32 which) { return set ? which : 0; }

u32 result_flags(Width width, u64 result) {
    return flag(width.cut(result) == 0, kZero) | flag(width.top(result), kSign) |
           flag(__builtin_parity(result & 0xff) == 0, kParity);
}

// Of a + b + carry = sum. A subtraction has the same carry, overflow and adjust as the addition that undoes it.
u32 carry_flags(Width width, u64 a, u64 b, u64 sum) {
    const u64 carries = (a & b) | ((a | b) & ~sum);
    return flag(width.top(carries), kCarry) | flag(width.top(~(a ^ b) & (a ^ sum)), kOverflow) |
           ((a ^ b ^ sum) & kAdjust);
}

u32 base_flags(const FlagRecord& record) {
    const Width width(record.tag, kSizeShift);
    const u64 x = width.cut(record.x);
    const u64 y = width.cut(record.y);
    const u64 carry = record.tag >> kCarryInShift & 1;
    const auto product = [&](bool overflows) {
        return result_flags(width, x * y) | flag(overflows, kCarry | kOverflow);
    };
    const u32 shifted = result_flags(width, x) | flag(width.top(x ^ y), kOverflow);

    switch (static_cast<FlagKind>(record.tag >> kKindShift & 0xf)) {
        case FlagKind::Explicit: return record.x & kStatusFlags;
        case FlagKind::Logic: return result_flags(width, x);
        case FlagKind::Compare: return result_flags(width, x - y) | carry_flags(width, x - y, y, x);
        case FlagKind::Add: return result_flags(width, x) | carry_flags(width, x - y - carry, y, x);
        case FlagKind::Sub: return result_flags(width, x) | carry_flags(width, x, y, x + y + carry);
        case FlagKind::ShiftLeft: return shifted | flag(width.top(y), kCarry);
        case FlagKind::ShiftRight: return shifted | (y & kCarry);
        case FlagKind::MulU: return product(ir::evaluate_binary(ir::Op::MulHighU, width.bits, x, y) != 0);
        case FlagKind::MulS:
            return product(i128{sign_extend(x, width.bits)} * sign_extend(y, width.bits) !=
                           sign_extend(x * y, width.bits));
    }
    return 0;
}

}  // namespace

u32 status_flags(const FlagRecord& record) {
    u32 flags = base_flags(record);
    const auto replace = [&](u32 which, u32 with) { flags = (flags & ~which) | (with & which); };

    if (const auto step = static_cast<Step>(record.tag >> kStepShift & 3); step != Step::None) {
        const Width width(record.tag, kStepSizeShift);
        const u64 result = record.stepped;
        const u64 smaller = step == Step::Increment ? result - 1 : result;
        replace(kStatusFlags & ~kCarry, result_flags(width, result) | carry_flags(width, smaller, 1, smaller + 1));
    }
    if (const auto rotation = static_cast<Rotation>(record.tag >> kRotationShift & 3); rotation != Rotation::None) {
        const Width width(record.tag, kRotationSizeShift);
        const u64 result = record.rotated;
        const bool carry = rotation == Rotation::Right ? width.top(result) : (result & 1) != 0;
        const bool other = width.top(rotation == Rotation::Right ? result << 1 : result);
        replace(kCarry | flag((record.tag & kOverflowFromRotation) != 0, kOverflow),
                flag(carry, kCarry) | flag(carry != other, kOverflow));
    }
    return flags;
}

}  // namespace cpu::x86

#pragma once

#include <bit>
#include <optional>

#include "cpu/ir/ops.hpp"

// The meaning of the integer operations, for the interpreter and for constant folding. Values are zero-extended.
namespace cpu::ir {

[[gnu::always_inline]] constexpr u64 evaluate_binary(Op op, unsigned bits, u64 a, u64 b) {
    const u64 mask = ~u64{0} >> (64 - bits);
    const unsigned count = b & (bits - 1);
    switch (op) {
        case Op::Add: return (a + b) & mask;
        case Op::Sub: return (a - b) & mask;
        case Op::And: return a & b;
        case Op::Or: return a | b;
        case Op::Xor: return a ^ b;
        case Op::Mul: return (a * b) & mask;
        case Op::MulHighU: return static_cast<u64>(u128{a} * b >> bits);
        case Op::MulHighS: return static_cast<u64>(i128{sign_extend(a, bits)} * sign_extend(b, bits) >> bits) & mask;
        case Op::Shl: return (a << count) & mask;
        case Op::Shr: return a >> count;
        case Op::Sar: return static_cast<u64>(sign_extend(a, bits) >> count) & mask;
        case Op::Rotr: return (a >> count | a << (-count & (bits - 1))) & mask;
        default: __builtin_unreachable();
    }
}

[[gnu::always_inline]] constexpr u64 evaluate_unary(Op op, unsigned bits, u64 a) {
    switch (op) {
        case Op::LeadingZeros: return std::countl_zero(a) - (64 - bits);
        case Op::TrailingZeros: return a == 0 ? bits : std::countr_zero(a);
        case Op::Popcount: return std::popcount(a);
        case Op::ByteSwap: return __builtin_bswap64(a) >> (64 - bits);
        default: __builtin_unreachable();
    }
}

[[gnu::always_inline]] constexpr bool evaluate_condition(Condition condition, unsigned bits, u64 a, u64 b) {
    switch (condition) {
        case Condition::Eq: return a == b;
        case Condition::Ne: return a != b;
        case Condition::LtU: return a < b;
        case Condition::GeU: return a >= b;
        case Condition::GtU: return a > b;
        case Condition::LeU: return a <= b;
        case Condition::LtS: return sign_extend(a, bits) < sign_extend(b, bits);
        case Condition::GeS: return sign_extend(a, bits) >= sign_extend(b, bits);
        case Condition::GtS: return sign_extend(a, bits) > sign_extend(b, bits);
        case Condition::LeS: return sign_extend(a, bits) <= sign_extend(b, bits);
    }
    __builtin_unreachable();
}

// Nothing if the divisor is zero or the quotient does not fit.
constexpr std::optional<u64> evaluate_division(Op op, unsigned bits, u64 high, u64 low, u64 divisor) {
    const u128 dividend = u128{high} << bits | low;
    if (op == Op::DivU) return high < divisor ? std::optional(static_cast<u64>(dividend / divisor)) : std::nullopt;

    const bool negative_dividend = sign_extend(high, bits) < 0;
    const bool negative_divisor = sign_extend(divisor, bits) < 0;
    const u128 magnitude = negative_dividend ? -(dividend | ~u128{0} << (2 * bits - 1)) : dividend;
    if (divisor == 0) return std::nullopt;
    const u128 quotient = magnitude / (negative_divisor ? -divisor & low_bits(bits) : divisor);
    const bool negative = negative_dividend != negative_divisor;
    if (quotient > u128{low_bits(bits - 1)} + negative) return std::nullopt;
    return static_cast<u64>(negative ? -quotient : quotient) & low_bits(bits);
}

}  // namespace cpu::ir

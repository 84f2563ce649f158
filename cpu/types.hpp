#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

// The vocabulary of every layer that handles guest values.
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using u128 = unsigned __int128;
using i128 = __int128;

using Address = u64;  // in the guest, zero-extended on 32-bit CPUs
using Tick = u64;     // a place in history
using Bytes = std::vector<u8>;
using ByteView = std::span<const u8>;

enum class ByteOrder : u8 { Little, Big };

namespace cpu {

constexpr u64 low_bits(unsigned count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }
constexpr i64 sign_extend(u64 value, unsigned bits) { return static_cast<i64>(value << (64 - bits)) >> (64 - bits); }
constexpr u64 align_down(u64 value, u64 alignment) { return value & ~(alignment - 1); }
constexpr u64 align_up(u64 value, u64 alignment) { return align_down(value + alignment - 1, alignment); }

// An unsigned integer of up to eight bytes.
constexpr u64 decode_integer(ByteView bytes, ByteOrder order) {
    u64 value = 0;
    for (size_t i = 0; i < bytes.size(); ++i) {
        value = value << 8 | bytes[order == ByteOrder::Big ? i : bytes.size() - 1 - i];
    }
    return value;
}

constexpr void encode_integer(std::span<u8> bytes, ByteOrder order, u64 value) {
    for (size_t i = 0; i < bytes.size(); ++i, value >>= 8) {
        bytes[order == ByteOrder::Big ? bytes.size() - 1 - i : i] = static_cast<u8>(value);
    }
}

}  // namespace cpu

#include "cpu/x86/simd/operands.hpp"

namespace cpu::x86::simd {
namespace {

template <class Pick>
void rearrange(Lifter& lifter, unsigned lane_bytes, Pick pick) {
    const Value a = read(lifter, 0);
    write(lifter, 0, pick_lanes(a, read(lifter, 1), lane_bytes, pick));
}

// Each hex digit of the pattern, from the left, names a doubleword: 0 to 3 of the destination, 4 to 7 of the source.
void fixed_shuffle(Lifter& lifter, u32 pattern) {
    rearrange(lifter, 4, [&](unsigned i) { return pattern >> 4 * (3 - i) & 7; });
}

// The immediate permutes four lanes of the source, from lane `option` on.
void permute(Lifter& lifter, u32 bits) {
    const Variant variant = Variant::of(bits);
    const Value source = read(lifter, 1);
    write(lifter, 0, pick_lanes(source, source, variant.lane_bytes(), [&](unsigned i) -> u64 {
              const unsigned position = i - variant.option;
              return position < 4 ? variant.option + (lifter.immediate(2) >> 2 * position & 3) : i;
          }));
}

void shufps(Lifter& lifter, u32) {
    rearrange(lifter, 4, [&](unsigned i) { return (lifter.immediate(2) >> 2 * i & 3) + (i < 2 ? 0 : 4); });
}

void shufpd(Lifter& lifter, u32) {
    rearrange(lifter, 8, [&](unsigned i) { return (lifter.immediate(2) >> i & 1) + 2 * i; });
}

void pshufb(Lifter& lifter, u32) {
    ir::Builder& ir = lifter.ir();
    const Value table = read(lifter, 0);
    const Value indices = read(lifter, 1);
    const Value wrapping = is_mmx(lifter, 0) ? ir.vector(Op::VInterleaveLow, Lane::I64, table, table) : table;
    write(lifter, 0, ir.vector(Op::VLookup, Lane::I8, wrapping, indices));
}

void palignr(Lifter& lifter, u32) {
    const Value high = read(lifter, 0);
    Value low = read(lifter, 1);
    const bool mmx = is_mmx(lifter, 0);
    if (mmx) low = lifter.ir().vector(Op::VInterleaveLow, Lane::I64, low, high);
    const int shift = static_cast<u8>(lifter.immediate(2));
    write(lifter, 0,
          pick_lanes(low, high, 1, [&](int i) { return i + shift < (mmx ? 16 : 32) ? i + shift : kZeroLane; }));
}

enum Direction : u32 { kLeft, kRight };

void shift_bytes(Lifter& lifter, u32 direction) {
    const int count = static_cast<u8>(lifter.immediate(1));
    const Value vector = read(lifter, 0);
    write(lifter, 0, pick_lanes(vector, vector, 1, [&](int i) {
              const int from = direction == kLeft ? i - count : i + count;
              return from >= 0 && from < 16 ? from : kZeroLane;
          }));
}

void unpack(Lifter& lifter, u32 bits) {
    ir::Builder& ir = lifter.ir();
    const Variant variant = Variant::of(bits);
    const Value a = read(lifter, 0);
    const Value b = read(lifter, 1);
    if (!is_mmx(lifter, 0) || variant.op == Op::VInterleaveLow)
        return write(lifter, 0, ir.vector(variant.op, variant.lane, a, b));
    const Value both = ir.vector(Op::VInterleaveLow, variant.lane, a, b);
    write(lifter, 0, ir.vector(Op::VInterleaveHigh, Lane::I64, both, both));
}

void pack(Lifter& lifter, u32 bits) {
    const Variant variant = Variant::of(bits);
    Value a = read(lifter, 0);
    const Value b = read(lifter, 1);
    if (is_mmx(lifter, 0)) a = lifter.ir().vector(Op::VInterleaveLow, Lane::I64, a, b);
    write(lifter, 0, lifter.ir().vector(variant.op, variant.lane, a, b));
}

// The lanes double in width `option` times, each time taking zeros or their signs as the upper half.
template <bool kSigned>
void extend(Lifter& lifter, u32 bits) {
    ir::Builder& ir = lifter.ir();
    const Variant variant = Variant::of(bits);
    const Value zero = ir.constant(Vector{});
    Value vector = read(lifter, 1);
    for (unsigned step = 0; step < variant.option; ++step) {
        const auto lane = static_cast<Lane>(static_cast<unsigned>(variant.lane) + step);
        vector =
            ir.vector(Op::VInterleaveLow, lane, vector, kSigned ? ir.vector(Op::VGreater, lane, zero, vector) : zero);
    }
    write(lifter, 0, vector);
}

void blend_by_immediate(Lifter& lifter, u32 lane_bytes) {
    const Value a = read(lifter, 0);
    write(lifter, 0, blend(a, read(lifter, 1), lane_bytes, lifter.immediate(2)));
}

void blend_by_xmm0(Lifter& lifter, u32 bits) {
    ir::Builder& ir = lifter.ir();
    const Value a = read(lifter, 0);
    const Value b = read(lifter, 1);
    write(lifter, 0, ir.vector(Op::VBlend, Variant::of(bits).lane, a, b, ir.get(xmm_slot(0))));
}

void insertps(Lifter& lifter, u32) {
    const int control = static_cast<u8>(lifter.immediate(2));
    const int source = lifter.is_memory(1) ? 0 : control >> 6;
    rearrange(lifter, 4, [&](int i) {
        return control >> i & 1 ? kZeroLane : i == (control >> 4 & 3) ? 4 + source : i;
    });
}

constexpr auto kRows = std::to_array<Row>({
    {ZYDIS_MNEMONIC_MOVLHPS, fixed_shuffle, 0x0145},
    {ZYDIS_MNEMONIC_MOVHLPS, fixed_shuffle, 0x6723},
    {ZYDIS_MNEMONIC_MOVSLDUP, fixed_shuffle, 0x4466},
    {ZYDIS_MNEMONIC_MOVSHDUP, fixed_shuffle, 0x5577},
    {ZYDIS_MNEMONIC_MOVDDUP, fixed_shuffle, 0x4545},
    {ZYDIS_MNEMONIC_PSHUFD, permute, with(Lane::I32)},
    {ZYDIS_MNEMONIC_PSHUFW, permute, with(Lane::I16)},
    {ZYDIS_MNEMONIC_PSHUFLW, permute, with(Lane::I16)},
    {ZYDIS_MNEMONIC_PSHUFHW, permute, with(Lane::I16, 4)},
    {ZYDIS_MNEMONIC_SHUFPS, shufps},
    {ZYDIS_MNEMONIC_SHUFPD, shufpd},
    {ZYDIS_MNEMONIC_PSHUFB, pshufb},
    {ZYDIS_MNEMONIC_PALIGNR, palignr},
    {ZYDIS_MNEMONIC_PSLLDQ, shift_bytes, kLeft},
    {ZYDIS_MNEMONIC_PSRLDQ, shift_bytes, kRight},
    {ZYDIS_MNEMONIC_INSERTPS, insertps},

    {ZYDIS_MNEMONIC_PUNPCKLBW, unpack, with(Op::VInterleaveLow, Lane::I8)},
    {ZYDIS_MNEMONIC_PUNPCKLWD, unpack, with(Op::VInterleaveLow, Lane::I16)},
    {ZYDIS_MNEMONIC_PUNPCKLDQ, unpack, with(Op::VInterleaveLow, Lane::I32)},
    {ZYDIS_MNEMONIC_UNPCKLPS, unpack, with(Op::VInterleaveLow, Lane::I32)},
    {ZYDIS_MNEMONIC_PUNPCKLQDQ, unpack, with(Op::VInterleaveLow, Lane::I64)},
    {ZYDIS_MNEMONIC_UNPCKLPD, unpack, with(Op::VInterleaveLow, Lane::I64)},
    {ZYDIS_MNEMONIC_PUNPCKHBW, unpack, with(Op::VInterleaveHigh, Lane::I8)},
    {ZYDIS_MNEMONIC_PUNPCKHWD, unpack, with(Op::VInterleaveHigh, Lane::I16)},
    {ZYDIS_MNEMONIC_PUNPCKHDQ, unpack, with(Op::VInterleaveHigh, Lane::I32)},
    {ZYDIS_MNEMONIC_UNPCKHPS, unpack, with(Op::VInterleaveHigh, Lane::I32)},
    {ZYDIS_MNEMONIC_PUNPCKHQDQ, unpack, with(Op::VInterleaveHigh, Lane::I64)},
    {ZYDIS_MNEMONIC_UNPCKHPD, unpack, with(Op::VInterleaveHigh, Lane::I64)},
    {ZYDIS_MNEMONIC_PACKSSWB, pack, with(Op::VPackS, Lane::I16)},
    {ZYDIS_MNEMONIC_PACKSSDW, pack, with(Op::VPackS, Lane::I32)},
    {ZYDIS_MNEMONIC_PACKUSWB, pack, with(Op::VPackU, Lane::I16)},
    {ZYDIS_MNEMONIC_PACKUSDW, pack, with(Op::VPackU, Lane::I32)},

    {ZYDIS_MNEMONIC_PMOVSXBW, extend<true>, with(Lane::I8, 1)},
    {ZYDIS_MNEMONIC_PMOVSXBD, extend<true>, with(Lane::I8, 2)},
    {ZYDIS_MNEMONIC_PMOVSXBQ, extend<true>, with(Lane::I8, 3)},
    {ZYDIS_MNEMONIC_PMOVSXWD, extend<true>, with(Lane::I16, 1)},
    {ZYDIS_MNEMONIC_PMOVSXWQ, extend<true>, with(Lane::I16, 2)},
    {ZYDIS_MNEMONIC_PMOVSXDQ, extend<true>, with(Lane::I32, 1)},
    {ZYDIS_MNEMONIC_PMOVZXBW, extend<false>, with(Lane::I8, 1)},
    {ZYDIS_MNEMONIC_PMOVZXBD, extend<false>, with(Lane::I8, 2)},
    {ZYDIS_MNEMONIC_PMOVZXBQ, extend<false>, with(Lane::I8, 3)},
    {ZYDIS_MNEMONIC_PMOVZXWD, extend<false>, with(Lane::I16, 1)},
    {ZYDIS_MNEMONIC_PMOVZXWQ, extend<false>, with(Lane::I16, 2)},
    {ZYDIS_MNEMONIC_PMOVZXDQ, extend<false>, with(Lane::I32, 1)},

    {ZYDIS_MNEMONIC_PBLENDW, blend_by_immediate, 2},
    {ZYDIS_MNEMONIC_BLENDPS, blend_by_immediate, 4},
    {ZYDIS_MNEMONIC_BLENDPD, blend_by_immediate, 8},
    {ZYDIS_MNEMONIC_PBLENDVB, blend_by_xmm0, with(Lane::I8)},
    {ZYDIS_MNEMONIC_BLENDVPS, blend_by_xmm0, with(Lane::I32)},
    {ZYDIS_MNEMONIC_BLENDVPD, blend_by_xmm0, with(Lane::I64)},
});

}  // namespace

std::span<const Row> shuffle_rows() { return kRows; }

}  // namespace cpu::x86::simd

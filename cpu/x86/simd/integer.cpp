#include <algorithm>
#include <cstdlib>

#include "cpu/x86/simd/operands.hpp"

namespace cpu::x86::simd {
namespace {

void binary(Lifter& lifter, u32 bits) {
    const Variant variant = Variant::of(bits);
    const Value a = read(lifter, 0);
    write(lifter, 0, lifter.ir().vector(variant.op, variant.lane, a, read(lifter, 1)));
}

void unary(Lifter& lifter, u32 bits) {
    const Variant variant = Variant::of(bits);
    write(lifter, 0, lifter.ir().vector(variant.op, variant.lane, read(lifter, 1)));
}

void horizontal(Lifter& lifter, u32 bits) {
    const Variant variant = Variant::of(bits);
    const auto [even, odd] = read_pairs(lifter, variant.lane_bytes());
    write(lifter, 0, lifter.ir().vector(variant.op, variant.lane, even, odd));
}

void shift(Lifter& lifter, u32 bits) {
    ir::Builder& ir = lifter.ir();
    const Variant variant = Variant::of(bits);
    const Value vector = read(lifter, 0);
    const Value count = lifter.operand(1).type == ZYDIS_OPERAND_TYPE_IMMEDIATE
                            ? ir.constant(Type::I64, static_cast<u8>(lifter.immediate(1)))
                            : ir.extract(Lane::I64, read(lifter, 1), 0);
    write(lifter, 0, ir.vector(variant.op, variant.lane, vector, count));
}

void ptest(Lifter& lifter, u32) {
    ir::Builder& ir = lifter.ir();
    const Value a = read(lifter, 0);
    const Value b = read(lifter, 1);
    const auto flag_if_zero = [&](Op op, Flag flag) {
        return select(ir.vector(Op::VIsZero, Lane::I64, ir.vector(op, Lane::I64, a, b)), ir.constant(Type::I32, flag),
                      u64{0});
    };
    lifter.flags().set_explicit(flag_if_zero(Op::VAnd, kZero) | flag_if_zero(Op::VAndNot, kCarry));
}

u64 sums_of_differences(State& state, u64 control, u64, u64) {
    const auto a = std::bit_cast<std::array<u8, 16>>(state.scratch[0]);
    const auto b = std::bit_cast<std::array<u8, 16>>(state.scratch[1]);
    std::array<u16, 8> sums{};
    for (size_t i = 0; i < sums.size(); ++i) {
        for (size_t j = 0; j < 4; ++j) sums[i] += std::abs(a[(control & 4) + i + j] - b[(control & 3) * 4 + j]);
    }
    state.scratch[0] = std::bit_cast<Vector>(sums);
    return 0;
}

void mpsadbw(Lifter& lifter, u32) {
    ir::Builder& ir = lifter.ir();
    ir.put(ir::scratch_slot(0), read(lifter, 0));
    ir.put(ir::scratch_slot(1), read(lifter, 1));
    ir.helper(kHelper<sums_of_differences>, ir.constant(Type::I8, lifter.immediate(2)));
    write(lifter, 0, ir.get(ir::scratch_slot(0)));
}

u64 minimum_and_position(State& state, u64, u64, u64) {
    const auto words = std::bit_cast<std::array<u16, 8>>(state.scratch[0]);
    const auto* least = std::min_element(words.begin(), words.end());
    return static_cast<u64>(least - words.begin()) << 16 | *least;
}

void phminposuw(Lifter& lifter, u32) {
    ir::Builder& ir = lifter.ir();
    ir.put(ir::scratch_slot(0), read(lifter, 1));
    write(lifter, 0, ir.vector_from(ir.helper(kHelper<minimum_and_position>)));
}

constexpr auto kRows = std::to_array<Row>({
    {ZYDIS_MNEMONIC_PAND, binary, with(Op::VAnd, Lane::I64)},
    {ZYDIS_MNEMONIC_ANDPS, binary, with(Op::VAnd, Lane::I64)},
    {ZYDIS_MNEMONIC_ANDPD, binary, with(Op::VAnd, Lane::I64)},
    {ZYDIS_MNEMONIC_PANDN, binary, with(Op::VAndNot, Lane::I64)},
    {ZYDIS_MNEMONIC_ANDNPS, binary, with(Op::VAndNot, Lane::I64)},
    {ZYDIS_MNEMONIC_ANDNPD, binary, with(Op::VAndNot, Lane::I64)},
    {ZYDIS_MNEMONIC_POR, binary, with(Op::VOr, Lane::I64)},
    {ZYDIS_MNEMONIC_ORPS, binary, with(Op::VOr, Lane::I64)},
    {ZYDIS_MNEMONIC_ORPD, binary, with(Op::VOr, Lane::I64)},
    {ZYDIS_MNEMONIC_PXOR, binary, with(Op::VXor, Lane::I64)},
    {ZYDIS_MNEMONIC_XORPS, binary, with(Op::VXor, Lane::I64)},
    {ZYDIS_MNEMONIC_XORPD, binary, with(Op::VXor, Lane::I64)},
    {ZYDIS_MNEMONIC_PTEST, ptest},

    {ZYDIS_MNEMONIC_PADDB, binary, with(Op::VAdd, Lane::I8)},
    {ZYDIS_MNEMONIC_PADDW, binary, with(Op::VAdd, Lane::I16)},
    {ZYDIS_MNEMONIC_PADDD, binary, with(Op::VAdd, Lane::I32)},
    {ZYDIS_MNEMONIC_PADDQ, binary, with(Op::VAdd, Lane::I64)},
    {ZYDIS_MNEMONIC_PADDSB, binary, with(Op::VAddSatS, Lane::I8)},
    {ZYDIS_MNEMONIC_PADDSW, binary, with(Op::VAddSatS, Lane::I16)},
    {ZYDIS_MNEMONIC_PADDUSB, binary, with(Op::VAddSatU, Lane::I8)},
    {ZYDIS_MNEMONIC_PADDUSW, binary, with(Op::VAddSatU, Lane::I16)},
    {ZYDIS_MNEMONIC_PSUBB, binary, with(Op::VSub, Lane::I8)},
    {ZYDIS_MNEMONIC_PSUBW, binary, with(Op::VSub, Lane::I16)},
    {ZYDIS_MNEMONIC_PSUBD, binary, with(Op::VSub, Lane::I32)},
    {ZYDIS_MNEMONIC_PSUBQ, binary, with(Op::VSub, Lane::I64)},
    {ZYDIS_MNEMONIC_PSUBSB, binary, with(Op::VSubSatS, Lane::I8)},
    {ZYDIS_MNEMONIC_PSUBSW, binary, with(Op::VSubSatS, Lane::I16)},
    {ZYDIS_MNEMONIC_PSUBUSB, binary, with(Op::VSubSatU, Lane::I8)},
    {ZYDIS_MNEMONIC_PSUBUSW, binary, with(Op::VSubSatU, Lane::I16)},
    {ZYDIS_MNEMONIC_PHADDW, horizontal, with(Op::VAdd, Lane::I16)},
    {ZYDIS_MNEMONIC_PHADDD, horizontal, with(Op::VAdd, Lane::I32)},
    {ZYDIS_MNEMONIC_PHADDSW, horizontal, with(Op::VAddSatS, Lane::I16)},
    {ZYDIS_MNEMONIC_PHSUBW, horizontal, with(Op::VSub, Lane::I16)},
    {ZYDIS_MNEMONIC_PHSUBD, horizontal, with(Op::VSub, Lane::I32)},
    {ZYDIS_MNEMONIC_PHSUBSW, horizontal, with(Op::VSubSatS, Lane::I16)},
    {ZYDIS_MNEMONIC_PAVGB, binary, with(Op::VAverage, Lane::I8)},
    {ZYDIS_MNEMONIC_PAVGW, binary, with(Op::VAverage, Lane::I16)},
    {ZYDIS_MNEMONIC_PABSB, unary, with(Op::VAbs, Lane::I8)},
    {ZYDIS_MNEMONIC_PABSW, unary, with(Op::VAbs, Lane::I16)},
    {ZYDIS_MNEMONIC_PABSD, unary, with(Op::VAbs, Lane::I32)},
    {ZYDIS_MNEMONIC_PSIGNB, binary, with(Op::VSign, Lane::I8)},
    {ZYDIS_MNEMONIC_PSIGNW, binary, with(Op::VSign, Lane::I16)},
    {ZYDIS_MNEMONIC_PSIGND, binary, with(Op::VSign, Lane::I32)},

    {ZYDIS_MNEMONIC_PMINSB, binary, with(Op::VMinS, Lane::I8)},
    {ZYDIS_MNEMONIC_PMINSW, binary, with(Op::VMinS, Lane::I16)},
    {ZYDIS_MNEMONIC_PMINSD, binary, with(Op::VMinS, Lane::I32)},
    {ZYDIS_MNEMONIC_PMINUB, binary, with(Op::VMinU, Lane::I8)},
    {ZYDIS_MNEMONIC_PMINUW, binary, with(Op::VMinU, Lane::I16)},
    {ZYDIS_MNEMONIC_PMINUD, binary, with(Op::VMinU, Lane::I32)},
    {ZYDIS_MNEMONIC_PMAXSB, binary, with(Op::VMaxS, Lane::I8)},
    {ZYDIS_MNEMONIC_PMAXSW, binary, with(Op::VMaxS, Lane::I16)},
    {ZYDIS_MNEMONIC_PMAXSD, binary, with(Op::VMaxS, Lane::I32)},
    {ZYDIS_MNEMONIC_PMAXUB, binary, with(Op::VMaxU, Lane::I8)},
    {ZYDIS_MNEMONIC_PMAXUW, binary, with(Op::VMaxU, Lane::I16)},
    {ZYDIS_MNEMONIC_PMAXUD, binary, with(Op::VMaxU, Lane::I32)},
    {ZYDIS_MNEMONIC_PCMPEQB, binary, with(Op::VEqual, Lane::I8)},
    {ZYDIS_MNEMONIC_PCMPEQW, binary, with(Op::VEqual, Lane::I16)},
    {ZYDIS_MNEMONIC_PCMPEQD, binary, with(Op::VEqual, Lane::I32)},
    {ZYDIS_MNEMONIC_PCMPEQQ, binary, with(Op::VEqual, Lane::I64)},
    {ZYDIS_MNEMONIC_PCMPGTB, binary, with(Op::VGreater, Lane::I8)},
    {ZYDIS_MNEMONIC_PCMPGTW, binary, with(Op::VGreater, Lane::I16)},
    {ZYDIS_MNEMONIC_PCMPGTD, binary, with(Op::VGreater, Lane::I32)},
    {ZYDIS_MNEMONIC_PCMPGTQ, binary, with(Op::VGreater, Lane::I64)},
    {ZYDIS_MNEMONIC_PHMINPOSUW, phminposuw},

    {ZYDIS_MNEMONIC_PMULLW, binary, with(Op::VMul, Lane::I16)},
    {ZYDIS_MNEMONIC_PMULLD, binary, with(Op::VMul, Lane::I32)},
    {ZYDIS_MNEMONIC_PMULHW, binary, with(Op::VMulHighS, Lane::I16)},
    {ZYDIS_MNEMONIC_PMULHUW, binary, with(Op::VMulHighU, Lane::I16)},
    {ZYDIS_MNEMONIC_PMULHRSW, binary, with(Op::VMulHighRound, Lane::I16)},
    {ZYDIS_MNEMONIC_PMULDQ, binary, with(Op::VMulEvenS, Lane::I32)},
    {ZYDIS_MNEMONIC_PMULUDQ, binary, with(Op::VMulEvenU, Lane::I32)},
    {ZYDIS_MNEMONIC_PMADDUBSW, binary, with(Op::VMulAddPairs, Lane::I8)},
    {ZYDIS_MNEMONIC_PMADDWD, binary, with(Op::VMulAddPairs, Lane::I16)},
    {ZYDIS_MNEMONIC_PSADBW, binary, with(Op::VSumAbsDiff, Lane::I8)},
    {ZYDIS_MNEMONIC_MPSADBW, mpsadbw},

    {ZYDIS_MNEMONIC_PSLLW, shift, with(Op::VShl, Lane::I16)},
    {ZYDIS_MNEMONIC_PSLLD, shift, with(Op::VShl, Lane::I32)},
    {ZYDIS_MNEMONIC_PSLLQ, shift, with(Op::VShl, Lane::I64)},
    {ZYDIS_MNEMONIC_PSRLW, shift, with(Op::VShr, Lane::I16)},
    {ZYDIS_MNEMONIC_PSRLD, shift, with(Op::VShr, Lane::I32)},
    {ZYDIS_MNEMONIC_PSRLQ, shift, with(Op::VShr, Lane::I64)},
    {ZYDIS_MNEMONIC_PSRAW, shift, with(Op::VSar, Lane::I16)},
    {ZYDIS_MNEMONIC_PSRAD, shift, with(Op::VSar, Lane::I32)},
});

}  // namespace

std::span<const Row> integer_rows() { return kRows; }

}  // namespace cpu::x86::simd

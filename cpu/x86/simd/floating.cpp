#include "cpu/float/approximate.hpp"
#include "cpu/x86/simd/operands.hpp"

namespace cpu::x86::simd {
namespace {

enum Option : u8 { kPacked = 0, kScalar = 1, kTruncates = 2, kSignals = 4 };

ir::FloatForm form_of(Variant variant) {
    return {.scalar = (variant.option & kScalar) != 0,
            .truncate = (variant.option & kTruncates) != 0,
            .signals = (variant.option & kSignals) != 0};
}

void arithmetic(Lifter& lifter, u32 bits) {
    const Variant variant = Variant::of(bits);
    ir::FloatForm form = form_of(variant);
    if (variant.op == Op::FCompare) form.immediate = lifter.immediate(2) & 7;
    if (variant.op == Op::FRound) form.immediate = lifter.immediate(2) & 15;
    const Value b = read(lifter, 1);
    const bool ignores_a = !form.scalar && (variant.op == Op::FSqrt || variant.op == Op::FRound);
    write(lifter, 0, lifter.ir().floating(variant.op, variant.lane, form, ignores_a ? b : read(lifter, 0), b));
}

void horizontal(Lifter& lifter, u32 bits) {
    const Variant variant = Variant::of(bits);
    const auto [even, odd] = read_pairs(lifter, variant.lane_bytes());
    write(lifter, 0, lifter.ir().floating(variant.op, variant.lane, {.scalar = false}, even, odd));
}

// One addition, so that all lanes trap together. The even lanes of the source change sign first, unless they are NaNs.
void add_and_subtract(Lifter& lifter, u32 bits) {
    ir::Builder& ir = lifter.ir();
    const Lane lane = Variant::of(bits).lane;
    const bool single = lane == Lane::F32;
    const u64 magnitudes = single ? 0x7fff'ffff'7fff'ffff : low_bits(63);
    const u64 infinities = single ? 0x7f80'0000'7f80'0000 : 0x7ff0'0000'0000'0000;
    const Vector even_signs = single ? Vector{0x8000'0000, 0x8000'0000} : Vector{~magnitudes, 0};

    const Value b = read(lifter, 1);
    const Value magnitude = ir.vector(Op::VAnd, Lane::I64, b, ir.constant({magnitudes, magnitudes}));
    const Value nans =
        ir.vector(Op::VGreater, single ? Lane::I32 : Lane::I64, magnitude, ir.constant({infinities, infinities}));
    const Value addend =
        ir.vector(Op::VXor, Lane::I64, b, ir.vector(Op::VAndNot, Lane::I64, nans, ir.constant(even_signs)));
    write(lifter, 0, ir.floating(Op::FAdd, lane, {.scalar = false}, read(lifter, 0), addend));
}

// The manual has each step round and raise exceptions by itself.
void dot_product(Lifter& lifter, u32 bits) {
    ir::Builder& ir = lifter.ir();
    const Variant variant = Variant::of(bits);
    const unsigned size = variant.lane_bytes();
    const Value a = keep_lanes(read(lifter, 0), size, lifter.immediate(2) >> 4);
    const Value b = keep_lanes(read(lifter, 1), size, lifter.immediate(2) >> 4);
    Value sum = ir.floating(Op::FMul, variant.lane, {.scalar = false}, a, b);
    for (unsigned distance = 1; distance * size < 16; distance *= 2) {
        const Value neighbours = pick_lanes(sum, sum, size, [&](unsigned i) { return i ^ distance; });
        sum = ir.floating(Op::FAdd, variant.lane, {.scalar = false}, sum, neighbours);
    }
    write(lifter, 0, keep_lanes(sum, size, lifter.immediate(2)));
}

void compare_to_flags(Lifter& lifter, u32 bits) {
    const Variant variant = Variant::of(bits);
    const Value a = read(lifter, 0);
    lifter.flags().set_explicit(lifter.ir().floating(Op::FOrder, variant.lane, form_of(variant), a, read(lifter, 1)));
}

template <u32 (*kEstimate)(u32)>
u64 estimate_lanes(State& state, u64 count, u64, u64) {
    auto lanes = std::bit_cast<std::array<u32, 4>>(state.scratch[0]);
    for (size_t i = 0; i < count; ++i) lanes[i] = kEstimate(lanes[i]);
    state.scratch[0] = std::bit_cast<Vector>(lanes);
    return 0;
}

template <u32 (*kEstimate)(u32)>
void estimate(Lifter& lifter, u32 option) {
    ir::Builder& ir = lifter.ir();
    const Value source = read(lifter, 1);
    ir.put(ir::scratch_slot(0), option == kScalar ? blend(read(lifter, 0), source, 4, 1) : source);
    ir.helper(kHelper<estimate_lanes<kEstimate>>, ir.constant(Type::I32, option == kScalar ? 1 : 4));
    write(lifter, 0, ir.get(ir::scratch_slot(0)));
}

template <Lane kFrom>
Value converted(Lifter& lifter, Variant variant) {
    ir::FloatForm form = form_of(variant);
    form.from = kFrom;
    Value source = read(lifter, 1);
    if (kFrom == Lane::F32 && is_mmx(lifter, 0)) source = keep_lanes(source, 8, 1);  // the others must raise nothing
    return lifter.ir().floating(Op::FConvert, variant.lane, form, form.scalar ? read(lifter, 0) : source, source);
}

template <Lane kFrom>
void convert(Lifter& lifter, u32 bits) {
    write(lifter, 0, converted<kFrom>(lifter, Variant::of(bits)));
}

void cvtpi2ps(Lifter& lifter, u32) {
    write(lifter, 0, blend(read(lifter, 0), converted<Lane::I32>(lifter, {.lane = Lane::F32}), 8, 1));
}

void from_integer(Lifter& lifter, u32 bits) {
    write(lifter, 0, lifter.ir().floating(Op::FFromInt, Variant::of(bits).lane, {}, read(lifter, 0), lifter.read(1)));
}

void to_integer(Lifter& lifter, u32 bits) {
    const Variant variant = Variant::of(bits);
    const Type type = ir::type_of_width(lifter.operand(0).size);
    lifter.write(0, lifter.ir().floating(Op::FToInt, variant.lane, form_of(variant), read(lifter, 1), {}, type));
}

constexpr auto kRows = std::to_array<Row>({
    {ZYDIS_MNEMONIC_ADDPS, arithmetic, with(Op::FAdd, Lane::F32, kPacked)},
    {ZYDIS_MNEMONIC_ADDPD, arithmetic, with(Op::FAdd, Lane::F64, kPacked)},
    {ZYDIS_MNEMONIC_ADDSS, arithmetic, with(Op::FAdd, Lane::F32, kScalar)},
    {ZYDIS_MNEMONIC_ADDSD, arithmetic, with(Op::FAdd, Lane::F64, kScalar)},
    {ZYDIS_MNEMONIC_SUBPS, arithmetic, with(Op::FSub, Lane::F32, kPacked)},
    {ZYDIS_MNEMONIC_SUBPD, arithmetic, with(Op::FSub, Lane::F64, kPacked)},
    {ZYDIS_MNEMONIC_SUBSS, arithmetic, with(Op::FSub, Lane::F32, kScalar)},
    {ZYDIS_MNEMONIC_SUBSD, arithmetic, with(Op::FSub, Lane::F64, kScalar)},
    {ZYDIS_MNEMONIC_MULPS, arithmetic, with(Op::FMul, Lane::F32, kPacked)},
    {ZYDIS_MNEMONIC_MULPD, arithmetic, with(Op::FMul, Lane::F64, kPacked)},
    {ZYDIS_MNEMONIC_MULSS, arithmetic, with(Op::FMul, Lane::F32, kScalar)},
    {ZYDIS_MNEMONIC_MULSD, arithmetic, with(Op::FMul, Lane::F64, kScalar)},
    {ZYDIS_MNEMONIC_DIVPS, arithmetic, with(Op::FDiv, Lane::F32, kPacked)},
    {ZYDIS_MNEMONIC_DIVPD, arithmetic, with(Op::FDiv, Lane::F64, kPacked)},
    {ZYDIS_MNEMONIC_DIVSS, arithmetic, with(Op::FDiv, Lane::F32, kScalar)},
    {ZYDIS_MNEMONIC_DIVSD, arithmetic, with(Op::FDiv, Lane::F64, kScalar)},
    {ZYDIS_MNEMONIC_MINPS, arithmetic, with(Op::FMin, Lane::F32, kPacked)},
    {ZYDIS_MNEMONIC_MINPD, arithmetic, with(Op::FMin, Lane::F64, kPacked)},
    {ZYDIS_MNEMONIC_MINSS, arithmetic, with(Op::FMin, Lane::F32, kScalar)},
    {ZYDIS_MNEMONIC_MINSD, arithmetic, with(Op::FMin, Lane::F64, kScalar)},
    {ZYDIS_MNEMONIC_MAXPS, arithmetic, with(Op::FMax, Lane::F32, kPacked)},
    {ZYDIS_MNEMONIC_MAXPD, arithmetic, with(Op::FMax, Lane::F64, kPacked)},
    {ZYDIS_MNEMONIC_MAXSS, arithmetic, with(Op::FMax, Lane::F32, kScalar)},
    {ZYDIS_MNEMONIC_MAXSD, arithmetic, with(Op::FMax, Lane::F64, kScalar)},
    {ZYDIS_MNEMONIC_SQRTPS, arithmetic, with(Op::FSqrt, Lane::F32, kPacked)},
    {ZYDIS_MNEMONIC_SQRTPD, arithmetic, with(Op::FSqrt, Lane::F64, kPacked)},
    {ZYDIS_MNEMONIC_SQRTSS, arithmetic, with(Op::FSqrt, Lane::F32, kScalar)},
    {ZYDIS_MNEMONIC_SQRTSD, arithmetic, with(Op::FSqrt, Lane::F64, kScalar)},
    {ZYDIS_MNEMONIC_ROUNDPS, arithmetic, with(Op::FRound, Lane::F32, kPacked)},
    {ZYDIS_MNEMONIC_ROUNDPD, arithmetic, with(Op::FRound, Lane::F64, kPacked)},
    {ZYDIS_MNEMONIC_ROUNDSS, arithmetic, with(Op::FRound, Lane::F32, kScalar)},
    {ZYDIS_MNEMONIC_ROUNDSD, arithmetic, with(Op::FRound, Lane::F64, kScalar)},
    {ZYDIS_MNEMONIC_CMPPS, arithmetic, with(Op::FCompare, Lane::F32, kPacked)},
    {ZYDIS_MNEMONIC_CMPPD, arithmetic, with(Op::FCompare, Lane::F64, kPacked)},
    {ZYDIS_MNEMONIC_CMPSS, arithmetic, with(Op::FCompare, Lane::F32, kScalar)},
    {ZYDIS_MNEMONIC_CMPSD, arithmetic, with(Op::FCompare, Lane::F64, kScalar)},

    {ZYDIS_MNEMONIC_HADDPS, horizontal, with(Op::FAdd, Lane::F32, kPacked)},
    {ZYDIS_MNEMONIC_HADDPD, horizontal, with(Op::FAdd, Lane::F64, kPacked)},
    {ZYDIS_MNEMONIC_HSUBPS, horizontal, with(Op::FSub, Lane::F32, kPacked)},
    {ZYDIS_MNEMONIC_HSUBPD, horizontal, with(Op::FSub, Lane::F64, kPacked)},
    {ZYDIS_MNEMONIC_ADDSUBPS, add_and_subtract, with(Lane::F32)},
    {ZYDIS_MNEMONIC_ADDSUBPD, add_and_subtract, with(Lane::F64)},
    {ZYDIS_MNEMONIC_DPPS, dot_product, with(Lane::F32)},
    {ZYDIS_MNEMONIC_DPPD, dot_product, with(Lane::F64)},
    {ZYDIS_MNEMONIC_COMISS, compare_to_flags, with(Lane::F32, kScalar | kSignals)},
    {ZYDIS_MNEMONIC_COMISD, compare_to_flags, with(Lane::F64, kScalar | kSignals)},
    {ZYDIS_MNEMONIC_UCOMISS, compare_to_flags, with(Lane::F32, kScalar)},
    {ZYDIS_MNEMONIC_UCOMISD, compare_to_flags, with(Lane::F64, kScalar)},
    {ZYDIS_MNEMONIC_RCPPS, estimate<fp::approximate_reciprocal>, kPacked},
    {ZYDIS_MNEMONIC_RCPSS, estimate<fp::approximate_reciprocal>, kScalar},
    {ZYDIS_MNEMONIC_RSQRTPS, estimate<fp::approximate_reciprocal_root>, kPacked},
    {ZYDIS_MNEMONIC_RSQRTSS, estimate<fp::approximate_reciprocal_root>, kScalar},

    {ZYDIS_MNEMONIC_CVTSS2SD, convert<Lane::F32>, with(Lane::F64, kScalar)},
    {ZYDIS_MNEMONIC_CVTSD2SS, convert<Lane::F64>, with(Lane::F32, kScalar)},
    {ZYDIS_MNEMONIC_CVTPS2PD, convert<Lane::F32>, with(Lane::F64)},
    {ZYDIS_MNEMONIC_CVTPD2PS, convert<Lane::F64>, with(Lane::F32)},
    {ZYDIS_MNEMONIC_CVTDQ2PS, convert<Lane::I32>, with(Lane::F32)},
    {ZYDIS_MNEMONIC_CVTDQ2PD, convert<Lane::I32>, with(Lane::F64)},
    {ZYDIS_MNEMONIC_CVTPI2PD, convert<Lane::I32>, with(Lane::F64)},
    {ZYDIS_MNEMONIC_CVTPI2PS, cvtpi2ps},
    {ZYDIS_MNEMONIC_CVTPS2DQ, convert<Lane::F32>, with(Lane::I32)},
    {ZYDIS_MNEMONIC_CVTPS2PI, convert<Lane::F32>, with(Lane::I32)},
    {ZYDIS_MNEMONIC_CVTPD2DQ, convert<Lane::F64>, with(Lane::I32)},
    {ZYDIS_MNEMONIC_CVTPD2PI, convert<Lane::F64>, with(Lane::I32)},
    {ZYDIS_MNEMONIC_CVTTPS2DQ, convert<Lane::F32>, with(Lane::I32, kTruncates)},
    {ZYDIS_MNEMONIC_CVTTPS2PI, convert<Lane::F32>, with(Lane::I32, kTruncates)},
    {ZYDIS_MNEMONIC_CVTTPD2DQ, convert<Lane::F64>, with(Lane::I32, kTruncates)},
    {ZYDIS_MNEMONIC_CVTTPD2PI, convert<Lane::F64>, with(Lane::I32, kTruncates)},
    {ZYDIS_MNEMONIC_CVTSI2SS, from_integer, with(Lane::F32)},
    {ZYDIS_MNEMONIC_CVTSI2SD, from_integer, with(Lane::F64)},
    {ZYDIS_MNEMONIC_CVTSS2SI, to_integer, with(Lane::F32, kScalar)},
    {ZYDIS_MNEMONIC_CVTSD2SI, to_integer, with(Lane::F64, kScalar)},
    {ZYDIS_MNEMONIC_CVTTSS2SI, to_integer, with(Lane::F32, kScalar | kTruncates)},
    {ZYDIS_MNEMONIC_CVTTSD2SI, to_integer, with(Lane::F64, kScalar | kTruncates)},
});

}  // namespace

std::span<const Row> floating_rows() { return kRows; }

}  // namespace cpu::x86::simd

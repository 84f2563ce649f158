#include "cpu/x86/simd/operands.hpp"
#include "cpu/x86/x87/lifting.hpp"

namespace cpu::x86::simd {
namespace {

void move(Lifter& lifter, u32 alignment) {
    write(lifter, 0, read(lifter, 1, static_cast<Alignment>(alignment)), static_cast<Alignment>(alignment));
}

void move_quadword(Lifter& lifter, u32) {
    const Value source = read(lifter, 1);
    const bool from_xmm = ZydisRegisterGetClass(lifter.operand(1).reg.value) == ZYDIS_REGCLASS_XMM;
    write(lifter, 0, !lifter.is_memory(1) && from_xmm && !lifter.is_memory(0) ? keep_lanes(source, 8, 1) : source);
}

// Between registers the other lanes stay; a load clears them.
void move_scalar(Lifter& lifter, u32 lane_bytes) {
    const Value source = read(lifter, 1);
    const bool merges = !lifter.is_memory(0) && !lifter.is_memory(1);
    write(lifter, 0, merges ? blend(read(lifter, 0), source, lane_bytes, 1) : source);
}

void move_half(Lifter& lifter, u32 half) {
    if (lifter.is_memory(0)) return lifter.write(0, lifter.ir().extract(Lane::I64, read(lifter, 1), half));
    write(lifter, 0, lifter.ir().insert(Lane::I64, read(lifter, 0), half, lifter.read(1)));
}

void move_integer(Lifter& lifter, u32) { lifter.write(0, lifter.read(1)); }

unsigned lane_index(const Lifter& lifter, unsigned vector_operand, Variant variant) {
    return lifter.immediate(2) % ((is_mmx(lifter, vector_operand) ? 8 : 16) / variant.lane_bytes());
}

// A register takes the integer with zeros above it.
void write_integer(Lifter& lifter, Value integer) {
    lifter.write(0, zext(ir::type_of_width(lifter.operand(0).size), integer));
}

void extract(Lifter& lifter, u32 bits) {
    const Variant variant = Variant::of(bits);
    write_integer(lifter, lifter.ir().extract(variant.lane, read(lifter, 1), lane_index(lifter, 1, variant)));
}

void insert(Lifter& lifter, u32 bits) {
    const Variant variant = Variant::of(bits);
    const Value old = read(lifter, 0);
    write(lifter, 0, lifter.ir().insert(variant.lane, old, lane_index(lifter, 0, variant), lifter.read(1)));
}

void signs(Lifter& lifter, u32 bits) {
    write_integer(lifter, lifter.ir().vector(Op::VSigns, Variant::of(bits).lane, read(lifter, 1)));
}

// Bytes that the mask leaves out are written back unchanged. The manual lets them fault too.
void masked_move(Lifter& lifter, u32) {
    ir::Builder& ir = lifter.ir();
    const Value source = read(lifter, 0);
    const Value mask = read(lifter, 1);
    const Value address = lifter.linear(lifter.operand(2).mem.segment, lifter.get(kRdi, lifter.address_type()));
    const bool mmx = is_mmx(lifter, 0);
    const Value old = mmx ? ir.vector_from(ir.load(Type::I64, address)) : ir.load(Type::V128, address);
    const Value merged = ir.vector(Op::VBlend, Lane::I8, old, source, mask);
    ir.store(address, mmx ? ir.extract(Lane::I64, merged, 0) : merged);
}

void leave_mmx_state(Lifter& lifter, u32) {
    x87::wait(lifter);
    lifter.ir().put(x87::kTopSlot, u64{0});
    lifter.ir().put(x87::kValidSlot, u64{0});
}

constexpr auto kRows = std::to_array<Row>({
    {ZYDIS_MNEMONIC_MOVAPS, move, kAligned},
    {ZYDIS_MNEMONIC_MOVAPD, move, kAligned},
    {ZYDIS_MNEMONIC_MOVDQA, move, kAligned},
    {ZYDIS_MNEMONIC_MOVNTPS, move, kAligned},
    {ZYDIS_MNEMONIC_MOVNTPD, move, kAligned},
    {ZYDIS_MNEMONIC_MOVNTDQ, move, kAligned},
    {ZYDIS_MNEMONIC_MOVNTDQA, move, kAligned},
    {ZYDIS_MNEMONIC_MOVUPS, move, kUnaligned},
    {ZYDIS_MNEMONIC_MOVUPD, move, kUnaligned},
    {ZYDIS_MNEMONIC_MOVDQU, move, kUnaligned},
    {ZYDIS_MNEMONIC_LDDQU, move, kUnaligned},
    {ZYDIS_MNEMONIC_MOVD, move},
    {ZYDIS_MNEMONIC_MOVNTQ, move},
    {ZYDIS_MNEMONIC_MOVQ2DQ, move},
    {ZYDIS_MNEMONIC_MOVDQ2Q, move},
    {ZYDIS_MNEMONIC_MOVQ, move_quadword},
    {ZYDIS_MNEMONIC_MOVSS, move_scalar, 4},
    {ZYDIS_MNEMONIC_MOVSD, move_scalar, 8},
    {ZYDIS_MNEMONIC_MOVLPS, move_half, 0},
    {ZYDIS_MNEMONIC_MOVLPD, move_half, 0},
    {ZYDIS_MNEMONIC_MOVHPS, move_half, 1},
    {ZYDIS_MNEMONIC_MOVHPD, move_half, 1},
    {ZYDIS_MNEMONIC_MOVNTI, move_integer},
    {ZYDIS_MNEMONIC_MASKMOVQ, masked_move},
    {ZYDIS_MNEMONIC_MASKMOVDQU, masked_move},
    {ZYDIS_MNEMONIC_EMMS, leave_mmx_state},

    {ZYDIS_MNEMONIC_PEXTRB, extract, with(Lane::I8)},
    {ZYDIS_MNEMONIC_PEXTRW, extract, with(Lane::I16)},
    {ZYDIS_MNEMONIC_PEXTRD, extract, with(Lane::I32)},
    {ZYDIS_MNEMONIC_PEXTRQ, extract, with(Lane::I64)},
    {ZYDIS_MNEMONIC_EXTRACTPS, extract, with(Lane::I32)},
    {ZYDIS_MNEMONIC_PINSRB, insert, with(Lane::I8)},
    {ZYDIS_MNEMONIC_PINSRW, insert, with(Lane::I16)},
    {ZYDIS_MNEMONIC_PINSRD, insert, with(Lane::I32)},
    {ZYDIS_MNEMONIC_PINSRQ, insert, with(Lane::I64)},
    {ZYDIS_MNEMONIC_PMOVMSKB, signs, with(Lane::I8)},
    {ZYDIS_MNEMONIC_MOVMSKPS, signs, with(Lane::I32)},
    {ZYDIS_MNEMONIC_MOVMSKPD, signs, with(Lane::I64)},
});

}  // namespace

std::span<const Row> move_rows() { return kRows; }

}  // namespace cpu::x86::simd

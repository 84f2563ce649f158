#include "cpu/x86/simd/operands.hpp"

#include "cpu/x86/x87/lifting.hpp"

namespace cpu::x86 {

std::vector<Row> simd_rows() {
    std::vector<Row> rows;
    for (const auto family :
         {simd::move_rows(), simd::shuffle_rows(), simd::integer_rows(), simd::floating_rows(), simd::text_rows()}) {
        rows.insert(rows.end(), family.begin(), family.end());
    }
    return rows;
}

namespace simd {
namespace {

bool is_in(const Lifter& lifter, unsigned operand, ZydisRegisterClass kind) {
    const ZydisDecodedOperand& decoded = lifter.operand(operand);
    return decoded.type == ZYDIS_OPERAND_TYPE_REGISTER && ZydisRegisterGetClass(decoded.reg.value) == kind;
}

unsigned number(const Lifter& lifter, unsigned operand) {
    return ZydisRegisterGetId(lifter.operand(operand).reg.value);
}

ir::Slot mmx_slot(unsigned index, size_t part) {
    return x87::slot(offsetof(X87, physical) + index * sizeof(X87::Register) + part, Type::I64);
}

void enter_mmx_state(Lifter& lifter) {
    lifter.ir().put(x87::kTopSlot, u64{0});
    lifter.ir().put(x87::kValidSlot, 0xff);
}

}  // namespace

bool is_mmx(const Lifter& lifter, unsigned operand) { return is_in(lifter, operand, ZYDIS_REGCLASS_MMX); }

void require_aligned(Lifter& lifter, unsigned operand) {
    lifter.ir().trap_if(any_of(lifter.address_of(operand), 15),
                        {.trap = Trap::GeneralProtection, .detail = "the address is not a multiple of 16"});
}

Value read(Lifter& lifter, unsigned operand, Alignment alignment) {
    ir::Builder& ir = lifter.ir();
    if (is_mmx(lifter, 0) || is_mmx(lifter, operand)) x87::wait(lifter);  // before any other fault
    if (is_in(lifter, operand, ZYDIS_REGCLASS_XMM)) return ir.get(xmm_slot(number(lifter, operand)));
    if (is_mmx(lifter, operand)) {
        enter_mmx_state(lifter);
        return ir.vector_from(ir.get(mmx_slot(number(lifter, operand), offsetof(X87::Register, significand))));
    }

    if (lifter.operand(operand).size < 128) return ir.vector_from(lifter.read(operand));
    if (alignment == kAligned) require_aligned(lifter, operand);
    return ir.load(Type::V128, lifter.address_of(operand), lifter.access_flags(operand));
}

void write(Lifter& lifter, unsigned operand, Value vector, Alignment alignment) {
    ir::Builder& ir = lifter.ir();
    const unsigned bits = lifter.operand(operand).size;
    if (is_in(lifter, operand, ZYDIS_REGCLASS_XMM)) {
        ir.put(xmm_slot(number(lifter, operand)), vector);
    } else if (is_mmx(lifter, operand)) {
        enter_mmx_state(lifter);
        ir.put(mmx_slot(number(lifter, operand), offsetof(X87::Register, significand)),
               ir.extract(Lane::I64, vector, 0));
        ir.put(mmx_slot(number(lifter, operand), offsetof(X87::Register, sign_exponent)), 0xffff);
    } else if (bits < 128) {
        lifter.write(operand, ir.extract(bits == 64 ? Lane::I64 : Lane::I32, vector, 0));
    } else {
        if (alignment == kAligned) require_aligned(lifter, operand);
        ir.store(lifter.address_of(operand), vector, lifter.access_flags(operand));
    }
}

Value blend(Value a, Value b, unsigned lane_bytes, u64 mask) {
    return pick_lanes(a, b, lane_bytes, [&](unsigned i) { return mask >> i & 1 ? i + 16 / lane_bytes : i; });
}

Value keep_lanes(Value vector, unsigned lane_bytes, u64 mask) {
    return pick_lanes(vector, vector, lane_bytes, [&](int i) { return mask >> i & 1 ? i : kZeroLane; });
}

std::pair<Value, Value> read_pairs(Lifter& lifter, unsigned lane_bytes) {
    Value a = read(lifter, 0);
    const Value b = read(lifter, 1);
    if (is_mmx(lifter, 0)) a = lifter.ir().vector(Op::VInterleaveLow, Lane::I64, a, b);
    const Value even = pick_lanes(a, b, lane_bytes, [](unsigned i) { return 2 * i; });
    return {even, pick_lanes(a, b, lane_bytes, [](unsigned i) { return 2 * i + 1; })};
}

}  // namespace simd
}  // namespace cpu::x86

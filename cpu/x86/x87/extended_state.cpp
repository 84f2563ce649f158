// xsave and xrstor, which move the components that edx:eax asks for, and fxsave and fxrstor, which always move two.
#include "cpu/x86/x87/image.hpp"
#include "cpu/x86/x87/lifting.hpp"
#include "cpu/x86/xsave.hpp"

namespace cpu::x86::x87 {
namespace {

using namespace xsave;

constexpr ir::Slot kInstructionPointerSlot = slot(offsetof(X87, instruction_pointer), Type::I64);
constexpr ir::Slot kDataPointerSlot = slot(offsetof(X87, data_pointer), Type::I64);

constexpr ir::Helper kInUse{[](State& state, u64 count, u64, u64) { return components_in_use(state, count); },
                            ir::Helper::Effect::Reads, offsetof(Registers, xmm), sizeof(Registers), true};

u64 get_header(State& state, u64, u64, u64) { return read_fxsave_header(registers(state).x87); }

u64 set_header(State& state, u64 header, u64 instruction_pointer, u64 data_pointer) {
    X87& x87 = registers(state).x87;
    write_fxsave_header(x87, header);
    x87.instruction_pointer = instruction_pointer;
    x87.data_pointer = data_pointer;
    return 0;
}

Value choose(Value condition, Value a, Value b) {
    if (const auto certain = condition.constant()) return *certain != 0 ? a : b;
    if (a.type != Type::V128) return select(condition, a, b);
    ir::Builder& ir = *condition.builder;
    const Value half = sext(Type::I64, condition);
    return ir.vector(ir::Op::VBlend, ir::Lane::I8, b, a, ir.insert(ir::Lane::I64, ir.vector_from(half), 1, half));
}

// The memory operand. The IR has no conditional access, so one that is not wanted goes to the header, which the xsave
// family always touches. A store puts back what was there.
class Area {
public:
    Area(Lifter& lifter, unsigned alignment, std::string_view complaint)
        : ir_(lifter.ir()), base_(lifter.address_of(0)), flags_(lifter.access_flags(0)) {
        ir_.trap_if(any_of(base_, alignment - 1), {.trap = Trap::GeneralProtection, .detail = complaint});
    }

    Value load(Type type, unsigned offset) { return ir_.load(type, base_ + offset, flags_); }
    void store(unsigned offset, Value value) { ir_.store(base_ + offset, value, flags_); }

    void probe(unsigned offset) { ir_.probe(base_ + offset, flags_); }

    Value load_if(Value wanted, Type type, unsigned offset) { return ir_.load(type, place(wanted, offset), flags_); }
    void store_if(Value wanted, unsigned offset, Value value) {
        if (header_) value = choose(wanted, value, value.type == Type::V128 ? header_ : present_);
        ir_.store(place(wanted, offset), value, flags_);
    }

    // Before the first store that may not be wanted. Gives the components that are present.
    Value read_header() {
        header_ = ir_.load(Type::V128, base_ + kHeader, flags_ | ir::Inst::kForStore);
        return present_ = ir_.extract(ir::Lane::I64, header_, 0);
    }

private:
    Value place(Value wanted, unsigned offset) {
        return base_ + choose(wanted, ir_.constant(base_.type, offset), ir_.constant(base_.type, kHeader));
    }

    ir::Builder& ir_;
    Value base_;
    u8 flags_;
    Value header_, present_;
};

Area fxsave_area(Lifter& lifter) { return {lifter, 16, "the address is not a multiple of 16"}; }
Area xsave_area(Lifter& lifter) { return {lifter, 64, "the address is not a multiple of 64"}; }

unsigned vector_count(const Lifter& lifter) { return lifter.long_mode() ? 16 : 8; }
Type pointer_type(const Lifter& lifter) { return lifter.instruction().raw.rex.W != 0 ? Type::I64 : Type::I32; }
Value requested(Lifter& lifter) { return zext(Type::I64, lifter.get(kRax, Type::I32) & kAll); }

void save(Lifter& lifter, Area& area, Value components, Value saves_mxcsr) {
    ir::Builder& ir = lifter.ir();
    const Value x87 = any_of(components, kX87), sse = any_of(components, kSse), avx = any_of(components, kAvx);
    const u64 pointer_mask = low_bits(bits_of(pointer_type(lifter)));
    area.store_if(x87, 0, ir.helper(kQuery<get_header>));
    area.store_if(x87, fxsave::kInstructionPointer, ir.get(kInstructionPointerSlot) & pointer_mask);
    area.store_if(x87, fxsave::kDataPointer, ir.get(kDataPointerSlot) & pointer_mask);
    area.store_if(saves_mxcsr, fxsave::kMxcsr, zext(Type::I64, ir.get_float_status()) | u64{fxsave::kMxcsrMask} << 32);
    for (unsigned i = 0; i < 8; ++i) {
        const Value index = ir.constant(Type::I32, i);
        area.store_if(x87, fxsave::kStack + 16 * i, ir.helper(kQuery<get_significand>, index));
        area.store_if(x87, fxsave::kStack + 16 * i + 8, ir.helper(kQuery<get_exponent>, index));
    }
    for (unsigned i = 0; i < vector_count(lifter); ++i) area.store_if(sse, fxsave::kXmm + 16 * i, ir.get(xmm_slot(i)));
    for (unsigned i = 0; avx.constant() != 0 && i < vector_count(lifter); ++i)
        area.store_if(avx, kYmmHigh + 16 * i, ir.get(ymm_high_slot(i)));
}

// A component that is wanted is loaded if it is present, and otherwise reset.
void restore(Lifter& lifter, Area& area, Value wanted, Value present, Value mxcsr) {
    ir::Builder& ir = lifter.ir();
    const auto value_of = [&](Component component, Type type, unsigned offset, Value now, u64 initial = 0) {
        const Value is_loaded = any_of(wanted & present, component);
        const Value loaded = area.load_if(is_loaded, type, offset);
        const bool is_vector = type == Type::V128;
        const Value fresh = is_vector ? ir.constant(Vector{}) : ir.constant(Type::I64, initial);
        return choose(is_loaded, is_vector ? loaded : zext(Type::I64, loaded),
                      choose(any_of(wanted, component), fresh, now));
    };
    const Value header = value_of(kX87, Type::I64, 0, ir.helper(kQuery<get_header>), X87{}.control);
    const Value code =
        value_of(kX87, pointer_type(lifter), fxsave::kInstructionPointer, ir.get(kInstructionPointerSlot));
    const Value data = value_of(kX87, pointer_type(lifter), fxsave::kDataPointer, ir.get(kDataPointerSlot));
    std::array<std::pair<Value, Value>, 8> stack;
    for (unsigned i = 0; i < stack.size(); ++i) {
        const Value index = ir.constant(Type::I32, i);
        stack[i] = {value_of(kX87, Type::I64, fxsave::kStack + 16 * i, ir.helper(kQuery<get_significand>, index)),
                    value_of(kX87, Type::I16, fxsave::kStack + 16 * i + 8, ir.helper(kQuery<get_exponent>, index))};
    }
    for (unsigned i = 0; i < vector_count(lifter); ++i)
        ir.put(xmm_slot(i), value_of(kSse, Type::V128, fxsave::kXmm + 16 * i, ir.get(xmm_slot(i))));
    for (unsigned i = 0; any_of(wanted, kAvx).constant() != 0 && i < vector_count(lifter); ++i)
        ir.put(ymm_high_slot(i), value_of(kAvx, Type::V128, kYmmHigh + 16 * i, ir.get(ymm_high_slot(i))));
    ir.put_float_status(checked_mxcsr(mxcsr));
    ir.helper(kHelper<set_header>, header, code, data);
    for (unsigned i = 0; i < stack.size(); ++i)
        ir.helper(kHelper<set_register>, ir.constant(Type::I32, i), stack[i].first, stack[i].second);
}

// The operand has 512 bytes, and faults as a whole, although its end is never used.
constexpr unsigned kLastOfImage = 511;

void lift_fxsave(Lifter& lifter, u32) {
    Area area = fxsave_area(lifter);
    area.probe(kLastOfImage);
    save(lifter, area, lifter.ir().constant(Type::I64, kX87 | kSse), lifter.ir().boolean(true));
}

void lift_fxrstor(Lifter& lifter, u32) {
    Area area = fxsave_area(lifter);
    area.load(Type::I8, kLastOfImage);
    const Value both = lifter.ir().constant(Type::I64, kX87 | kSse);
    restore(lifter, area, both, both, area.load(Type::I32, fxsave::kMxcsr));
}

Value in_use(Lifter& lifter) {
    return lifter.ir().helper(kInUse, lifter.ir().constant(Type::I32, vector_count(lifter)));
}

// Also xsaveopt, which may save as much.
void lift_xsave(Lifter& lifter, u32) {
    Area area = xsave_area(lifter);
    const Value wanted = requested(lifter);
    const Value present = (area.read_header() & ~wanted) | (in_use(lifter) & wanted);
    save(lifter, area, wanted, any_of(wanted, kSse | kAvx));
    area.store(kHeader, present);
}

void lift_xsavec(Lifter& lifter, u32) {
    Area area = xsave_area(lifter);
    area.read_header();
    const Value wanted = requested(lifter);
    const Value present = in_use(lifter) & wanted;
    save(lifter, area, present, any_of(present, kSse));
    area.store(kHeader, present);
    area.store(kHeader + 8, wanted | kCompacted);
}

void lift_xrstor(Lifter& lifter, u32) {
    ir::Builder& ir = lifter.ir();
    Area area = xsave_area(lifter);
    const Value wanted = requested(lifter);
    const Value present = area.load(Type::I64, kHeader);
    const Value form = area.load(Type::I64, kHeader + 8);
    const Value is_compacted = is_negative(form);
    Value stray = (form & ~(kCompacted | kAll)) | (present & ~(form & kAll));
    for (unsigned offset = kHeader + 24; offset < kYmmHigh; offset += 8) stray = stray | area.load(Type::I64, offset);
    stray = select(is_compacted, stray, form | (present & ~u64{kAll})) | area.load(Type::I64, kHeader + 16);
    ir.trap_if(ne(stray, 0), {.trap = Trap::GeneralProtection, .detail = "the XSAVE header is not valid"});

    // In the standard form MXCSR comes with either kind of vector, present or not.
    const Value is_loaded = ne(wanted & select(is_compacted, present & kSse, kSse | kAvx), 0);
    const Value otherwise = select(~any_of(wanted, kSse), ir.get_float_status(), float_status::kDefault);
    restore(lifter, area, wanted, present,
            select(is_loaded, area.load_if(is_loaded, Type::I32, fxsave::kMxcsr), otherwise));
}

void lift_xgetbv(Lifter& lifter, u32) {
    ir::Builder& ir = lifter.ir();
    ir.trap_if(ne(lifter.get(kRcx, Type::I32), 0),
               {.trap = Trap::GeneralProtection, .detail = "ecx names no extended control register"});
    lifter.set(kRax, ir.constant(Type::I32, kAll));
    lifter.set(kRdx, ir.constant(Type::I32, 0));
}

constexpr auto kRows = std::to_array<Row>({
    {ZYDIS_MNEMONIC_FXSAVE, lift_fxsave},
    {ZYDIS_MNEMONIC_FXSAVE64, lift_fxsave},
    {ZYDIS_MNEMONIC_FXRSTOR, lift_fxrstor},
    {ZYDIS_MNEMONIC_FXRSTOR64, lift_fxrstor},
    {ZYDIS_MNEMONIC_XSAVE, lift_xsave},
    {ZYDIS_MNEMONIC_XSAVE64, lift_xsave},
    {ZYDIS_MNEMONIC_XSAVEOPT, lift_xsave},
    {ZYDIS_MNEMONIC_XSAVEOPT64, lift_xsave},
    {ZYDIS_MNEMONIC_XSAVEC, lift_xsavec},
    {ZYDIS_MNEMONIC_XSAVEC64, lift_xsavec},
    {ZYDIS_MNEMONIC_XRSTOR, lift_xrstor},
    {ZYDIS_MNEMONIC_XRSTOR64, lift_xrstor},
    {ZYDIS_MNEMONIC_XGETBV, lift_xgetbv},
});

}  // namespace

std::span<const Row> extended_state_rows() { return kRows; }

}  // namespace cpu::x86::x87

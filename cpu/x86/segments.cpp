#include "cpu/x86/segments.hpp"

namespace cpu::x86 {
namespace {

// The base that the selector gives, if it can be loaded.
std::optional<u32> base_of(const Registers& cpu, Segment segment, u16 selector) {
    if (segment == kSs) return selector == kDataSelector ? std::optional(0) : std::nullopt;
    const auto user = static_cast<u16>(selector | 3);
    if (user == 3 || user == kCode32Selector || user == kDataSelector || user == kCode64Selector) return 0;
    const unsigned entry = (selector >> 3) - kFirstTlsEntry;
    const bool in_gdt = (selector & 4) == 0;
    if (in_gdt && entry < cpu.tls.size() && cpu.tls[entry].present != 0) return cpu.tls[entry].base;
    return std::nullopt;
}

constexpr u16 kFirstByte = offsetof(Registers, selector);
constexpr u16 kEndByte = offsetof(Registers, orig_ax);

constexpr ir::Helper kIsValid{[](State& state, u64 segment, u64 selector, u64) -> u64 {
                                  return base_of(registers(state), static_cast<Segment>(segment), selector).has_value();
                              },
                              ir::Helper::Effect::Reads, kFirstByte, kEndByte};
constexpr ir::Helper kLoad{[](State& state, u64 segment, u64 selector, u64) -> u64 {
                               return load_segment(state, static_cast<Segment>(segment), selector);
                           },
                           ir::Helper::Effect::Writes, kFirstByte, kEndByte};

}  // namespace

bool load_segment(State& state, Segment segment, u16 selector) {
    Registers& cpu = registers(state);
    const auto base = base_of(cpu, segment, selector);
    if (!base) return false;
    cpu.selector[segment] = selector;
    if (segment == kFs) cpu.fs_base = *base;
    if (segment == kGs) cpu.gs_base = *base;
    return true;
}

bool is_segment_register(const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value >= ZYDIS_REGISTER_ES &&
           operand.reg.value <= ZYDIS_REGISTER_GS;
}

Value get_selector(Lifter& l, ZydisRegister segment) {
    const size_t offset = offsetof(Registers, selector) + (segment - ZYDIS_REGISTER_ES) * sizeof(u32);
    return trunc(Type::I16, l.ir().get(ir::register_slot(offset, Type::I32)));
}

void set_selector(Lifter& l, ZydisRegister segment, Value selector) {
    const Value number = l.ir().constant(Type::I32, segment - ZYDIS_REGISTER_ES);
    selector = trunc(Type::I16, selector);
    l.ir().trap_if(eq(l.ir().helper(kIsValid, number, selector), 0), {Trap::GeneralProtection});
    l.ir().helper(kLoad, number, selector);
}

void require_code_selector(Lifter& l, Value selector) {
    selector = trunc(Type::I16, selector);
    l.ir().trap_if(eq(selector, l.long_mode() ? kCode32Selector : kCode64Selector),
                   {.trap = Trap::Unsupported, .detail = "a switch between 32-bit and 64-bit code"});
    l.ir().trap_if(ne(selector, get_selector(l, ZYDIS_REGISTER_CS)), {Trap::GeneralProtection});
}

}  // namespace cpu::x86

#include "cpu/x86/x87/image.hpp"

#include "cpu/x86/x87/unit.hpp"

namespace cpu::x86::x87 {
namespace {

enum Tag : u32 { kValid, kZeroTag, kSpecial, kEmpty };

u32 tag_word(const X87& x87) {
    u32 tags = 0;
    for (unsigned i = 0; i < 8; ++i) {
        const X87::Register& held = x87.physical[i];
        const fp::Kind kind = fp::unpack<fp::Extended>({held.significand, static_cast<u16>(held.sign_exponent)}).kind;
        const Tag tag = kind == fp::Kind::Normal ? kValid : kind == fp::Kind::Zero ? kZeroTag : kSpecial;
        tags |= (x87.valid >> i & 1 ? tag : kEmpty) << 2 * i;
    }
    return tags;
}

}  // namespace

u32 read_field(const X87& x87, Field field) {
    constexpr u32 kUnused = 0xffff'0000;
    switch (field) {
        case Field::Control: return kUnused | x87.control;
        case Field::Status: return kUnused | x87.status | x87.top << kTopShift;
        case Field::Tags: return kUnused | tag_word(x87);
        case Field::InstructionPointer: return static_cast<u32>(x87.instruction_pointer);
        case Field::Opcode: return x87.opcode << 16;  // like recent CPUs, this one keeps no selectors
        case Field::DataPointer: return static_cast<u32>(x87.data_pointer);
        default: return kUnused;
    }
}

void write_field(X87& x87, Field field, u32 value) {
    switch (field) {
        case Field::Control: x87.control = (value & 0x1f3f) | 0x40; break;
        case Field::Status:
            x87.status = value & 0xffff & ~(7 << kTopShift);
            x87.top = value >> kTopShift & 7;
            break;
        case Field::Tags:
            x87.valid = 0;
            for (unsigned i = 0; i < 8; ++i) x87.valid |= u32{(value >> 2 * i & 3) != kEmpty} << i;
            break;
        case Field::InstructionPointer: x87.instruction_pointer = value; break;
        case Field::Opcode: x87.opcode = Site{value >> 16}.opcode(); break;
        case Field::DataPointer: x87.data_pointer = value; break;
        case Field::DataSelector: break;
    }
    x87.status = with_summary(x87.status, x87.control);
}

u64 read_fxsave_header(const X87& x87) {
    return x87.control | read_field(x87, Field::Status) << 16 | u64{x87.valid} << 32 | u64{x87.opcode} << 48;
}

void write_fxsave_header(X87& x87, u64 header) {
    write_field(x87, Field::Control, static_cast<u16>(header));
    write_field(x87, Field::Status, static_cast<u16>(header >> 16));
    write_field(x87, Field::Opcode, static_cast<u32>(header >> 32));
    x87.valid = static_cast<u8>(header >> 32);
}

void initialize(X87& x87) { x87 = X87{.physical = x87.physical}; }

}  // namespace cpu::x86::x87

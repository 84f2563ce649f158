// The instructions of coprocessor 0, which run in kernel mode alone.
#include "cpu/mips/privileged.hpp"

#include "cpu/mips/supervisor.hpp"

namespace cpu::mips {
namespace {

constexpr u16 kCp0Begin = offsetof(Registers, cp0);
constexpr u16 kCp0End = kCp0Begin + sizeof(Cp0);

constexpr ir::Helper kReadCp0{[](State& state, u64 number, u64 tick, u64) -> u64 {
                                  return read_cp0(state, static_cast<Cp0Register>(number), tick);
                              },
                              ir::Helper::Effect::Reads, kCp0Begin, kCp0End};
constexpr ir::Helper kWriteCp0{[](State& state, u64 number, u64 tick, u64 value) -> u64 {
                                   write_cp0(state, static_cast<Cp0Register>(number), value, tick);
                                   return 0;
                               },
                               ir::Helper::Effect::Writes, kCp0Begin, kCp0End};

template <auto kOperation>
constexpr ir::Microcode kMicrocode{[](cpu::Supervisor& cpu, Stop&, u64 a, u64 b, u64) -> std::optional<u64> {
    return kOperation(static_cast<Supervisor&>(cpu), a, b);
}};

u64 write_register(Supervisor& cpu, u64 number, u64 value) {
    cpu.write(static_cast<Cp0Register>(number), value);
    return 0;
}
u64 return_from_exception(Supervisor& cpu, u64 /*a*/, u64 /*b*/) { return cpu.return_from_exception(); }
u64 use_tlb(Supervisor& cpu, u64 operation, u64 /*b*/) {
    cpu.use_tlb(static_cast<TlbOperation>(operation));
    return 0;
}

constexpr ir::Slot cp0_slot(size_t offset, Type type = Type::I32) {
    return ir::register_slot(kCp0Begin + offset, type);
}

ir::Slot slot_of(const Lifter& l, const PlainCp0& plain) {
    return cp0_slot(plain.offset, plain.is_wide ? l.type() : Type::I32);
}

// A kernel masks and unmasks interrupts all the time, so that stays in the block unless one is then due.
void write_status_in_block(Lifter& l, Value value) {
    ir::Builder& ir = l.ir();
    const Value old = ir.get(kStatusSlot);
    const Value changes = (old ^ trunc(Type::I32, value)) & ir.get(cp0_slot(offsetof(Cp0, status_writable)));
    const Value status = old ^ changes;
    const Value is_late = ~below(ir.tick(), ir.get(cp0_slot(offsetof(Cp0, timer_tick), Type::I64)));
    const Value lines = ir.get(cp0_slot(offsetof(Cp0, cause))) | (zext(Type::I32, is_late) * kTimerLine);
    const Value due = lines & status & kInterruptLines & -(status & kStatusIe);
    ir.leave_if(ne((changes & kStatusShaping) | due, 0));
    ir.put(kStatusSlot, status);
    l.note_status_change();
}

void move_to_privileged(Lifter& l, u32 number, Value value) {
    ir::Builder& ir = l.ir();
    const PlainCp0* plain = find_plain_cp0(number);
    if (ir.alone() || (plain == nullptr && number != kStatusRegister)) {
        ir.microcode(kMicrocode<write_register>, l.constant(number), value);
    } else if (plain == nullptr) {
        write_status_in_block(l, value);
    } else {
        const Value old = ir.get(slot_of(l, *plain));
        const Value changes = (old ^ trunc(old.type, value)) & plain->writable;
        if (number == kEntryHi) ir.leave_if(any_of(changes, Tlb::kAsidBits));
        ir.put(slot_of(l, *plain), old ^ changes);
    }
}

void move_to(Lifter& l, u32 number, Value value) {
    if (l.is_privileged()) return move_to_privileged(l, number, sext(l.type(), value));
    l.ir().leave_if(l.ir().boolean(true));  // it may change when the next interrupt is due
    const Value tick = l.ir().tick();
    if (number == kStatusRegister && (l.mode() & kOldCp0Mode) != 0) {
        const Value isolates = any_of(value, kStatusIsolateCache);
        l.change_mode(kIsolatedCacheMode, select(isolates, l.word_constant(kIsolatedCacheMode), 0));
    }
    l.ir().helper(kWriteCp0, l.constant(number), tick, value);
}

template <Lift kLift>
void privileged(Lifter& l, const Decoded& d, u32 variant) {
    if (!l.may_use_cp0()) return l.ir().trap({Trap::UnusableCoprocessor, 0});
    kLift(l, d, variant);
}

void nothing(Lifter& /*l*/, const Decoded& /*d*/, u32 /*variant*/) {}
void tlb(Lifter& l, const Decoded& /*d*/, u32 operation) {
    if (l.is_privileged()) l.ir().microcode(kMicrocode<use_tlb>, l.constant(operation));
}
void raise(Lifter& l, const Decoded& /*d*/, u32 trap) { l.ir().trap({static_cast<Trap>(trap)}); }

u32 named_register(const Decoded& d) { return cp0_register(d[1].number(), d[2].number()); }
void mfc0(Lifter& l, const Decoded& d, u32 bits) {
    const PlainCp0* plain = find_plain_cp0(named_register(d));
    const bool is_wide = plain != nullptr && plain->is_wide;
    l.write_late(d[0], trunc(ir::type_of_width(is_wide ? bits : 32), move_from_cp0(l, named_register(d))));
}
void mtc0(Lifter& l, const Decoded& d, u32 /*variant*/) { move_to(l, named_register(d), l.read(d[0])); }

// There is one set of registers.
void move_between_sets(Lifter& l, const Decoded& d, u32 /*variant*/) { l.write(d[0], l.read(d[1])); }

void set_enable(Lifter& l, const Decoded& d, u32 enable) {
    const Value status = trunc(Type::I32, move_from_cp0(l, kStatusRegister));
    move_to(l, kStatusRegister, (status & ~kStatusIe) | enable);
    l.write(d[0], status);
}

void eret(Lifter& l, const Decoded& /*d*/, u32 keeps_link) {
    if (keeps_link == 0) l.ir().put(kLinkedSlot, 0);
    if (l.is_privileged()) return l.ir().jump(l.pointer(l.ir().microcode(kMicrocode<return_from_exception>)));
    const Value status = trunc(Type::I32, move_from_cp0(l, kStatusRegister));
    const Value from_error = any_of(status, kStatusErl);
    const Value target = l.pointer(select(from_error, move_from_cp0(l, kErrorEpc), move_from_cp0(l, kEpc)));
    move_to(l, kStatusRegister, status & ~select(from_error, l.word_constant(kStatusErl), kStatusExl));
    l.ir().jump(target);
}

// Pops the stack of modes. The oldest stays as it is.
void rfe(Lifter& l, const Decoded& /*d*/, u32 /*variant*/) {
    const Value status = move_from_cp0(l, kStatusRegister);
    move_to(l, kStatusRegister, (status & ~u64{0xf}) | (status >> 2 & 0xf));
    l.ir().put(kLinkedSlot, 0);
}

constexpr Row kRows[] = {
    {"010000 00000 ttttt ddddd 00000000 eee", "mfc0 $t, =d, #e", privileged<mfc0>, 32},
    {"010000 00100 ttttt ddddd 00000000 eee", "mtc0 $t, =d, #e", privileged<mtc0>},
    {"010000 00001 ttttt ddddd 00000000 eee", "dmfc0 $t, =d, #e", privileged<mfc0>, 64, kWide},
    {"010000 00101 ttttt ddddd 00000000 eee", "dmtc0 $t, =d, #e", privileged<mtc0>, 0, kWide},
    {"010000 01010 ttttt ddddd 00000 000000", "rdpgpr $d, $t", privileged<move_between_sets>, 0, kSinceR2},
    {"010000 01110 ttttt ddddd 00000 000000", "wrpgpr $d, $t", privileged<move_between_sets>, 0, kSinceR2},
    {"010000 01011 ttttt 01100 00000 000000", "di $t", privileged<set_enable>, 0, kSinceR2},
    {"010000 01011 ttttt 01100 00000 100000", "ei $t", privileged<set_enable>, kStatusIe, kSinceR2},
    {"010000 1 0000000000000000000 000001", "tlbr", privileged<tlb>, variant_of(TlbOperation::Read)},
    {"010000 1 0000000000000000000 000010", "tlbwi", privileged<tlb>, variant_of(TlbOperation::WriteIndexed)},
    {"010000 1 0000000000000000000 000110", "tlbwr", privileged<tlb>, variant_of(TlbOperation::WriteRandom)},
    {"010000 1 0000000000000000000 001000", "tlbp", privileged<tlb>, variant_of(TlbOperation::Probe)},
    {"010000 1 0000000000000000000 010000", "rfe", privileged<rfe>, 0, kMips1},
    {"010000 1 0000000000000000000 011000", "eret", privileged<eret>, false, kSinceR2, Transfer::Compact},
    {"010000 1 0000000000000000001 011000", "eretnc", privileged<eret>, true, kR6, Transfer::Compact},
    {"010000 1 0000000000000000000 011111", "deret", privileged<raise>, variant_of(Trap::IllegalInstruction), kSinceR2},
    {"010000 1 ccccccccccccccccccc 100000", "wait| #c", privileged<raise>, variant_of(Trap::Halt), kSinceR2},
    {"101111 bbbbb ooooo iiiiiiiiiiiiiiii", "cache #o, #-i($b)", privileged<nothing>, 0, kUntilR2},
    {"011111 bbbbb ooooo iiiiiiiii 0 100101", "cache #o, #-i($b)", privileged<nothing>, 0, kR6},
};

}  // namespace

Value move_from_cp0(Lifter& l, u32 number) {
    if (l.is_privileged() && number == kStatusRegister) return zext(Type::I64, l.ir().get(kStatusSlot));
    if (const PlainCp0* plain = l.is_privileged() ? find_plain_cp0(number) : nullptr)
        return zext(Type::I64, l.ir().get(slot_of(l, *plain)));
    return l.ir().helper(kReadCp0, l.constant(number), l.ir().tick());
}

std::span<const Row> privileged_rows() { return kRows; }

}  // namespace cpu::mips

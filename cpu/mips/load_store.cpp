#include "cpu/mips/lifter.hpp"

namespace cpu::mips {
namespace {

constexpr ir::Slot kLinked = ir::register_slot(offsetof(Registers, linked), Type::I32);

Value aligned_address(Lifter& l, Word w, Type type, Access access) {
    const Value address = l.effective_address(w);
    if ((l.mode() & kFixUnalignedMode) == 0) l.require_aligned(address, bytes_of(type), access);
    return address;
}

Value load(Lifter& l, Word w, u32 variant) {
    const auto type = static_cast<Type>(variant);
    return l.ir().load(type, aligned_address(l, w, type, kRead));
}

void load_signed(Lifter& l, Word w, u32 type) {
    l.write(w.rt(), sext(Type::I32, load(l, w, type)));
    // longjmp loads the stack pointer. To the shadow stack that is a return from just above it, which matches no frame
    // and drops those that were called from there.
    if (w.rt() == kSp && !l.in_delay_slot()) l.ir().return_to(l.constant(l.pc() + 4), l.read(kSp) + 1);
}

void load_unsigned(Lifter& l, Word w, u32 type) { l.write(w.rt(), zext(Type::I32, load(l, w, type))); }

void store(Lifter& l, Word w, u32 variant) {
    const auto type = static_cast<Type>(variant);
    const Value address = aligned_address(l, w, type, kWrite);
    l.ir().store(address, trunc(type, l.read(w.rt())));
    if (type == Type::I32 && w.rt() == kRa && w.rs() == kSp) l.ir().note_return_slot(address);
}

enum Side : u32 { kLeft, kRight };

// The aligned word that lwl and its kin reach into, and how many of its bits lie beyond the addressed byte.
struct PartialWord {
    Value address;
    Value contents;
    Value skipped_bits;

    PartialWord(Lifter& l, Word w, u32 side, Access access) {
        const Value byte = l.effective_address(w);
        address = byte & ~u64{3};
        contents = l.ir().load(Type::I32, address, access == kWrite ? ir::Inst::kForStore : 0);
        skipped_bits = ((byte & 3) ^ (l.big_endian() == (side == kLeft) ? 0 : 3)) << 3;
    }

    // `from`, shifted by the skipped bits, over `into`.
    Value merge(Value into, Value from, bool upward) const {
        const auto shifted = [&](Value value) { return upward ? value << skipped_bits : value >> skipped_bits; };
        return (into & ~shifted(into.builder->constant(Type::I32, ~u64{0}))) | shifted(from);
    }
};

void load_partial(Lifter& l, Word w, u32 side) {
    const PartialWord word(l, w, side, kRead);
    l.write(w.rt(), word.merge(l.read(w.rt()), word.contents, side == kLeft));
}

void store_partial(Lifter& l, Word w, u32 side) {
    const PartialWord word(l, w, side, kWrite);
    l.ir().store(word.address, word.merge(word.contents, l.read(w.rt()), side == kRight));
}

void ll(Lifter& l, Word w, u32 /*variant*/) {
    const Value address = l.effective_address(w);
    l.require_aligned(address, 4, kRead);
    l.write(w.rt(), l.ir().load(Type::I32, address));
    l.ir().put(kLinked, 1);
}

// One that fails writes back what is there.
void sc(Lifter& l, Word w, u32 /*variant*/) {
    const Value address = l.effective_address(w);
    l.require_aligned(address, 4, kWrite);
    const Value linked = l.ir().get(kLinked);
    l.ir().store(address, select(ne(linked, 0), l.read(w.rt()), l.ir().load(Type::I32, address, ir::Inst::kForStore)));
    l.write(w.rt(), linked);
    l.ir().put(kLinked, 0);
}

constexpr Row kRows[] = {
    {"100000 bbbbb ttttt iiiiiiiiiiiiiiii", "lb", load_signed, variant_of(Type::I8)},
    {"100001 bbbbb ttttt iiiiiiiiiiiiiiii", "lh", load_signed, variant_of(Type::I16)},
    {"100010 bbbbb ttttt iiiiiiiiiiiiiiii", "lwl", load_partial, kLeft},
    {"100011 bbbbb ttttt iiiiiiiiiiiiiiii", "lw", load_signed, variant_of(Type::I32)},
    {"100100 bbbbb ttttt iiiiiiiiiiiiiiii", "lbu", load_unsigned, variant_of(Type::I8)},
    {"100101 bbbbb ttttt iiiiiiiiiiiiiiii", "lhu", load_unsigned, variant_of(Type::I16)},
    {"100110 bbbbb ttttt iiiiiiiiiiiiiiii", "lwr", load_partial, kRight},
    {"101000 bbbbb ttttt iiiiiiiiiiiiiiii", "sb", store, variant_of(Type::I8)},
    {"101001 bbbbb ttttt iiiiiiiiiiiiiiii", "sh", store, variant_of(Type::I16)},
    {"101010 bbbbb ttttt iiiiiiiiiiiiiiii", "swl", store_partial, kLeft},
    {"101011 bbbbb ttttt iiiiiiiiiiiiiiii", "sw", store, variant_of(Type::I32)},
    {"101110 bbbbb ttttt iiiiiiiiiiiiiiii", "swr", store_partial, kRight},
    {"110000 bbbbb ttttt iiiiiiiiiiiiiiii", "ll", ll},
    {"111000 bbbbb ttttt iiiiiiiiiiiiiiii", "sc", sc},
};

}  // namespace

std::span<const Row> load_store_rows() { return kRows; }

}  // namespace cpu::mips

#include <bitset>
#include <tuple>
#include <utility>

#include "cpu/ir/block.hpp"

namespace cpu::ir {
namespace {

// Sets `is_live` to 1 for each that stays.
void mark_live(std::span<const Inst> insts, std::span<Index> is_live) {
    std::bitset<kSlotCount> overwritten;  // further on, with nothing in between that could see the slot
    for (size_t i = insts.size(); i-- > 1;) {
        const Inst& inst = insts[i];
        const u8 effects = effects_of(inst);
        const bool overwrites = inst.op == Op::Put || inst.op == Op::Forget;
        const bool dead = overwrites ? overwritten[slot_index(inst.imm)] : effects == kPure && is_live[i] == 0;
        if (dead) continue;
        if (overwrites) overwritten.set(slot_index(inst.imm));
        if (inst.op == Op::Get) overwritten.reset(slot_index(inst.imm));
        if ((effects & (kMayLeave | kExits)) != 0 || inst.op == Op::Helper) overwritten.reset();
        is_live[i] = is_live[inst.a] = is_live[inst.b] = is_live[inst.c] = 1;
    }
}

}  // namespace

// Gaps would cost each later pass a mispredicted branch, so they are closed, and without one.
void remove_dead_code(Block& block) {
    std::vector<Inst>& insts = block.insts;
    std::vector<Index> numbers(insts.size());  // whether each is live, and then its new index
    mark_live(insts, numbers);
    numbers[0] = 0;
    Index count = 1;
    for (size_t i = 1; i < insts.size(); ++i) {
        const Index a = numbers[insts[i].a], b = numbers[insts[i].b], c = numbers[insts[i].c];
        Inst& moved = insts[count] = insts[i];
        std::tie(moved.a, moved.b, moved.c) = std::tie(a, b, c);
        count += std::exchange(numbers[i], count);
    }
    insts.resize(count);
}

}  // namespace cpu::ir

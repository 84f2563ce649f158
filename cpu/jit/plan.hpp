#pragma once

#include "cpu/jit/layout.hpp"

namespace cpu::jit {

using ir::Index;
constexpr Index kNever = 0xffff;

// Whether State must be recoverable there. Under SSE's own rules a float operation cannot leave, since the JIT runs
// only while all exceptions are masked.
inline bool is_barrier(const ir::Inst& inst) {
    if (ir::is_float(inst.op)) return inst.form().rules != ir::FloatRules::Sse;
    return inst.op == ir::Op::Helper || (ir::info(inst.op).effects & (ir::kMayLeave | ir::kExits)) != 0;
}
constexpr bool is_access(ir::Op op) { return (op >= ir::Op::Load && op <= ir::Op::Probe) || op == ir::Op::X87Access; }
// Such an index, or none, and a displacement cannot take an address that is in range past the window's guard.
inline bool has_narrow_index(const ir::Block& block, const ir::Inst& access) {
    const ir::Op index = block.insts[access.b].op;
    return access.b == 0 || index == ir::Op::ZeroExtend || index == ir::Op::SignExtend;
}

// A comparison that is made where its result is needed, and so never takes a register.
struct Test {
    ir::Condition condition;
    Index a, b;    // b is 0 to compare with zero
    bool is_mask;  // compares a & b with zero
};

// What the compiler needs to know of a block ahead of emitting it.
class BlockPlan {
public:
    // It starts as zeros.
    struct Node {
        // As a value. Conversions that need no code, and reads of known slots, share their root's register.
        Index root = 0;
        // A sum of the stack pointer and a constant is `base` plus `number`. If only slots and addresses need it, it is
        // *deferred*, and has no code and no register: a row of pushes then changes the stack pointer once.
        Index base = 0;
        i32 number = 0;  // or a constant's value, if that fits an instruction
        Index first_use = 0;
        Index last_use = 0;
        ir::Type type = ir::Type::None;
        u8 users = 0;        // up to 2
        Register hint = 0;   // the register that it is bound for, if any
        bool clean = false;  // its register holds zeros above its width
        bool is_immediate = false;
        bool is_stack_pointer = false;
        bool needs_register = false;
        bool is_deferred = false;
        bool hint_is_direct = false;  // it is itself put in that register's slot
        bool is_kept = false;         // the block ends with it in that register

        // As an instruction.
        bool emitted = false;
        // Of a Load that its one user does itself, that user; of the user, the Load.
        Index fused = 0;
        // Of a Call and the Return that is its partner: the frame is pushed only if the block is left between the two.
        bool is_lazy = false;
        u8 use_count = 0;
        std::array<Index, 4> uses{};       // holders, each once
        std::array<Index, 4> next_uses{};  // of each
        Index next_barrier = 0;            // from here on, the first place at which State must be recoverable
        Index next_put = 0;                // of a Put or Forget: the next to its slot
        // Of a Call and a ReturnSlot that is sure to follow it, at a known distance: the other. Of a Return that is
        // sure to have its Call's stack pointer: that.
        Index partner = 0;

        std::span<const Index> used() const { return std::span(uses).first(use_count); }
    };

    BlockPlan(const Traits& traits, ir::Slot stack_pointer);
    void make(const ir::Block& block, const Layout& entry, const Destination& exit);

    const Node& operator[](Index index) const { return nodes_[index]; }
    Index root(Index index) const { return nodes_[index].root; }
    // The value whose register serves this one.
    Index holder(Index index) const { return nodes_[root(index)].is_deferred ? nodes_[root(index)].base : root(index); }
    i32 addend(Index index) const { return nodes_[root(index)].is_deferred ? nodes_[root(index)].number : 0; }
    size_t size() const { return nodes_.size(); }
    // Beyond the block's own values come those of the entry's bindings.
    Index entry_value(size_t binding) const { return root(static_cast<Index>(block_->insts.size() + binding)); }
    Index first_put(u64 offset) const { return slots_[ir::slot_index(offset)].first_put; }
    const Destination& exit() const { return exit_; }

    const ir::Block& block() const { return *block_; }
    const ir::Inst& inst(Index index) const { return block_->insts[index < block_->insts.size() ? index : 0]; }
    Vector vector(u64 index) const { return block_->vectors[index]; }
    // Of a constant that fits an instruction.
    std::optional<i32> immediate(Index index) const {
        return nodes_[index].is_immediate ? std::optional(nodes_[index].number) : std::nullopt;
    }
    bool is_constant(Index root) const { return nodes_[root].is_immediate || inst(root).op == ir::Op::Const; }

    std::optional<i32> distance(Index from, Index to) const;  // if one value is the other plus constants
    // Of a Call: how far from its stack pointer the block goes on to store the return address.
    std::optional<i32> slot_offset(Index call) const;
    // Of a Return: whether the block does no more than put slots, count, and go there.
    bool jumps_to_target(Index index) const;

    // Of a Store: the vector whose low lane it stores, if the lane is needed for nothing else.
    Index stored_vector(Index store) const;

    Test test_of(Index comparison) const;
    Test test_for(Index user) const;  // of its operand a

private:
    struct SlotFacts {
        Index held = 0;
        Index first_put = kNever;
        bool is_listed = false;
    };

    SlotFacts& slot(u64 offset);
    void bind_entry(const Layout& entry);
    void find_root(Index index);
    void forget_slots(const ir::Helper& helper);
    void defer_stack_sums();
    void keep_final_values();
    bool is_clean(const ir::Inst& inst) const;
    void pair_return(Index index);
    bool needs_frame(Index call, Index between) const;
    void pair_with_call(Index return_slot);
    void find_uses();
    void fuse_load(Index user);
    std::array<Index, 4> operands_of(Index index) const;
    void pass_hint_on(Index index);

    const ir::Helper* x87_;
    ir::Slot stack_pointer_;
    const ir::Block* block_ = nullptr;
    Destination exit_{};
    std::vector<Node> nodes_;
    std::vector<Index> stack_sums_;
    std::array<SlotFacts, ir::kSlotCount> slots_;
    std::vector<u16> listed_slots_;  // those that are not as they start
};

}  // namespace cpu::jit

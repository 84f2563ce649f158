#pragma once

#include "cpu/block_rules.hpp"
#include "cpu/ir/builder.hpp"

namespace cpu {

// What all the blocks of a translation are made from.
struct TranslationInput {
    const Architecture& architecture;
    const Memory& memory;
    const State& state;
    const BlockRules* rules;  // null for an instruction that runs alone
    Instrument* instrument;   // may be null
};

// Lifts instructions into a block, along the path that its user chooses.
class BlockFormer final : private CodeSource {
public:
    BlockFormer(const TranslationInput& input, ir::Block& block);  // which is empty, but says where it starts

    ir::Builder& ir() { return ir_; }
    Address pc() const { return pc_; }
    void go_to(Address pc) { pc_ = pc; }

    ir::Flow add_instruction();  // and moves pc() past it
    bool can_go_on();            // at pc()
    bool has_room_for(u32 ticks) const;
    // Ends the block where the last instruction leads, or else at pc(). A branch must have been dealt with.
    void finish(ir::Value computed_target = {});
    void finish_after(const ir::Flow& flow);  // likewise, with a side exit for a branch

private:
    size_t fetch(Address start, std::span<u8> bytes) const override;
    bool is_mapped(Address address) const override;
    bool is_long() const;
    ir::Index check_page(Address address);
    void note_code(Address start, unsigned size);
    void copy_code();

    TranslationInput input_;
    ir::Block& block_;
    ir::Builder ir_;
    std::unique_ptr<Lifter> lifter_;
    Address pc_;
    bool checks_own_bytes_;
    bool is_at_cut_ = false;
    std::vector<Address> checked_pages_;

    // Memory looks its region up at each fetch, so several instructions are fetched at once.
    mutable std::array<u8, 96> fetched_;
    mutable Address fetched_start_ = 0;
    mutable size_t fetched_size_ = 0;
};

}  // namespace cpu

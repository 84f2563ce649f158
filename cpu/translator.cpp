#include "cpu/translator.hpp"

#include <algorithm>
#include <stdexcept>

#include "cpu/ir/builder.hpp"
#include "cpu/memory/memory.hpp"

namespace cpu {
namespace {

using ir::Flow;

// Longer blocks run faster, but much of what lies behind a branch never runs at all.
constexpr u32 kMaxTicks = 96;
constexpr u32 kMaxSideExits = 5;
constexpr size_t kMaxInsts = 4000;
constexpr u64 kLongestInstruction = 15;

class BlockFormer {
public:
    BlockFormer(const Architecture& architecture, const Memory& memory, const State& state, bool alone)
        : memory_(memory),
          address_mask_(low_bits(architecture.traits().address_bits)),
          block_{.start = state.pc, .alone = alone},
          ir_(block_, ir::type_of_width(architecture.traits().address_bits), architecture.traits().byte_order),
          lifter_(architecture.make_lifter(ir_, memory, state.mode)),
          pc_(state.pc) {
        block_.insts.reserve(alone ? 32 : 512);
    }

    Address pc() const { return pc_; }
    bool stored() const { return ir_.stored(); }
    bool is_long() const {
        return block_.ticks >= kMaxTicks || side_exits_ >= kMaxSideExits || block_.insts.size() >= kMaxInsts;
    }

    // Returns whether the block may go on at pc().
    bool add_instruction() {
        const Address start = pc_;
        ir_.begin_instruction(start);
        const unsigned size = lifter_->lift(start);
        note_code(start, size);
        pc_ = (start + size) & address_mask_;
        const Flow flow = ir_.end_instruction(pc_);
        return follow(flow, start) && !flow.ends_block;
    }

    ir::Block finish(bool checks_own_bytes) {
        ir_.exit(computed_target_ ? computed_target_ : ir_.address(pc_));
        // An instruction on its own runs seldom, and blocks are made of the same ones.
        if (block_.alone) {
            if (const std::string fault = ir::verify(block_); !fault.empty()) throw std::logic_error(fault);
        }
        ir::remove_dead_code(block_);
        if (checks_own_bytes) copy_code();
        return std::move(block_);
    }

private:
    bool follow(const Flow& flow, Address start) {
        if (flow.kind == Flow::Kind::Next) return true;
        const auto target = flow.target.constant();
        if (flow.kind == Flow::Kind::Branch) {
            ir_.exit_if(flow.condition, *target);
            ++side_exits_;
            return *target > start;  // a branch backward closes a loop, and is mostly taken
        }
        if (flow.kind == Flow::Kind::Call) open_calls_.push_back(pc_);
        if (flow.kind == Flow::Kind::Return && !open_calls_.empty()) {
            // Within a block, Return goes on only if the target is the one that the call left.
            pc_ = open_calls_.back();
            open_calls_.pop_back();
            return true;
        }
        if (!target) {
            computed_target_ = flow.target;
            return false;
        }
        pc_ = *target;
        return flow.kind == Flow::Kind::Call ? pc_ != block_.start : pc_ > start && !contains(pc_);
    }

    bool contains(Address address) const {
        return std::any_of(block_.code.begin(), block_.code.end(),
                           [&](const ir::CodeRange& range) { return address - range.start < range.size; });
    }

    void note_code(Address start, unsigned size) {
        if (!block_.code.empty() && block_.code.back().start + block_.code.back().size == start) {
            block_.code.back().size += size;
        } else {
            block_.code.push_back({start, size});
        }
    }

    void copy_code() {
        for (const ir::CodeRange& range : block_.code) {
            const size_t before = block_.expected_code.size();
            block_.expected_code.resize(before + range.size);
            memory_.fetch(range.start, std::span(block_.expected_code).subspan(before));
        }
    }

    const Memory& memory_;
    u64 address_mask_;
    ir::Block block_;
    ir::Builder ir_;
    std::unique_ptr<Lifter> lifter_;
    Address pc_;
    ir::Value computed_target_;
    std::vector<Address> open_calls_;
    u32 side_exits_ = 0;
};

}  // namespace

ir::Block translate(const Architecture& architecture, const Memory& memory, const State& state,
                    const BlockRules& rules) {
    const auto is_unprotected = [&](Address pc) {
        return rules.is_unprotected(pc) || rules.is_unprotected(pc + kLongestInstruction);
    };
    const bool unprotected = is_unprotected(state.pc);
    BlockFormer former(architecture, memory, state, false);
    while (former.add_instruction() && !former.is_long() && !rules.must_run_alone(former.pc())) {
        // The check on entry says nothing of what a store in the block has changed since.
        if (unprotected ? former.stored() : is_unprotected(former.pc())) break;
    }
    return former.finish(unprotected);
}

ir::Block translate_alone(const Architecture& architecture, const Memory& memory, const State& state) {
    BlockFormer former(architecture, memory, state, true);
    former.add_instruction();
    return former.finish(true);
}

}  // namespace cpu

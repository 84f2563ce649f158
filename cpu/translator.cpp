#include "cpu/translator.hpp"

#include <algorithm>
#include <utility>

#include "cpu/block_former.hpp"
#include "cpu/region_graph.hpp"

namespace cpu {
namespace {

using ir::Flow;
using Node = RegionGraph::Node;

constexpr u32 kMaxUnrolledTicks = 24;
constexpr float kOften = 0.25F;  // a loop with a side exit that is taken more often is not unrolled

// Lifts the nodes of a graph. A block starts at the entry, at a node with several ways in, or at the less likely side
// of a branch, and runs on along the likeliest path for as long as nothing else joins that.
class RegionFormer {
public:
    RegionFormer(const TranslationInput& input, ir::CodeRegion& region)
        : input_(input),
          region_(region),
          // The bytes of unprotected code are checked on entry only.
          is_unprotected_(input.rules->is_unprotected(input.state.pc)),
          graph_(input.state.pc, *input.rules, is_unprotected_ ? 1 : ir::CodeRegion::kMaxBlocks) {}

    void form() {
        region_.blocks.clear();
        labels_.push_back({&graph_.nodes().front(), true});
        for (std::optional<size_t> label = 0; label; label = next_label()) lift_block(*label);
        for (ir::Block& block : region_.blocks) {
            for (ir::Inst& inst : block.insts) {
                if ((ir::info(inst.op).effects & ir::kExits) != 0 && inst.detail != 0)
                    inst.detail = static_cast<u8>(labels_[inst.detail - 1].block.value() + 1);
            }
        }
    }

private:
    // Where a block is to start. Until all are lifted, exits name labels in place of blocks.
    struct Label {
        const Node* node;
        bool is_join;
        std::vector<ir::KnownSlot> slots;  // on the first way in
        std::optional<size_t> block;
    };

    // The place of the last block's Jump comes first, since that then needs no code.
    std::optional<size_t> next_label() const {
        std::optional<size_t> best = region_.blocks.back().insts.back().destination();
        if (best && !labels_[*best].block) return best;
        best.reset();
        for (size_t i = 0; i < labels_.size(); ++i) {
            if (!labels_[i].block && (!best || labels_[i].node->reach > labels_[*best].node->reach)) best = i;
        }
        return best;
    }

    void lead(ir::Inst& exit, const Node* node, std::vector<ir::KnownSlot> slots) {
        if (node == nullptr || is_unprotected_) return;
        auto label = std::find_if(labels_.begin(), labels_.end(), [&](const Label& one) { return one.node == node; });
        if (label == labels_.end()) {
            const bool is_join = node->ways_in > 1 || exit.op == ir::Op::Jump;
            label = labels_.insert(label, {node, is_join, std::move(slots)});
        } else if (!label->is_join) {
            return;  // the profile has not foreseen this way
        }
        exit.detail = static_cast<u8>(label - labels_.begin() + 1);
    }

    void lift_block(size_t label) {
        const Node* first = labels_[label].node;
        const std::vector<ir::KnownSlot> slots = std::move(labels_[label].slots);
        labels_[label].block = region_.blocks.size();
        ir::Block& block =
            region_.blocks.emplace_back(ir::Block{.start = first->pc, .is_join = labels_[label].is_join});
        BlockFormer former(input_, block);
        former.ir().set_outlook({slots, !block.is_join, &input_.state});
        may_unroll_ = !is_unprotected_;

        for (const Node* node = first;;) {
            context_ = node->context;
            const Flow flow = lift_node(former, *node);
            const bool is_computed = !follow(former, block, flow, *node->profile);
            node = is_computed || flow.ends_block || !context_ ? nullptr : graph_.find(former.pc(), *context_);
            const bool unrolls = node == first && may_unroll_ && block.ticks <= kMaxUnrolledTicks / 2;
            // To end within a node would start a second row of counted blocks and regions through long code.
            const bool fits = node != nullptr && former.has_room_for(node->profile->ticks);
            if (fits && (node->ways_in == 1 || unrolls) && former.can_go_on()) continue;

            std::vector<ir::KnownSlot> known = former.ir().known_slots();
            former.finish(is_computed ? flow.target : ir::Value{});
            return lead(block.insts.back(), node, std::move(known));
        }
    }

    // Gives the flow of the last instruction.
    Flow lift_node(BlockFormer& former, const Node& node) const {
        former.ir().expect_return(graph_.return_address(node.context));
        for (u32 left = node.profile->ticks;;) {
            // A wrong guess starts the instruction again in a region of its own, so that must not guess too.
            const bool starts_region = region_.blocks.size() == 1 && region_.entry().ticks == 0;
            former.ir().expect_target(--left == 0 && !starts_region ? RegionGraph::guess_for(node) : std::nullopt);
            const Flow flow = former.add_instruction();
            if (flow.kind != Flow::Kind::Next || flow.ends_block || left == 0 || !former.can_go_on()) return flow;
        }
    }

    // Moves the former to where the instruction most likely leads, with a side exit for the other way. False if that is
    // only known at run time.
    bool follow(BlockFormer& former, ir::Block& block, const Flow& flow, const Profile& profile) {
        const float side = profile.kind == Profile::Kind::Branch ? RegionGraph::chance_of_side(profile) : 0;
        const std::optional<Address> target = flow.kind != Flow::Kind::Next ? flow.target.constant() : former.pc();
        const auto last = [&](ir::Op op) -> ir::Inst* {
            const auto inst = std::find_if(block.insts.rbegin(), block.insts.rend(), [&](const ir::Inst& one) {
                return one.op == op || one.op == ir::Op::Begin;
            });
            return inst->op == op ? &*inst : nullptr;
        };
        const auto lead_side_exit = [&](float chance, std::vector<ir::KnownSlot> slots) {
            ir::Inst* exit = last(ir::Op::ExitIf);
            if (exit == nullptr) return;
            exit->flags = static_cast<u8>(chance * 255);
            lead(*exit, context_ ? graph_.find(exit->imm, *context_) : nullptr, std::move(slots));
            may_unroll_ &= chance < kOften && (!exit->destination() || labels_[*exit->destination()].is_join);
        };

        if (last(ir::Op::CallIf) != nullptr) context_.reset();
        if (flow.kind == Flow::Kind::Branch) {
            const bool is_taken = side > 0.5F;
            const Address other = is_taken ? former.pc() : target.value();
            if (is_taken) former.go_to(target.value());
            std::vector<ir::KnownSlot> slots =
                former.ir().branch_if(is_taken ? ~flow.condition : flow.condition, other);
            lead_side_exit(is_taken ? 1 - side : side, std::move(slots));
            return true;
        }
        // An instruction that can finish early has made its own side exit, before any call or return.
        if (profile.kind == Profile::Kind::Branch) lead_side_exit(side, {});
        if (flow.kind == Flow::Kind::Return && context_ != 0) {
            former.go_to(graph_.return_address(context_.value()).value());
            context_ = graph_.caller_of(context_.value());
            return true;
        }
        if (flow.kind == Flow::Kind::Call) context_ = graph_.callee_of(context_.value(), former.pc());
        if (flow.kind == Flow::Kind::Return) context_.reset();
        if (target) former.go_to(*target);
        return target.has_value();
    }

    const TranslationInput& input_;
    ir::CodeRegion& region_;
    bool is_unprotected_;
    RegionGraph graph_;
    std::vector<Label> labels_;
    std::optional<RegionGraph::Context> context_;  // none once the path has left those of the graph
    bool may_unroll_ = false;
};

void form_counted(const TranslationInput& input, ir::CodeRegion& region) {
    region.blocks.resize(1);
    ir::Block& block = region.blocks.front();
    block.insts.clear();
    block.code.clear();
    block = {.start = input.state.pc, .counted = true, .insts = std::move(block.insts), .code = std::move(block.code)};
    BlockFormer former(input, block);
    while (true) {
        const Flow flow = former.add_instruction();
        if (flow.kind != Flow::Kind::Next || flow.ends_block || !former.can_go_on()) return former.finish_after(flow);
    }
}

}  // namespace

void translate(const EngineContext& parts, const BlockRules& rules, ir::CodeRegion& region) {
    const TranslationInput input{parts.architecture, *parts.memory, parts.state, &rules, parts.instrument};
    const Profile* profile = rules.profile(parts.state.pc);
    profile != nullptr && profile->is_hot() ? RegionFormer(input, region).form() : form_counted(input, region);
}

ir::Block translate_alone(const EngineContext& parts) {
    ir::Block block{.start = parts.state.pc, .alone = true};
    BlockFormer former({parts.architecture, *parts.memory, parts.state, nullptr, parts.instrument}, block);
    former.finish_after(former.add_instruction());
    return block;
}

}  // namespace cpu

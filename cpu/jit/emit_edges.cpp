// The ways from one block to the next, within a region and out of it.
//
// Ticks are taken from the budget ahead, for a whole likely path. The *credit* is what has been taken and has yet to
// run. An edge takes more if its block needs that, or gives back what is too much, so a loop subtracts once a turn.
#include <algorithm>

#include "cpu/append.hpp"
#include "cpu/jit/compiler.hpp"
#include "cpu/jit/thunks.hpp"

namespace cpu::jit {
namespace {

using ir::Op;
using Cond = x64::CondCode;

constexpr float kOften = 0.02F;  // of the entries to a region; an edge that is rarer lies with the cold code
const x64::Mem kLinearEnd = in_frame(offsetof(HostFrame, shared.linear_end));

}  // namespace

void Compiler::describe_edge(const Inst& exit, Address target) {
    edge_.target = target;
    edge_.block = exit.op == Op::RestartIf ? std::nullopt : exit.destination();
    edge_.credit = credit_ + (exit.op == Op::RestartIf ? 1 : 0);
    edge_.x87 = x87_;
    edge_.stack_is_in_range = stack_pointer_ == 0 || (stack_pointer_ != kNever && is_in_range(stack_pointer_));
    edge_.frames.clear();
    for (const OpenCall& call : lazy_calls_) edge_.frames.push_back(context_.lazy_frames[call.frame]);
    edge_.layout.clear();
    allocator_.for_each_binding([&](Binding binding, Index value) {
        binding.in_range = edge_.block && (binding.reg == kNoRegister || is_in_range(value));
        append(edge_.layout, binding);
    });
}

Destination Compiler::destination_of(const Edge& edge) const {
    return edge.block ? regions_.destination(*edge.block) : regions_.outside();
}

// Calls `visit` with each slot that the edge must check.
void Compiler::for_each_unchecked(const Edge& edge, auto visit) const {
    if (!checks_ranges_) return;
    if (!edge.stack_is_in_range) visit(context_.stack_pointer);
    if (!edge.block) return;
    for (const Binding& wanted : destination_of(edge).convention->layout()) {
        if (!wanted.in_range || wanted.slot.offset == context_.stack_pointer.offset) continue;
        const Binding* binding = find_binding(edge.layout, wanted.slot);
        if (binding == nullptr || !binding->in_range) visit(wanted.slot);
    }
}

bool Compiler::needs_checks(const Edge& edge) const {
    bool needs = false;
    for_each_unchecked(edge, [&](ir::Slot) { needs = true; });
    return needs;
}

u32 Compiler::add_site(const Edge& edge) {
    return add_site(edge.target, edge.credit, [&](auto visit) {
        for (const Binding& binding : edge.layout) {
            if (binding.dirty) visit(binding);
        }
    });
}

// Gives where the code goes if the budget does not last.
const u8* Compiler::take_ticks(Edge& edge, u32 charge) {
    hot_.sub(kBudgetRegister, charge - std::exchange(edge.credit, charge));
    return leaving_stub(add_site(edge), context_.thunks.budget);
}

void Compiler::jump_to_block(std::optional<Cond> condition, size_t block) {
    const u8* label = labels_[block] != nullptr ? labels_[block] : hot_.here();
    condition ? hot_.jump_if(*condition, label) : hot_.jump(label);
    if (labels_[block] == nullptr) forward_jumps_.emplace_back(hot_.here(), block);
}

void Compiler::emit_edge_within(Edge& edge, bool may_fall_through) {
    const size_t block = edge.block.value();
    const Destination destination = destination_of(edge);
    push_lazy_frames(hot_, edge);
    for_each_unchecked(edge, [&](ir::Slot slot) {
        const Binding* binding = find_binding(edge.layout, slot);
        if (binding != nullptr && binding->reg == kNoRegister) return;  // a constant that small is safe
        if (binding == nullptr) hot_.mov(x64::rdx, in_state(slot.offset, 8));
        hot_.cmp(binding != nullptr ? x64::gpq(binding->reg) : x64::rdx, kLinearEnd);
        hot_.jump_if(Cond::kAE, leaving_stub(add_site(edge), context_.thunks.leave));
    });
    const bool falls_through = may_fall_through && block == next_block_;
    const u32 charge = regions_.charge(block);
    if (edge.credit > charge) hot_.add(kBudgetRegister, edge.credit - charge);
    if (edge.credit < charge) {
        const u8* out_of_ticks = take_ticks(edge, charge);
        if (!falls_through && !needs_transition(edge.layout, destination)) {
            jump_to_block(Cond::kNS, block);
            return hot_.jump(out_of_ticks);
        }
        hot_.jump_if(Cond::kS, out_of_ticks);
    }
    emit_transition(hot_, edge.layout, destination);
    if (!falls_through) jump_to_block(std::nullopt, block);
}

// All of an edge out of the region but the jump. It keeps rax.
void Compiler::prepare_to_leave_region(CodeBuffer& code, Edge& edge) {
    push_lazy_frames(code, edge);
    emit_transition(code, edge.layout, regions_.outside());
    if (edge.credit != 0) code.add(kBudgetRegister, edge.credit);
    if (!needs_checks(edge)) return;
    code.cmp(x64::gpq(regions_.pins().register_of(context_.stack_pointer.offset)), kLinearEnd);
    code.jump_if(Cond::kB, code.here());
    const u8* skip = code.here();
    code.mov(x64::rdx, kWildStackCharge);
    code.sub(kBudgetRegister, x64::rdx);
    code.retarget(skip, code.here());
}

void Compiler::emit_edge(Edge& edge, bool may_fall_through) {
    if (edge.block) return emit_edge_within(edge, may_fall_through);
    prepare_to_leave_region(hot_, edge);
    link(hot_, std::nullopt, edge.target);
}

void Compiler::link(CodeBuffer& code, std::optional<Cond> condition, Address target) {
    constexpr size_t kJumpSize = 5;
    const u8* detour = cold_.here() + (&code == &cold_ ? kJumpSize : 0);
    condition ? code.jump_if(*condition, detour) : code.jump(detour);
    append(*links_, {target, code.here(), detour, BlockLink::Kind::Jump});
    cold_.mov(x64::rax, target);
    cold_.jump(context_.thunks.missing);
}

// Whether the side exit and the Jump right after it both leave the region, so that one transition serves the two.
bool Compiler::shares_transition(const Inst& exit) const {
    const std::vector<Inst>& insts = plan_.block().insts;
    if (exit.op != Op::ExitIf || edge_.block || edge_.credit != 0 || insts.back().destination()) return false;
    for (size_t i = now_ + 1; i < insts.size() - 1; ++i) {
        if (plan_[static_cast<Index>(i)].emitted) return false;
    }
    return plan_.inst(insts.back().a).op == Op::Const && !needs_checks(edge_);
}

void Compiler::emit_side_exit(const Inst& inst) {
    const Cond condition = emit_test(plan_.test_for(now_));
    const bool restarts = inst.op == Op::RestartIf;
    describe_edge(inst, restarts ? pc_ : inst.imm);
    const float weight = restarts ? 0 : weight_ * inst.chance();
    weight_ -= weight;

    if (shares_transition(inst)) {
        emit_transition(hot_, edge_.layout, regions_.outside());
        is_ready_to_leave_ = true;
        return link(hot_, condition, edge_.target);
    }
    if (edge_.block && !region_->blocks[*edge_.block].is_join) {
        jump_to_block(condition, *edge_.block);
        inherited_[*edge_.block] = edge_;
        return;
    }
    const bool needs_code = !edge_.frames.empty() ||
                            edge_.credit != (edge_.block ? regions_.charge(*edge_.block) : 0) ||
                            needs_transition(edge_.layout, destination_of(edge_)) || needs_checks(edge_);
    if (!needs_code) return edge_.block ? jump_to_block(condition, *edge_.block) : link(hot_, condition, edge_.target);
    hot_.jump_if(condition, cold_.here());
    if (edge_.block || weight >= kOften) return later_edges_.push_back({hot_.here(), edge_});
    prepare_to_leave_region(cold_, edge_);
    link(cold_, std::nullopt, edge_.target);
}

void Compiler::emit_jump(const Inst& inst) {
    const Inst& target = plan_.inst(inst.a);
    const bool is_computed = !returns_by_site_ && target.op != Op::Const;
    if (profile_ != nullptr && profile_->kind == Profile::Kind::Branch) count(x64::Inst::kIdInc, profile_->ended);
    if (is_ready_to_leave_) return link(hot_, std::nullopt, target.imm);
    if (is_computed) hot_.emit(x64::Inst::kIdMov, take_rax(plan_[inst.a].type), allocator_.register_or_memory(inst.a));
    describe_edge(inst, target.imm);
    if (!is_computed && !returns_by_site_) return emit_edge(edge_, true);

    prepare_to_leave_region(hot_, edge_);
    if (returns_by_site_) {
        hot_.jmp(x64::qword_ptr(x64::rax, offsetof(CallSite, continuation)));
        return;
    }
    if (profile_ != nullptr && profile_->is_computed()) count_repeats();
    emit_computed_jump(hot_, context_.thunks.missing_from_table);
}

// Of the target in rax.
void Compiler::count_repeats() {
    const auto in_profile = [&](size_t offset, unsigned size) {
        return x64::ptr(x64::rdx, static_cast<i32>(offset), size);
    };
    hot_.lea(x64::rdx, x64::ptr(x64::rip));
    hot_.refer_to(reinterpret_cast<const u8*>(profile_));
    hot_.sub(in_profile(offsetof(Profile, end), 8), x64::rax);
    hot_.cmp(in_profile(offsetof(Profile, end), 8), 1);  // carries only for zero
    hot_.adc(in_profile(offsetof(Profile, ended), 2), 0);
    hot_.mov(in_profile(offsetof(Profile, end), 8), x64::rax);
}

// A block that has one way in starts with the registers as that has them. Its values have no addends, though.
void Compiler::inherit(Edge& edge, size_t block) {
    push_lazy_frames(hot_, edge);
    if (edge.credit < regions_.charge(block)) hot_.jump_if(Cond::kS, take_ticks(edge, regions_.charge(block)));
    const Binding* stack_pointer = find_binding(edge.layout, context_.stack_pointer);
    const Binding sum = stack_pointer != nullptr ? *stack_pointer : Binding{};
    std::erase_if(edge.layout, [&](const Binding& binding) {
        const bool goes = binding.reg != kNoRegister && binding.addend != (binding.reg == sum.reg ? sum.addend : 0);
        if (goes && binding.dirty) emit_write_back(hot_, binding);
        return goes;
    });
    if (sum.reg == kNoRegister || sum.addend == 0) return;
    emit_move(hot_, sum.reg, sum);
    for (Binding& binding : edge.layout) binding.addend = binding.reg == sum.reg ? 0 : binding.addend;
}

}  // namespace cpu::jit

#include "cpu/jit/plan.hpp"

#include <algorithm>
#include <utility>

namespace cpu::jit {
namespace {

using ir::Op;
using ir::Type;

constexpr i32 kMaxAddend = 1 << 13;

bool takes_condition(Op op) { return (op >= Op::TrapIf && op <= Op::ExitIf) || op == Op::Select; }

}  // namespace

BlockPlan::BlockPlan(const Traits& traits, ir::Slot stack_pointer) : x87_(traits.x87), stack_pointer_(stack_pointer) {}

void BlockPlan::make(const ir::Block& block, const Layout& entry, const Destination& exit) {
    block_ = &block;
    exit_ = exit;
    nodes_.resize(block.insts.size() + entry.size());
    std::memset(static_cast<void*>(nodes_.data()), 0, nodes_.size() * sizeof(Node));
    for (const u16 offset : listed_slots_) slots_[ir::slot_index(offset)] = {};
    listed_slots_.clear();
    stack_sums_.clear();

    bind_entry(entry);
    for (size_t i = 1; i < block.insts.size(); ++i) find_root(static_cast<Index>(i));
    defer_stack_sums();
    keep_final_values();
    find_uses();
}

BlockPlan::SlotFacts& BlockPlan::slot(u64 offset) {
    SlotFacts& facts = slots_[ir::slot_index(offset)];
    if (!std::exchange(facts.is_listed, true)) listed_slots_.push_back(static_cast<u16>(offset));
    return facts;
}

// Slots that share a register share a value.
void BlockPlan::bind_entry(const Layout& entry) {
    std::array<Index, 32> in_register{};
    auto index = static_cast<Index>(block_->insts.size());
    for (const Binding& binding : entry) {
        Index value = index;
        if (binding.reg != kNoRegister)
            value = in_register[binding.reg] != 0 ? in_register[binding.reg] : in_register[binding.reg] = index;
        slot(binding.slot.offset).held = nodes_[index++].root = value;
        Node& node = nodes_[value];
        node.type = std::max(node.type, binding.slot.type);
        node.is_immediate = binding.reg == kNoRegister;
        node.number = binding.addend;
        node.is_stack_pointer |= binding.slot.offset == stack_pointer_.offset;
    }
}

bool BlockPlan::is_clean(const ir::Inst& inst) const {
    switch (inst.op) {
        case Op::Truncate:
        case Op::Widen: return false;
        case Op::Get: return inst.type == Type::I64;
        case Op::Load:
        case Op::ZeroExtend:
        case Op::VExtract: return true;
        default: return inst.type >= Type::I32 || inst.type == Type::I1;
    }
}

void BlockPlan::find_root(Index index) {
    const ir::Inst& inst = block_->insts[index];
    Node& node = nodes_[index];
    node.root = index;
    node.type = inst.type;
    node.clean = is_clean(inst);
    if (inst.a != 0) nodes_[inst.a].users += nodes_[inst.a].users < 2;
    Node& a = nodes_[root(inst.a)];
    bool takes_sum = is_access(inst.op) && inst.imm + (1 << 30) < u64{1} << 31;

    switch (inst.op) {
        case Op::Begin: return;
        case Op::Const: {
            if (inst.type == Type::V128) return;
            const i64 value =
                inst.type == Type::I1 ? static_cast<i64>(inst.imm) : sign_extend(inst.imm, bits_of(inst.type));
            node.number = static_cast<i32>(value);
            node.is_immediate = node.number == value;
            return;
        }
        case Op::ZeroExtend:
        case Op::Truncate:
        case Op::Widen:
            if (inst.op != Op::ZeroExtend || nodes_[inst.a].clean) node.root = root(inst.a);
            break;
        case Op::Get: {
            Index& held = slot(inst.imm).held;
            node.root = held = held != 0 ? held : index;
            node.hint = exit_.convention->find(inst.imm) != nullptr ? exit_.convention->register_of(inst.imm) : 0;
            node.is_stack_pointer = inst.imm == stack_pointer_.offset;
            return;
        }
        case Op::Put:
        case Op::Forget:
            slot(inst.imm).held = root(inst.a);
            a.is_stack_pointer |= inst.imm == stack_pointer_.offset;
            return;
        case Op::Add:
            takes_sum = a.is_stack_pointer && a.type == inst.type && !is_constant(root(inst.a)) && immediate(inst.b) &&
                        std::abs(i64{nodes_[inst.b].number} + (a.base != 0 ? a.number : 0)) < kMaxAddend;
            if (!takes_sum) break;
            node.is_stack_pointer = true;
            node.base = root(inst.a);
            node.number = nodes_[inst.b].number + (a.base != 0 ? a.number : 0);
            stack_sums_.push_back(index);
            break;
        case Op::ReturnSlot: return pair_with_call(index);
        case Op::Call:
        case Op::Return:
            if (inst.op == Op::Return) pair_return(index);
            a.needs_register = true;
            return;
        case Op::Helper: forget_slots(inst.helper()); break;
        case Op::X87:
        case Op::X87Access: forget_slots(*x87_); break;
        default: break;
    }
    if (!takes_sum) a.needs_register = true;
    for (const Index operand : {inst.b, inst.c}) {
        if (operand == 0) continue;
        nodes_[operand].users += nodes_[operand].users < 2;
        nodes_[root(operand)].needs_register = true;
    }
}

void BlockPlan::forget_slots(const ir::Helper& helper) {
    for (const u16 offset : listed_slots_) {
        if (helper.changes(offset)) slots_[ir::slot_index(offset)].held = 0;
    }
}

void BlockPlan::defer_stack_sums() {
    for (const Index index : stack_sums_) {
        Node& node = nodes_[index];
        const ir::Inst& sum = inst(index);
        node.number = nodes_[sum.b].number + addend(sum.a);
        node.base = holder(sum.a);
        node.is_deferred = !node.needs_register;
    }
}

void BlockPlan::keep_final_values() {
    for (const Binding& wanted : exit_.convention->layout()) {
        Node& node = nodes_[holder(slots_[ir::slot_index(wanted.slot.offset)].held)];
        if (node.root == 0 || exit_.is_dead(wanted.slot.offset)) continue;
        if (!node.is_kept) node.hint = wanted.reg;
        node.is_kept = node.hint_is_direct = true;
    }
}

std::optional<i32> BlockPlan::distance(Index from, Index to) const {
    const ir::Type type = nodes_[to].type;
    const auto split = [&](Index value) {
        i64 sum = 0;
        for (value = root(value); inst(value).op == Op::Add && inst(value).type == type && immediate(inst(value).b);
             value = root(inst(value).a))
            sum += nodes_[inst(value).b].number;
        return std::pair(value, sum);
    };
    const auto [from_origin, from_sum] = split(from);
    const auto [to_origin, to_sum] = split(to);
    const bool is_known =
        from_origin == to_origin && nodes_[from_origin].type == type && std::abs(to_sum - from_sum) <= INT32_MAX;
    return is_known ? std::optional(static_cast<i32>(to_sum - from_sum)) : std::nullopt;
}

// With its call, if the block has made that and the stack pointer is sure to be the same again.
void BlockPlan::pair_return(Index index) {
    if (inst(index).flags != ir::Inst::kInlined) return;
    auto call = static_cast<Index>(index - 1);
    for (int depth = 0; call > 0 && (inst(call).op != Op::Call || depth-- > 0); --call)
        depth += inst(call).op == Op::Return;
    if (call == 0 || distance(inst(call).b, inst(index).b) != 0) return;
    nodes_[index].partner = call;
    for (Index between = call + 1; between < index; ++between) {
        if (needs_frame(call, between)) return;
    }
    nodes_[call].is_lazy = nodes_[index].is_lazy = inst(inst(call).a).op == Op::Const;
}

// A frame that is pushed late is made from its site, and from where the stack pointer is by then.
bool BlockPlan::needs_frame(Index call, Index between) const {
    const ir::Inst& later = inst(between);
    switch (later.op) {
        case Op::Call: return !nodes_[between].is_lazy;
        case Op::ReturnSlot: return nodes_[between].partner == 0;
        case Op::Helper: return later.helper().changes(stack_pointer_.offset);
        case Op::Put: return later.imm == stack_pointer_.offset && !distance(later.a, inst(call).b);
        default: return false;
    }
}

void BlockPlan::pair_with_call(Index return_slot) {
    const auto parts_them = [](Op op) {
        return op == Op::Call || op == Op::Return || op == Op::ReturnSlot || op == Op::ExitIf || op == Op::RestartIf;
    };
    auto call = static_cast<Index>(return_slot - 1);
    while (call > 0 && !parts_them(inst(call).op)) --call;
    if (inst(call).op != Op::Call || inst(call).c != 0 || !distance(inst(call).b, inst(return_slot).a)) return;
    nodes_[call].partner = return_slot;
    nodes_[return_slot].partner = call;
}

std::optional<i32> BlockPlan::slot_offset(Index call) const {
    const Index return_slot = nodes_[call].partner;
    return return_slot != 0 ? distance(inst(call).b, inst(return_slot).a) : std::nullopt;
}

bool BlockPlan::jumps_to_target(Index index) const {
    const ir::Inst& last = block_->insts.back();
    const auto keeps_rax = [](const ir::Inst& later) {
        return later.op == Op::Put || later.op == Op::Count || later.op == Op::Const;
    };
    return last.a == inst(index).a &&
           std::all_of(block_->insts.begin() + index + 1, block_->insts.end() - 1, keeps_rax);
}

Test BlockPlan::test_of(Index comparison) const {
    const ir::Inst& compare = inst(comparison);
    if (immediate(compare.b) != 0) return {compare.condition(), compare.a, compare.b, false};
    const ir::Inst& left = inst(compare.a);
    if (left.op == Op::And && nodes_[compare.a].users == 1) return {compare.condition(), left.a, left.b, true};
    return {compare.condition(), compare.a, 0, false};
}

Test BlockPlan::test_for(Index user) const {
    // Comparing again costs nothing, but keeping the operands for long costs registers.
    constexpr int kReach = 32;
    const Index truth = inst(user).a;
    const bool fuses = inst(truth).op == Op::Compare && (nodes_[truth].users == 1 || user - truth < kReach);
    return fuses ? test_of(truth) : Test{ir::Condition::Ne, truth, 0, false};
}

std::array<Index, 4> BlockPlan::operands_of(Index index) const {
    const ir::Inst& user = inst(index);
    if (nodes_[index].base != 0) return {nodes_[index].base};
    if (const ir::Inst& load = inst(nodes_[index].fused); load.op == Op::Load)
        return {user.op == Op::VInsert ? user.a : Index{0}, load.a, load.b};
    if (user.op == Op::Store && stored_vector(index) != 0) return {user.a, user.b, stored_vector(index)};
    if (user.op == Op::Call && nodes_[index].is_lazy) return {};
    if (user.op == Op::Return && nodes_[index].partner != 0) return {user.a};
    if (user.op == Op::ReturnSlot && nodes_[index].partner != 0) return {};
    if (user.op != Op::Compare && !takes_condition(user.op)) return {user.a, user.b, user.c, 0};
    const Test test = user.op == Op::Compare ? test_of(index) : test_for(index);
    return user.op == Op::Select ? std::array{user.b, user.c, test.a, test.b} : std::array<Index, 4>{test.a, test.b};
}

// A chain of operations in place should start in the register where it ends.
void BlockPlan::pass_hint_on(Index index) {
    const Node& node = nodes_[index];
    if (node.use_count == 0) return;
    Node& source = nodes_[node.uses[0]];
    if (node.hint != 0 && source.last_use == index && source.hint == 0 &&
        (source.type == Type::V128) == (node.type == Type::V128)) {
        source.hint = node.hint;
    }
}

Index BlockPlan::stored_vector(Index store) const {
    const ir::Inst& lane = inst(inst(store).c);
    const bool fits = lane.op == Op::VExtract && lane.imm == 0 && lane.type >= Type::I32;
    return fits && nodes_[inst(store).c].users == 1 && (inst(store).flags & ir::Inst::kBigEndian) == 0 ? lane.a
                                                                                                       : Index{0};
}

// The host can extend what it loads, and load a float without going through a general register.
void BlockPlan::fuse_load(Index user) {
    const Index load = inst(user).op == Op::VInsert ? inst(user).b : inst(user).a;
    if (inst(load).op != Op::Load || nodes_[load].users != 1 ||
        (inst(load).flags & (ir::Inst::kBigEndian | ir::Inst::kFromDevice)) != 0)
        return;
    if (inst(user).op != Op::SignExtend && inst(load).type < Type::I32) return;
    for (Index between = load + 1; between < user; ++between) {
        if (ir::effects_of(inst(between)) != ir::kPure) return;
    }
    nodes_[load].fused = user;
    nodes_[user].fused = load;
}

void BlockPlan::find_uses() {
    Index barrier = kNever;
    for (auto i = static_cast<Index>(block_->insts.size() - 1); i > 0; --i) {
        const ir::Inst& inst = block_->insts[i];
        Node& node = nodes_[i];
        const bool is_done_by_user = node.fused != 0;
        if ((inst.op == Op::SignExtend || inst.op == Op::VFromInt || inst.op == Op::VInsert) && node.last_use != 0)
            fuse_load(i);
        if (is_barrier(inst) || node.fused != 0) barrier = i;
        node.next_barrier = barrier;
        if (node.root != i || is_done_by_user || inst.op == Op::Const ||
            (node.last_use == 0 && ir::effects_of(inst) == ir::kPure))
            continue;
        node.emitted = true;
        if (inst.op == Op::Put || inst.op == Op::Forget) node.next_put = std::exchange(slot(inst.imm).first_put, i);
        if (ir::info(inst.op).operands == 0) continue;

        const std::array<Index, 4> operands = operands_of(i);
        for (const Index operand : operands) {
            if (operand == 0) continue;
            const Index used = holder(operand);
            Node& value = nodes_[used];
            if (value.first_use == i) continue;
            node.uses[node.use_count] = used;
            node.next_uses[node.use_count++] = std::exchange(value.first_use, i);
            if (value.last_use == 0) value.last_use = i;
        }
        if (inst.op != Op::Put) {
            pass_hint_on(i);
        } else if (Node& value = nodes_[node.uses[0]];
                   !value.hint_is_direct && exit_.convention->find(inst.imm) != nullptr) {
            value.hint = exit_.convention->register_of(inst.imm);
            value.hint_is_direct = true;
        }
    }
}

}  // namespace cpu::jit

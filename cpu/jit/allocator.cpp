#include "cpu/jit/allocator.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "cpu/jit/thunks.hpp"
#include "cpu/memory/backing.hpp"

namespace cpu::jit {
namespace {

using ir::Type;

// How gladly a register is given up. Below these, it is the distance to its value's next use.
constexpr int kKeptDirty = 900, kKeptClean = 950, kOnlyDirty = 1000, kFreeButWanted = 2000, kFree = 3000;

void emit_copy(CodeBuffer& code, Register to, Register from) {
    emit_move(code, to, {{0, to >= kFirstVector ? Type::V128 : Type::I64}, from});
}

void emit_integer(CodeBuffer& code, Register to, u64 value) {
    if (value == static_cast<u32>(value)) {
        code.mov(x64::gpd(to), static_cast<u32>(value));
    } else {
        code.mov(x64::gpq(to), value);
    }
}

}  // namespace

Allocator::Allocator(const BlockPlan& plan, CodeBuffer& code, CodeBuffer& constants)
    : plan_(plan), code_(code), constants_(constants) {}

void Allocator::begin_block(const Layout& entry) {
    occupant_.fill(0);
    locations_.resize(plan_.size());
    std::memset(static_cast<void*>(locations_.data()), 0, locations_.size() * sizeof(Location));
    for (const u16 offset : known_slots_) slot(offset) = {};
    known_slots_.clear();
    dirty_slots_.clear();
    spill_owners_.clear();
    for (size_t i = 0; i < entry.size(); ++i) {
        const auto& [place, reg, dirty, in_range, addend] = entry[i];
        const Index value = plan_.entry_value(i);
        SlotState& state = known_slot(place.offset);
        state.value = value;
        state.type = place.type;
        locations_[value].next_use = plan_[value].first_use;
        if (reg != kNoRegister) assign(reg, value);
        if (dirty) mark_dirty(place.offset);
        if (!dirty && place.type >= plan_[value].type) locations_[value].home = place.offset;
    }
}

Allocator::SlotState& Allocator::known_slot(u64 offset) {
    SlotState& state = slot(offset);
    if (!std::exchange(state.is_known, true)) {
        known_slots_.push_back(static_cast<u16>(offset));
        state.next_put = plan_.first_put(offset);
    }
    return state;
}

void Allocator::begin(Index index) {
    now_ = index;
    locked_ = 0;
    locations_[index].next_use = plan_[index].first_use;
}

void Allocator::end() {
    if (result_ != kNoRegister) {
        clear(result_);
        assign(std::exchange(result_, kNoRegister), now_);
    }
    const BlockPlan::Node& node = plan_[now_];
    for (size_t k = 0; k < node.use_count; ++k) locations_[node.uses[k]].next_use = node.next_uses[k];
}

bool Allocator::owes_slot(Index root, Index from) const {
    const auto owes = [&](u16 offset) { return depends_on(offset, root) && is_observable(offset, from); };
    return locations_[root].owed != 0 && std::any_of(dirty_slots_.begin(), dirty_slots_.end(), owes);
}

// Whether it has the value of the slot that the last exit wants there, and that can still be seen.
bool Allocator::holds_own_slot(Register reg, Index from) const {
    const Binding* own = plan_.exit().convention->binding_in(reg);
    return own != nullptr && occupant_[reg] != 0 && depends_on(own->slot.offset, occupant_[reg]) &&
           is_observable(own->slot.offset, from);
}

int Allocator::expendability(Register reg, Index from) const {
    const Index root = occupant_[reg];
    const int free = plan_.exit().convention->binding_in(reg) == nullptr ? kFree : kFreeButWanted;
    if (root == 0) return free;
    if (is_used(root, from) && plan_.is_constant(root) && locations_[root].owed == 0) return kOnlyDirty - 1;
    if (is_used(root, from)) return std::clamp(locations_[root].next_use - now_, 1, kKeptDirty - 2);
    if (plan_[root].is_kept && !plan_[root].is_immediate) return locations_[root].owed != 0 ? kKeptDirty : kKeptClean;
    if (!owes_slot(root, from)) return free;
    // A side exit would have to load it again.
    return holds_own_slot(reg, from) ? kKeptDirty + 1 : kOnlyDirty;
}

Register Allocator::choose(bool vector, RegisterSet excluded, Index from, int least) const {
    Register best = kNoRegister;
    // From the top, where the unpinned registers are.
    for (RegisterSet left = (vector ? kVectorSet : kGeneralSet) & ~excluded; left != 0 && least < kFree;) {
        const auto reg = static_cast<Register>(vector || (left & 0xf00) == 0 ? std::bit_width(left) - 1
                                                                             : std::bit_width(left & 0xf00) - 1);
        left &= ~only(reg);
        if (const int score = expendability(reg, from); score > least) {
            least = score;
            best = reg;
        }
    }
    return best;
}

// Makes sure that nothing needed from `from` on is lost when the register is overwritten.
void Allocator::save(Register reg, Index from) {
    const Index root = occupant_[reg];
    const Location& location = locations_[root];
    if (root == 0 || location.reg != reg) return;
    for (size_t i = dirty_slots_.size(); location.owed != 0 && i-- > 0;) {
        const u16 offset = dirty_slots_[i];
        if (depends_on(offset, root) && is_observable(offset, from)) write_back(offset);
    }
    if (is_used(root, from) && !plan_.is_constant(root) && location.home == kNoHome && location.spill == kNoSpill)
        spill(root);
}

// What is still dirty in it will be put again before anything can see it.
void Allocator::clear(Register reg) {
    const Index root = std::exchange(occupant_[reg], 0);
    Location& location = locations_[root];
    if (root == 0 || location.reg != reg) return;
    for (size_t i = dirty_slots_.size(); location.owed != 0 && i-- > 0;) {
        if (const u16 offset = dirty_slots_[i]; depends_on(offset, root)) {
            mark_clean(offset);
            slot(offset).value = 0;
        }
    }
    location.reg = kNowhere;
}

void Allocator::assign(Register reg, Index root) {
    occupant_[reg] = root;
    locations_[root].reg = reg;
}

void Allocator::spill(Index root) {
    auto owner =
        std::find_if(spill_owners_.begin(), spill_owners_.end(), [&](Index other) { return !is_used(other, now_); });
    if (owner == spill_owners_.end()) {
        if (spill_owners_.size() == HostFrame::kSpills) throw std::logic_error("a block keeps too many values at once");
        owner = spill_owners_.insert(owner, 0);
    }
    *owner = root;
    Location& location = locations_[root];
    const Type type = plan_[root].type;
    Register source = location.reg;
    if (source == kNowhere) {
        source = type == Type::V128 ? kScratchVector : kRdx;
        emit_load(code_, source, memory_of(root, 0), type);
        has_used_rdx_ = true;
    }
    location.spill = static_cast<u8>(owner - spill_owners_.begin() + 1);
    emit_store(code_, memory_of(root, 0), source, type == Type::V128 ? type : Type::I64);
}

x64::Mem Allocator::memory_of(Index root, unsigned size) const {
    const Location& location = locations_[root];
    if (location.spill != kNoSpill)
        return in_frame(offsetof(HostFrame, spills) + (location.spill - 1) * sizeof(Vector), size);
    if (location.home == kNoHome) throw std::logic_error("a value was lost in register allocation");
    return in_state(location.home, size);
}

void Allocator::mark_dirty(u64 offset) {
    SlotState& state = slot(offset);
    state.dirty = true;
    dirty_slots_.push_back(static_cast<u16>(offset));
    if (!plan_[state.value].is_immediate) ++locations_[plan_.holder(state.value)].owed;
}

void Allocator::mark_clean(u64 offset) {
    SlotState& state = slot(offset);
    if (!std::exchange(state.dirty, false)) return;
    *std::find(dirty_slots_.begin(), dirty_slots_.end(), offset) = dirty_slots_.back();
    dirty_slots_.pop_back();
    if (!plan_[state.value].is_immediate) --locations_[plan_.holder(state.value)].owed;
}

void Allocator::write_back(u16 offset) {
    const Binding binding = binding_of(offset);
    emit_write_back(code_, binding);
    has_used_rdx_ |= binding.reg != kNoRegister && binding.addend != 0;
    mark_clean(offset);
    const SlotState& state = slot(offset);
    Location& location = locations_[state.value];
    if (location.home == kNoHome && state.type >= plan_[state.value].type) location.home = offset;
}

void Allocator::copy_to(Register target, Index value) {
    const Index root = plan_.holder(value);
    const ir::Inst& inst = plan_.inst(root);
    const BlockPlan::Node& node = plan_[root];
    if (occupant_[target] == root) return;
    if (inst.op == ir::Op::Const && inst.type != Type::V128) return emit_integer(code_, target, inst.imm);
    if (node.is_immediate) return emit_move(code_, target, {{0, node.type}, kNoRegister, true, false, node.number});
    if (locations_[root].reg != kNowhere) return emit_copy(code_, target, locations_[root].reg);
    if (inst.op != ir::Op::Const) return emit_load(code_, target, memory_of(root, 0), node.type);

    const Vector constant = plan_.vector(inst.imm);
    if (constant == Vector{}) {
        code_.vpxor(xmm(target), xmm(target), xmm(target));
    } else {
        code_.vmovdqa(xmm(target), x64::ptr(x64::rip));
        code_.refer_to(constants_.add_constant(constant));
    }
}

Register Allocator::in_register(Index value) {
    const Index root = plan_.holder(value);
    if (locations_[root].reg == kNowhere) {
        // The other operands had better stay where they are.
        RegisterSet excluded = locked_;
        for (const Index used : plan_[now_].used()) excluded |= only(locations_[used].reg);
        Register reg = plan_[root].hint;
        if (reg == kNowhere || (excluded & only(reg)) != 0 || expendability(reg, now_) < kOnlyDirty)
            reg = choose(plan_[root].type == Type::V128, excluded, now_);
        save(reg, now_);
        clear(reg);
        copy_to(reg, root);
        assign(reg, root);
    }
    locked_ |= only(locations_[root].reg);
    return locations_[root].reg;
}

asmjit::Operand Allocator::register_or_memory(Index value) {
    const Index root = plan_.root(value);
    const Type type = plan_[value].type;
    if (locations_[root].reg == kNowhere && !is_used(root, now_ + 1)) {
        const bool fits = size_of(plan_[root].type) >= size_of(type) && type >= Type::I32;
        if (fits && !plan_.is_constant(root) && !plan_[root].is_kept) return memory_of(root, size_of(type));
        if (type == Type::I64 && plan_.inst(root).op == ir::Op::Const && plan_.inst(root).imm == window::kLinearEnd)
            return in_frame(offsetof(HostFrame, shared.linear_end));
    }
    const Register reg = in_register(value);
    return type == Type::V128 ? asmjit::Operand(xmm(reg)) : general(reg, type);
}

asmjit::Operand Allocator::any_operand(Index value) {
    if (const auto constant = plan_.immediate(value)) return asmjit::Imm(*constant);
    return register_or_memory(value);
}

Register Allocator::choose_for_result() {
    const BlockPlan::Node& node = plan_[now_];
    const Index after = now_ + 1;
    const bool vector = node.type == Type::V128;
    const Register first = locations_[node.uses[0]].reg;
    if (node.hint != kNowhere) {
        if (expendability(node.hint, after) >= kFreeButWanted) return node.hint;
        // The move that clears the way would otherwise be needed at the exit, or to copy the first operand.
        if (node.hint_is_direct && !holds_own_slot(node.hint, after) && (node.is_kept || node.hint == first)) {
            move_aside(node.hint);
            return node.hint;
        }
    }
    if (first != kNowhere && (first >= kFirstVector) == vector && expendability(first, after) >= kFreeButWanted)
        return first;
    return choose(vector, 0, after);
}

// To a register whose value is needed less, if there is one. The old one keeps it until the instruction ends.
void Allocator::move_aside(Register reg) {
    const Index root = occupant_[reg];
    if (plan_.is_constant(root)) return;
    Register refuge = plan_[root].hint;
    if (refuge == kNowhere || ((locked_ | only(reg)) & only(refuge)) != 0 || expendability(refuge, now_) < kOnlyDirty)
        refuge = choose(reg >= kFirstVector, locked_ | only(reg), now_, expendability(reg, now_ + 1));
    if (refuge == kNoRegister) return;
    save(refuge, now_);
    clear(refuge);
    emit_copy(code_, refuge, reg);
    assign(refuge, root);
    locked_ |= only(refuge);
}

Register Allocator::result() {
    // An operand that has not been given a register yet must stay where it can be found.
    for (const Index used : plan_[now_].used()) locked_ |= only(locations_[used].reg);
    result_ = choose_for_result();
    save(result_, now_ + 1);
    locked_ |= only(result_);
    return result_;
}

void Allocator::get(const ir::Inst& inst) {
    SlotState& state = known_slot(inst.imm);
    state.value = now_;
    state.type = inst.type;
    locations_[now_].home = static_cast<u16>(inst.imm);
}

// The slot is about to hold something else.
void Allocator::empty(u64 offset) {
    mark_clean(offset);
    const Index root = std::exchange(slot(offset).value, 0);
    Location& location = locations_[root];
    if (root == 0 || location.home != offset) return;
    if (is_used(root, now_) && !plan_.is_constant(root) && location.reg == kNowhere && location.spill == kNoSpill)
        spill(root);
    location.home = kNoHome;
}

void Allocator::put(const ir::Inst& inst) {
    const auto offset = static_cast<u16>(inst.imm);
    SlotState& state = known_slot(offset);
    empty(offset);
    state.next_put = plan_[now_].next_put;
    if (inst.op == ir::Op::Forget) return;

    const Index root = plan_.root(inst.a);
    if (!plan_[root].is_immediate) in_register(root);
    state.value = root;
    state.type = plan_[inst.a].type;
    mark_dirty(offset);
    // With no later put, waiting would only repeat the store at every exit.
    const Destination& exit = plan_.exit();
    if (state.next_put == kNever && exit.convention->find(offset) == nullptr && !exit.is_dead(offset))
        write_back(offset);
}

void Allocator::show_to(const ir::Helper& helper) {
    for (size_t i = dirty_slots_.size(); i-- > 0;) {
        if (helper.touches(dirty_slots_[i])) write_back(dirty_slots_[i]);
    }
}

void Allocator::hand_over(const ir::Helper& helper) {
    show_to(helper);
    for (const u16 offset : known_slots_) {
        if (helper.changes(offset)) empty(offset);
    }
}

void Allocator::prepare_call(const ir::Helper& helper) {
    hand_over(helper);
    for_each_register((kGeneralSet | kVectorSet) & ~kPreservedSet, [&](Register reg) {
        save(reg, now_);
        clear(reg);
    });
}

}  // namespace cpu::jit

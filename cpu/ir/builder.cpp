#include "cpu/ir/builder.hpp"

#include <algorithm>
#include <utility>

#include "cpu/append.hpp"

namespace cpu::ir {
namespace {

constexpr Slot kTickSlot{offsetof(State, tick), Type::I64};
constexpr Slot kModeSlot{offsetof(State, mode), Type::I32};

}  // namespace

Builder::Builder(Block& block, Type address_type, ByteOrder order)
    : block_(block), address_type_(address_type), order_flag_(order == ByteOrder::Big ? Inst::kBigEndian : 0) {
    block_.insts.reserve(is_hot() ? 256 : 80);
    block_.insts.emplace_back();
    pending_.reserve(8);
}

Value Builder::constant(Vector value) {
    if (value == Vector{} && zero_vector_ != 0) return this->value(zero_vector_);
    block_.vectors.push_back(value);
    const Value made = emit({.op = Op::Const, .type = Type::V128, .imm = block_.vectors.size() - 1});
    if (value == Vector{}) zero_vector_ = made.index;
    return made;
}

Value Builder::get(Slot slot) {
    Index& known = known_[slot_index(slot.offset)];
    if (known == 0) known = emit({.op = Op::Get, .type = slot.type, .imm = slot.offset}).index;
    return value(known);
}

void Builder::put(Slot slot, Operand operand) {
    const Index index = resolve(operand, slot.type).index;
    if (!is_scratch(slot.offset)) return stage_put(slot, index);
    known_[slot_index(slot.offset)] = index;
    emit({.op = Op::Put, .a = index, .imm = slot.offset});
}

// It only saves a store, which code that seldom runs can afford.
void Builder::forget(Slot slot) {
    if (is_hot()) stage_put(slot, 0);
}

void Builder::stage_put(Slot slot, Index index) {
    const Index before = std::exchange(known_[slot_index(slot.offset)], index);
    for (PendingPut& put : pending_) {
        if (put.slot.offset == slot.offset) {
            put.value = index;
            return;
        }
    }
    append(pending_, {slot, index, before});
}

void Builder::commit_puts() {
    for (const PendingPut& put : pending_) {
        const Inst now = block_.insts[put.value];
        const Inst& before = block_.insts[put.before];
        if (put.value == 0) {
            emit({.op = Op::Forget, .imm = put.slot.offset});
            continue;
        }
        const bool same_constant = now.op == Op::Const && before.op == Op::Const && now.imm == before.imm;
        if (put.value != put.before && !same_constant) emit({.op = Op::Put, .a = put.value, .imm = put.slot.offset});
        if (is_hot() && (now.op == Op::Const || now.op == Op::ZeroExtend) && now.type != Type::V128 &&
            std::none_of(written_.begin(), written_.end(), [&](Slot slot) { return slot.offset == put.slot.offset; }))
            written_.push_back(put.slot);
    }
    pending_.clear();
}

void Builder::forget_slots(size_t begin, size_t end) {
    std::fill(known_.begin() + slot_index(begin), known_.begin() + slot_index(end + 3), 0);
}

Value Builder::get_float_status() { return emit({.op = Op::GetFloatStatus, .type = Type::I32}); }

void Builder::put_float_status(Value status) {
    leave_if(ne(status & (float_status::kMasks | float_status::kUnlikeHost), float_status::kMasks));
    emit({.op = Op::PutFloatStatus, .a = status.index});
}

Value Builder::tick() { return block_.alone ? get(kTickSlot) : emit({.op = Op::Tick, .type = Type::I64}); }

void Builder::put_mode(Value mode) {
    leave_if(ne(get(kModeSlot), mode));
    put(kModeSlot, mode);
}

Value Builder::helper(const Helper& helper, Value a, Value b, Value c) {
    const auto argument = [](Value given) { return given ? zext(Type::I64, given).index : Index{0}; };
    const auto touched = [&](const PendingPut& put) { return helper.touches(put.slot.offset); };
    if (std::any_of(pending_.begin(), pending_.end(), touched)) commit_puts();
    const Value result = emit({.op = Op::Helper,
                               .type = Type::I64,
                               .a = argument(a),
                               .b = argument(b),
                               .c = argument(c),
                               .imm = reinterpret_cast<uintptr_t>(&helper)});

    if (helper.effect != Helper::Effect::Reads) forget_slots(offsetof(State, scratch), sizeof(State));
    if (helper.effect == Helper::Effect::Writes)
        forget_slots(offsetof(State, storage) + helper.begin, offsetof(State, storage) + helper.end);
    return result;
}

Value Builder::microcode(const Microcode& microcode, Value a, Value b, Value c) {
    leave_if(boolean(true));
    if (!block_.alone) return constant(Type::I64, 0);
    const auto argument = [](Value given) { return given ? zext(Type::I64, given).index : Index{0}; };
    const Value result = emit({.op = Op::Microcode,
                               .type = Type::I64,
                               .a = argument(a),
                               .b = argument(b),
                               .c = argument(c),
                               .imm = reinterpret_cast<uintptr_t>(&microcode)});
    known_ = {};
    for (const PendingPut& put : pending_) known_[slot_index(put.slot.offset)] = put.value;
    return result;
}

Value Builder::helper_unless(Value is_right, Value guess, const Helper& helper) {
    if (is_right.constant() == 1) return zext(Type::I64, guess);
    const Value result = this->helper(helper, is_right, guess);
    block_.insts[result.index].flags = kUnlessGuessed;
    return result;
}

void Builder::set_outlook(const Outlook& outlook) {
    outlook_ = outlook;
    if (!outlook.is_certain) return;
    for (const auto& [slot, number] : outlook.slots) {
        known_[slot_index(slot.offset)] = constant(slot.type, number).index;
        written_.push_back(slot);
    }
}

std::optional<u32> Builder::example_of(Slot slot) const {
    for (const KnownSlot& known : outlook_.slots) {
        if (known.slot.offset == slot.offset) return known.value;
    }
    if (outlook_.state == nullptr) return std::nullopt;
    return decode_integer({reinterpret_cast<const u8*>(outlook_.state) + slot.offset, sizeof(u32)}, ByteOrder::Little);
}

std::vector<KnownSlot> Builder::known_slots() const {
    std::vector<KnownSlot> slots;
    for (const Slot slot : written_) {
        const Inst& held = block_.insts[known_[slot_index(slot.offset)]];
        if (held.op == Op::Const) slots.push_back({slot, held.imm});
    }
    return slots;
}

Value Builder::guessed(Value target) {
    const std::optional<Address> expected = std::exchange(expected_target_, std::nullopt);
    if (!expected || target.constant() || stored_) return target;
    const Value guess = constant(target.type, *expected);
    const Value is_wrong = ne(target, guess);
    if (listener_ != nullptr) listener_->before_restart(is_wrong);
    emit({.op = Op::RestartIf, .a = is_wrong.index});
    // MIPS code works out where its data lie from the register that it was called through.
    std::replace(known_.begin(), known_.end(), target.index, guess.index);
    return guess;
}

Value Builder::x87(X87Form form, Value operand, u8 flags) {
    using enum X87Form::Kind;
    forget_slots(offsetof(State, storage) + host_x87_->begin, offsetof(State, storage) + host_x87_->end);
    if (form.kind != Load && form.kind != Store) {
        const Type type = form.kind == Order || form.kind == Status ? Type::I32 : Type::None;
        return emit({.op = Op::X87, .type = type, .a = operand.index, .imm = std::bit_cast<u32>(form)});
    }
    Inst access = memory_access(Op::X87Access, operand, flags);
    access.c = constant(Type::I32, std::bit_cast<u32>(form)).index;
    stored_ |= form.kind == Store;
    return emit(access);
}

// Takes apart what this instruction added up. Older sums stay whole, lest their parts have to be kept too.
Inst Builder::memory_access(Op op, Value address, u8 flags) const {
    Inst access{.op = op, .flags = static_cast<u8>(flags | order_flag_), .a = address.index};
    const auto fresh = [&](Index index, Op wanted) { return is_fresh(index) && block_.insts[index].op == wanted; };
    const auto is_constant = [&](Index index) { return block_.insts[index].op == Op::Const; };

    if (const Inst& sum = block_.insts[access.a]; fresh(access.a, Op::Add) && is_constant(sum.b)) {
        const i64 displacement = sign_extend(block_.insts[sum.b].imm, address.bits());
        if (displacement == static_cast<i32>(displacement)) {
            access.imm = static_cast<u64>(displacement);
            access.a = sum.a;
        }
    }
    if (const Inst& sum = block_.insts[access.a]; fresh(access.a, Op::Add)) {
        // A constant that is too large for a displacement is the start of a table.
        std::tie(access.a, access.b) = is_constant(sum.b) ? std::pair(sum.b, sum.a) : std::pair(sum.a, sum.b);
        const Inst& scaled = block_.insts[access.b];
        if (fresh(access.b, Op::Shl) && is_constant(scaled.b) && block_.insts[scaled.b].imm <= 3) {
            access.b = scaled.a;
            access.detail = static_cast<u8>(block_.insts[scaled.b].imm);
        }
    }
    return access;
}

Value Builder::load(Type type, Value address, u8 flags) {
    Inst access = memory_access(Op::Load, address, flags);
    access.type = type;
    return emit(access);
}

void Builder::store(Value address, Value value, u8 flags) {
    Inst access = memory_access(Op::Store, address, flags);
    access.c = value.index;
    emit(access);
    stored_ = true;
}

void Builder::probe(Value address, u8 flags) { emit(memory_access(Op::Probe, address, flags)); }

void Builder::prefetch(Value address) {
    if (is_hot()) probe(address, kPrefetches);
}

void Builder::trap_if(Value condition, const TrapInfo& trap, Value address) {
    if (condition.constant() == 0) return;
    block_.traps.push_back(trap);
    // Within a block a trap only leaves; the details come when the instruction runs alone.
    const Index where = block_.alone ? address.index : Index{0};
    emit({.op = Op::TrapIf, .a = condition.index, .b = where, .imm = block_.traps.size() - 1});
    if (condition.constant() == 1) flow_.ends_block = true;
}

void Builder::trap(const TrapInfo& trap, Value address) { trap_if(boolean(true), trap, address); }

void Builder::trap_if_idle(Address pc) {
    const bool jumps = flow_.kind == Flow::Kind::Jump || flow_.kind == Flow::Kind::Branch;
    if (!jumps || flow_.target.constant() != pc || !pending_.empty()) return;
    const auto does_more = [](const Inst& inst) {
        return inst.op != Op::DelaySlot && inst.op != Op::Count && inst.op != Op::CheckPage && inst.op != Op::TrapIf &&
               inst.op != Op::LeaveIf && effects_of(inst) != kPure;
    };
    if (std::any_of(block_.insts.begin() + instruction_start_ + 1, block_.insts.end(), does_more)) return;
    trap_if(flow_.kind == Flow::Kind::Jump ? boolean(true) : flow_.condition, {Trap::Idle});
}

void Builder::begin_outside_window() { emit({.op = Op::LeaveIf, .a = boolean(true).index}); }

void Builder::end_outside_window(Flow& flow) {
    const auto leave = std::find_if(block_.insts.begin() + instruction_start_, block_.insts.end(),
                                    [](const Inst& inst) { return inst.op == Op::LeaveIf; });
    const auto reaches_memory = [](const Inst& inst) {
        return (inst.op >= Op::Load && inst.op <= Op::Probe) || inst.op == Op::X87Access;
    };
    const auto may_leave = [](const Inst& inst) { return (effects_of(inst) & kMayLeave) != 0; };
    const auto access = std::find_if(leave, block_.insts.end(), reaches_memory);
    // A device must not see the read twice, so nothing may leave after it.
    if (access == block_.insts.end() || access->op != Op::Load || access->type == Type::V128 ||
        std::any_of(access + 1, block_.insts.end(), may_leave)) {
        flow.ends_block = true;
        return;
    }
    *leave = {};
    access->flags |= Inst::kFromDevice;
}

void Builder::leave_if(Value condition) {
    if (block_.alone || condition.constant() == 0) return;
    emit({.op = Op::LeaveIf, .a = condition.index});
    if (condition.constant() == 1) flow_.ends_block = true;
}

void Builder::finish_early_if(Value condition, Address next) {
    if (listener_ != nullptr) listener_->before_early_finish(condition, next);
    for (PendingPut& put : pending_) {
        if (put.value == 0) continue;
        const Value old = emit({.op = Op::Get, .type = put.slot.type, .imm = put.slot.offset});
        const Value chosen = select(condition, value(put.value), old);
        emit({.op = Op::Put, .flags = Inst::kEarly, .a = chosen.index, .imm = put.slot.offset});
    }
    exit_if(condition, next);
}

void Builder::delay_slot(Value destination) {
    if (block_.alone) emit({.op = Op::DelaySlot, .a = destination.index});
}

void Builder::jump(Value target) {
    flow_.kind = Flow::Kind::Jump;
    flow_.target = target;
}

void Builder::branch(Value condition, Address target) {
    if (listener_ != nullptr) listener_->on_branch();
    if (condition.constant() == 0) return;
    jump(address(target));
    if (condition.constant() == 1) return;
    flow_.kind = Flow::Kind::Branch;
    flow_.condition = condition;
}

void Builder::call(Value target, Value stack_pointer, Value return_slot, Value condition) {
    flow_ = {Flow::Kind::Call, target, condition, stack_pointer, return_slot, flow_.ends_block};
}

void Builder::return_to(Value target, Value stack_pointer) {
    flow_ = {Flow::Kind::Return, target, {}, stack_pointer, {}, flow_.ends_block};
}

void Builder::add_count(const void* place, u8 size, Value index, Value condition) {
    if (condition && condition.constant() == 0) return;
    const Value amount = condition ? zext(Type::I64, condition) : constant(Type::I64, 1);
    emit({.op = Op::Count,
          .detail = size,
          .a = index.index,
          .b = amount.index,
          .imm = reinterpret_cast<uintptr_t>(place)});
}

void Builder::count(u64& counter, Value condition) { add_count(&counter, sizeof(counter), {}, condition); }

void Builder::count(u8* bytes, Value index, Value condition) {
    const std::optional<u64> known = index.constant();
    add_count(bytes + known.value_or(0), 1, known ? Value{} : zext(Type::I64, index), condition);
}

void Builder::begin_instruction(Address pc, u8 uncounted) {
    instruction_start_ = emit({.op = Op::Begin, .detail = uncounted, .imm = pc}).index;
    ++block_.ticks;
    flow_ = {};
    return_slot_ = {};
    stored_ = false;
}

Flow Builder::end_instruction(Address next) {
    const Index target = flow_.target.index;
    const Index stack_pointer = flow_.stack_pointer.index;
    // A store in the delay slot of a call still belongs to the caller's frame.
    if (return_slot_) emit({.op = Op::ReturnSlot, .a = return_slot_.index});
    if (flow_.kind == Flow::Kind::Return) {
        const u8 flags = expected_return_ ? Inst::kInlined : 0;
        emit({.op = Op::Return, .flags = flags, .a = target, .b = stack_pointer, .imm = expected_return_.value_or(0)});
    } else if (flow_.kind == Flow::Kind::Call && flow_.condition) {
        emit({.op = Op::CallIf, .a = target, .b = stack_pointer, .c = flow_.condition.index, .imm = next});
        flow_.kind = Flow::Kind::Branch;
    } else if (flow_.kind == Flow::Kind::Call) {
        emit({.op = Op::Call, .a = target, .b = stack_pointer, .c = flow_.return_slot.index, .imm = next});
    }
    commit_puts();
    return flow_;
}

void Builder::exit_if(Value condition, Address target) {
    if (condition.constant() != 0) emit({.op = Op::ExitIf, .a = condition.index, .imm = target});
}

// What a value is when the condition holds, if it is the same comparison or its opposite.
std::optional<bool> Builder::truth_if(Index held, Value condition) const {
    if (block_.insts[held].op != Op::ZeroExtend) return std::nullopt;
    const Inst& stored = block_.insts[block_.insts[held].a];
    const Inst& tested = inst(condition);
    if (stored.op != Op::Compare || tested.op != Op::Compare || stored.a != tested.a || stored.b != tested.b)
        return std::nullopt;
    if (stored.condition() == tested.condition()) return true;
    return stored.condition() == opposite(tested.condition()) ? std::optional(false) : std::nullopt;
}

// After MIPS's `slt` and `bnez` the register is a constant on either side, so the truth need never be stored.
std::vector<KnownSlot> Builder::branch_if(Value condition, Address target) {
    std::vector<KnownSlot> if_not_taken;
    for (size_t i = 0, count = written_.size(); i < count; ++i) {
        const Slot slot = written_[i];
        if (const auto truth = truth_if(known_[slot_index(slot.offset)], condition)) {
            put(slot, *truth);
            if_not_taken.push_back({slot, !*truth});
        }
    }
    commit_puts();
    exit_if(condition, target);
    std::vector<KnownSlot> if_taken = known_slots();
    for (const auto& [slot, number] : if_not_taken) put(slot, number);
    commit_puts();
    return if_taken;
}

void Builder::exit(Value target) { emit({.op = Op::Jump, .a = target.index}); }

Value Builder::vector(Op op, Lane lane, Value a, Value b, Value c) {
    const Type type = op == Op::VSigns ? Type::I32 : op == Op::VIsZero ? Type::I1 : Type::V128;
    if (op == Op::VXor && a.index == b.index) return constant(Vector{});
    return emit({.op = op, .type = type, .detail = static_cast<u8>(lane), .a = a.index, .b = b.index, .c = c.index});
}

Value Builder::vector_from(Value integer) {
    if (const auto number = integer.constant()) return constant(Vector{*number, 0});
    if (integer.bits() < 32) integer = zext(Type::I32, integer);
    return emit({.op = Op::VFromInt, .type = Type::V128, .a = integer.index});
}

Value Builder::extract(Lane lane, Value vector, unsigned index) {
    const Type type = type_of_width(bits_of(lane));
    if (const Inst source = inst(vector); source.op == Op::VFromInt && index == 0) return zext(type, value(source.a));
    return emit({.op = Op::VExtract, .type = type, .detail = static_cast<u8>(lane), .a = vector.index, .imm = index});
}

Value Builder::insert(Lane lane, Value vector, unsigned index, Value integer) {
    return emit({.op = Op::VInsert,
                 .type = Type::V128,
                 .detail = static_cast<u8>(lane),
                 .a = vector.index,
                 .b = zext(type_of_width(bits_of(lane)), integer).index,
                 .imm = index});
}

Value Builder::shuffle(Value a, Value b, const std::array<u8, 16>& bytes) {
    // An operand that gives no byte need not be computed or kept.
    const bool uses_a = std::any_of(bytes.begin(), bytes.end(), [](u8 byte) { return byte < 16; });
    const bool uses_b = std::any_of(bytes.begin(), bytes.end(), [](u8 byte) { return byte >= 16 && byte < 32; });
    if (!uses_b) b = a;
    if (!uses_a) a = b;
    const auto stays = [&](const u8& byte) { return byte < 32 && byte % 16 == &byte - bytes.data(); };
    if (a.index == b.index && std::all_of(bytes.begin(), bytes.end(), stays)) return a;
    block_.vectors.push_back(std::bit_cast<Vector>(bytes));
    return emit({.op = Op::VShuffle, .type = Type::V128, .a = a.index, .b = b.index, .imm = block_.vectors.size() - 1});
}

Value Builder::floating(Op op, Lane lane, FloatForm form, Value a, Value b, Type result) {
    return emit({.op = op,
                 .type = op == Op::FToInt   ? result
                         : op == Op::FOrder ? Type::I32
                                            : Type::V128,
                 .detail = static_cast<u8>(lane),
                 .a = a.index,
                 .b = b.index,
                 .imm = std::bit_cast<u64>(form)});
}

Value Builder::multiply_add(Lane lane, FloatForm form, Value addend, Value first_factor, Value second_factor) {
    const Value result = floating(Op::FMulAdd, lane, form, addend, first_factor);
    block_.insts[result.index].c = second_factor.index;
    return result;
}

Value Builder::crypto(CryptoStep step, Value a, Value b, Value c) {
    const Value result = vector(Op::VCrypto, Lane::I32, a, b, c ? c : b);
    block_.insts[result.index].imm = static_cast<u64>(step);
    return result;
}

}  // namespace cpu::ir

#include "cpu/effects.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/ir/integer.hpp"

namespace cpu {

using ir::Index;
using ir::Inst;
using ir::Op;
using ir::Type;

class EffectsReader::Evaluation {
public:
    Evaluation(const EffectsReader& reader, const Instruction& instruction, const Inputs& inputs)
        : reader_(reader),
          flow_(instruction.flow()),
          block_(instruction.block()),
          inputs_(inputs),
          data_(block_.insts.size()) {}

    Effects run() {
        effects_.pc = block_.start;
        effects_.next = flow_.next;
        for (size_t index = 1; index < block_.insts.size() && !is_over_; ++index) {
            const Inst& inst = block_.insts[index];
            if (inst.op == Op::Begin || inst.op == Op::DelaySlot) continue;
            data_[index] = evaluate(inst);
            if (inst.op != Op::Load) data_[index].made_from |= data_[inst.a].made_from | data_[inst.b].made_from;
        }
        effects_.moves_stack = uses_stack_ && effects_.put(reader_.architecture_.traits().sp_register) != nullptr;
        return std::move(effects_);
    }

private:
    const Inst& inst_at(Index index) const { return block_.insts[index]; }

    std::optional<u64> use(Index index) {
        const SymbolicValue& value = data_[index];
        if (value.from == SymbolicValue::From::Held) effects_.used.push_back(value.index);
        if (value.from == SymbolicValue::From::Load) effects_.loads[value.index].is_used = true;
        return value.number;
    }

    void use_as_real(Index index, unsigned size) {
        const SymbolicValue& value = data_[index];
        if (value.from == SymbolicValue::From::Held) effects_.used_reals.emplace_back(value.index, size);
        if (value.from == SymbolicValue::From::Load) effects_.loads[value.index].real_size = size;
    }

    const Inst* put_back(Index value) const {
        while (inst_at(value).op == Op::Truncate) value = inst_at(value).a;
        if (inst_at(value).op != Op::Get) return nullptr;
        const auto put = std::find_if(block_.insts.begin(), block_.insts.end(), [&](const Inst& inst) {
            return inst.op == Op::Put && inst.imm == inst_at(value).imm;
        });
        return put == block_.insts.end() ? nullptr : &*put;
    }

    // Whether operand `a` only supplies the part of a register that the instruction leaves alone, as in `mov al, 1`.
    bool only_keeps(const Inst& inst, Index operand) const {
        const Inst* put = put_back(operand);
        if (put == nullptr) return false;
        const Inst& result = inst_at(put->a);
        if (inst.op == Op::And)
            return result.op == Op::Or && (&inst_at(result.a) == &inst || &inst_at(result.b) == &inst);
        constexpr std::array kMerges{Op::FFromInt, Op::FSqrt, Op::FRound, Op::FConvert, Op::VInsert, Op::VShuffle};
        return operand == inst.a && inst.a != inst.b && std::count(kMerges.begin(), kMerges.end(), inst.op) != 0;
    }

    SymbolicValue get(const Inst& inst) const {
        const std::optional<Register> which = reader_.register_in_slot_[ir::slot_index(inst.imm)];
        SymbolicValue value{.from = which ? SymbolicValue::From::Held : SymbolicValue::From::Elsewhere,
                            .index = which.value_or(0)};
        if (which && *which < 64) value.made_from = u64{1} << *which;
        if (which) value.sum = Sum{*which};
        if (inputs_.state != nullptr) {
            u64 number = 0;
            std::memcpy(&number, reinterpret_cast<const u8*>(inputs_.state) + inst.imm,
                        std::clamp<size_t>(bytes_of(inst.type), 1, sizeof(number)));
            value.number = number;
        } else if (which) {
            value.number = inputs_.read(*which);
        }
        return value;
    }

    void put(const Inst& inst) {
        if ((inst.flags & Inst::kEarly) != 0) return;
        if (const auto which = reader_.register_in_slot_[ir::slot_index(inst.imm)]) {
            effects_.puts.emplace_back(*which, data_[inst.a]);
        } else if (put_back(inst.a) == nullptr) {
            use(inst.a);  // by a comparison, which only sets flags
        }
    }

    static std::optional<Sum> plus(std::optional<Sum> sum, u64 addend, Type type) {
        if (sum) sum->offset = sign_extend(static_cast<u64>(sum->offset) + addend, bits_of(type));
        return sum;
    }

    SymbolicValue add(const Inst& inst) {
        SymbolicValue value = compute(inst);
        const SymbolicValue& a = data_[inst.a];
        const SymbolicValue& b = data_[inst.b];
        if (b.number) value.sum = plus(a.sum, inst.op == Op::Add ? *b.number : -*b.number, inst.type);
        if (a.number && !b.number && inst.op == Op::Add) value.sum = plus(b.sum, *a.number, inst.type);
        return value;
    }

    Effects::Access access(const Inst& inst, Type type) {
        Effects::Access access{.size = bytes_of(type),
                               .made_from = data_[inst.a].made_from | data_[inst.b].made_from,
                               .is_indexed = inst.b != 0};
        const auto base = use(inst.a);
        const auto index = inst.b != 0 ? use(inst.b) : 0;
        if (base && index) {
            access.address = (*base + (*index << inst.detail) + inst.imm) & low_bits(bits_of(inst_at(inst.a).type));
        }
        if (index) access.sum = plus(data_[inst.a].sum, (*index << inst.detail) + inst.imm, inst_at(inst.a).type);
        uses_stack_ |= (inst.flags & Inst::kFromStack) != 0;
        Index root = inst.a;
        while (inst_at(root).op == Op::Add || inst_at(root).op == Op::And) root = inst_at(root).a;
        if (data_[root].from == SymbolicValue::From::Held) access.base = data_[root].index;
        return access;
    }

    SymbolicValue load(const Inst& inst) {
        const Effects::Access place = access(inst, inst.type);
        SymbolicValue value;
        if (place.address && place.size <= sizeof(u64)) value.number = inputs_.load(*place.address, place.size);
        if ((inst.flags & Inst::kForStore) != 0) return value;
        effects_.loads.push_back(place);
        if ((inst.flags & ir::Inst::kLoadsReal) != 0) effects_.loads[0].real_size += place.size;
        const bool may_be_real = place.size == sizeof(float) || place.size == sizeof(double);
        return {value.number, SymbolicValue::From::Load, effects_.loads.size() - 1, 0, may_be_real ? place.size : 0};
    }

    // What is known of an instruction that is not the next holds on one path only, so it decides no condition.
    bool holds(Index condition) {
        return use(condition) == 1 && (inputs_.state != nullptr || inst_at(condition).op == Op::Const);
    }

    void control(const Inst& inst) {
        if (inst.op == Op::TrapIf && holds(inst.a)) {
            const ir::TrapInfo& info = block_.traps[inst.imm];
            effects_.flow = Effects::Flow::Trap;
            effects_.trap = {.kind = Stop::Kind::Trap, .trap = info.trap, .code = info.code};
            is_over_ = true;
        } else if (inst.op == Op::ExitIf) {
            effects_.branch = inst.imm;
            is_over_ = holds(inst.a);
            if (is_over_) effects_.target.number = inst.imm;
        } else if (inst.op == Op::Jump) {
            use(inst.a);
            effects_.target = data_[inst.a];
            effects_.is_computed = inst_at(inst.a).op != Op::Const;
        } else if (inst.op == Op::Call || (inst.op == Op::CallIf && holds(inst.c))) {
            effects_.flow = Effects::Flow::Call;
        } else if (inst.op == Op::Return && flow_.kind == ControlFlow::Kind::Return) {
            effects_.flow = Effects::Flow::Return;
        }
    }

    SymbolicValue convert(const Inst& inst) const {
        SymbolicValue value = data_[inst.a];
        const unsigned kept = std::min(bits_of(inst.type), bits_of(inst_at(inst.a).type));
        if (kept < reader_.architecture_.traits().address_bits || inst.op == Op::Widen) value.sum.reset();
        if (!value.number) return value;
        if (inst.op == Op::SignExtend) value.number = sign_extend(*value.number, bits_of(inst_at(inst.a).type));
        *value.number &= low_bits(bits_of(inst.type));
        return value;
    }

    SymbolicValue choose(const Inst& inst) {
        const auto condition = use(inst.a);
        if (condition && inputs_.state != nullptr) return data_[*condition != 0 ? inst.b : inst.c];
        for (const Index operand : {inst.b, inst.c}) {
            if (put_back(operand) == nullptr) use(operand);
        }
        return {};
    }

    SymbolicValue compute_real(const Inst& inst) {
        compute(inst);
        const ir::Lane from = inst.op == Op::FConvert ? inst.form().from : inst.lane();
        for (const Index operand : {inst.a, inst.b, inst.c}) {
            const bool is_real = (from == ir::Lane::F32 || from == ir::Lane::F64) && inst.op != Op::FFromInt;
            const bool is_source = operand == inst.b || (inst.op != Op::FConvert && !only_keeps(inst, operand));
            if (operand != 0 && is_real && is_source) use_as_real(operand, bits_of(from) / 8);
        }
        return {.size = inst.type == Type::V128 && inst.lane() >= ir::Lane::F32 ? bits_of(inst.lane()) / 8 : 0};
    }

    // Most that keep a part of their register only move a real.
    SymbolicValue merge(const Inst& inst) {
        constexpr u64 kOneFloat = 0x0706'0504'1312'1110, kOneDouble = 0x1716'1514'1312'1110;
        compute(inst);
        if (!only_keeps(inst, inst.a)) return {};
        SymbolicValue value{std::nullopt, data_[inst.b].from, data_[inst.b].index};
        if (inst.op == Op::VInsert) {
            value.size = inst.imm == 0 ? bits_of(inst.lane()) / 8 : sizeof(double);
            return value;
        }
        const u64 pattern = block_.vectors[inst.imm].low;
        if (pattern != kOneFloat && pattern != kOneDouble) return {};
        value.size = pattern == kOneFloat ? sizeof(float) : sizeof(double);
        if (value.from == SymbolicValue::From::Held) use_as_real(inst.b, value.size);
        return value;
    }

    // Of the low part of a register, if this replaces nothing else.
    unsigned replaced_size(const Inst& inst) const {
        for (const Index operand : {inst.a, inst.b}) {
            const Inst& kept = inst_at(operand);
            if (inst.op == Op::Or && kept.op == Op::And && only_keeps(kept, kept.a))
                return std::countr_zero(data_[kept.b].number.value_or(1)) / 8;
        }
        return 0;
    }

    SymbolicValue compute(const Inst& inst) {
        // These give the same whatever the register holds.
        if (inst.a == inst.b && (inst.op == Op::VXor || inst.op == Op::VEqual || inst.op == Op::VSub)) return {};
        for (const Index operand : {inst.a, inst.b, inst.c}) {
            if (operand != 0 && !only_keeps(inst, operand)) use(operand);
        }
        const auto a = data_[inst.a].number;
        const auto b = data_[inst.b].number;
        if (!a || !b) return {};
        const unsigned bits = bits_of(inst_at(inst.a).type);
        if (inst.op == Op::Compare) return {ir::evaluate_condition(inst.condition(), bits, *a, *b)};
        const bool is_binary =
            (inst.op >= Op::Add && inst.op <= Op::MulHighS) || (inst.op >= Op::Shl && inst.op <= Op::Rotr);
        return is_binary ? SymbolicValue{ir::evaluate_binary(inst.op, bits, *a, *b)} : SymbolicValue{};
    }

    SymbolicValue divide(const Inst& inst) {
        if (inputs_.state == nullptr || data_[inst.c].number != 0) return compute(inst);
        effects_.used.clear();
        use(inst.c);
        effects_.flow = Effects::Flow::Trap;
        effects_.trap = {.kind = Stop::Kind::Trap, .trap = Trap::Divide};
        is_over_ = true;
        return {};
    }

    SymbolicValue evaluate(const Inst& inst) {
        switch (inst.op) {
            case Op::Const: return inst.type == Type::V128 ? SymbolicValue{} : SymbolicValue{inst.imm};
            case Op::Get: return get(inst);
            case Op::Put: put(inst); return {};
            case Op::Load: return load(inst);
            case Op::Store:
                effects_.stores.push_back(access(inst, inst_at(inst.c).type));
                effects_.stores.back().value = data_[inst.c];
                return {};
            case Op::ZeroExtend:
            case Op::SignExtend:
            case Op::Truncate:
            case Op::Widen: return convert(inst);
            case Op::VFromInt:
            case Op::VExtract: return {std::nullopt, data_[inst.a].from, data_[inst.a].index, 0, data_[inst.a].size};
            case Op::VInsert:
            case Op::VShuffle: return merge(inst);
            case Op::Or: return {.number = compute(inst).number, .size = replaced_size(inst)};
            case Op::Select: return choose(inst);
            case Op::DivU:
            case Op::DivS: return divide(inst);
            case Op::Add:
            case Op::Sub: return add(inst);
            default:
                if (ir::is_float(inst.op)) return compute_real(inst);
                if (inst.op < Op::TrapIf || inst.op > Op::ReturnSlot) return compute(inst);
                control(inst);
                return {};
        }
    }

    const EffectsReader& reader_;
    const ControlFlow& flow_;
    const ir::Block& block_;
    const Inputs& inputs_;
    std::vector<SymbolicValue> data_;
    Effects effects_;
    bool uses_stack_ = false;
    bool is_over_ = false;
};

const SymbolicValue* Effects::put(Register which) const {
    const auto found = std::ranges::find_if(puts, [&](const auto& entry) { return entry.first == which; });
    return found == puts.end() ? nullptr : &found->second;
}

EffectsReader::EffectsReader(const Architecture& architecture) : architecture_(architecture) {
    for (Register which = 0; which < architecture.registers().size(); ++which) {
        if (architecture.registers()[which].kind == RegisterInfo::Kind::General) follow(which);
    }
}

// A register's slot is where writing to it shows.
void EffectsReader::follow(Register which) {
    const State before = architecture_.initial_state();
    State after = before;
    architecture_.write_integer(after, which, ~architecture_.read_integer(before, which));
    const auto* changed = std::mismatch(before.storage.begin(), before.storage.end(), after.storage.begin()).first;
    register_in_slot_[ir::slot_index(offsetof(State, storage) + (changed - before.storage.begin()))] = which;
}

Effects EffectsReader::of(const Instruction& instruction, const Inputs& inputs) const {
    return Evaluation(*this, instruction, inputs).run();
}

std::optional<u64> KnownRegisters::operator()(Register which) const {
    return which < numbers_.size() ? numbers_[which] : std::nullopt;
}

void KnownRegisters::set(Register which, std::optional<u64> number) {
    numbers_.resize(std::max(numbers_.size(), which + 1));
    numbers_[which] = number;
}

void KnownRegisters::apply(const Effects& effects) {
    for (const auto& [which, value] : effects.puts) set(which, value.number);
}

}  // namespace cpu

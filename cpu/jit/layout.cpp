#include "cpu/jit/layout.hpp"

#include <algorithm>
#include <utility>

#include "cpu/jit/thunks.hpp"

namespace cpu::jit {
namespace {

using ir::Type;

bool needs_store(const Binding& binding, const Binding* wanted) {
    return binding.dirty && (wanted == nullptr || !wanted->dirty);
}

// Moves that are all to happen at once.
class ParallelMove {
public:
    void add(Register to, const Binding& from) {
        sources_[to] = from;
        left_ |= only(to);
        if (from.reg != kNoRegister && from.reg != to) ++readers_[from.reg];
    }

    void emit(CodeBuffer& code) {
        while (left_ != 0) {
            const RegisterSet before = left_;
            for_each_register(left_, [&](Register to) {
                if (readers_[to] != 0) return;
                const Binding& from = sources_[to];
                emit_move(code, to, from);
                if (from.reg != kNoRegister && from.reg != to) --readers_[from.reg];
                left_ &= ~only(to);
            });
            if (left_ == before) break_cycle(code);
        }
    }

private:
    void break_cycle(CodeBuffer& code) {
        const auto reg = static_cast<Register>(std::countr_zero(left_));
        const Register scratch = reg >= kFirstVector ? kScratchVector : kRdx;
        emit_move(code, scratch, {{0, reg >= kFirstVector ? Type::V128 : Type::I64}, reg});
        for_each_register(left_, [&](Register to) {
            if (sources_[to].reg == reg) sources_[to].reg = scratch;
        });
        readers_[scratch] = std::exchange(readers_[reg], 0);
    }

    std::array<Binding, 32> sources_;
    std::array<u8, 32> readers_{};
    RegisterSet left_ = 0;
};

}  // namespace

const Binding* find_binding(const Layout& layout, ir::Slot slot) {
    const auto place =
        std::find_if(layout.begin(), layout.end(), [&](const Binding& one) { return one.slot.offset == slot.offset; });
    return place != layout.end() ? &*place : nullptr;
}

void Convention::add(const Binding& binding) {
    layout_.push_back(binding);
    numbers_[ir::slot_index(binding.slot.offset)] = in_[binding.reg] = static_cast<u8>(layout_.size());
}

void emit_move(CodeBuffer& code, Register to, const Binding& from) {
    const Type type = from.slot.type;
    if (type == Type::V128) {
        code.vmovdqa(xmm(to), xmm(from.reg));
    } else if (from.reg == kNoRegister) {
        code.mov(general(to, from.addend < 0 ? type : Type::I32), from.addend);
    } else if (from.addend != 0) {
        code.lea(general(to, type), x64::ptr(x64::gpq(from.reg), from.addend));
    } else {
        code.mov(general(to, type), general(from.reg, type));
    }
}

void emit_write_back(CodeBuffer& code, const Binding& binding) {
    const x64::Mem place = in_state(binding.slot.offset, size_of(binding.slot.type));
    if (binding.reg == kNoRegister) {
        code.mov(place, binding.addend);
        return;
    }
    if (binding.addend != 0) emit_move(code, kRdx, binding);
    emit_store(code, place, binding.addend != 0 ? kRdx : binding.reg, binding.slot.type);
}

void emit_transition(CodeBuffer& code, const Layout& from, const Destination& to) {
    std::optional<ParallelMove> moves;
    RegisterSet filled = 0;
    for (const Binding& binding : from) {
        if (to.is_dead(binding.slot.offset)) continue;
        const Binding* wanted = to.convention->find(binding.slot.offset);
        if (needs_store(binding, wanted)) emit_write_back(code, binding);
        if (wanted == nullptr) continue;
        filled |= only(wanted->reg);
        if (binding.reg != wanted->reg || binding.addend != 0)
            (moves ? *moves : moves.emplace()).add(wanted->reg, binding);
    }
    if (moves) moves->emit(code);
    for (const Binding& wanted : to.convention->layout()) {
        if ((filled & only(wanted.reg)) == 0 && !to.is_dead(wanted.slot.offset))
            emit_load(code, wanted.reg, in_state(wanted.slot.offset, 0), wanted.slot.type);
    }
}

bool needs_transition(const Layout& from, const Destination& to) {
    RegisterSet filled = 0;
    for (const Binding& binding : from) {
        if (to.is_dead(binding.slot.offset)) continue;
        const Binding* wanted = to.convention->find(binding.slot.offset);
        if (needs_store(binding, wanted)) return true;
        if (wanted != nullptr && binding.reg == wanted->reg && binding.addend == 0) filled |= only(wanted->reg);
    }
    return std::any_of(to.convention->layout().begin(), to.convention->layout().end(), [&](const Binding& wanted) {
        return (filled & only(wanted.reg)) == 0 && !to.is_dead(wanted.slot.offset);
    });
}

}  // namespace cpu::jit

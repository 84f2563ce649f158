#include <fmt/core.h>

#include "cpu/ir/block.hpp"

namespace cpu::ir {
namespace {

bool is_integer(Type type) { return type != Type::None && type != Type::V128; }
bool is_word(Type type) { return type == Type::I32 || type == Type::I64; }

bool has_vector_types(const Inst& inst, Type a, Type b, Type c) {
    const u8 operands = info(inst.op).operands;
    const bool integer_b =
        inst.op == Op::VInsert || inst.op == Op::FFromInt || (inst.op >= Op::VShl && inst.op <= Op::VSar);
    if (inst.op == Op::VFromInt) return is_word(a);
    return a == Type::V128 && (operands < 2 || (integer_b ? is_integer(b) : b == a)) && (operands < 3 || c == a);
}

bool has_right_types(const Block& block, const Inst& inst) {
    const Type a = block.insts[inst.a].type;
    const Type b = block.insts[inst.b].type;
    const Type c = block.insts[inst.c].type;
    if (inst.op >= Op::VFromInt) return has_vector_types(inst, a, b, c);
    if (inst.op >= Op::Add && inst.op <= Op::Xor) return is_integer(a) && b == a;
    if (inst.op >= Op::Mul && inst.op <= Op::ByteSwap) {
        const u8 operands = info(inst.op).operands;
        return is_word(a) && (operands < 2 || b == a) && (operands < 3 || c == a);
    }
    switch (inst.op) {
        case Op::Put: return a >= Type::I32;
        case Op::Count: return (a == Type::None || a == Type::I64) && b == Type::I64;
        case Op::PutFloatStatus: return a == Type::I32;
        case Op::Load: return is_word(a) && (b == Type::None || b == a) && inst.type > Type::I1;
        case Op::Store: return is_word(a) && (b == Type::None || b == a) && c > Type::I1;
        case Op::X87Access:
        case Op::Probe: return is_word(a) && (b == Type::None || b == a);
        case Op::TrapIf:
        case Op::LeaveIf:
        case Op::RestartIf:
        case Op::ExitIf: return a == Type::I1;
        case Op::Jump: return is_word(a);
        case Op::Call: return is_word(a) && b == a && (inst.c == 0 || inst.c == inst.b);  // a slot is where sp points
        case Op::CallIf:
        case Op::Return: return is_word(a) && b == a;
        case Op::ZeroExtend:
        case Op::SignExtend:
        case Op::Widen: return is_integer(a) && is_integer(inst.type) && a < inst.type;
        case Op::Truncate: return is_integer(a) && a > inst.type;
        case Op::Compare: return is_integer(a) && b == a;
        case Op::Select: return a == Type::I1 && is_integer(b) && c == b;
        default: return true;
    }
}

// What an instruction has done so far that would not be the same if it started again.
struct Progress {
    bool changed = false;
    bool stored = false;

    bool has_left = false;  // so the rest never runs

    const char* add(const Block& block, const Inst& inst) {
        const u8 effects = effects_of(inst);
        const bool is_shadow = inst.op == Op::Call || inst.op == Op::CallIf || inst.op == Op::Return;
        if (inst.op == Op::Begin) *this = {};
        has_left |= inst.op == Op::LeaveIf && block.insts[inst.a].op == Op::Const;
        // Alone, only a debugger's stop at a bad return leaves. What can precede that is a delay slot's write of a
        // control register, which is the same when it is done again.
        const bool may_leave = (effects & kMayLeave) != 0 && !has_left && !(is_shadow && block.alone);
        if (may_leave && changed) return "can fault after the instruction has changed the machine";
        if (inst.op == Op::RestartIf && stored) return "starts again after a store";
        if (inst.op == Op::Load && stored) return "loads after a store";
        // ReturnSlot is exempt: done again, it notes the same address.
        changed |= ((effects & kChanges) != 0 && inst.op != Op::ReturnSlot) || is_shadow;
        stored |= inst.op == Op::Store;
        return nullptr;
    }
};

}  // namespace

std::string verify(const Block& block) {
    if (block.insts.back().op != Op::Jump) return "the block does not end in a Jump";
    std::array<Type, kSlotCount> slot_types{};
    Progress progress;
    Address pc = block.start;

    for (size_t i = 1; i < block.insts.size(); ++i) {
        const Inst& inst = block.insts[i];
        if (inst.op == Op::Begin) pc = inst.imm;
        const char* fault = progress.add(block, inst);
        if (inst.a >= i || inst.b >= i || inst.c >= i) {
            fault = "uses a value before it exists";
        } else if (!has_right_types(block, inst)) {
            fault = "has operands of the wrong types";
        } else if (inst.op == Op::Get || inst.op == Op::Put) {
            const Type type = inst.op == Op::Get ? inst.type : block.insts[inst.a].type;
            Type& seen = slot_types.at(slot_index(inst.imm));
            if (seen != Type::None && seen != type) fault = "uses a slot with two types";
            seen = type;
        }
        if (fault != nullptr) return fmt::format("at {:#x}, {} %{} {}", pc, info(inst.op).name, i, fault);
    }
    return {};
}

}  // namespace cpu::ir

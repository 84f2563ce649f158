#include "cpu/jit/compiler.hpp"

namespace cpu::jit {
namespace {

using ir::Op;
using ir::Type;
using Cond = x64::CondCode;
using Id = x64::Inst::Id;

// In the order of ir::Condition.
constexpr Cond kConditions[] = {Cond::kE,  Cond::kNE, Cond::kB,  Cond::kAE, Cond::kA,
                                Cond::kBE, Cond::kL,  Cond::kGE, Cond::kG,  Cond::kLE};

bool is_register(const asmjit::Operand& operand, const x64::Gp& reg) {
    return operand.isReg() && operand.id() == reg.id();
}

}  // namespace

Cond Compiler::emit_test(const Test& test) {
    const Type type = plan_[test.a].type;
    const Cond condition = kConditions[static_cast<u8>(test.condition)];
    const HostFlags wanted{plan_.root(test.a), plan_.root(test.b), type, test.is_mask, true};
    if (const auto held = host_flags_;
        held && held->a == wanted.a && held->b == wanted.b && held->type == type && held->is_mask == test.is_mask) {
        if (held->is_comparison || condition == Cond::kE || condition == Cond::kNE) return condition;
        if (condition == Cond::kL || condition == Cond::kGE) return condition == Cond::kL ? Cond::kS : Cond::kNS;
    }
    host_flags_ = wanted;
    const auto sized = [&](asmjit::Operand operand) {
        return operand.isReg() ? asmjit::Operand(exact(static_cast<Register>(operand.id()), type)) : operand;
    };
    const asmjit::Operand b = test.b != 0 ? sized(allocator_.any_operand(test.b)) : asmjit::Imm(0);
    const asmjit::Operand a = sized(b.isMem() ? general_operand(test.a) : allocator_.register_or_memory(test.a));
    if (test.is_mask) {
        hot_.emit(Id::kIdTest, b.isMem() ? b : a, b.isMem() ? a : b);
    } else if (test.b == 0 && a.isReg()) {
        hot_.emit(Id::kIdTest, a, a);
    } else {
        hot_.emit(Id::kIdCmp, a, b);
    }
    return condition;
}

// After an instruction that has set the host's flags by its result.
void Compiler::note_result_flags() {
    if (plan_[now_].type >= Type::I32) host_flags_ = {now_, 0, plan_[now_].type, false, false};
}

void Compiler::emit_integer(const Inst& inst) {
    if (emit_three_address(inst)) return;
    switch (inst.op) {
        case Op::Add: return emit_arithmetic(inst, Id::kIdAdd);
        case Op::Sub: return emit_arithmetic(inst, Id::kIdSub);
        case Op::And: return emit_arithmetic(inst, Id::kIdAnd);
        case Op::Or: return emit_arithmetic(inst, Id::kIdOr);
        case Op::Xor: return emit_arithmetic(inst, Id::kIdXor);
        case Op::Mul: return emit_arithmetic(inst, Id::kIdImul);
        case Op::MulHighU: return emit_wide(inst, Id::kIdMul);
        case Op::MulHighS: return emit_wide(inst, Id::kIdImul);
        case Op::DivU: return emit_wide(inst, Id::kIdDiv);
        case Op::DivS: return emit_wide(inst, Id::kIdIdiv);
        case Op::Shl: return emit_shift(inst, Id::kIdShl, Id::kIdShlx);
        case Op::Shr: return emit_shift(inst, Id::kIdShr, Id::kIdShrx);
        case Op::Sar: return emit_shift(inst, Id::kIdSar, Id::kIdSarx);
        case Op::Rotr: return emit_rotate(inst);
        case Op::LeadingZeros: return emit_count(inst, Id::kIdLzcnt);
        case Op::TrailingZeros: return emit_count(inst, Id::kIdTzcnt);
        case Op::Popcount: return emit_count(inst, Id::kIdPopcnt);
        case Op::ByteSwap: {
            const Register result = allocator_.result();
            allocator_.copy_to(result, inst.a);
            hot_.bswap(general(result, inst.type));
            return;
        }
        case Op::Compare: {
            const Cond condition = emit_test(plan_.test_of(now_));
            const x64::Gp result = general_result();
            hot_.set(condition, result.r8());
            hot_.movzx(result, result.r8());
            return;
        }
        case Op::Select: return emit_select(inst);
        default: return emit_extension(inst);
    }
}

// The forms that leave their operands alone, and so need no copy.
bool Compiler::emit_three_address(const Inst& inst) {
    const bool is_stack_sum = plan_[now_].base != 0;
    const auto constant = is_stack_sum ? std::optional(plan_[now_].number) : plan_.immediate(inst.b);
    const u64 mask = plan_.inst(inst.b).op == Op::Const ? plan_.inst(inst.b).imm : 0;
    const Type kept = mask == 0xff          ? Type::I8
                      : mask == 0xffff      ? Type::I16
                      : mask == 0xffff'ffff ? Type::I32
                                            : Type::None;
    const bool applies =
        (inst.op == Op::Add && (constant || allocator_.has_register(inst.b))) ||
        (inst.op == Op::And && kept != Type::None) ||
        (constant && (inst.op == Op::Mul || inst.op == Op::Rotr || (inst.op == Op::Shl && *constant <= 3)));
    if (!applies) return false;

    const Register a = allocator_.in_register(inst.a);
    const Register b = inst.op == Op::Add && !constant ? allocator_.in_register(inst.b) : kNoRegister;
    const x64::Gp result = general_result();
    const x64::Gp source = general(a, inst.type);
    if (inst.op == Op::Add && constant) {
        result.id() == a ? hot_.add(result, *constant) : hot_.lea(result, x64::ptr(x64::gpq(a), *constant));
    } else if (inst.op == Op::Add) {
        result.id() == a ? hot_.add(result, general(b, inst.type))
                         : hot_.lea(result, x64::ptr(x64::gpq(a), x64::gpq(b)));
    } else if (inst.op == Op::And) {
        kept == Type::I32 ? hot_.mov(result.r32(), source.r32()) : hot_.movzx(result.r32(), exact(a, kept));
    } else if (inst.op == Op::Shl) {
        result.id() == a ? hot_.shl(result, *constant) : hot_.lea(result, x64::ptr(0, x64::gpq(a), *constant));
    } else {
        inst.op == Op::Mul ? hot_.imul(result, source, *constant) : hot_.rorx(result, source, *constant);
    }
    if (inst.op == Op::Add && result.id() == a) note_result_flags();
    return true;
}

void Compiler::emit_arithmetic(const Inst& inst, asmjit::InstId id) {
    const asmjit::Operand b = allocator_.any_operand(inst.b);
    allocator_.keep_if_reused(inst.a);
    const x64::Gp result = general_result();
    const auto reg = static_cast<Register>(result.id());
    if (!is_register(b, result) || allocator_.is_in(reg, inst.a)) {
        allocator_.copy_to(reg, inst.a);
        hot_.emit(id, result, b);
    } else if (inst.op != Op::Sub && allocator_.has_register(inst.a)) {
        hot_.emit(id, result, general_operand(inst.a));
    } else {
        tlb_hit_.reset();
        allocator_.copy_to(kRdx, inst.a);
        hot_.emit(id, general(kRdx, inst.type), b);
        hot_.mov(result, general(kRdx, inst.type));
    }
    if (inst.op <= Op::Xor) note_result_flags();
}

void Compiler::emit_shift(const Inst& inst, asmjit::InstId by_constant, asmjit::InstId by_register) {
    if (plan_.immediate(inst.b)) return emit_arithmetic(inst, by_constant);
    const x64::Gp count = general_operand(inst.b);
    const asmjit::Operand a = allocator_.register_or_memory(inst.a);
    hot_.emit(by_register, general_result(), a, count);
}

void Compiler::emit_rotate(const Inst& inst) {
    const x64::Gp a = general_operand(inst.a);
    const x64::Gp count = general_operand(inst.b);
    const x64::Gp result = general_result();
    tlb_hit_.reset();
    const x64::Gp wrapped = general(kRdx, inst.type);
    hot_.mov(wrapped, count);
    hot_.neg(wrapped);
    hot_.shlx(wrapped, a, wrapped);
    hot_.shrx(result, a, count);
    hot_.or_(result, wrapped);
}

// The host's own division fault stands in for the check.
void Compiler::emit_wide(const Inst& inst, asmjit::InstId id) {
    const bool divides = inst.c != 0;
    const x64::Gp operand = general_operand(divides ? inst.c : inst.b);
    const x64::Gp result = general_result();
    const x64::Gp low = take_rax(inst.type);
    const x64::Gp high = general(kRdx, inst.type);
    allocator_.copy_to(kRax, divides ? inst.b : inst.a);
    if (divides) {
        allocator_.copy_to(kRdx, inst.a);
        add_site();
    }
    hot_.emit(id, high, low, operand);
    hot_.mov(result, divides ? low : high);
}

void Compiler::emit_count(const Inst& inst, asmjit::InstId id) {
    const asmjit::Operand a = allocator_.register_or_memory(inst.a);
    hot_.emit(id, general_result(), a);
}

void Compiler::emit_extension(const Inst& inst) {
    const Type from = plan_[inst.a].type;
    const x64::Gp source = exact(allocator_.in_register(inst.a), from);
    const x64::Gp result = general_result();
    if (from == Type::I1) {
        hot_.movzx(result.r32(), source);
        if (inst.op == Op::SignExtend) hot_.neg(result);
    } else if (inst.op == Op::SignExtend) {
        hot_.emit(from == Type::I32 ? Id::kIdMovsxd : Id::kIdMovsx, result, source);
    } else {
        hot_.emit(from == Type::I32 ? Id::kIdMov : Id::kIdMovzx, result.r32(), source);
    }
}

void Compiler::emit_select(const Inst& inst) {
    Cond condition = emit_test(plan_.test_for(now_));
    const x64::Gp result = general_result();
    const auto reg = static_cast<Register>(result.id());
    ir::Index chosen = inst.b, other = inst.c;
    if (allocator_.is_in(reg, chosen)) {
        std::swap(chosen, other);
        condition = x64::negateCond(condition);
    }
    x64::Gp source = general(kRdx, inst.type);
    if (allocator_.has_register(chosen)) {
        source = general_operand(chosen);
    } else {
        tlb_hit_.reset();
        allocator_.copy_to(kRdx, chosen);
    }
    allocator_.copy_to(reg, other);
    hot_.cmov(condition, result, source);
}

}  // namespace cpu::jit

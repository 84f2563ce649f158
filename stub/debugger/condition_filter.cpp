#include "stub/debugger/condition_filter.hpp"

#include <algorithm>

#include "cpu/ir/builder.hpp"

namespace stub {
namespace {

using cpu::ir::Op;
using cpu::ir::Type;
using cpu::ir::Value;
using gdbproto::Bytecode;
using gdbproto::Expression;

// Over all paths together. A block holds only so many operations.
constexpr int kMaxOperations = 120;

// Follows every path through the bytecode, and chooses among their results. So a load on a path not taken is done too;
// if it faults, the instruction leaves, and the stub works the condition out exactly.
class ConditionLifter {
public:
    ConditionLifter(cpu::ir::Builder& builder, const cpu::Architecture& architecture, std::span<const size_t> registers,
                    Address pc)
        : ir_(builder), architecture_(architecture), registers_(registers), pc_(pc) {}

    // False if that cannot be done.
    bool leave_if_any(const std::vector<Expression>& conditions) {
        return std::all_of(conditions.begin(), conditions.end(), [&](const Expression& condition) {
            const Value holds = follow(condition, 0, {});
            if (holds) ir_.leave_if(holds);
            return static_cast<bool>(holds);
        });
    }

private:
    using Stack = std::vector<Value>;

    Value follow(const Expression& expression, size_t offset, Stack stack) {
        while (++operations_ <= kMaxOperations) {
            const auto [code, operand, next] = expression.instruction_at(offset);
            offset = code == Bytecode::Goto ? operand : next;
            if (code == Bytecode::End || code == Bytecode::IfGoto) {
                if (stack.empty()) return {};
                const Value truth = ne(stack.back(), 0);
                if (code == Bytecode::End) return truth;
                stack.pop_back();
                const Value taken = follow(expression, operand, stack);
                const Value passed = follow(expression, next, stack);
                return taken && passed ? (truth & taken) | (~truth & passed) : Value{};
            }
            if (code != Bytecode::Goto && !apply(code, operand, stack)) return {};
        }
        return {};
    }

    bool apply(Bytecode code, u64 operand, Stack& stack) {
        Value result;
        if (code >= Bytecode::Const8 && code <= Bytecode::Const64) {
            result = ir_.constant(Type::I64, operand);
        } else if (code == Bytecode::Reg) {
            result = read_register(operand);
        } else if (stack.empty()) {
            return false;
        } else if (code == Bytecode::Dup) {
            result = stack.back();
        } else {
            const Value top = stack.back();
            stack.pop_back();
            if (code == Bytecode::Pop) return true;
            result = unary(code, operand, top);
            if (!result && !stack.empty()) {
                const Value under = std::exchange(stack.back(), top);
                if (code != Bytecode::Swap) stack.pop_back();
                result = code == Bytecode::Swap ? under : binary(code, under, top);
            }
        }
        stack.push_back(result);
        return static_cast<bool>(result);
    }

    Value read_register(u64 number) {
        if (number >= registers_.size()) return {};
        if (registers_[number] == architecture_.traits().pc_register) return ir_.constant(Type::I64, pc_);
        const auto slot = architecture_.slot_of(registers_[number]);
        return slot ? zext(Type::I64, ir_.get(*slot)) : Value{};
    }

    // A 32-bit CPU's address may come zero-extended or sign-extended. Anything else is an error, and so a stop.
    Value load(Type type, Value address) {
        const Value narrow = trunc(cpu::ir::type_of_width(architecture_.traits().address_bits), address);
        ir_.leave_if(ne(zext(Type::I64, narrow), address) & ne(sext(Type::I64, narrow), address));
        return zext(Type::I64, ir_.load(type, narrow));
    }

    Value unary(Bytecode code, u64 bits, Value a) {
        const u64 spare = 64 - std::min<u64>(bits, 64);
        switch (code) {
            case Bytecode::LogNot: return zext(Type::I64, eq(a, 0));
            case Bytecode::BitNot: return ~a;
            case Bytecode::Ext: return bits == 0 ? a & 0 : sar(a << spare, spare);
            case Bytecode::ZeroExt: return a & cpu::low_bits(bits);
            case Bytecode::Ref8: return load(Type::I8, a);
            case Bytecode::Ref16: return load(Type::I16, a);
            case Bytecode::Ref32: return load(Type::I32, a);
            case Bytecode::Ref64: return load(Type::I64, a);
            default: return {};
        }
    }

    // A division that cannot be done leaves, like a load.
    Value quotient(Op op, Value a, Value b) { return ir_.divide(op, op == Op::DivS ? sar(a, 63) : a & 0, a, b); }

    Value shift(Op op, Value a, Value b) {
        ir_.leave_if(above(b, 63));
        return ir_.binary(op, a, b);
    }

    Value binary(Bytecode code, Value a, Value b) {
        switch (code) {
            case Bytecode::Add: return a + b;
            case Bytecode::Sub: return a - b;
            case Bytecode::Mul: return a * b;
            case Bytecode::DivSigned: return quotient(Op::DivS, a, b);
            case Bytecode::DivUnsigned: return quotient(Op::DivU, a, b);
            case Bytecode::RemSigned: return a - quotient(Op::DivS, a, b) * b;
            case Bytecode::RemUnsigned: return a - quotient(Op::DivU, a, b) * b;
            case Bytecode::Lsh: return shift(Op::Shl, a, b);
            case Bytecode::RshSigned: return shift(Op::Sar, a, b);
            case Bytecode::RshUnsigned: return shift(Op::Shr, a, b);
            case Bytecode::BitAnd: return a & b;
            case Bytecode::BitOr: return a | b;
            case Bytecode::BitXor: return a ^ b;
            case Bytecode::Equal: return zext(Type::I64, eq(a, b));
            case Bytecode::LessSigned: return zext(Type::I64, less(a, b));
            case Bytecode::LessUnsigned: return zext(Type::I64, below(a, b));
            default: return {};
        }
    }

    cpu::ir::Builder& ir_;
    const cpu::Architecture& architecture_;
    std::span<const size_t> registers_;
    Address pc_;
    int operations_ = 0;
};

}  // namespace

std::optional<cpu::Filter> make_filter(Address breakpoint, const std::vector<Expression>& conditions,
                                       const cpu::Architecture& architecture, std::span<const size_t> registers) {
    if (conditions.empty()) return std::nullopt;
    const auto lift = [=, &architecture,
                       indices = std::vector(registers.begin(), registers.end())](cpu::ir::Builder& builder) {
        return ConditionLifter(builder, architecture, indices, breakpoint).leave_if_any(conditions);
    };
    cpu::ir::Block trial;
    cpu::ir::Builder builder(trial, cpu::ir::type_of_width(architecture.traits().address_bits),
                             architecture.traits().byte_order);
    if (!lift(builder)) return std::nullopt;

    cpu::Filter filter{.breakpoint = breakpoint, .leave_if_it_may_hold = lift};
    for (const Expression& condition : conditions) filter.identity.push_back(condition.code());
    return filter;
}

}  // namespace stub

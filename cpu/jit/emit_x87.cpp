// x87 instructions, on the host's x87. See host_x87.hpp.
#include <algorithm>
#include <utility>

#include "cpu/jit/compiler.hpp"
#include "cpu/jit/host_x87.hpp"

namespace cpu::jit {
namespace {

using Cond = x64::CondCode;
using Kind = ir::X87Form::Kind;

constexpr u8 kEscape = 0xd8;           // every x87 opcode's first byte, but for its low three bits
constexpr u16 kMoveIfNotZero = 0x3c8;  // fcmovne st0, st0

const x64::Mem kIsOnHost = in_frame(offsetof(HostFrame, x87_is_on_host), 4);

void emit_between_registers(CodeBuffer& code, u16 opcode) {
    const u8 bytes[] = {static_cast<u8>(kEscape | opcode >> 8), static_cast<u8>(opcode)};
    code.embed(bytes, sizeof(bytes));
}

// AsmJit encodes the operand, for an `fld` whose opcode is then replaced. No prefix looks like one.
void emit_with_memory(CodeBuffer& code, u16 opcode, x64::Mem operand) {
    const size_t start = code.offset();
    operand.setSize(4);
    code.fld(operand);
    u8* first = std::find(code.bufferData() + start, code.bufferPtr(), kEscape | 1);
    first[0] = static_cast<u8>(kEscape | opcode >> 8);
    first[1] |= opcode & 0x38;
}

}  // namespace

void Compiler::move_x87(X87Place place) {
    if (!context_.has_host_x87 || std::exchange(x87_, place) == place) return;
    const bool to_host = place == X87Place::Host;
    const u8* unsuitable = to_host ? leaving_stub(add_site(), context_.thunks.leave) : nullptr;
    host_flags_.reset();
    hot_.cmp(kIsOnHost, 0);
    hot_.jump_if(to_host ? Cond::kE : Cond::kNE, cold_.here());
    call_preserving(cold_, reinterpret_cast<uintptr_t>(to_host ? move_x87_to_host : move_x87_to_state));
    cold_.mov(kIsOnHost, x64::eax);
    if (to_host) {
        cold_.test(x64::eax, x64::eax);
        cold_.jump_if(Cond::kZ, unsuitable);
    }
    cold_.jump(hot_.here());
}

void Compiler::emit_x87(const Inst& inst) {
    const bool is_access = inst.op == ir::Op::X87Access;
    const auto form = std::bit_cast<ir::X87Form>(static_cast<u32>(is_access ? plan_.inst(inst.c).imm : inst.imm));
    if (x87_ != X87Place::Host) allocator_.hand_over(*context_.parts.architecture.traits().x87);
    move_x87(X87Place::Host);

    if (is_access) {
        const Access access = form.kind == Kind::Store ? kWrite : kRead;
        return emit_with_memory(hot_, form.opcode, guest_memory(inst, address_registers(inst), form.size, access));
    }
    if (form.kind == Kind::FromOperand) {
        const x64::Mem operand = in_frame(offsetof(HostFrame, x87_operand), 4);
        hot_.mov(operand, general_operand(inst.a));
        return emit_with_memory(hot_, form.opcode, operand);
    }
    if (form.kind == Kind::MoveIf) {
        hot_.test(general_operand(inst.a), 1);
        return emit_between_registers(hot_, kMoveIfNotZero | (form.opcode & 7));
    }
    if (const X87Substitute substitute = substitute_for(form.opcode)) {
        host_flags_.reset();
        return call_preserving(hot_, reinterpret_cast<uintptr_t>(substitute));
    }
    if (form.kind != Kind::Plain) take_rax();
    emit_between_registers(hot_, form.opcode);
    if (plan_[now_].last_use == 0) return;
    const x64::Gp result = general_result();
    form.kind == Kind::Order ? emit_order_from_flags(result) : void(hot_.mov(result, x64::eax));
}

}  // namespace cpu::jit

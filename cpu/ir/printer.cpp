#include <fmt/core.h>

#include "cpu/ir/block.hpp"

namespace cpu::ir {
namespace {

constexpr std::string_view kTypes[] = {"", "i1", "i8", "i16", "i32", "i64", "v128"};
constexpr std::string_view kLanes[] = {"i8", "i16", "i32", "i64", "f32", "f64", "f16"};
constexpr std::string_view kConditions[] = {"eq", "ne", "ltu", "geu", "gtu", "leu", "lts", "ges", "gts", "les"};

std::string vector_text(const Vector& vector) { return fmt::format("0x{:016x}{:016x}", vector.high, vector.low); }

// Constants are shown where they are used.
std::string operand(const Block& block, Index index) {
    const Inst& inst = block.insts[index];
    if (inst.op != Op::Const) return fmt::format("%{}", index);
    return inst.type == Type::V128 ? vector_text(block.vectors[inst.imm]) : fmt::format("{:#x}", inst.imm);
}

std::string address(const Block& block, const Inst& inst) {
    std::string text = operand(block, inst.a);
    if (inst.b != 0) text += fmt::format(" + {}*{}", operand(block, inst.b), 1 << inst.detail);
    if (inst.imm != 0)
        text += fmt::format(" {} {:#x}", i64(inst.imm) < 0 ? '-' : '+', std::max(i64(inst.imm), i64(-inst.imm)));
    return '[' + text + ']';
}

// What `imm` means, for the operations that have one to show.
std::string immediate(const Block& block, const Inst& inst, const Legend& legend) {
    switch (inst.op) {
        case Op::Get:
        case Op::Forget:
        case Op::Put: return legend.slot(static_cast<u16>(inst.imm));
        case Op::TrapIf: return fmt::format("trap {}", static_cast<int>(block.traps[inst.imm].trap));
        case Op::VShuffle: return vector_text(block.vectors[inst.imm]);
        case Op::Count:
        case Op::ExitIf:
        case Op::Call:
        case Op::CallIf:
        case Op::X87:
        case Op::VCrypto:
        case Op::VExtract:
        case Op::VInsert: return fmt::format("{:#x}", inst.imm);
        default: return {};
    }
}

std::string operands(const Block& block, const Inst& inst, const Legend& legend) {
    if (inst.op == Op::Load || inst.op == Op::Probe) return address(block, inst);
    if (inst.op == Op::Store || inst.op == Op::X87Access) return address(block, inst) + ", " + operand(block, inst.c);
    std::string text = inst.op == Op::Put ? immediate(block, inst, legend) : "";
    const auto add = [&](const std::string& item) { text += text.empty() || item.empty() ? item : ", " + item; };
    for (const Index index : {inst.a, inst.b, inst.c}) {
        if (index != 0) add(operand(block, index));
    }
    if (inst.op != Op::Put) add(immediate(block, inst, legend));
    if ((info(inst.op).effects & kExits) != 0 && inst.destination()) add(fmt::format("block {}", *inst.destination()));
    return text;
}

std::string name(const Inst& inst) {
    if (inst.op == Op::Compare) return fmt::format("Compare.{}", kConditions[inst.detail]);
    if (inst.op > Op::VFromInt) return fmt::format("{}.{}", info(inst.op).name, kLanes[inst.detail]);
    return info(inst.op).name;
}

}  // namespace

std::string print(const Block& block, const Legend& legend) {
    std::string text;
    for (size_t i = 1; i < block.insts.size(); ++i) {
        const Inst& inst = block.insts[i];
        if (inst.op == Op::Const) continue;
        if (inst.op == Op::Begin) {
            text += fmt::format("{:#x}: {}\n", inst.imm, legend.instruction(inst.imm));
            continue;
        }
        const std::string result =
            inst.type == Type::None ? "" : fmt::format("%{}:{} = ", i, kTypes[static_cast<u8>(inst.type)]);
        const std::string rest = operands(block, inst, legend);
        text += fmt::format("    {}{}{}{}\n", result, name(inst), rest.empty() ? "" : " ", rest);
    }
    return text;
}

}  // namespace cpu::ir

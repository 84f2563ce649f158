// The instructions that the host's own x87 may run. The helpers remain the reference: they run the same instructions in
// the interpreter, and everywhere those whose last bits differ between makers, such as fptan and fprem.
#include <algorithm>

#include "cpu/x86/x87/lifting.hpp"
#include "cpu/x86/x87/unit.hpp"

namespace cpu::x86::x87 {
namespace {

using Kind = ir::X87Form::Kind;

struct HostRow {
    ZydisMnemonic mnemonic;
    Kind kind = Kind::Load;  // Load and Store are Plain between registers
    ConditionCode condition{};
};

#define M(name) ZYDIS_MNEMONIC_##name
// clang-format off
constexpr HostRow kRows[] = {
    {M(FADD)}, {M(FADDP)}, {M(FIADD)}, {M(FMUL)}, {M(FMULP)}, {M(FIMUL)},
    {M(FSUB)}, {M(FSUBP)}, {M(FISUB)}, {M(FSUBR)}, {M(FSUBRP)}, {M(FISUBR)},
    {M(FDIV)}, {M(FDIVP)}, {M(FIDIV)}, {M(FDIVR)}, {M(FDIVRP)}, {M(FIDIVR)},
    {M(FABS)}, {M(FCHS)}, {M(FSQRT)}, {M(FRNDINT)}, {M(FXCH)}, {M(FXAM)},
    {M(FCOM)}, {M(FCOMP)}, {M(FCOMPP)}, {M(FICOM)}, {M(FICOMP)}, {M(FUCOM)}, {M(FUCOMP)}, {M(FUCOMPP)}, {M(FTST)},
    {M(FLD)}, {M(FILD)}, {M(FLD1)}, {M(FLDZ)}, {M(FLDPI)}, {M(FLDL2T)}, {M(FLDL2E)}, {M(FLDLG2)}, {M(FLDLN2)},
    {M(FSCALE)}, {M(FXTRACT)},
    // For these the host only holds the operands; see jit/host_transcendental.cpp.
    {M(FSIN)}, {M(FCOS)}, {M(FPATAN)}, {M(F2XM1)}, {M(FYL2X)}, {M(FYL2XP1)},
    {M(FST), Kind::Store}, {M(FSTP), Kind::Store}, {M(FIST), Kind::Store}, {M(FISTP), Kind::Store},
    {M(FISTTP), Kind::Store}, {M(FNSTCW), Kind::Store}, {M(FNSTSW), Kind::Status}, {M(FLDCW), Kind::FromOperand},
    {M(FCOMI), Kind::Order}, {M(FCOMIP), Kind::Order}, {M(FUCOMI), Kind::Order}, {M(FUCOMIP), Kind::Order},
    {M(FCMOVB), Kind::MoveIf, ConditionCode::B}, {M(FCMOVNB), Kind::MoveIf, ConditionCode::Nb},
    {M(FCMOVE), Kind::MoveIf, ConditionCode::Z}, {M(FCMOVNE), Kind::MoveIf, ConditionCode::Nz},
    {M(FCMOVBE), Kind::MoveIf, ConditionCode::Be}, {M(FCMOVNBE), Kind::MoveIf, ConditionCode::Nbe},
    {M(FCMOVU), Kind::MoveIf, ConditionCode::P}, {M(FCMOVNU), Kind::MoveIf, ConditionCode::Np},
};
// clang-format on

constexpr u16 kFnop = 0x1d0;

void lift(Lifter& lifter, const HostRow& row) {
    ir::Builder& ir = lifter.ir();
    const bool has_memory = has_memory_operand(lifter);
    ir::X87Form form{static_cast<u16>(Site{*site(lifter).constant()}.opcode()), 0, row.kind};
    if (has_memory) form.size = lifter.operand(0).size / 8;
    if (row.kind == Kind::Status && has_memory) form.kind = Kind::Store;
    if (row.kind <= Kind::Store && !has_memory) form.kind = Kind::Plain;

    switch (form.kind) {
        case Kind::Plain: ir.x87(form); break;
        case Kind::Load:
        case Kind::Store: ir.x87(form, lifter.address_of(0), lifter.access_flags(0)); break;
        case Kind::MoveIf: ir.x87(form, lifter.flags().test(row.condition)); break;
        case Kind::Order: lifter.flags().set_explicit(ir.x87(form)); break;
        case Kind::Status: lifter.write(0, trunc(Type::I16, ir.x87(form))); break;
        case Kind::FromOperand: {
            const Value control = lifter.read(0);
            ir.leave_if(ne(control & fp::kAllExceptions, fp::kAllExceptions));
            ir.x87(form, control);
        }
    }
    if (row.mnemonic == M(FNSTCW) || row.mnemonic == M(FNSTSW) || row.mnemonic == M(FLDCW)) return;
    note_site(lifter);
    if (has_memory) note_data_pointer(lifter);
}

}  // namespace

bool lift_for_host(Lifter& lifter) {
    const ZydisDecodedInstruction& instruction = lifter.instruction();
    if (instruction.meta.category != ZYDIS_CATEGORY_X87_ALU && instruction.meta.category != ZYDIS_CATEGORY_FCMOV)
        return false;
    if (instruction.mnemonic == M(FWAIT)) return static_cast<bool>(lifter.ir().x87({kFnop}));
    const auto* row = std::find_if(std::begin(kRows), std::end(kRows),
                                   [&](const HostRow& one) { return one.mnemonic == instruction.mnemonic; });
    if (row != std::end(kRows)) lift(lifter, *row);
    return row != std::end(kRows);
}

}  // namespace cpu::x86::x87

// The flow and effects of single instructions. Expected values are those of the MIPS32 and Intel manuals.
#include <doctest/doctest.h>
#include <fmt/core.h>

#include "cpu/code_views.hpp"
#include "cpu/effects.hpp"
#include "cpu/memory/memory.hpp"
#include "cpu/memory/shared_memory.hpp"
#include "cpu/mips/state.hpp"

namespace cpu {
namespace {

using Kind = ControlFlow::Kind;
constexpr auto kNone = std::nullopt;

const Architecture& mips_cpu() { return architecture(kMips32, ByteOrder::Big); }

Bytes words(u32 word, u32 slot) {
    Bytes bytes(8);
    encode_integer(bytes, ByteOrder::Big, u64{word} << 32 | slot);
    return bytes;
}

Instruction mips_at(Address pc, u32 word, u32 slot = 0) {
    return {mips_cpu(), CodeBytes(pc, words(word, slot)), pc, mips::kKernelMode};
}

Instruction x86_at(Model model, const Bytes& bytes) {
    return {architecture(model), CodeBytes(0x1000, bytes), 0x1000, 0};
}

struct MipsCase {
    const char* text;
    Address pc;
    u32 word;
    Kind kind;
    std::optional<Address> target;
    bool is_conditional = false;
};

constexpr MipsCase kMipsTransfers[] = {
    {"j", 0x8001'0000, 0x0800'0100, Kind::Jump, 0x8000'0400},
    {"j, whose region is its delay slot's", 0x8fff'fffc, 0x0800'0100, Kind::Jump, 0x9000'0400},
    {"jal", 0x0040'0000, 0x0fff'ffff, Kind::Call, 0x0fff'fffc},
    {"jalx, which is no relative branch, and changes the ISA", 0x8001'0000, 0x7412'3456, Kind::Call, 0x8048'd159},
    {"b backwards", 0x1000, 0x1000'fffe, Kind::Jump, 0xffc},
    {"beq past zero", 0, 0x1085'fffc, Kind::Jump, 0xffff'fff4, true},
    {"bne past the top", 0xffff'fff0, 0x1485'0010, Kind::Jump, 0x34, true},
    {"beql", 0x1000, 0x5085'0010, Kind::Jump, 0x1044, true},
    {"bc1t", 0x1000, 0x4501'8000, Kind::Jump, 0xfffe'1004, true},
    {"bal", 0x1000, 0x0411'0010, Kind::Call, 0x1044},
    {"bltzal", 0x1000, 0x0490'0010, Kind::Call, 0x1044, true},
    {"bgezall", 0x1000, 0x0493'0010, Kind::Call, 0x1044, true},
    {"nal, which never branches", 0x1000, 0x0410'0000, Kind::Next, kNone},
    {"jr ra", 0x1000, 0x03e0'0008, Kind::Return, kNone},
    {"jr t9", 0x1000, 0x0320'0008, Kind::Jump, kNone},
    {"jalr t9", 0x1000, 0x0320'f809, Kind::Call, kNone},
};

TEST_CASE("MIPS branches and jumps lead where the manual says") {
    for (const MipsCase& row : kMipsTransfers) {
        INFO(std::string(row.text));
        const ControlFlow flow = mips_at(row.pc, row.word).flow();
        CHECK(flow.kind == row.kind);
        CHECK(flow.target == row.target);
        CHECK(flow.is_conditional == row.is_conditional);
        CHECK(flow.size == 8);
    }
}

TEST_CASE("the MIPS disassembler prints the target that the manual gives") {
    for (const MipsCase& row : kMipsTransfers) {
        if (!row.target) continue;
        const std::string text = mips_cpu().disassemble(words(row.word, 0), row.pc).text;
        INFO(text);
        CHECK(std::stoull(text.substr(text.rfind(' ')), nullptr, 0) == *row.target);
    }
}

TEST_CASE("a computed MIPS target is read before the delay slot, even one that traps") {
    State state = mips_cpu().initial_state();
    mips::registers(state).gpr[mips::kT9] = 0x1234;
    CHECK(mips_at(0x1000, 0x0320'0008, 0x2739'0004).flow().target_in(state) == 0x1234);  // addiu t9, t9, 4
    const ControlFlow flow = mips_at(0x1000, 0x0320'0008, 0x0000'000c).flow();           // syscall
    CHECK(flow.target_in(state) == 0x1234);
    CHECK(flow.trap == Trap::Syscall);
}

TEST_CASE("returns from exceptions are told from computed jumps, and loads of the stack pointer from returns") {
    CHECK(mips_at(0x1000, 0x4200'0018).flow().kind == Kind::ExceptionReturn);    // eret
    CHECK(mips_at(0x1000, 0x0320'0008, 0x4084'6000).flow().kind == Kind::Jump);  // jr t9; mtc0 a0, Status
    CHECK(mips_at(0x1000, 0x8c9d'0004).flow().kind == Kind::Next);               // lw sp, 4(a0)
    CHECK(x86_at(kI386, {0xcf}).flow().kind == Kind::ExceptionReturn);           // iret
    CHECK(x86_at(kI386, {0xff, 0xe0}).flow().kind == Kind::Jump);                // jmp eax
    CHECK(x86_at(kI386, {0x89, 0xcc, 0xff, 0xe2}).flow().kind == Kind::Next);    // mov esp, ecx; jmp edx
}

TEST_CASE("x86 transfers lead where the manual says") {
    CHECK(x86_at(kI386, {0xe8, 0xf6, 0xef, 0xff, 0xff}).flow().target == 0xffff'fffb);
    CHECK(x86_at(kX86_64, {0xe9, 0xf6, 0xef, 0xff, 0xff}).flow().target == 0xffff'ffff'ffff'fffb);
    CHECK(x86_at(kI386, {0x66, 0xe9, 0x00, 0xe0}).flow().target == 0xf004);  // a 16-bit jump clears eip's upper half
    const ControlFlow loop = x86_at(kI386, {0xe2, 0xf0}).flow();
    CHECK((loop.kind == Kind::Jump && loop.is_conditional && loop.target == 0xff2 && loop.next == 0x1002));
}

TEST_CASE("bytes that are no instruction are told from one that traps") {
    const ControlFlow ud2 = x86_at(kX86_64, {0x0f, 0x0b}).flow();
    CHECK((ud2.is_valid && ud2.trap == Trap::IllegalInstruction));
    const ControlFlow avx = x86_at(kX86_64, {0xc5, 0xf8, 0x77}).flow();  // vzeroupper
    CHECK((avx.is_valid && avx.size == 3));
    CHECK(!x86_at(kX86_64, {0x06}).flow().is_valid);                    // push es
    CHECK(!x86_at(kX86_64, {0xe8, 0}).flow().is_valid);                 // cut short
    CHECK(!mips_at(0x1000, 0x1000'0004, 0x1000'0004).flow().is_valid);  // a branch in a delay slot
}

// The stack pointer's change, and then each store and load as register@offset.
std::string stack_effects(const Architecture& cpu, const Instruction& instruction) {
    const Effects effects = EffectsReader(cpu).of(instruction);
    const auto text_of = [&](const std::optional<Sum>& sum) {
        return sum ? fmt::format("{}{:+}", cpu.registers()[sum->base].name, sum->offset) : "?";
    };
    const SymbolicValue* stack_pointer = effects.put(cpu.traits().sp_register);
    std::string text = stack_pointer != nullptr ? text_of(stack_pointer->sum) : "same";
    for (const Effects::Access& store : effects.stores) text += ", store " + text_of(store.sum);
    for (const Effects::Access& load : effects.loads) text += ", load " + text_of(load.sum);
    return text;
}

TEST_CASE("effects give the stack pointer and the slots as sums of the registers before") {
    const auto x86 = [](Model model, const Bytes& bytes) {
        return stack_effects(architecture(model), x86_at(model, bytes));
    };
    CHECK(x86(kX86_64, {0x53}) == "rsp-8, store rsp-8");             // push rbx
    CHECK(x86(kX86_64, {0xc9}) == "rbp+8, load rbp+0");              // leave
    CHECK(x86(kX86_64, {0x48, 0x83, 0xe4, 0xf0}) == "?");            // and rsp, -16
    CHECK(x86(kX86_64, {0x83, 0xec, 0x08}) == "?");                  // sub esp, 8, which clears the upper half
    CHECK(x86(kI386, {0xc8, 0x10, 0, 0}) == "esp-20, store esp-4");  // enter 16, 0
    CHECK(x86(kI386, {0xc2, 0x0c, 0}) == "esp+16, load esp+0");      // ret 12
    CHECK(x86(kI386, {0x8b, 0x44, 0x8c, 0x04}) == "same, load ?");   // mov eax, [esp + 4 * ecx + 4]
    CHECK(stack_effects(mips_cpu(), mips_at(0, 0xafbf'001c)) == "same, store sp+28");   // sw ra, 28(sp)
    CHECK(stack_effects(mips_cpu(), mips_at(0, 0x03e0'0008, 0x27bd'0020)) == "sp+32");  // jr ra; addiu sp, sp, 32
}

TEST_CASE("an x87 load is a real only if the instruction takes it for one") {
    const auto real_size = [](const Bytes& bytes) {
        return EffectsReader(architecture(kI386)).of(x86_at(kI386, bytes)).loads.at(0).real_size;
    };
    CHECK(real_size({0xd8, 0x00}) == 4);        // fadd dword
    CHECK(real_size({0x65, 0xdd, 0x00}) == 8);  // fld qword, after a segment prefix
    CHECK(real_size({0xdb, 0x28}) == 10);       // fld tbyte
    CHECK(real_size({0xdb, 0x00}) == 0);        // fild
    CHECK(real_size({0xdf, 0x20}) == 0);        // fbld
    CHECK(real_size({0xd9, 0x28}) == 0);        // fldcw
}

struct FileOfReturns : Pager {
    Bytes read_pages(FileId file, u64 offset, u64 size) override { return peek_pages(file, offset, size); }
    Bytes peek_pages(FileId /*file*/, u64 /*offset*/, u64 size) const override { return Bytes(size, 0xc3); }
};

TEST_CASE("code is seen in a page of a file that has not been touched, which stays so") {
    Recorder recorder;
    SharedMemory shared(recorder);
    FileOfReturns file;
    const Backplane backplane{.recorder = recorder, .shared = shared, .pager = &file};
    Memory memory(32, ByteOrder::Little, backplane, 1);
    REQUIRE(memory.map({.start = 0x10000, .end = 0x11000, .access = kRead | kExecute, .file = 1}));
    REQUIRE(memory.map({.start = 0x11000, .end = 0x12000, .access = kRead, .file = 1}));
    CHECK(Instruction(architecture(kI386), PeekedCode(memory), 0x10fff, 0).flow().kind == Kind::Return);
    CHECK(Instruction(architecture(kI386), PeekedCode(memory), 0x11000, 0).flow().trap == Trap::Protected);
    CHECK(memory.present(0x10000, 1) == 0);
}

}  // namespace
}  // namespace cpu

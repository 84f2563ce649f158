// What the engines must get right around instructions: changed code, wild addresses, devices, and the IR's rules.
#include <doctest/doctest.h>

#include <random>

#include "cpu/block_log.hpp"
#include "cpu/core.hpp"
#include "cpu/ir/builder.hpp"
#include "cpu/mips/state.hpp"
#include "cpu/translator.hpp"
#include "cpu/x86/state.hpp"
#include "tests/cpu/engine/wild_accesses.hpp"

namespace cpu {
namespace {

constexpr Address kLow = 0x40'0000, kHigh = 0x5555'5555'4000;
constexpr Tick kPlenty = 10'000'000;

template <EngineKind kKind>
struct X86 : Core {
    explicit X86(const Bytes& code, Address at = kLow) : Core(cpu::architecture(kX86_64), kKind) {
        REQUIRE(memory().map({at, at + 2 * kPageSize, kRead | kWrite | kExecute}));
        memory().poke(at, code);
        state().pc = at;
        gpr(x86::kRsp) = at + 2 * kPageSize;
    }

    u64& gpr(x86::Gpr which) { return x86::registers(state()).gpr[which]; }
    Stop go(const Probes& probes = {}) { return run(state().tick + kPlenty, probes); }
};

#define ON_EACH_ENGINE(name) TEST_CASE_TEMPLATE(name, Cpu, X86<EngineKind::Interpreter>, X86<EngineKind::Jit>)

// loop: add eax, 1; dec ecx; jnz loop; hlt
const Bytes kCountingLoop{0x83, 0xc0, 0x01, 0xff, 0xc9, 0x75, 0xf9, 0xf4};

ON_EACH_ENGINE("a patch and a breakpoint act on the next pass of a hot loop") {
    Cpu cpu(kCountingLoop);
    cpu.gpr(x86::kRcx) = 200'000;
    REQUIRE(cpu.run(300'000, {}).kind == Stop::Kind::Limit);
    cpu.memory().poke(kLow + 2, Bytes{5});
    REQUIRE(cpu.run(330'000, {}).kind == Stop::Kind::Limit);
    CHECK(cpu.gpr(x86::kRax) == 100'000 + 5 * 10'000);

    Probes probes;
    probes.breakpoints.insert(kLow + 5);
    probes.condition = [&](Address) { return cpu.gpr(x86::kRcx) == 7; };
    CHECK(cpu.go(probes).kind == Stop::Kind::Breakpoint);
    CHECK(cpu.state().tick == 3 * (200'000 - 7) - 1);
}

ON_EACH_ENGINE("each mode keeps its own blocks, and a patch drops those of all") {
    Cpu cpu(kCountingLoop);
    // A hot block has compiled its filter in, so the filter is asked for only while the loop is being translated.
    int translations = 0;
    Probes probes;
    probes.breakpoints.insert(kLow + 5);
    probes.condition = [](Address) { return false; };
    probes.filters.push_back({kLow + 5, {}, [&](ir::Builder&) { ++translations; }});
    const auto run_in = [&](u32 mode) {
        cpu.state().mode = mode;
        cpu.gpr(x86::kRax) = 0;
        cpu.gpr(x86::kRcx) = 1'000'000;
        cpu.run(cpu.state().tick + 30'000, probes);
        return cpu.gpr(x86::kRax);
    };
    for (const u32 mode : {0, 1, 0, 1}) run_in(mode);
    CHECK(std::exchange(translations, 0) > 0);
    for (const u32 mode : {0, 1, 0, 1}) CHECK(run_in(mode) == 10'000);
    CHECK(translations == 0);
    cpu.memory().poke(kLow + 2, Bytes{5});
    for (const u32 mode : {0, 1}) CHECK(run_in(mode) == 50'000);
}

TEST_CASE("a region is as large as before when breakpoints have come and gone") {
    // loop: inc eax (three times); jmp next; next: inc ebx (three times); dec ecx; jnz loop
    X86<EngineKind::Jit> cpu(
        {0xff, 0xc0, 0xff, 0xc0, 0xff, 0xc0, 0xeb, 0, 0xff, 0xc3, 0xff, 0xc3, 0xff, 0xc3, 0xff, 0xc9, 0x75, 0xee});
    std::vector<int> copies;
    for (u8 round = 0; round < 8; ++round) {
        // A filter is asked for once for each copy of its instruction, and the whole loop is short enough to unroll.
        Probes probes;
        probes.breakpoints.insert(kLow + 8);
        probes.condition = [](Address) { return false; };
        probes.filters.push_back({kLow + 8, {{round}}, [&](ir::Builder&) { ++copies.back(); }});
        copies.push_back(0);
        cpu.run(cpu.state().tick + 70'000, probes);
    }
    CHECK(copies[2] > 1);
    CHECK(copies.back() == copies[2]);
}

TEST_CASE("a block is printed with its guest instructions and registers") {
    X86<EngineKind::Interpreter> cpu({0x48, 0x8b, 0x44, 0xcb, 0xf8});  // mov rax, [rbx+rcx*8-8]
    const std::string text = print_block(translate_alone({cpu.architecture(), cpu.state(), &cpu.memory(), cpu.calls()}),
                                         cpu.architecture(), cpu.memory());
    for (const char* part : {"0x400000: mov rax, ", ":i64 = Get rbx\n", "*8 - 0x8]\n", "Put rax, %", "Jump 0x400005\n"})
        CHECK_MESSAGE(text.find(part) != std::string::npos, text);
}

ON_EACH_ENGINE("a filter decides where the condition is asked, and a new one replaces it") {
    Cpu cpu(kCountingLoop);
    cpu.gpr(x86::kRcx) = 100'000;
    for (const u8 mask : {0xff, 0x0f}) {
        int asked = 0;
        Probes probes;
        probes.breakpoints.insert(kLow + 5);
        probes.condition = [&](Address) { return ++asked < 0; };
        const auto leave = [&](ir::Builder& ir) { ir.leave_if(eq(ir.get(*cpu.architecture().slot_of(2)) & mask, 0)); };
        probes.filters.push_back({kLow + 5, {{mask}}, leave});
        cpu.run(cpu.state().tick + Tick{3} * 25'600, probes);
        // The few ticks at either end of a run are stepped, and ask too.
        CHECK(asked >= 25'600 / (mask + 1));
        CHECK(asked <= 25'600 / (mask + 1) + 40);
    }
}

ON_EACH_ENGINE("code that rewrites its next instruction runs the new bytes every time") {
    // loop: mov [rip+2], cl; add eax, 0; dec ecx; jnz loop; hlt
    Cpu cpu({0x88, 0x0d, 0x02, 0, 0, 0, 0x83, 0xc0, 0x00, 0xff, 0xc9, 0x75, 0xf3, 0xf4});
    cpu.gpr(x86::kRcx) = 100;
    CHECK(cpu.go().is(Trap::Halt));
    CHECK(cpu.gpr(x86::kRax) == 5050);
}

ON_EACH_ENGINE("code beside hot data stops running once its page may not be executed") {
    // loop: inc dword [rip+0x100]; jmp loop
    Cpu cpu({0xff, 0x05, 0x00, 0x01, 0, 0, 0xeb, 0xf8});
    REQUIRE(cpu.run(20'000, {}).kind == Stop::Kind::Limit);
    CHECK(cpu.memory().peek_integer(kLow + 0x106, 4) == 10'000);
    cpu.memory().protect(kLow, kPageSize, kRead | kWrite);
    CHECK(cpu.go().is(Trap::Protected));
    CHECK(cpu.state().tick == 20'000);
}

ON_EACH_ENGINE("no address reaches the emulator's memory, or another address's page") {
    static const u64 kOwn = 1;
    const u64 on_stack = 2;
    for (const Address at : {kLow, kHigh}) {
        const Address data = at + kPageSize;
        std::vector<Address> wild{data ^ u64{1} << 40,      data ^ u64{1} << 46,  data | u64{1} << 47,
                                  data | u64{0x4141} << 48, data | ~low_bits(47), 0};
        for (const u64* own : {&kOwn, &on_stack}) {
            const auto host = reinterpret_cast<Address>(own);
            wild.insert(wild.end(), {host, host + 0x3000'0000'0000});
        }
        // mov rax, [rbx]; hlt; and mov rax, [rsi + rbx]; hlt
        for (const Bytes& code : {Bytes{0x48, 0x8b, 0x03, 0xf4}, Bytes{0x48, 0x8b, 0x04, 0x1e, 0xf4}}) {
            Cpu cpu(code, at);
            for (const Address address : wild) {
                cpu.gpr(x86::kRbx) = address;
                const bool is_canonical = static_cast<Address>(sign_extend(address, 48)) == address;
                CHECK(cpu.go().is(is_canonical ? Trap::Unmapped : Trap::GeneralProtection));
                CHECK(cpu.state().pc == at);
            }
        }
    }
}

// Regions take the stack pointer as checked, and check other bases once for a whole loop.
TEST_CASE("a hot loop that is handed a wild pointer faults, and never reaches the emulator's memory") {
    static const u64 kOwn = 1;
    const Address wild = reinterpret_cast<Address>(&kOwn) + 0x3000'0000'0000;
    constexpr Address kTable = 0x7000'0000'0000;
    // Each reads through a pointer, takes the next one from the table, and starts again.
    const Bytes through_rbx{0x48, 0x8b, 0x13, 0x48, 0xad, 0x48, 0x8d, 0x18};  // mov rdx, [rbx]; lodsq; lea rbx, [rax]
    const Bytes through_rsp{0x48, 0x8b, 0x14, 0x24, 0x48, 0xad, 0x48, 0x8d, 0x20};  // likewise
    for (int variant = 0; variant < 4; ++variant) {
        Bytes code = variant % 2 == 0 ? through_rbx : through_rsp;
        // xchg rcx, rdi; jmp rdi, which has two targets and so leaves the region.
        if (variant >= 2) code.insert(code.end(), {0x48, 0x87, 0xf9, 0xff, 0xe7});
        const Address back = kHigh + code.size();
        code.insert(code.end(), {0xeb, static_cast<u8>(-2 - code.size())});
        X86<EngineKind::Jit> cpu(code, kHigh);
        REQUIRE(cpu.memory().map({kTable, kTable + kPageSize, kRead | kWrite}));
        X86<EngineKind::Jit>(kCountingLoop).run(100, {});
        const testing::WildAccesses wild_accesses;
        for (u64 length = 300; length < 340; ++length) {
            for (u64 i = 0; i <= length; ++i) cpu.memory().write_integer(kTable + 8 * i, 8, i < length ? kTable : wild);
            cpu.state().pc = cpu.gpr(x86::kRdi) = kHigh;
            cpu.gpr(x86::kRcx) = back;
            cpu.gpr(x86::kRbx) = cpu.gpr(x86::kRsp) = cpu.gpr(x86::kRsi) = kTable;
            REQUIRE(cpu.go().kind == Stop::Kind::Trap);
            CHECK(cpu.gpr(x86::kRsi) == kTable + 8 * (length + 1));
            CHECK(cpu.gpr(x86::kRdx) == kTable);
        }
        CHECK(wild_accesses.seen() == 0);
    }
}

ON_EACH_ENGINE("a guest may map any addresses, even those that fold onto each other") {
    // loop: add [rbx], rcx; add [rsi], rdx; dec ecx; jnz loop; hlt
    Cpu cpu({0x48, 0x01, 0x0b, 0x48, 0x01, 0x16, 0xff, 0xc9, 0x75, 0xf6, 0xf4}, kHigh);
    cpu.gpr(x86::kRbx) = cpu.gpr(x86::kRsi) = kHigh + kPageSize;
    cpu.gpr(x86::kRcx) = 4000;
    cpu.run(8000, {});
    const Address first = cpu.gpr(x86::kRbx) = 0x1'0000;
    const Address second = cpu.gpr(x86::kRsi) = first + (u64{1} << 40);
    for (const Address start : {first, second}) REQUIRE(cpu.memory().map({start, start + kPageSize, kRead | kWrite}));
    cpu.gpr(x86::kRdx) = 1;
    CHECK(cpu.go().is(Trap::Halt));
    CHECK(cpu.memory().peek_integer(kHigh + kPageSize, 8) == 4000 * 4001 / 2 - 2000 * 2001 / 2);
    CHECK(cpu.memory().peek_integer(first, 8) == 2000 * 2001 / 2);
    CHECK(cpu.memory().peek_integer(second, 8) == 2000);
}

ON_EACH_ENGINE("a device sees each access once") {
    struct Counter final : Bus, Pager {
        u64 reads = 0;
        std::optional<u64> read_device(Address, unsigned) override { return ++reads; }
        bool write_device(Address, unsigned, u64) override { return true; }
        u8 peek_device(Address) const override { return 0; }
        Bytes read_pages(FileId, u64, u64) override { return {}; }
        Bytes peek_pages(FileId, u64, u64) const override { return {}; }
    } counter;
    // loop: add eax, [rbx]; dec ecx; jnz loop; hlt
    Cpu cpu({0x03, 0x03, 0xff, 0xc9, 0x75, 0xfa, 0xf4});
    cpu.attach(counter, counter);
    cpu.memory().map({.start = 0x9000, .end = 0x9004, .access = kRead, .kind = Region::Kind::Device});
    cpu.gpr(x86::kRbx) = 0x9000;
    cpu.gpr(x86::kRcx) = 5000;
    CHECK(cpu.go().is(Trap::Halt));
    CHECK(cpu.gpr(x86::kRax) == 5000 * 5001 / 2);
}

ON_EACH_ENGINE("a device that answers within a block sees each read once, at its own pc and tick") {
    struct Clock final : Bus, Pager {
        const State* state = nullptr;
        u64 reads = 0, in_block = 0, tries = 0;
        std::optional<u64> read_device(Address, unsigned) override {
            ++reads;
            return state->tick + state->pc;
        }
        std::optional<u64> read_device_in_block(Address address, unsigned size) override {
            if (++tries % 7 == 0) return std::nullopt;
            ++in_block;
            return read_device(address, size);
        }
        bool write_device(Address, unsigned, u64) override { return true; }
        u8 peek_device(Address) const override { return 0; }
        Bytes read_pages(FileId, u64, u64) override { return {}; }
        Bytes peek_pages(FileId, u64, u64) const override { return {}; }
    } clock;
    // loop: nop; add rax, [rbx]; push qword [rbx]; pop rdx; dec ecx; jnz loop; hlt
    Cpu cpu({0x90, 0x48, 0x03, 0x03, 0xff, 0x33, 0x5a, 0xff, 0xc9, 0x75, 0xf5, 0xf4});
    clock.state = &cpu.state();
    cpu.attach(clock, clock);
    cpu.memory().map({.start = 0x9000, .end = 0x9008, .access = kRead, .kind = Region::Kind::Device});
    constexpr u64 kTurns = 10'000;
    cpu.gpr(x86::kRbx) = 0x9000;
    cpu.gpr(x86::kRcx) = kTurns;
    CHECK(cpu.go().is(Trap::Halt));
    CHECK(clock.reads == 2 * kTurns);
    CHECK(cpu.gpr(x86::kRax) == kTurns * (kLow + 2) + 6 * kTurns * (kTurns - 1) / 2);
    // The push could still fault after its read, so it always runs alone.
    CHECK(clock.in_block <= kTurns);
    if (std::is_same_v<Cpu, X86<EngineKind::Jit>> && jit_obstacle().empty()) CHECK(clock.in_block > kTurns / 2);
}

// The hot block guesses from one pass what set the flags, and is wrong in some of the others.
ON_EACH_ENGINE("flags set in another block read as they do when stepping") {
    // With eax and ebx: add, sub, cmp (8 bits), adc, sbb (64 bits), test, shl 1, shr cl, imul, inc, rol 1, sahf.
    const std::vector<Bytes> setters{{0x01, 0xd8},       {0x29, 0xd8}, {0x38, 0xd8}, {0x11, 0xd8},
                                     {0x48, 0x19, 0xd8}, {0x85, 0xd8}, {0xd1, 0xe0}, {0xd3, 0xe8},
                                     {0x0f, 0xaf, 0xc3}, {0xff, 0xc0}, {0xd1, 0xc0}, {0x9e}};
    for (size_t i = 0; i < 2 * setters.size(); ++i) {
        // imul ebx, ecx, 0x9e3779b9; lea eax, [rax + rbx * 2]; test cl, 3; jz other; USUAL; jmp rbp; OTHER; jmp rbp
        Bytes code{0x69, 0xd9, 0xb9, 0x79, 0x37, 0x9e, 0x8d, 0x04, 0x58};
        const auto append = [&](const Bytes& more) { code.insert(code.end(), more.begin(), more.end()); };
        const Bytes& usual = setters[i / 2];
        const Bytes& other = setters[(i + 5) % setters.size()];
        append({0xf6, 0xc1, 0x03, 0x74, static_cast<u8>(usual.size() + 2)});
        append(usual);
        append({0xff, 0xe5});
        append(other);
        append({0xff, 0xe5});
        const Address readers = kLow + code.size();
        if (i % 2 != 0) append({0xff, 0xca});  // dec edx
        for (u8 condition = 0; condition < 16; ++condition) {
            append({0x0f, static_cast<u8>(0x90 | condition), 0xc2, 0x48, 0x8d, 0x34, 0x76, 0x48, 0x8d, 0x34,
                    0x16});  // setcc dl; rsi = 3 rsi + rdx
        }
        append({0xff, 0xc9, 0xff, 0xe7});  // dec ecx; jmp rdi

        Cpu fast(code), stepped(code);
        for (Cpu* cpu : {&fast, &stepped})
            std::tie(cpu->gpr(x86::kRbp), cpu->gpr(x86::kRdi)) = std::pair(readers, kLow);
        fast.run(150'000, {});
        while (stepped.state().tick < 150'000 && stepped.step({}).kind == Stop::Kind::Limit) {
        }
        CHECK(fast.state().tick == 150'000);
        CHECK(fast.gpr(x86::kRsi) == stepped.gpr(x86::kRsi));
    }
}

TEST_CASE("a MIPS delay slot runs once, however it is observed, and its breakpoint stops at the branch") {
    for (const EngineKind kind : {EngineKind::Interpreter, EngineKind::Jit}) {
        Core cpu(architecture(kMips32, ByteOrder::Big), kind);
        cpu.memory().map({kLow, kLow + kPageSize, kRead | kExecute});
        // loop: nop; b loop; addiu v0, v0, 1
        cpu.memory().poke(kLow, Bytes{0, 0, 0, 0, 0x10, 0, 0xff, 0xfe, 0x24, 0x42, 0, 1});
        cpu.state().pc = kLow;
        cpu.run(10'000, {});
        Probes probes;
        probes.breakpoints.insert(kLow + 8);
        probes.condition = [&](Address) { return cpu.state().tick > 11'000; };
        CHECK(cpu.run(kPlenty, probes).kind == Stop::Kind::Breakpoint);
        CHECK(cpu.state().pc == kLow + 4);
        CHECK(mips::registers(cpu.state()).gpr[mips::kV0] == 5500);
        cpu.step(probes);
        CHECK(mips::registers(cpu.state()).gpr[mips::kV0] == 5501);
    }
}

TEST_CASE("any MIPS instruction may lie in the delay slot of a call or a return") {
    constexpr u32 kJal = 0x0c10'0010, kReturn = 0x03e0'0008;
    constexpr u32 kWriteFcsr = 0x44c2'f800, kWriteEpc = 0x4082'7000;  // ctc1 v0, $31; mtc0 v0, $14
    std::mt19937 random(1);
    for (const EngineKind kind : {EngineKind::Interpreter, EngineKind::Jit}) {
        Core cpu(architecture(kMips32), kind);
        cpu.memory().map({kLow, kLow + kPageSize, kRead | kExecute});
        State start = cpu.state();
        start.pc = kLow;
        start.mode |= mips::kKernelMode;
        mips::registers(start).gpr[mips::kV0] = 0x0100'0000;
        mips::registers(start).gpr[mips::kRa] = kLow + 8;
        const auto run = [&](u32 transfer, u32 slot) {
            cpu.memory().poke(kLow, std::bit_cast<std::array<u8, 8>>(std::array{transfer, slot}));
            cpu.state() = start;
            return cpu.run(8, {});
        };
        for (const u32 transfer : {kJal, kReturn}) {
            CHECK(run(transfer, kWriteFcsr).kind == Stop::Kind::Limit);
            CHECK(cpu.architecture().read_integer(cpu.state(), cpu.architecture().find_register("fcsr").value()) ==
                  0x0100'0000);
            CHECK(run(transfer, kWriteEpc).kind == Stop::Kind::Limit);
            CHECK(mips::registers(cpu.state()).cp0.epc == 0x0100'0000);
            // Half of them are for a coprocessor, with few other bits set.
            for (int i = 0; i < 3000; ++i)
                CHECK_NOTHROW(run(transfer, i % 2 == 0 ? random() : 0x4000'0000 | (random() & 0x07ff'f820)));
        }
    }
}

TEST_CASE("a hot MIPS function has its return slot only once it has stored its return address") {
    constexpr Address kData = 0x50'0000, kEnd = kData + 4 * kPageSize, kTop = 0x60'0000;
    for (const EngineKind kind : {EngineKind::Interpreter, EngineKind::Jit}) {
        Core cpu(architecture(kMips32, ByteOrder::Big), kind);
        cpu.memory().map({kLow, kLow + kPageSize, kRead | kExecute});
        cpu.memory().map({kData, kEnd, kRead | kWrite});
        cpu.memory().map({kTop - kPageSize, kTop, kRead | kWrite});
        // loop: jal f; addiu s0, s0, 1; b loop; nop
        cpu.memory().poke(kLow, Bytes{0x0c, 0x10, 0, 4, 0x26, 0x10, 0, 1, 0x10, 0, 0xff, 0xfd, 0, 0, 0, 0});
        // f: addiu sp, -8; sb zero, 0(s0); sw ra, 4(sp); sb zero, 1(s0); jr ra; addiu sp, 8
        cpu.memory().poke(kLow + 0x10, Bytes{0x27, 0xbd, 0xff, 0xf8, 0xa2, 0,    0, 0, 0xaf, 0xbf, 0, 4,
                                             0xa2, 0,    0,    1,    0x03, 0xe0, 0, 8, 0x27, 0xbd, 0, 8});
        cpu.state().pc = kLow;
        auto& gpr = mips::registers(cpu.state()).gpr;
        gpr[mips::kS0] = kData;
        gpr[mips::kSp] = kTop;

        REQUIRE(cpu.run(kPlenty, {}).kind == Stop::Kind::Trap);
        CHECK(cpu.state().pc == kLow + 0x1c);
        CHECK(*cpu.calls().top() == CallFrame{kLow + 0x10, kLow + 8, kTop, kTop - 4});
        cpu.retire(kLow + 0x20);
        REQUIRE(cpu.run(kPlenty, {}).kind == Stop::Kind::Trap);
        CHECK(cpu.state().pc == kLow + 0x14);
        CHECK(*cpu.calls().top() == CallFrame{kLow + 0x10, kLow + 8, kTop, 0});
    }
}

TEST_CASE("the verifier refuses an instruction that could not start again") {
    static constexpr ir::Helper kWrites{[](State&, u64, u64, u64) -> u64 { return 0; }};
    const auto verdict = [](auto lift) {
        ir::Block block;
        ir::Builder ir(block, ir::Type::I32, ByteOrder::Little);
        ir.begin_instruction(0);
        lift(ir, ir.get(ir::register_slot(0, ir::Type::I32)));
        ir.end_instruction(4);
        ir.exit(ir.address(4));
        return ir::verify(block);
    };
    CHECK(verdict([](ir::Builder& ir, ir::Value a) {
              ir.put(ir::register_slot(0, a.type), a + 1), ir.store(a, a);
          }).empty());
    CHECK(verdict([](ir::Builder& ir, ir::Value a) {
              ir.helper(kWrites), ir.store(a, a);
          }).ends_with("changed the machine"));
    CHECK(verdict([](ir::Builder& ir, ir::Value a) { ir.store(a, a), ir.load(a.type, a); }).ends_with("after a store"));
    CHECK(verdict([](ir::Builder& ir, ir::Value a) {
              ir.store(a + zext(ir::Type::I64, a), a);
          }).ends_with("wrong types"));
}

}  // namespace
}  // namespace cpu

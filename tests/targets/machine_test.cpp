// A machine of several threads and address spaces, and its history.
#include "targets/machine.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <ctime>
#include <random>
#include <set>

#include "cpu/digest.hpp"
#include "cpu/mips/state.hpp"
#include "cpu/x86/state.hpp"
#include "targets/files/view.hpp"
#include "targets/history/timeline.hpp"

namespace targets {
namespace {

using cpu::EngineKind;
using cpu::kPageSize;

constexpr Address kCode = 0x40'0000, kData = 0x50'0000, kShared = 0x70'0000, kOtherShared = 0x90'0000;
constexpr u64 kDataSize = 0x5'0000;
constexpr cpu::Access kReadWrite = cpu::kRead | cpu::kWrite;
constexpr u32 kMipsRounds = 60'000;
constexpr Tick kEnd = 1'600'000;
constexpr Scheduler::Priority kShortTurns{.nice = 12};
constexpr Tick kTurn = Scheduler::kQuantum / 16;

// Counts at rdi and in the shared word at rsi, scatters over the data at rdx, and now and then asks for the time.
const Bytes kX86Code{
    0xff, 0x07,                    // loop: inc dword [rdi]
    0xff, 0x06,                    //       inc dword [rsi]
    0xe8, 0x09, 0,    0,    0,     //       call scatter
    0x66, 0x85, 0xc0,              //       test ax, ax
    0x75, 0xf2,                    //       jnz loop
    0x0f, 0x05,                    //       syscall
    0xeb, 0xee,                    //       jmp loop
    0x6b, 0x07, 0x48,              // scatter: imul eax, [rdi], 72
    0x25, 0xf8, 0xff, 0x03, 0x00,  //       and eax, 0x3fff8
    0x48, 0x01, 0x3c, 0x02,        //       add [rdx+rax], rdi
    0xc3,                          //       ret
};

// Adds to the shared word at a1 until that has worked a2 times, and ends.
constexpr u32 kMipsCode[] = {
    0xc0a8'0000,  // loop: ll t0, 0(a1)
    0x2508'0001,  //       addiu t0, t0, 1
    0xe0a8'0000,  //       sc t0, 0(a1)
    0x0208'8021,  //       addu s0, s0, t0
    0xac90'0000,  //       sw s0, 0(a0)
    0x1606'fffa,  //       bne s0, a2, loop
    0x0000'0000,  //       nop
    0x0000'000c,  //       syscall
};

// Not a member: on Arm hosts REQUIRE calls `raise`, which an environment hides.
void require_syscall(const cpu::Stop& stop) { REQUIRE(stop.is(cpu::Trap::Syscall)); }

// A system call ends a MIPS thread, and gives any other the time.
class TinyKernel final : public Environment, private MappedFiles {
public:
    std::unique_ptr<Environment> clone() const override { return std::make_unique<TinyKernel>(*this); }
    u64 bytes_apart_from(const Environment& /*older*/) const override { return 0; }
    void add_to(cpu::Digest& digest) const override { digest.add(calls_); }
    const MappedFiles* mapped_files() const override { return this; }

    std::optional<Event> handle(Machine& machine, const cpu::Stop& stop) override {
        require_syscall(stop);
        ++calls_;
        if (machine.traits().address_bits == 32) {
            machine.end_thread();
        } else {
            cpu::x86::registers(machine.state()).gpr[cpu::x86::kRbx] += machine.journal().time(CLOCK_MONOTONIC);
            machine.core().retire(stop.next_pc);
        }
        return std::nullopt;
    }
    std::optional<Event> pending_signal() const override { return std::nullopt; }
    std::optional<Event> deliver(Machine& /*machine*/, int /*signal*/) override { return std::nullopt; }

    GuestKind kind() const override { return GuestKind::Firmware; }
    int pid() const override { return 1; }
    std::vector<Module> modules(const Machine& /*machine*/) const override { return {}; }
    FileContents read_file(const Machine& /*machine*/, const std::string& /*path*/) const override { return {}; }
    FileContents read_link(const Machine& /*machine*/, const std::string& /*path*/) const override { return {}; }
    files::View view(const Machine& /*machine*/) const override { return {}; }

private:
    Bytes read(Journal* /*journal*/, cpu::FileId /*file*/, u64 /*offset*/, u64 size) const override {
        return Bytes(size);
    }
    std::string write_back(cpu::FileId /*file*/, u64 /*offset*/, ByteView /*bytes*/) const override { return {}; }

    u64 calls_ = 0;
};

// So that two runs are told the same time.
class TickClock final : public HostSource {
public:
    explicit TickClock(const Machine& machine) : machine_(machine) {}
    i64 time(int /*clock*/) override { return static_cast<i64>(machine_.now()); }

private:
    const Machine& machine_;
};

void fill_space(cpu::Memory& memory, ByteView code, Address shared) {
    REQUIRE(memory.map({kCode, kCode + kPageSize, cpu::kRead | cpu::kExecute}));
    REQUIRE(memory.map({kData, kData + kDataSize, kReadWrite}));
    REQUIRE(memory.map({.start = shared,
                        .end = shared + kPageSize,
                        .access = kReadWrite,
                        .file = 1,
                        .sharing = cpu::Region::Sharing::Shared}));
    REQUIRE(memory.poke(kCode, code));
}

cpu::State x86_thread(const cpu::Architecture& architecture, u64 number) {
    cpu::State state = architecture.initial_state();
    auto& gpr = cpu::x86::registers(state).gpr;
    state.pc = kCode;
    gpr[cpu::x86::kRdi] = kData + 0x4'0000 + 4 * number;
    gpr[cpu::x86::kRsi] = kShared;
    gpr[cpu::x86::kRdx] = kData;
    gpr[cpu::x86::kRsp] = kData + kDataSize - kPageSize * number;
    return state;
}

// Two x86-64 threads in one space, and a MIPS thread in another. One page is shared by both.
struct ThreeThreads {
    explicit ThreeThreads(EngineKind engine) : machine(cpu::architecture(cpu::kX86_64), engine) {
        cpu::Core& core = machine.core();
        machine.set_environment(std::make_unique<TinyKernel>());
        machine.journal().set_source(clock);
        fill_space(machine.memory(), kX86Code, kShared);
        machine.state() = x86_thread(machine.architecture(), 0);
        machine.scheduler().set_priority(1, kShortTurns, 0);
        machine.scheduler().add_thread(2, {core.space_id(), x86_thread(machine.architecture(), 1)}, 0);

        const cpu::Architecture& mips = cpu::architecture(cpu::kMips32);
        Thread third{core.add_space(mips), mips.initial_state()};
        fill_space(core.space(third.space).memory(), {reinterpret_cast<const u8*>(kMipsCode), sizeof kMipsCode},
                   kOtherShared);
        auto& gpr = cpu::mips::registers(third.state).gpr;
        third.state.pc = kCode;
        gpr[cpu::mips::kA0] = kData;
        gpr[cpu::mips::kA1] = kOtherShared;
        gpr[cpu::mips::kA2] = kMipsRounds;
        machine.scheduler().add_thread(3, std::move(third), 0);
        for (const ThreadId id : {2, 3}) machine.scheduler().set_priority(id, kShortTurns, 0);
    }

    void run_to(Tick tick) {
        for (Reported reported; machine.now() < tick;) machine.run(tick, {}, reported);
    }

    Machine machine;
    TickClock clock{machine};
};

TEST_CASE("threads take turns, and lose none of each other's updates to shared memory") {
    for (const EngineKind engine : {EngineKind::Jit, EngineKind::Interpreter}) {
        ThreeThreads guest(engine);
        guest.run_to(kEnd);
        const cpu::Memory& memory = guest.machine.memory();
        const u64 first = memory.peek_integer(kData + 0x4'0000, 4).value(),
                  second = memory.peek_integer(kData + 0x4'0004, 4).value();
        CHECK(guest.machine.scheduler().thread_count() == 2);
        CHECK(std::min(first, second) > 50'000);
        // Each x86 thread may stand between its two counts.
        CHECK(first + second + kMipsRounds - memory.peek_integer(kShared, 4).value() <= 2);
    }
}

TEST_CASE("a seek to any tick gives the digest of a fresh run") {
    std::mt19937 dice(1);
    std::vector<Tick> ticks{0, kEnd};
    for (Tick edge = kTurn; edge < kEnd; edge += kTurn + 1) ticks.insert(ticks.end(), {edge, edge + 1});
    for (int i = 0; i < 30; ++i) ticks.push_back(dice() % kEnd);
    std::sort(ticks.begin(), ticks.end());

    std::map<u64, Tick> tick_of;
    ThreeThreads fresh(EngineKind::Interpreter);
    for (const Tick tick : ticks) {
        fresh.run_to(tick);
        tick_of[fresh.machine.digest()] = tick;
    }
    REQUIRE(tick_of.size() == ticks.size());

    for (const EngineKind engine : {EngineKind::Jit, EngineKind::Interpreter}) {
        ThreeThreads guest(engine);
        targets::history::Timeline timeline(guest.machine, u64{1} << 30);
        while (timeline.now() < kEnd) timeline.run(kEnd, {});
        std::shuffle(ticks.begin(), ticks.end(), dice);
        for (const Tick tick : ticks) {
            timeline.seek(tick);
            const auto found = tick_of.find(guest.machine.digest());
            REQUIRE(found != tick_of.end());
            CHECK(found->second == tick);
        }
    }
}

TEST_CASE("the digest covers every space, and the threads that are not running") {
    ThreeThreads guest(EngineKind::Jit);
    guest.run_to(350'000);
    std::set<u64> digests{guest.machine.digest()};
    const auto is_new = [&] { return digests.insert(guest.machine.digest()).second; };
    cpu::Memory& other = guest.machine.core().space(2).memory();
    CHECK(!is_new());
    other.poke(kData + 0x3'0000, Bytes{1});
    CHECK(is_new());
    other.poke(kOtherShared + 100, Bytes{1});
    CHECK(is_new());
    other.protect(kData, kPageSize, cpu::kRead);
    CHECK(is_new());
    guest.machine.scheduler().add_thread(4, {1, guest.machine.state()}, guest.machine.now());
    CHECK(is_new());
}

}  // namespace
}  // namespace targets

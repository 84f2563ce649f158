// Many address spaces on one core.
#include <doctest/doctest.h>

#include <deque>
#include <random>

#include "cpu/core.hpp"
#include "cpu/digest.hpp"
#include "cpu/x86/state.hpp"

namespace cpu {
namespace {

constexpr Address kData = 0x5555'5560'0000, kMapped = kData + 0x10'0000, kShared = kData + 0x20'0000;

// Every file is endless, and each of its bytes is its id.
struct Files final : Bus, Pager {
    std::optional<u64> read_device(Address, unsigned) override { return 0; }
    bool write_device(Address, unsigned, u64) override { return true; }
    u8 peek_device(Address) const override { return 0; }
    Bytes read_pages(FileId file, u64 offset, u64 size) override { return peek_pages(file, offset, size); }
    Bytes peek_pages(FileId file, u64, u64 size) const override { return Bytes(size, static_cast<u8>(file)); }
};

u64 digest_of(const Core& core) {
    Digest digest;
    core.add_to(digest);
    return digest.value();
}

TEST_CASE("a fork copies private pages, shares shared ones, and can be undone") {
    Files files;
    Core core(architecture(kX86_64), EngineKind::Jit);
    core.attach(files, files);
    Memory& parent = core.memory();
    const Access rights = kRead | kWrite;
    parent.map({kData, kData + 0x4'0000, rights});
    parent.map({.start = kMapped, .end = kMapped + 0x4'0000, .access = rights, .file = 7});
    parent.map({.start = kShared,
                .end = kShared + kPageSize,
                .access = rights,
                .file = 8,
                .sharing = Region::Sharing::Shared});
    for (const Address address : {kData, kMapped, kShared}) parent.write_integer(address, 1, 1);
    core.recorder().begin_epoch();
    const Core::Snapshot before = core.snapshot();
    const u64 digest_before = digest_of(core);

    const SpaceId id = core.fork_space().value();
    const UndoLog undo_fork = core.recorder().begin_epoch();
    const Core::Snapshot after = core.snapshot();
    const u64 digest_after = digest_of(core);
    Memory& child = core.space(id).memory();
    CHECK(child.regions() == parent.regions());
    CHECK(child.present(kMapped, 0x4'0000) == parent.present(kMapped, 0x4'0000));
    CHECK(child.peek_integer(kMapped, 2) == 0x0701);
    for (const Address address : {kData, kMapped, kShared}) {
        CHECK(child.peek_integer(address, 1) == 1);
        child.write_integer(address, 1, 2);
        CHECK(parent.peek_integer(address, 1) == (address == kShared ? 2 : 1));
    }

    core.remove_space(id);
    core.restore(after, {});
    CHECK(digest_of(core) == digest_after);
    core.restore(before, std::array{&undo_fork});
    CHECK(digest_of(core) == digest_before);
}

constexpr Address kLow = 0x40'0000, kHigh = 0x5555'5555'4000;
constexpr u64 kCodePages = 3, kCells = 6, kCellStride = 0x9000;

u64& gpr(Core& core, x86::Gpr which) { return x86::registers(core.state()).gpr[which]; }

// A loop through three pages, each of which adds its own byte to the word at rbx. It runs on i386 too.
void load_adder(Memory& memory, Address code, const std::string& name = "adder") {
    REQUIRE(memory.map({code, code + kCodePages * kPageSize, kRead | kWrite | kExecute, name}));
    REQUIRE(memory.map({code + 0x10'0000, code + 0x10'0000 + kCells * kCellStride, kRead | kWrite}));
    for (const u64 page : {0, 1})  // add dword [rbx], 1; jmp next_page
        memory.poke(code + page * kPageSize, Bytes{0x83, 0x03, 1, 0xe9, 0xf8, 0x0f, 0, 0});
    // add dword [rbx], 1; dec ecx; jnz first_page; hlt
    memory.poke(code + 2 * kPageSize, Bytes{0x83, 0x03, 1, 0xff, 0xc9, 0x0f, 0x85, 0xf5, 0xdf, 0xff, 0xff, 0xf4});
}

Address cell_of(Address code, u64 index) { return code + 0x10'0000 + index * kCellStride; }

Stop run_adder(Core& core, SpaceId id, Address code, Address cell, u64 rounds, const Probes& probes = {}) {
    core.enter(id);
    const Tick tick = core.state().tick;
    core.state() = core.architecture().initial_state();
    core.state().tick = tick;
    core.state().pc = code;
    gpr(core, x86::kRbx) = cell;
    gpr(core, x86::kRcx) = rounds;
    return core.run(~Tick{0}, probes);
}

// What a space must act like.
struct Process {
    Address code;
    std::array<u8, kCodePages> addends{1, 1, 1};
    std::array<u32, kCells> cells{};
    bool can_run_last_page = true;
    bool has_intercept = false;
};

class Family {
public:
    Family(EngineKind engine, unsigned seed) : dice_(seed), core_(architecture(kX86_64), engine) {
        load_adder(core_.memory(), kHigh);
        processes_[1] = {kHigh};
        take_checkpoint();
    }

    void change() {
        const auto chosen = std::next(processes_.begin(), static_cast<long>(dice_() % processes_.size()));
        const SpaceId id = chosen->first;
        core_.enter(id);
        const u64 action = dice_() % 20;
        if (action < 3 && processes_.size() < 14) return void(processes_[core_.fork_space().value()] = chosen->second);
        if (action == 3) return start_program();
        if (action < 7 && id != 1) return end(id);
        if (action == 7) return take_checkpoint();
        if (action == 8) return go_back();
        action < 13 ? edit(chosen->second) : run(id, chosen->second);
    }

    void compare() const {
        for (const auto& [id, process] : processes_) {
            for (u64 i = 0; i < kCells; ++i)
                REQUIRE(core_.space(id).memory().peek_integer(cell_of(process.code, i), 4) == process.cells[i]);
        }
    }

private:
    struct Checkpoint {
        Core::Snapshot snapshot;
        std::map<SpaceId, Process> processes;
        UndoLog undo;
    };

    void start_program() {
        const SpaceId id = core_.add_space(architecture(kX86_64));
        processes_[id] = {dice_() % 3 == 0 ? kLow : kHigh};
        load_adder(core_.space(id).memory(), processes_[id].code);
    }

    void end(SpaceId id) {
        core_.enter(1);
        core_.remove_space(id);
        processes_.erase(id);
    }

    void take_checkpoint() {
        UndoLog undo = core_.recorder().begin_epoch();
        if (!past_.empty()) past_.back().undo = std::move(undo);
        past_.push_back({core_.snapshot(), processes_});
    }

    void go_back() {
        std::vector<const UndoLog*> logs;
        const size_t kept = past_.size() - dice_() % std::min<size_t>(past_.size(), 3);
        for (size_t i = past_.size() - 1; i-- > kept - 1;) logs.push_back(&past_[i].undo);
        core_.restore(past_[kept - 1].snapshot, logs);
        past_.resize(kept);
        processes_ = past_.back().processes;
    }

    void edit(Process& process) {
        Memory& memory = core_.memory();
        const u64 page = dice_() % kCodePages, cell = dice_() % kCells;
        const Address data = cell_of(process.code, cell), last_page = process.code + 2 * kPageSize;
        switch (dice_() % 6) {
            case 0:
                process.addends[page] = 1 + dice_() % 3;
                return void(memory.poke(process.code + page * kPageSize + 2, Bytes{process.addends[page]}));
            case 1:
                process.can_run_last_page = dice_() % 3 != 0;
                return memory.protect(last_page, kPageSize, process.can_run_last_page ? kRead | kExecute : kRead);
            case 2:
                process.has_intercept = dice_() % 3 == 0;
                return process.has_intercept ? core_.intercepts().insert(last_page + 3) : core_.intercepts().clear();
            case 3: process.cells[cell] = 0; return void(memory.map({data, data + kPageSize, kRead | kWrite}));
            case 4: process.cells[cell] = 0; return memory.reset(data, kPageSize);
            default: memory.move_to(dice_() % 2 == 0 ? WindowLayout::Scattered : WindowLayout::Linear);
        }
    }

    void run(SpaceId id, Process& process) {
        const u64 cell = dice_() % kCells, rounds = 1 + dice_() % 1000;
        const Stop stop = run_adder(core_, id, process.code, cell_of(process.code, cell), rounds);
        const auto& [first, second, third] = process.addends;
        if (!process.can_run_last_page) {
            REQUIRE(stop.is(Trap::Protected));
            process.cells[cell] += first + second;
        } else {
            REQUIRE((process.has_intercept ? stop.kind == Stop::Kind::Intercept : stop.is(Trap::Halt)));
            process.cells[cell] += (first + second + third) * (process.has_intercept ? 1 : rounds);
        }
    }

    std::mt19937 dice_;
    Core core_;
    std::map<SpaceId, Process> processes_;
    std::deque<Checkpoint> past_;
};

TEST_CASE("spaces that share blocks and borrow pages keep their own code and data, forwards and back") {
    for (unsigned seed = 0; seed < 40; ++seed) {
        Family family(seed % 4 == 0 ? EngineKind::Interpreter : EngineKind::Jit, seed);
        for (int step = 0; step < 200; ++step) {
            family.change();
            family.compare();
        }
    }
}

TEST_CASE("neither a fork nor a program that is started again is translated anew") {
    Core core(architecture(kX86_64), EngineKind::Jit);
    // A filter is asked for only while its instruction is being translated.
    int translations = 0;
    Probes probes;
    probes.breakpoints.insert(kLow + kPageSize);
    probes.condition = [](Address) { return false; };
    probes.filters.push_back({kLow + kPageSize, {}, [&](ir::Builder&) { ++translations; }});
    load_adder(core.memory(), kLow);
    for (int round = 0; round < 2; ++round) run_adder(core, 1, kLow, cell_of(kLow, 0), 10'000, probes);
    CHECK(translations > 0);

    for (int round = 0; round < 20; ++round) {
        // A child's first store runs alone, so the first ones begin blocks where the parent did not.
        if (round == 2) translations = 0;
        const SpaceId id = round % 2 == 0 ? core.fork_space().value() : core.add_space(architecture(kX86_64));
        if (round % 2 != 0) load_adder(core.space(id).memory(), kLow);
        CHECK(run_adder(core, id, kLow, cell_of(kLow, 1), 100, probes).is(Trap::Halt));
        CHECK(core.memory().peek_integer(cell_of(kLow, 1), 4) == 300);
        core.enter(1);
        core.remove_space(id);
    }
    CHECK(translations == 0);
}

TEST_CASE("a program that takes over the blocks of another runs its own code") {
    Core core(architecture(kX86_64), EngineKind::Jit);
    for (u8 program = 1; program < 100; ++program) {
        const SpaceId id = core.add_space(architecture(program % 10 == 0 ? kI386 : kX86_64));
        load_adder(core.space(id).memory(), kLow, std::to_string(program));
        core.space(id).memory().poke(kLow + kPageSize + 2, Bytes{program});
        REQUIRE(run_adder(core, id, kLow, cell_of(kLow, 0), 2000).is(Trap::Halt));
        REQUIRE(core.memory().peek_integer(cell_of(kLow, 0), 4) == 2000 * (2 + program));
        core.enter(1);
        core.remove_space(id);
    }
}

TEST_CASE("a large child costs history nothing until its parent writes, and its end can be undone at any point") {
    constexpr u64 kSize = 64 << 20;
    for (const int parts : {0, 2, 100}) {
        Core core(architecture(kX86_64), EngineKind::Jit);
        load_adder(core.memory(), kLow);
        core.memory().map({kData, kData + kSize, kRead | kWrite});
        core.memory().poke(kData, Bytes(kSize, 1));
        const u64 touched = core.touched_bytes();
        const SpaceId child = core.fork_space().value();
        CHECK(core.touched_bytes() == touched);
        core.recorder().begin_epoch();
        const Core::Snapshot with_child = core.snapshot();
        const u64 digest = digest_of(core);

        core.remove_space(child);
        core.set_pause({.near = 0});
        for (int part = 0; part < parts && core.is_clearing_up(); ++part) core.run(100, {});
        CHECK(core.is_clearing_up() == (parts != 100));
        CHECK(core.recorder().epoch_bytes() + core.recorder().logged_loan_bytes() == 0);
        const UndoLog undo = core.recorder().begin_epoch();
        core.memory().poke(kData, Bytes{2});
        CHECK(core.recorder().logged_loan_bytes() == kGranuleSize);
        core.restore(with_child, std::array{&undo});
        CHECK(digest_of(core) == digest);
    }
}

TEST_CASE("600 spaces all run on the JIT, where there is one") {
    Core core(architecture(kX86_64), EngineKind::Jit);
    std::map<SpaceId, Address> codes;
    for (int i = 0; i < 600; ++i) {
        const SpaceId id = core.add_space(architecture(i % 4 == 0 ? kI386 : kX86_64));
        load_adder(core.space(id).memory(), codes[id] = i % 2 == 0 ? kLow : kHigh);
    }
    for (const auto& [id, code] : codes) {
        REQUIRE(run_adder(core, id, code, cell_of(code, 0), id).is(Trap::Halt));
        REQUIRE((core.engine() == EngineKind::Jit) == jit_obstacle().empty());
        REQUIRE(core.memory().in_window(cell_of(code, 0)));
    }
    for (const auto& [id, code] : codes) REQUIRE(core.space(id).memory().peek_integer(cell_of(code, 0), 4) == 3 * id);
}

TEST_CASE("spaces may together have more mappings than the host allows") {
    Core core(architecture(kX86_64), EngineKind::Jit);
    constexpr Address kMany = 0x1000'0000;
    load_adder(core.memory(), kLow);
    for (u64 i = 0; i < 8000; ++i)
        core.memory().map({kMany + 2 * i * kPageSize, kMany + (2 * i + 1) * kPageSize, kRead});
    std::vector<SpaceId> ids{1};
    while (ids.size() < 6) ids.push_back(core.fork_space().value());
    for (const SpaceId id : ids) {
        CHECK(run_adder(core, id, kLow, kMany, 10).is(Trap::Protected));
        CHECK(run_adder(core, id, kLow, kMany + kPageSize, 10).is(Trap::Unmapped));
        CHECK(run_adder(core, id, kLow, cell_of(kLow, 0), 10).is(Trap::Halt));
        CHECK(core.memory().peek_integer(cell_of(kLow, 0), 4) == 30);
    }
}

TEST_CASE("a vast mapping costs what is touched of it, wherever that is") {
    constexpr Address kVast = u64{1} << 32, kStride = u64{1} << 33, kCount = 4500;
    Core core(architecture(kX86_64), EngineKind::Jit);
    load_adder(core.memory(), kHigh);
    REQUIRE(core.memory().map({kVast, kVast + kCount * kStride, kRead | kWrite}));
    for (u64 i = 0; i < kCount; ++i) REQUIRE(run_adder(core, 1, kHigh, kVast + i * kStride, 2).is(Trap::Halt));
    for (u64 i = 0; i < kCount; ++i) {
        REQUIRE(core.memory().peek_integer(kVast + i * kStride, 4) == 6);
        REQUIRE(core.memory().peek_integer(kVast + i * kStride + kStride / 2, 4) == 0);
    }
    CHECK(core.touched_bytes() == (kCount + 1) * kGranuleSize);
}

TEST_CASE("the linear window goes to a program that is started, and then to whichever space is busy") {
    Core core(architecture(kX86_64), EngineKind::Jit);
    if (core.memory().window_layout() != WindowLayout::Linear) return;  // the host has no wrgsbase
    load_adder(core.memory(), kHigh);
    const SpaceId started = core.add_space(architecture(kX86_64));
    load_adder(core.space(started).memory(), kHigh);
    CHECK(core.space(started).memory().window_layout() == WindowLayout::Linear);
    run_adder(core, 1, kHigh, cell_of(kHigh, 0), 20'000'000);
    CHECK(core.memory().window_layout() == WindowLayout::Linear);
    CHECK(core.memory().peek_integer(cell_of(kHigh, 0), 4) == 60'000'000);
    CHECK(run_adder(core, started, kHigh, cell_of(kHigh, 0), 10).is(Trap::Halt));
}

}  // namespace
}  // namespace cpu

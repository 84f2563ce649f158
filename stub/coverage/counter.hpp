#pragma once

#include "cpu/address_map.hpp"
#include "cpu/instrument.hpp"
#include "stub/coverage/code_files.hpp"

namespace stub::coverage {

// Instructions that lie in a row, and how often all of them ran, one after the other. Several may overlap.
struct Stretch {
    size_t file = 0;
    cpu::AddressRange range;      // as linked
    bool ends_in_branch = false;  // or in a jump, call, return or trap
    u64 count = 0;
};

// Counts each stretch of each block, at its end. The sum of the stretches that hold an instruction is then how often it
// ran, however the blocks were cut.
class Counter final : public cpu::Instrument {
public:
    // `for_lines` asks for the counts of code that has DWARF. Otherwise it takes all code, but a count says only
    // whether that ran.
    explicit Counter(bool for_lines) : for_lines_(for_lines), files_(for_lines) {}

    void attach(targets::Machine& machine, std::shared_ptr<const Bytes> symbols);  // in place of any earlier one
    const std::deque<CodeFile>& files() const { return files_.all(); }
    std::vector<Stretch> stretches() const;  // that have run, by file and address

private:
    struct Key {
        Address start;
        u32 file;
        u16 size;
        u8 copy;  // an unrolled loop would be slowed by waiting for one counter
        bool ends_in_branch;

        bool operator==(const Key&) const = default;
    };
    struct Tally {
        Key key;
        Tally* next = nullptr;  // with the same start
        u64 count = 0;
        u64 before_replay = 0;
    };

    void begin_block(cpu::ir::Builder& ir) override;
    u8 begin_instruction(Address pc) override;
    void on_branch() override { is_branch_ = true; }
    void before_early_finish(cpu::ir::Value condition, Address next) override;
    void before_restart(cpu::ir::Value condition) override;
    void end_instruction(Address next, const cpu::ir::Flow& flow) override;
    void end_block() override { end_stretch(false); }
    u64 origin_of(Address pc) override;

    Tick before_run(Tick limit) override;
    void after_run() override;
    void note_uncounted(Address start, Address end) override;
    void note_trap(const cpu::Stop& stop, Address start, Address end) override;

    const CodeFiles::Mapping& mapping_at(Address pc);
    std::optional<Key> key_of(Address start, Address end, bool ends_in_branch);  // nothing for code that is left out
    Tally& tally_of(const Key& key);
    u64 count_of(const Tally& tally) const { return is_replay_ ? tally.before_replay : tally.count; }
    void emit_count(Address end, bool ends_in_branch, cpu::ir::Value condition = {});
    void end_stretch(bool ends_in_branch);

    bool for_lines_;
    CodeFiles files_;
    std::deque<Tally> tallies_;  // generated code points into it
    cpu::AddressMap<Tally*> by_start_;
    targets::Machine* machine_ = nullptr;
    CodeFiles::Mapping mapping_;  // the latest that was asked for in this run
    Tick furthest_ = 0;
    std::optional<Tick> latest_trap_;
    bool is_replay_ = false;

    // Of the block that is being lifted.
    cpu::ir::Builder* ir_ = nullptr;
    cpu::AddressRange uncounted_;  // up to the present instruction
    bool is_branch_ = false;
    std::vector<Key> counted_;
};

}  // namespace stub::coverage

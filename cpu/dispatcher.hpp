#pragma once

#include <unordered_set>

#include "cpu/block_store.hpp"
#include "cpu/interpreter/stepper.hpp"
#include "cpu/translator.hpp"

namespace cpu {

// Gives an engine the blocks that it asks for, takes them back when they go stale, and steps where it cannot run.
// No block holds an instruction with a breakpoint or intercept, so the engine always comes back before one; a
// breakpoint with a filter is the exception.
//
// The address spaces of one program share a dispatcher, and so its blocks.
class Dispatcher final : private BlockRules {
public:
    Dispatcher(const EngineContext& parts, EngineKind kind);

    // Of the space that is to run or step.
    void enter(CodeView& view, const AddressSet& intercepts, const KnownCode& known_code);
    Stop run(Tick limit, const Probes& probes, const Pause& pause);
    Stop step(const Probes& probes);
    void set_instrument(Instrument* instrument);
    const BlockStore& store() const { return *store_; }

private:
    bool can_run_blocks(Tick limit) const;
    Engine::Exit run_blocks(Tick end);
    void observe(const Probes& probes);
    void split_blocks_at(const AddressSet& wanted, AddressSet& done);
    void drop_blocks_at(Address address) { store_->drop_blocks_at(address, *view_); }
    bool provide_block(const Probes& probes);
    bool must_run_alone(Address pc) const override;
    bool is_unprotected(Address pc) const override;
    bool can_extend_to(Address pc) const override;
    bool reaches_outside_window(Address pc) const override;
    std::optional<ir::PageCheck> check_of(Address pc) const override { return store_->check_of(pc); }
    const Filter* filter_at(Address pc) const override;
    Profile* profile(Address start) const override { return store_->engine().profile(start); }
    bool had_region(Address start) const override { return region_entries_.contains(start); }
    bool has_host_x87() const override { return store_->engine().has_host_x87(); }
    std::optional<Stop> stop_before(const Probes& probes) const;
    Stop step_from_block(const Probes& probes, bool after_fault);

    EngineContext parts_;
    CodeView* view_ = nullptr;
    const AddressSet* intercepts_ = nullptr;
    const KnownCode* known_code_ = nullptr;
    EngineKind kind_;
    std::unique_ptr<BlockStore> store_;
    interpreter::Stepper stepper_;
    ir::CodeRegion translation_;  // the latest, which lends its memory to the next

    Access watched_ = kNoAccess;
    AddressSet split_breakpoints_;
    AddressSet split_intercepts_;
    KnownCode translated_code_;  // no block lies outside it
    u64 coverage_epoch_ = 0;
    std::vector<Filter> filters_;
    std::unordered_set<Address> region_entries_;
    std::unordered_map<Address, unsigned> site_faults_;  // of instructions that reach outside the window
};

}  // namespace cpu

#pragma once

#include <map>

#include "cpu/instrument.hpp"
#include "stub/fuzz/comparison_log.hpp"
#include "targets/machine.hpp"

namespace stub::fuzz {

bool is_runtime(std::string_view path);  // the C library or the loader

// Tells the fuzzer what a run did, for as long as it exists. An edge is a branch, jump or call with the place that it
// went to, and so is the same in a block of any shape.
class Feedback final : private cpu::Instrument {
public:
    // There may be no `comparisons`. The runtime is left out, unless it `takes_libraries`.
    Feedback(targets::Machine& machine, std::span<u8> edges, std::span<u8> comparisons, bool takes_libraries);
    Feedback(const Feedback&) = delete;
    ~Feedback() override;

    size_t map_size() const { return edges_.size(); }  // of the part of `edges` that it uses
    const std::optional<ComparisonLog>& comparisons() const { return comparisons_; }
    void begin_run() { edges_[0] = 1; }  // AFL++ takes an empty map for a failure

private:
    // What a helper needs to know of the instruction that calls it.
    struct Site {
        Feedback* feedback;
        u16 place;
        unsigned size;
    };
    static u64 log_integers(cpu::State& state, u64 site, u64 a, u64 b);
    static u64 log_arguments(cpu::State& state, u64 site, u64 a, u64 b);

    void begin_block(cpu::ir::Builder& ir) override { ir_ = &ir; }
    u8 begin_instruction(Address pc) override;
    void on_branch() override { is_branch_ = true; }
    void on_comparison(cpu::ir::Value a, cpu::ir::Value b) override;
    void before_early_finish(cpu::ir::Value condition, Address next) override;
    void end_instruction(Address next, const cpu::ir::Flow& flow) override;

    cpu::ir::Value edge_to(cpu::ir::Value target) const;
    cpu::ir::Value site(unsigned size);

    targets::Machine& machine_;
    std::span<u8> edges_;
    std::optional<ComparisonLog> comparisons_;
    bool takes_libraries_;
    std::map<std::pair<u16, unsigned>, Site> sites_;

    // Of the instruction that is being lifted.
    cpu::ir::Builder* ir_ = nullptr;
    u32 hash_ = 0;
    bool is_wanted_ = false;
    bool is_branch_ = false;
};

}  // namespace stub::fuzz

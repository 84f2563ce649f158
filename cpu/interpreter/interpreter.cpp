#include "cpu/interpreter/program.hpp"

namespace cpu {
namespace interpreter {
namespace {

class Interpreter final : public Engine {
public:
    explicit Interpreter(const EngineContext& parts) : parts_(parts), context_{parts} {}

    Exit run(u64 budget) override {
        context_.parts.memory = parts_.memory;
        State& state = context_.parts.state;
        const Tick limit = state.tick + budget;
        while (true) {
            Entry* entry = find(state.pc);
            if (entry == nullptr) return Exit::Missing;
            ThreadedBlock& program = *entry->program;
            if (program.ticks() > limit - state.tick) return Exit::Budget;
            if (program.checks_own_bytes() && program.is_stale(*parts_.memory)) return Exit::Stale;
            if (entry->counted && --entry->counts.left == 0) return Exit::Hot;
            const ThreadedBlock::End end = program.run(context_);
            if (end == ThreadedBlock::End::Unfinished) return Exit::Leave;
            entry->counts.ran_to_end += entry->counted && end == ThreadedBlock::End::Last;
        }
    }

    bool add(const ir::Block& block) override {
        if (insts_ > kMaxInsts) return false;
        insts_ += block.insts.size();
        Entry& entry = entries_[block.start];
        entry.program.emplace(block);
        entry.counted = block.counted;
        entry.is_suspended = false;
        return true;
    }

    void drop(Address start) override {
        if (const auto place = entries_.find(start); place != entries_.end()) place->second.program.reset();
        recent(start) = {};
    }

    void suspend(Address start, bool is_suspended) override {
        entries_.at(start).is_suspended = is_suspended;
        recent(start) = {};
    }

    bool has(Address start) override {
        const auto place = entries_.find(start);
        return place != entries_.end() && place->second.program;
    }

    const Counts* counts(Address start) override {
        const auto place = entries_.find(start);
        return place != entries_.end() ? &place->second.counts : nullptr;
    }

    void clear() override {
        entries_.clear();
        recent_.fill({});
        insts_ = 0;
    }

private:
    static constexpr size_t kMaxInsts = 2'000'000;

    struct Entry {
        std::optional<ThreadedBlock> program;
        bool counted = false;
        bool is_suspended = false;
        Counts counts;
    };

    struct Recent {
        Address start = 0;
        Entry* entry = nullptr;
    };

    Recent& recent(Address pc) { return recent_[(pc ^ pc >> 2 ^ pc >> 14) % recent_.size()]; }

    Entry* find(Address pc) {
        Recent& cached = recent(pc);
        if (cached.start != pc || cached.entry == nullptr) [[unlikely]] {
            const auto place = entries_.find(pc);
            if (place == entries_.end() || !place->second.program || place->second.is_suspended) return nullptr;
            cached = {pc, &place->second};
        }
        return cached.entry;
    }

    const EngineContext& parts_;
    Context context_;
    std::unordered_map<Address, Entry> entries_;
    std::array<Recent, 4096> recent_;
    size_t insts_ = 0;
};

}  // namespace
}  // namespace interpreter

std::unique_ptr<Engine> make_interpreter(const EngineContext& parts) {
    return std::make_unique<interpreter::Interpreter>(parts);
}

}  // namespace cpu

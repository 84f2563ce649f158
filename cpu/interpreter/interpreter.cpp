#include "cpu/interpreter/program.hpp"

namespace cpu {
namespace interpreter {
namespace {

class Interpreter final : public Engine {
public:
    explicit Interpreter(const Parts& parts) : context_{parts} {}

    Exit run(u64 budget) override {
        State& state = context_.parts.state;
        const Tick limit = state.tick + budget;
        while (true) {
            Program* program = find(state.pc);
            if (program == nullptr) return Exit::Missing;
            if (program->ticks() > limit - state.tick) return Exit::Budget;
            if (program->checks_own_bytes() && program->is_stale(context_.parts.memory)) return Exit::Stale;
            if (!program->run(context_)) return Exit::Leave;
        }
    }

    bool add(const ir::Block& block) override {
        if (insts_ > kMaxInsts) return false;
        insts_ += block.insts.size();
        programs_.try_emplace(block.start, block);
        return true;
    }

    void drop(Address start) override {
        programs_.erase(start);
        recent(start) = {};
    }

    void clear() override {
        programs_.clear();
        recent_.fill({});
        insts_ = 0;
    }

private:
    static constexpr size_t kMaxInsts = 2'000'000;

    struct Recent {
        Address start = 0;
        Program* program = nullptr;
    };

    Recent& recent(Address pc) { return recent_[(pc ^ pc >> 2 ^ pc >> 14) % recent_.size()]; }

    Program* find(Address pc) {
        Recent& entry = recent(pc);
        if (entry.start != pc || entry.program == nullptr) [[unlikely]] {
            const auto place = programs_.find(pc);
            if (place == programs_.end()) return nullptr;
            entry = {pc, &place->second};
        }
        return entry.program;
    }

    Context context_;
    std::unordered_map<Address, Program> programs_;
    std::array<Recent, 4096> recent_;
    size_t insts_ = 0;
};

}  // namespace
}  // namespace interpreter

std::unique_ptr<Engine> make_interpreter(const Parts& parts) {
    return std::make_unique<interpreter::Interpreter>(parts);
}

}  // namespace cpu

#pragma once

#include <list>

#include "cpu/dispatcher.hpp"

namespace cpu {

// A core's dispatchers, which outlive the address spaces that use them: a program that is started again finds its
// blocks. Any dispatcher of the right form would be correct, so which program it has served matters only for speed.
class DispatcherPool {
public:
    DispatcherPool(State& state, CallStack& calls) : state_(state), calls_(calls) {}
    void set_supervisor(Supervisor* supervisor) { supervisor_ = supervisor; }
    void set_instrument(Instrument* instrument);
    void clear() { entries_.clear(); }

    std::shared_ptr<Dispatcher> shared(const CodeForm& form, Memory& memory);  // with the spaces of the same program
    std::shared_ptr<Dispatcher> unused(const CodeForm& form, Memory& memory);

private:
    using Program = std::pair<Address, std::string>;

    struct Entry {
        CodeForm form;
        Program program;
        std::shared_ptr<Dispatcher> dispatcher;
        u64 last_taken = 0;

        bool is_idle() const { return dispatcher.use_count() == 1; }
    };

    std::shared_ptr<Dispatcher> take(Entry& entry);

    State& state_;
    CallStack& calls_;
    Supervisor* supervisor_ = nullptr;
    Instrument* instrument_ = nullptr;
    std::list<Entry> entries_;  // the oldest first
    u64 takings_ = 0;
};

}  // namespace cpu

#pragma once

#include "targets/machine.hpp"

namespace targets::history {

// The stretches of history in which a debugger ran a function of its own choosing, as for gdb's `print f()`: it moved
// the pc, ran the guest, and put the registers back. The program never went there, so moves pass over them whole.
class InferiorCalls {
public:
    struct Span {
        Tick start;
        Tick end;  // where the registers are back

        bool operator==(const Span&) const = default;
        friend void fields(auto& codec, Span& span) { codec(span.start, span.end); }
    };

    explicit InferiorCalls(Machine& machine) : machine_(machine) {}

    void before_write();  // of the debugger
    void before_move();

    std::vector<Span>& spans() { return spans_; }  // in order
    const Span* containing(Tick tick) const;
    const Span* first_after(Tick tick) const;

private:
    struct Departure {
        Tick tick;
        ThreadId thread;
        std::vector<u64> registers;
    };

    std::vector<u64> general_registers(ThreadId thread);
    void note_written(Departure written);

    Machine& machine_;
    std::vector<Departure> writing_;  // one for each thread that has been changed at this stop
    std::vector<Departure> open_;
    std::vector<Span> spans_;
};

}  // namespace targets::history

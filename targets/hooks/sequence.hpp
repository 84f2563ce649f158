#pragma once

#include "targets/files/shared.hpp"
#include "targets/hooks/invocation.hpp"

namespace targets::hooks {

// What all the calls of a sequence gave back.
struct CallResults {
    std::vector<CallResult> calls;
    std::vector<std::pair<std::string, Bytes>> named;  // buffers, as the last call left them
    std::string text;                                  // all of it, in lines
};

// What the words `input` and `size` stand for. Zeros follow it, to the end of its room.
struct CallInput {
    static constexpr u64 kLeastRoom = 1 << 20;  // which is the most that afl-fuzz gives

    Address start = 0;
    u64 size = 0;
};

// Calls that run one after another. Going from the return of one into the next is a tick, so they are one history.
class CallSequence {
public:
    // Puts the machine at the first function's first instruction. Throws if it has no stack.
    CallSequence(Machine& machine, std::vector<Invocation> calls, const CallInput& input = {});

    bool is_at_return(const Machine& machine) const { return machine.state().pc == present().return_address(); }
    std::optional<Address> next_function() const;  // nothing during the last call
    std::optional<Event> go_on(Machine& machine);  // from a return, into that function

    // In place of an empty input, at a call's first instruction. It must fit in kLeastRoom.
    void give_input(Machine& machine, ByteView bytes);
    const CallInput& input() const { return input_; }

    std::span<const Invocation> calls() const { return *calls_; }
    const std::vector<CallResult>& earlier_results() const { return *earlier_; }
    CallResults results(const Machine& machine) const;  // at the last return

private:
    const Invocation& present() const { return (*calls_)[earlier_->size()]; }
    bool enter(Machine& machine) const;

    std::shared_ptr<const std::vector<Invocation>> calls_;
    files::Shared<std::vector<CallResult>> earlier_;
    Address stack_pointer_;
    CallInput input_;
};

}  // namespace targets::hooks

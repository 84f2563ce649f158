#include "targets/hooks/sequence.hpp"

#include <fmt/core.h>

#include <csignal>

namespace targets::hooks {
namespace {

std::string lack_of_stack(Address stack_pointer) {
    return fmt::format("there is no RAM below the stack pointer, {:#x}", stack_pointer);
}

}  // namespace

CallSequence::CallSequence(Machine& machine, std::vector<Invocation> calls, const CallInput& input)
    : calls_(std::make_shared<const std::vector<Invocation>>(std::move(calls))),
      stack_pointer_(machine.architecture().stack_pointer(machine.state())),
      input_(input) {
    for (const Invocation& call : *calls_) machine.core().intercepts().insert(call.return_address());
    if (!enter(machine)) throw std::runtime_error(lack_of_stack(stack_pointer_));
}

bool CallSequence::enter(Machine& machine) const {
    return present().enter(machine, stack_pointer_, *earlier_, input_.size);
}

void CallSequence::give_input(Machine& machine, ByteView bytes) {
    input_.size = bytes.size();
    if (!bytes.empty()) machine.memory().poke(input_.start, bytes);
    --machine.core().calls().top();
    enter(machine);
}

std::optional<Address> CallSequence::next_function() const {
    const size_t next = earlier_->size() + 1;
    return next < calls_->size() ? std::optional((*calls_)[next].function()) : std::nullopt;
}

std::optional<Event> CallSequence::go_on(Machine& machine) {
    CallResult result = present().result(machine);
    earlier_.edit().push_back(std::move(result));
    if (!enter(machine)) {
        earlier_.edit().pop_back();
        return Event{.kind = Event::Kind::Stopped, .number = SIGSEGV, .message = lack_of_stack(stack_pointer_)};
    }
    machine.core().retire(machine.state().pc);
    return std::nullopt;
}

CallResults CallSequence::results(const Machine& machine) const {
    CallResults results{*earlier_};
    results.calls.push_back(present().result(machine));
    for (const CallResult& result : results.calls) results.text += result.text;
    for (const Invocation& call : *calls_) {
        for (const Invocation::Buffer& buffer : call.buffers()) {
            if (buffer.name.empty()) continue;
            results.named.emplace_back(buffer.name, buffer.read(machine.memory()));
            results.text += buffer.describe(machine.memory());
        }
    }
    return results;
}

}  // namespace targets::hooks

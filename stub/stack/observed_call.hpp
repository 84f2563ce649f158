#pragma once

#include "stub/stack/results.hpp"

namespace stub::stack {

// One call, from the function's first instruction on. Origins fills in its behaviour.
class ObservedCall {
public:
    ObservedCall(Inspector& inspector, size_t stack_words);

    // Still at the first instruction: it is a library's, and may be one whose types are known.
    void take_as_library(std::string_view name, Origins& origins);
    // Just after the return.
    void note_return();

    std::vector<Value> arguments() const;
    std::vector<Value> changed_registers() const;               // with their present values
    std::optional<Value> result(const Origins& origins) const;  // just after the return

    Behaviour behaviour;
    EntryValues entry;

private:
    std::optional<Fit> best_fit() const;

    Inspector& inspector_;
    std::optional<Prototype> prototype_;
    bool is_library_ = false;
};

}  // namespace stub::stack

#pragma once

#include "stub/stack/origins.hpp"

namespace stub::stack {

// An argument or a result.
struct Value {
    std::string name;   // the source's
    std::string where;  // "edi", "[esp+0x4]"
    u64 bits = 0;
    std::string text;  // as a person would write it
};

// Whatever might turn out to be an argument, as it is at a function's first instruction.
class EntryValues {
public:
    EntryValues(Inspector& inspector, size_t stack_words);

    std::vector<Value> by_behaviour(const Behaviour& behaviour, const Fit* fit) const;
    std::vector<Value> by_prototype(const Prototype& prototype, const targets::abi::Convention& convention) const;
    u64 of_register(Register which) const { return registers_.at(which).bits; }

private:
    struct Word {
        u64 bits = 0;
        std::optional<std::string> text;  // that it pointed to
    };

    Value in_register(Register which) const;
    Value in_stack(u64 offset) const;

    Inspector& inspector_;
    std::map<Register, Word> registers_;
    std::vector<Word> words_;
};

// Just after a return. The type is a word's, unless it is given.
Value read_result(Inspector& inspector, const targets::abi::Convention& convention, const Prototype::Scalar* type);
// From the register that the call has written, if it has written one for results.
std::optional<Value> guess_result(Inspector& inspector, const Origins& origins, Tick called_at);

}  // namespace stub::stack

#pragma once

#include "stub/stack/placing.hpp"
#include "stub/stack/values.hpp"

namespace stub::stack {

// Whatever might turn out to be an argument, as it is at a function's first instruction.
class EntryValues {
public:
    EntryValues(Inspector& inspector, size_t stack_words);

    void keep_copies(u64 size);  // of what they point to, for arguments that are passed by address

    std::vector<Value> by_behaviour(const Behaviour& behaviour, const Fit* fit) const;
    // Behaviour gives the variable arguments.
    std::vector<Value> by_prototype(const Prototype& prototype, const Behaviour& behaviour, const Fit& fit) const;
    u64 of_register(Register which) const { return registers_.at(which); }
    u64 first_stack_word() const { return words_.at(inspector_.convention.first_offset() / inspector_.word_size); }

    const Tick tick;
    const unsigned float_stack_depth;

private:
    Value word_at(const Placement& place) const;
    Value typed_at(const Placement& place, const Typed& type) const;
    Bytes bytes_at(const Placement& place, u64 size) const;
    std::string name_of(const Placement& place) const;
    void add_registers(std::vector<Value>& values, const Behaviour& behaviour, std::vector<Register> list) const;
    void add_words(std::vector<Value>& values, const Behaviour& behaviour, u64 start, u64 end) const;
    TextAt texts() const;

    Inspector& inspector_;
    std::map<Register, u64> registers_;
    std::vector<u64> words_;
    std::map<Address, std::string> texts_;  // that those pointed to
    std::map<Address, Bytes> copies_;
};

}  // namespace stub::stack

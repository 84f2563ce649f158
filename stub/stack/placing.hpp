#pragma once

#include "stub/stack/prototype.hpp"

// Where a convention puts values of any type.
namespace stub::stack {

struct Placement {
    std::vector<std::string_view> registers;  // each holds a word of it, or a real, in memory's order
    std::optional<u64> stack_offset;          // of what they do not hold, from the callee's first stack pointer
    bool is_by_address = false;               // of a copy
};

// Deals out arguments from left to right.
class Dealer {
public:
    explicit Dealer(const targets::abi::Convention& convention) : convention_(convention), layout_(convention) {}

    Placement next(const Typed& type);

private:
    Placement deal(const std::vector<targets::abi::Type>& parts);
    Placement in_memory(const Typed& type);

    const targets::abi::Convention& convention_;
    targets::abi::Layout layout_;
    u64 skipped_ = 0;  // bytes of the stack that the layout does not know of
};

// The parts in which a 64-bit convention passes or returns an aggregate. None if it does so through memory.
std::vector<targets::abi::Type> register_parts(const Typed& type, const targets::abi::Convention& convention);

}  // namespace stub::stack

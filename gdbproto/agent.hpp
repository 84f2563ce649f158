#pragma once

#include <optional>
#include <utility>

#include "gdbproto/types.hpp"

namespace gdbproto {

class Target;

// A breakpoint condition, compiled by gdb (GDB manual, "The GDB Agent Expression Mechanism").
class Expression {
public:
    static constexpr size_t kMaxDepth = 256;
    static constexpr size_t kMaxSteps = 65536;

    // Refuses bytecode that is cut short, jumps into an instruction, or uses more than integers.
    static std::optional<Expression> parse(Bytes code);

    // Gives nothing after a bad address or register, a division by zero, or passing a limit.
    std::optional<Word> evaluate(Target& target) const;

private:
    explicit Expression(Bytes code) : code_(std::move(code)) {}

    Bytes code_;
};

}  // namespace gdbproto

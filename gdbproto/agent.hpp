#pragma once

#include <optional>
#include <utility>

#include "gdbproto/types.hpp"

namespace gdbproto {

class Target;

// clang-format off
enum class Bytecode : Byte {
    Add = 0x02, Sub, Mul, DivSigned, DivUnsigned, RemSigned, RemUnsigned, Lsh, RshSigned, RshUnsigned,
    LogNot = 0x0e, BitAnd, BitOr, BitXor, BitNot, Equal, LessSigned, LessUnsigned, Ext, Ref8, Ref16, Ref32, Ref64,
    IfGoto = 0x20, Goto, Const8, Const16, Const32, Const64, Reg, End, Dup, Pop, ZeroExt, Swap,
    Pick = 0x32, Rot,
};
// clang-format on

// A breakpoint condition, compiled by gdb (GDB manual, "The GDB Agent Expression Mechanism").
class Expression {
public:
    static constexpr size_t kMaxDepth = 256;
    static constexpr size_t kMaxSteps = 65536;

    // Refuses bytecode that is cut short, jumps into an instruction, or uses more than integers.
    static std::optional<Expression> parse(Bytes code);

    // Gives nothing after a bad address or register, a division by zero, or passing a limit.
    std::optional<Word> evaluate(Target& target) const;

    // For a target that compiles it. The first instruction is at 0.
    struct Instruction {
        Bytecode code;
        Word operand;
        size_t next;
    };
    Instruction instruction_at(size_t offset) const;
    const Bytes& code() const { return code_; }

private:
    explicit Expression(Bytes code) : code_(std::move(code)) {}

    Bytes code_;
};

}  // namespace gdbproto

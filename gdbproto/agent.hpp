#pragma once

#include <optional>
#include <utility>

#include "gdbproto/types.hpp"

namespace gdbproto {

class Target;

// clang-format off
enum class Bytecode : Byte {
    Add = 0x02, Sub, Mul, DivSigned, DivUnsigned, RemSigned, RemUnsigned, Lsh, RshSigned, RshUnsigned,
    Trace, TraceQuick, LogNot, BitAnd, BitOr, BitXor, BitNot, Equal, LessSigned, LessUnsigned, Ext, Ref8, Ref16, Ref32, Ref64,
    IfGoto = 0x20, Goto, Const8, Const16, Const32, Const64, Reg, End, Dup, Pop, ZeroExt, Swap,
    Getv, Setv, Tracev, Tracenz, Trace16,
    Pick = 0x32, Rot,
};
// clang-format on

// What a tracepoint's expressions have beside the target.
class Collector {
public:
    virtual ~Collector() = default;
    virtual void collect_memory(Range range, bool is_string) = 0;  // a string ends at its zero
    virtual Word* variable(Word number) = 0;                       // null if there is none
    virtual void collect_variable(Word number, Word value) = 0;
};

// A condition or a tracepoint's action, compiled by gdb (GDB manual, "The GDB Agent Expression Mechanism").
class Expression {
public:
    static constexpr size_t kMaxDepth = 256;
    static constexpr size_t kMaxSteps = 65536;

    // Refuses bytecode that is cut short, jumps into an instruction, or uses more than integers.
    static std::optional<Expression> parse(Bytes code);

    enum class Failure : Byte { None, BadAddress, DivisionByZero, TooLong, Invalid };
    struct Result {
        std::optional<Word> value;  // none after a failure, or if it leaves none
        Failure failure = Failure::None;
    };
    // Without a collector, the opcodes that need one fail.
    Result run(Target& target, Collector* collector) const;
    std::optional<Word> evaluate(Target& target) const { return run(target, nullptr).value; }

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

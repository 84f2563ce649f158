#include "gdbproto/agent.hpp"

#include <algorithm>
#include <array>

#include "gdbproto/target.hpp"

namespace gdbproto {
namespace {

using Signed = std::int64_t;
using Failure = Expression::Failure;

struct Evaluation {
    Target& target;
    Collector* collector;
    size_t next = 0;
    size_t depth = 0;
    Failure failure = Failure::None;
    std::array<Word, Expression::kMaxDepth> stack;

    Evaluation(Target& subject, Collector* sink) : target(subject), collector(sink) {}

    bool failed() const { return failure != Failure::None; }
    Word fail(Failure why = Failure::Invalid) {
        if (!failed()) failure = why;
        return 0;
    }
    Word pop() { return depth == 0 ? fail() : stack[--depth]; }
    Word pick(Word index) { return index < depth ? stack[depth - 1 - index] : fail(); }
    void push(Word value) {
        if (depth == stack.size()) fail();
        if (!failed()) stack[depth++] = value;
    }
};

template <auto kOperation>
void binary(Evaluation& e, Word /*operand*/) {
    const Word b = e.pop();
    e.push(kOperation(e.pop(), b));
}

template <auto kOperation>
void division(Evaluation& e, Word operand) {
    if (e.pick(0) == 0) e.fail(Failure::DivisionByZero);
    if (!e.failed()) binary<kOperation>(e, operand);
}

Word add(Word a, Word b) { return a + b; }
Word sub(Word a, Word b) { return a - b; }
Word mul(Word a, Word b) { return a * b; }
Word div_signed(Word a, Word b) { return Signed(b) == -1 ? -a : Signed(a) / Signed(b); }
Word div_unsigned(Word a, Word b) { return a / b; }
Word rem_signed(Word a, Word b) { return Signed(b) == -1 ? 0 : Signed(a) % Signed(b); }
Word rem_unsigned(Word a, Word b) { return a % b; }
Word lsh(Word a, Word b) { return b < 64 ? a << b : 0; }
Word rsh_signed(Word a, Word b) { return Signed(a) >> std::min<Word>(b, 63); }
Word rsh_unsigned(Word a, Word b) { return b < 64 ? a >> b : 0; }
Word bit_and(Word a, Word b) { return a & b; }
Word bit_or(Word a, Word b) { return a | b; }
Word bit_xor(Word a, Word b) { return a ^ b; }
Word equal(Word a, Word b) { return a == b; }
Word less_signed(Word a, Word b) { return Signed(a) < Signed(b); }
Word less_unsigned(Word a, Word b) { return a < b; }

Word spare_bits(Word width) { return 64 - std::min<Word>(width, 64); }
void ext(Evaluation& e, Word width) { e.push(rsh_signed(lsh(e.pop(), spare_bits(width)), spare_bits(width))); }
void zero_ext(Evaluation& e, Word width) { e.push(e.pop() & rsh_unsigned(~Word{0}, spare_bits(width))); }
void constant(Evaluation& e, Word value) { e.push(value); }

template <size_t kSize>
void ref(Evaluation& e, Word /*operand*/) {
    const Description& description = e.target.description();
    const auto range = description.range({e.pop(), kSize});
    std::array<Byte, kSize> bytes{};
    const bool readable = range && e.target.read_memory(range->start, bytes) == kSize;
    e.push(readable ? description.decode(bytes) : e.fail(Failure::BadAddress));
}

void reg(Evaluation& e, Word number) {
    const Description& description = e.target.description();
    if (number >= description.registers.size() || description.registers[number].size > sizeof(Word)) {
        e.fail();
        return;
    }
    std::array<Byte, sizeof(Word)> buffer{};
    const std::span bytes(buffer.data(), description.registers[number].size);
    e.target.read_register(number, bytes);
    e.push(description.decode(bytes));
}

// Moves the top of the stack below the `kCount - 1` items under it.
template <size_t kCount>
void rotate(Evaluation& e, Word /*operand*/) {
    e.pick(kCount - 1);
    Word* const top = e.stack.data() + e.depth;
    if (!e.failed()) std::rotate(top - kCount, top - 1, top);
}

void collect(Evaluation& e, Range range, bool is_string) {
    if (e.collector == nullptr) e.fail();
    if (!e.failed()) e.collector->collect_memory(range, is_string);
}

template <bool kIsString>
void trace(Evaluation& e, Word /*operand*/) {
    const Word size = e.pop();
    collect(e, {e.pop(), size}, kIsString);
}

void trace_quick(Evaluation& e, Word size) { collect(e, {e.pick(0), size}, false); }

template <auto kOperation>
void with_variable(Evaluation& e, Word number) {
    Word* const value = e.collector == nullptr ? nullptr : e.collector->variable(number);
    value == nullptr ? void(e.fail()) : kOperation(e, number, *value);
}

void getv(Evaluation& e, Word /*number*/, Word& value) { e.push(value); }
void setv(Evaluation& e, Word /*number*/, Word& value) { value = e.pick(0); }
void tracev(Evaluation& e, Word number, Word& value) { e.collector->collect_variable(number, value); }

struct Opcode {
    Bytecode code{};
    Byte operand_size = 0;
    void (*execute)(Evaluation&, Word operand) = nullptr;
};

using enum Bytecode;

constexpr Opcode kOpcodes[] = {
    {Add, 0, binary<add>},
    {Sub, 0, binary<sub>},
    {Mul, 0, binary<mul>},
    {DivSigned, 0, division<div_signed>},
    {DivUnsigned, 0, division<div_unsigned>},
    {RemSigned, 0, division<rem_signed>},
    {RemUnsigned, 0, division<rem_unsigned>},
    {Lsh, 0, binary<lsh>},
    {RshSigned, 0, binary<rsh_signed>},
    {RshUnsigned, 0, binary<rsh_unsigned>},
    {Trace, 0, trace<false>},
    {TraceQuick, 1, trace_quick},
    {LogNot, 0, [](Evaluation& e, Word) { e.push(e.pop() == 0); }},
    {BitAnd, 0, binary<bit_and>},
    {BitOr, 0, binary<bit_or>},
    {BitXor, 0, binary<bit_xor>},
    {BitNot, 0, [](Evaluation& e, Word) { e.push(~e.pop()); }},
    {Equal, 0, binary<equal>},
    {LessSigned, 0, binary<less_signed>},
    {LessUnsigned, 0, binary<less_unsigned>},
    {Ext, 1, ext},
    {Ref8, 0, ref<1>},
    {Ref16, 0, ref<2>},
    {Ref32, 0, ref<4>},
    {Ref64, 0, ref<8>},
    {IfGoto, 2, [](Evaluation& e, Word offset) { e.next = e.pop() != 0 ? offset : e.next; }},
    {Goto, 2, [](Evaluation& e, Word offset) { e.next = offset; }},
    {Const8, 1, constant},
    {Const16, 2, constant},
    {Const32, 4, constant},
    {Const64, 8, constant},
    {Reg, 2, reg},
    {End, 0, [](Evaluation&, Word) {}},
    {Dup, 0, [](Evaluation& e, Word) { e.push(e.pick(0)); }},
    {Pop, 0, [](Evaluation& e, Word) { e.pop(); }},
    {ZeroExt, 1, zero_ext},
    {Swap, 0, rotate<2>},
    {Getv, 2, with_variable<getv>},
    {Setv, 2, with_variable<setv>},
    {Tracev, 2, with_variable<tracev>},
    {Tracenz, 0, trace<true>},
    {Trace16, 2, trace_quick},
    {Pick, 1, [](Evaluation& e, Word index) { e.push(e.pick(index)); }},
    {Rot, 0, rotate<3>},
};

constexpr auto kByCode = [] {
    std::array<Opcode, 256> table{};
    for (const Opcode& opcode : kOpcodes) table[static_cast<Byte>(opcode.code)] = opcode;
    return table;
}();

// Operands are big-endian on every target.
Word operand_of(const Bytes& code, size_t offset) {
    Word value = 0;
    for (size_t i = 1; i <= kByCode[code[offset]].operand_size; ++i) value = value << 8 | code[offset + i];
    return value;
}

}  // namespace

std::optional<Expression> Expression::parse(Bytes code) {
    std::vector<Word> starts;
    std::vector<Word> destinations;
    for (size_t offset = 0; offset < code.size(); offset += 1 + kByCode[code[offset]].operand_size) {
        const Opcode& opcode = kByCode[code[offset]];
        if (!opcode.execute || offset + opcode.operand_size >= code.size()) return std::nullopt;
        starts.push_back(offset);
        if (opcode.code == Goto || opcode.code == IfGoto) destinations.push_back(operand_of(code, offset));
    }
    if (starts.empty() || (Bytecode{code[starts.back()]} != End && Bytecode{code[starts.back()]} != Goto))
        return std::nullopt;
    for (const Word destination : destinations) {
        if (!std::binary_search(starts.begin(), starts.end(), destination)) return std::nullopt;
    }
    return Expression(std::move(code));
}

Expression::Instruction Expression::instruction_at(size_t offset) const {
    const Opcode& opcode = kByCode[code_[offset]];
    return {opcode.code, operand_of(code_, offset), offset + 1 + opcode.operand_size};
}

Expression::Result Expression::run(Target& target, Collector* collector) const {
    Evaluation e(target, collector);
    for (size_t steps = 0; steps < kMaxSteps && !e.failed(); ++steps) {
        const Opcode& opcode = kByCode[code_[e.next]];
        if (opcode.code == End) return {e.depth == 0 ? std::nullopt : std::optional(e.pop())};
        const Word operand = operand_of(code_, e.next);
        e.next += 1 + opcode.operand_size;
        opcode.execute(e, operand);
    }
    e.fail(Failure::TooLong);
    return {.failure = e.failure};
}

}  // namespace gdbproto

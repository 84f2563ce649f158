#include "cpu/mips/fpu.hpp"

namespace cpu::mips::fpu {
namespace {

constexpr u32 of(Op op) { return static_cast<u32>(op); }

ir::FloatForm form(const Lifter& lifter) { return {.rules = float_rules(lifter.mode())}; }

// Keeps what FCSR's cause field needs. Operands that the computation ignores are left out.
void record(Lifter& lifter, Computation computation, const std::array<Value, 3>& operands) {
    ir::Builder& ir = lifter.ir();
    ir.put(ir::register_slot(kOffset + offsetof(Fpu, last_computation), Type::I32), std::bit_cast<u32>(computation));
    for (size_t i = 0; i < operands.size(); ++i) {
        const size_t offset = kOffset + offsetof(Fpu, last_operands) + i * sizeof(Vector);
        if (operands[i]) ir.put(ir::register_slot(offset, Type::V128), operands[i]);
    }
}

Value sign_bit(Lifter& lifter, Lane lane) { return lifter.ir().constant(Vector{u64{1} << (bits_of(lane) - 1)}); }

void binary(Lifter& lifter, Word word, u32 op) {
    const Computation computation{.first = static_cast<Op>(op), .lane = format(word)};
    const Value a = read(lifter, computation.lane, fs(word));
    const Value b = read(lifter, computation.lane, ft(word));
    write(lifter, computation.lane, fd(word),
          lifter.ir().floating(computation.first, computation.lane, form(lifter), a, b));
    record(lifter, computation, {a, b});
}

void square_root(Lifter& lifter, Word word, u32) {
    const Lane lane = format(word);
    const Value x = read(lifter, lane, fs(word));
    write(lifter, lane, fd(word), lifter.ir().floating(Op::FSqrt, lane, form(lifter), x, x));
    record(lifter, {.first = Op::FSqrt, .lane = lane}, {Value{}, x});
}

void reciprocal(Lifter& lifter, Word word, u32 of_root) {
    ir::Builder& ir = lifter.ir();
    const Lane lane = format(word);
    const Value one = ir.constant(Vector{lane == Lane::F32 ? std::bit_cast<u32>(1.0F) : std::bit_cast<u64>(1.0)});
    const Value x = read(lifter, lane, fs(word));
    const Value divisor = of_root ? ir.floating(Op::FSqrt, lane, form(lifter), x, x) : x;
    write(lifter, lane, fd(word), ir.floating(Op::FDiv, lane, form(lifter), one, divisor));
    record(lifter, of_root ? Computation{Op::FSqrt, Op::FDiv, lane} : Computation{Op::FDiv, Op::Nop, lane},
           {one, x, one});
}

// The product is rounded before the addition.
void multiply_add(Lifter& lifter, Word word, u32 op) {
    ir::Builder& ir = lifter.ir();
    const Lane lane = word.field(0, 1) != 0 ? Lane::F64 : Lane::F32;
    const Value a = read(lifter, lane, fs(word));
    const Value b = read(lifter, lane, ft(word));
    const Value c = read(lifter, lane, fr(word));
    const Value product = ir.floating(Op::FMul, lane, form(lifter), a, b);
    const Value sum = ir.floating(static_cast<Op>(op), lane, form(lifter), product, c);
    const bool negates = word.field(4, 1) != 0;
    write(lifter, lane, fd(word), negates ? ir.vector(Op::VXor, Lane::I64, sum, sign_bit(lifter, lane)) : sum);
    record(lifter, {Op::FMul, static_cast<Op>(op), lane}, {a, b, c});
}

// These touch the sign alone, as with ABS2008 set, whichever NaN encoding is in use.
void change_sign(Lifter& lifter, Word word, u32 op) {
    const Lane lane = format(word);
    const Value x = read(lifter, lane, fs(word));
    write(lifter, lane, fd(word), lifter.ir().vector(static_cast<Op>(op), Lane::I64, sign_bit(lifter, lane), x));
}

void compare(Lifter& lifter, Word word, u32) {
    ir::Builder& ir = lifter.ir();
    const Lane lane = format(word);
    const Value a = read(lifter, lane, fs(word));
    const Value b = read(lifter, lane, ft(word));
    ir::FloatForm comparison = form(lifter);
    comparison.signals = word.field(3, 1) != 0;
    const Value order = ir.floating(Op::FOrder, lane, comparison, a, b);

    // "Unordered" has the bits of "less" and "equal", and one of its own.
    constexpr u32 kOnlyUnordered = ir::order::kUnordered & ~(ir::order::kLess | ir::order::kEqual);
    const u32 wanted = word.field(2, 1) * ir::order::kLess | word.field(1, 1) * ir::order::kEqual;
    const Value holds = word.field(0, 1) != 0 ? any_of(order, wanted | kOnlyUnordered)
                                              : any_of(order, wanted) & ~any_of(order, kOnlyUnordered);
    const u32 code = word.field(8, 3);
    ir.put(kConditionCodesSlot, (ir.get(kConditionCodesSlot) & ~(1U << code)) | zext(Type::I32, holds) << code);
    record(lifter, {.first = Op::FOrder, .lane = lane, .options = comparison.signals ? Computation::kSignals : u8{0}},
           {a, b});
}

Lane result_format(Word word) { return word.field(0, 1) != 0 ? Lane::F64 : Lane::F32; }

void convert_float(Lifter& lifter, Word word, u32) {
    ir::FloatForm conversion = form(lifter);
    conversion.from = format(word);
    const Lane lane = result_format(word);
    const Value x = read(lifter, conversion.from, fs(word));
    write(lifter, lane, fd(word), lifter.ir().floating(Op::FConvert, lane, conversion, x, x));
    record(lifter, {.first = Op::FConvert, .lane = lane}, {Value{}, x});
}

void convert_integer(Lifter& lifter, Word word, u32) {
    const Lane from = integer_lane(format(word));
    const Lane lane = result_format(word);
    if (from == Lane::I64) require_wide_registers(lifter);
    const Value x = read(lifter, from, fs(word));
    write(lifter, lane, fd(word),
          lifter.ir().floating(Op::FFromInt, lane, form(lifter), x, read_bits(lifter, from, fs(word))));
    record(lifter, {.first = Op::FFromInt, .lane = lane, .options = from == Lane::I64 ? Computation::kLong : u8{0}},
           {Value{}, x});
}

// The options of a conversion to an integer.
constexpr u8 kCurrent = 0;
constexpr u8 kNearest = Computation::kOwnRounding | 0, kFloor = Computation::kOwnRounding | 1;
constexpr u8 kCeiling = Computation::kOwnRounding | 2, kTruncate = Computation::kOwnRounding | 3;
constexpr u8 kLong = Computation::kLong;

// Rounds to an integral value. That is inexact only if the result fits, which a double with a fraction may not.
Value round_for_conversion(Lifter& lifter, Lane lane, Value x, u32 options) {
    constexpr u8 kSuppressInexact = 8;
    ir::Builder& ir = lifter.ir();
    ir::FloatForm rounding = form(lifter);
    rounding.immediate = options & Computation::kRounding;
    if (lane == Lane::F32 || options & kLong) return ir.floating(Op::FRound, lane, rounding, x, x);

    ir::FloatForm quietly = rounding;
    quietly.immediate |= kSuppressInexact;
    const Value whole = ir.extract(Lane::I64, ir.floating(Op::FRound, lane, quietly, x, x), 0);
    const Value fits = below(whole & low_bits(63), std::bit_cast<u64>(0x1p31)) | eq(whole, std::bit_cast<u64>(-0x1p31));
    const Value source = ir.vector_from(select(fits, ir.extract(Lane::I64, x, 0), whole));
    return ir.floating(Op::FRound, lane, rounding, source, source);
}

void to_integer(Lifter& lifter, Word word, u32 options) {
    const Lane lane = format(word);
    if (options & kLong) require_wide_registers(lifter);
    const Value x = read(lifter, lane, fs(word));
    ir::FloatForm conversion = form(lifter);
    conversion.truncate = (options & Computation::kOwnRounding) != 0;
    const bool rounds_first = conversion.truncate && (options & kTruncate) != kTruncate;
    const Value source = rounds_first ? round_for_conversion(lifter, lane, x, options) : x;
    const Type type = options & kLong ? Type::I64 : Type::I32;
    write_bits(lifter, fd(word), lifter.ir().floating(Op::FToInt, lane, conversion, source, {}, type));
    record(lifter, {.first = Op::FToInt, .lane = lane, .options = static_cast<u8>(options)}, {x});
}

constexpr auto kRows = std::to_array<Row>({
    {"010001 1000f ttttt sssss ddddd 000000", "add.fmt", binary, of(Op::FAdd)},
    {"010001 1000f ttttt sssss ddddd 000001", "sub.fmt", binary, of(Op::FSub)},
    {"010001 1000f ttttt sssss ddddd 000010", "mul.fmt", binary, of(Op::FMul)},
    {"010001 1000f ttttt sssss ddddd 000011", "div.fmt", binary, of(Op::FDiv)},
    {"010001 1000f 00000 sssss ddddd 000100", "sqrt.fmt", square_root},
    {"010001 1000f 00000 sssss ddddd 000101", "abs.fmt", change_sign, of(Op::VAndNot)},
    {"010001 1000f 00000 sssss ddddd 000111", "neg.fmt", change_sign, of(Op::VXor)},
    {"010001 1000f 00000 sssss ddddd 010101", "recip.fmt", reciprocal, false},
    {"010001 1000f 00000 sssss ddddd 010110", "rsqrt.fmt", reciprocal, true},
    {"010001 1000f ttttt sssss ccc00 11nnnn", "c.cond.fmt", compare},
    {"010011 rrrrr ttttt sssss ddddd 10000f", "madd.fmt", multiply_add, of(Op::FAdd)},
    {"010011 rrrrr ttttt sssss ddddd 10100f", "msub.fmt", multiply_add, of(Op::FSub)},
    {"010011 rrrrr ttttt sssss ddddd 11000f", "nmadd.fmt", multiply_add, of(Op::FAdd)},
    {"010011 rrrrr ttttt sssss ddddd 11100f", "nmsub.fmt", multiply_add, of(Op::FSub)},

    {"010001 10001 00000 sssss ddddd 100000", "cvt.s.d", convert_float},
    {"010001 10000 00000 sssss ddddd 100001", "cvt.d.s", convert_float},
    {"010001 10100 00000 sssss ddddd 10000f", "cvt.fmt.w", convert_integer},
    {"010001 10101 00000 sssss ddddd 10000f", "cvt.fmt.l", convert_integer},
    {"010001 1000f 00000 sssss ddddd 100100", "cvt.w.fmt", to_integer, kCurrent},
    {"010001 1000f 00000 sssss ddddd 100101", "cvt.l.fmt", to_integer, kCurrent | kLong},
    {"010001 1000f 00000 sssss ddddd 001000", "round.l.fmt", to_integer, kNearest | kLong},
    {"010001 1000f 00000 sssss ddddd 001001", "trunc.l.fmt", to_integer, kTruncate | kLong},
    {"010001 1000f 00000 sssss ddddd 001010", "ceil.l.fmt", to_integer, kCeiling | kLong},
    {"010001 1000f 00000 sssss ddddd 001011", "floor.l.fmt", to_integer, kFloor | kLong},
    {"010001 1000f 00000 sssss ddddd 001100", "round.w.fmt", to_integer, kNearest},
    {"010001 1000f 00000 sssss ddddd 001101", "trunc.w.fmt", to_integer, kTruncate},
    {"010001 1000f 00000 sssss ddddd 001110", "ceil.w.fmt", to_integer, kCeiling},
    {"010001 1000f 00000 sssss ddddd 001111", "floor.w.fmt", to_integer, kFloor},
});

}  // namespace

std::span<const Row> arithmetic_rows() { return kRows; }

}  // namespace cpu::mips::fpu

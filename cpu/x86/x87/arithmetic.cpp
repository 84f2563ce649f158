#include "cpu/float/approximate.hpp"
#include "cpu/float/scaling.hpp"
#include "cpu/x86/x87/lifting.hpp"
#include "cpu/x86/x87/quick.hpp"
#include "cpu/x86/x87/transcendental.hpp"

namespace cpu::x86::x87 {
namespace {

using Unary = fp::Wide(fp::Number, fp::FloatEnvironment&);
using Binary = fp::Wide(fp::Number, fp::Number, fp::FloatEnvironment&);

enum class Source : u8 { Register, Single, Double, Integer, Zero };

template <Source kSource>
[[gnu::always_inline]] inline fp::Number memory_source(u64 memory) {
    if constexpr (kSource == Source::Single) return fp::unpack<fp::Single>(static_cast<u32>(memory));
    if constexpr (kSource == Source::Double) return fp::unpack<fp::Double>(memory);
    if constexpr (kSource == Source::Integer) return fp::from_integer(static_cast<i64>(memory));
    return {};
}

template <Source kSource>
fp::Number source(Unit& unit, u64 site, u64 memory) {
    return kSource == Source::Register ? unit.value(Site{site}.index()) : memory_source<kSource>(memory);
}

template <Source kSource>
[[gnu::always_inline]] inline bool read_quickly(QuickUnit& unit, u64 site, u64 memory, fp::Number& value) {
    if constexpr (kSource == Source::Register) return unit.read(Site{site}.index(), value);
    value = memory_source<kSource>(memory);
    return value.kind == fp::Kind::Normal;
}

// Between registers, two bits of the opcode say that st(i) is the destination, and that the stack pops.
template <Binary* kOperation, bool kReversed>
struct Arithmetic {
    static constexpr u64 kToOther = 0x400, kPops = 0x200;

    template <Source kSource>
    static u64 run(State& state, u64 site, u64 memory, u64) {
        const bool to_other = kSource == Source::Register && (site & kToOther) != 0;
        const unsigned destination = to_other ? Site{site}.index() : 0;
        QuickUnit unit(state, site);
        fp::Number a;
        fp::Number b;
        fp::FloatEnvironment defaults;
        if (unit.has_usual_control() && unit.read(destination, a) &&
            read_quickly<kSource>(unit, to_other ? 0 : site, memory, b) &&
            unit.write(destination, kReversed ? kOperation(b, a, defaults) : kOperation(a, b, defaults))) [[likely]] {
            if (to_other && (site & kPops) != 0) unit.pop();
            return 0;
        }
        return run_in_full<kSource>(state, site, memory);
    }

    template <Source kSource>
    [[gnu::noinline]] static u64 run_in_full(State& state, u64 site, u64 memory) {
        const bool to_other = kSource == Source::Register && (site & kToOther) != 0;
        Unit unit(state, site);
        unit.use_precision_control();
        fp::Number a = unit.value(0);
        fp::Number b = source<kSource>(unit, site, memory);
        if (to_other != kReversed) std::swap(a, b);
        const fp::Bits80 result = unit.round(kOperation(a, b, unit.environment));
        if (!unit.conclude()) return 0;
        unit.write(to_other ? Site{site}.index() : 0, result);
        if (to_other && (site & kPops) != 0) unit.pop();
        return 0;
    }
};

enum class Nans : u8 { Signal, Quiet };

template <Nans kNans, int kPops>
struct Compare {
    template <Source kSource>
    static u64 run(State& state, u64 site, u64 memory, u64) {
        constexpr std::array<u32, 4> kConditions{kC0, kC3, 0, kC0 | kC2 | kC3};
        Unit unit(state, site);
        const fp::Number other = source<kSource>(unit, site, memory);
        const fp::Relation relation = fp::compare(unit.value(0), other, kNans == Nans::Signal, unit.environment);
        const bool completes = unit.conclude();
        unit.set_conditions(kC0 | kC2 | kC3, kConditions[static_cast<size_t>(relation)]);
        for (int i = 0; completes && i < kPops; ++i) unit.pop();
        return 0;
    }
};

template <Nans kNans, bool kPops>
u64 compare_to_flags(State& state, u64 site, u64, u64) {
    constexpr std::array<u32, 4> kFlags{kCarry, kZero, 0, kCarry | kParity | kZero};
    const u32 old_c1 = registers(state).x87.status & kC1;
    Unit unit(state, site);
    const fp::Number other = unit.value(Site{site}.index());
    const fp::Relation relation = fp::compare(unit.value(0), other, kNans == Nans::Signal, unit.environment);
    if (unit.conclude() && kPops) unit.pop();
    if (!unit.faulted()) unit.set_conditions(kC1, old_c1);
    return kFlags[static_cast<size_t>(relation)];
}

u64 examine(State& state, u64 site, u64, u64) {
    constexpr std::array<u32, 6> kClasses{kC2, kC3 | kC2, kC3, kC2 | kC0, kC0, 0};  // in the order of fp::Kind
    Unit unit(state, site);
    const fp::Number value = fp::unpack<fp::Extended>(unit.contents(0));
    const u32 conditions = unit.is_empty(0) ? kC3 | kC0 : kClasses[static_cast<size_t>(value.kind)];
    unit.set_conditions(kC0 | kC1 | kC2 | kC3, conditions | (value.negative ? kC1 : 0));
    return 0;
}

template <u16 kKeep, u16 kFlip>
u64 change_sign(State& state, u64 site, u64, u64) {
    Unit unit(state, site);
    fp::Bits80 bits = unit.bits(0);
    if (!unit.faulted()) bits.sign_exponent = (bits.sign_exponent & kKeep) ^ kFlip;
    if (unit.conclude()) unit.write(0, bits);
    return 0;
}

fp::Wide round_to_integral(fp::Number value, fp::FloatEnvironment& environment) {
    fp::note_denormals(value, value, environment);
    return fp::round_to_integral(value, environment.rounding, environment);
}

template <Unary* kOperation, bool kPrecisionControl = false>
u64 unary(State& state, u64 site, u64, u64) {
    Unit unit(state, site);
    if (kPrecisionControl) unit.use_precision_control();
    const fp::Bits80 result = unit.round(kOperation(unit.value(0), unit.environment));
    if (unit.conclude()) unit.write(0, result);
    return 0;
}

// st1 = f(st1, st0), and a pop.
template <Binary* kOperation>
u64 combine(State& state, u64 site, u64, u64) {
    Unit unit(state, site);
    const fp::Bits80 result = unit.round(kOperation(unit.value(1), unit.value(0), unit.environment));
    if (!unit.conclude()) return 0;
    unit.write(1, result);
    unit.pop();
    return 0;
}

u64 scale(State& state, u64 site, u64, u64) {
    Unit unit(state, site);
    const fp::Number value = unit.value(0);
    const fp::Number power = unit.value(1);
    if (power.is_zero()) unit.environment.unmasked &= ~fp::kUnderflow;  // a denormal passes through
    const fp::Bits80 result = unit.round(fp::scale(value, power, unit.environment));
    if (unit.conclude()) unit.write(0, result);
    return 0;
}

template <bool kNearest>
u64 remainder(State& state, u64 site, u64, u64) {
    Unit unit(state, site);
    const fp::Number divisor = unit.value(1);
    if (divisor.is_infinite()) unit.environment.unmasked &= ~fp::kUnderflow;  // a denormal passes through
    const fp::Remainder step = fp::partial_remainder(unit.value(0), divisor, kNearest, unit.environment);
    const fp::Bits80 result = unit.round(step.value);
    unit.set_conditions(kC2, 0);
    if (!unit.conclude()) return 0;
    unit.write(0, result);
    if (step.value.kind == fp::Kind::Nan) return 0;
    const u32 quotient = (step.quotient & 4 ? kC0 : 0) | (step.quotient & 2 ? kC3 : 0) | (step.quotient & 1 ? kC1 : 0);
    unit.set_conditions(kC0 | kC1 | kC2 | kC3, step.partial ? kC2 : quotient);
    return 0;
}

// The operand of an instruction that replaces st0 with two results.
fp::Number operand_before_push(Unit& unit) {
    const fp::Number value = unit.value(0);
    return unit.has_room() ? value : fp::Number{.kind = fp::Kind::Unsupported};
}

void replace_with_two(Unit& unit, fp::Number operand, Unary* lower, Unary* upper) {
    const fp::Bits80 first = unit.round(lower(operand, unit.environment));

    const fp::Bits80 second = unit.round(upper(operand, unit.environment));

    if (!unit.conclude()) return;
    unit.write(0, first);
    unit.push(second);
}

u64 extract(State& state, u64 site, u64, u64) {
    Unit unit(state, site);
    replace_with_two(unit, operand_before_push(unit), fp::exponent_of, fp::significand_of);
    return 0;
}

// What fptan pushes.
fp::Wide one_unless_nan(fp::Number angle, fp::FloatEnvironment& environment) {
    return angle.is_unordered() || angle.is_infinite() ? fp::tangent(angle, environment) : fp::kOne;
}

// An angle that is too large is left as it is, with C2 set.
bool accept_angle(Unit& unit, fp::Number angle) {
    const bool too_large = angle.is_number() && angle.exponent >= 63;
    unit.set_conditions(kC1 | kC2, too_large ? kC2 : 0);
    return !too_large;
}

template <Unary* kFunction>
u64 trigonometric(State& state, u64 site, u64, u64) {
    Unit unit(state, site);
    return accept_angle(unit, unit.value(0)) ? unary<kFunction>(state, site, 0, 0) : 0;
}

template <Unary* kLower, Unary* kUpper>
u64 trigonometric_pair(State& state, u64 site, u64, u64) {
    Unit unit(state, site);
    const fp::Number angle = operand_before_push(unit);
    if (accept_angle(unit, angle)) replace_with_two(unit, angle, kLower, kUpper);
    return 0;
}

template <class Family>
void lift_real(Lifter& lifter, u32) {
    if (!has_memory_operand(lifter)) {
        call(lifter, kHelper<Family::template run<Source::Register>>);
    } else if (lifter.operand(0).size == 32) {
        call(lifter, kHelper<Family::template run<Source::Single>>);
    } else {
        call(lifter, kHelper<Family::template run<Source::Double>>);
    }
}

template <class Family>
void lift_integer(Lifter& lifter, u32) {
    call(lifter, kHelper<Family::template run<Source::Integer>>, Number::Integer);
}

template <Nans kNans, bool kPops>
void lift_compare_to_flags(Lifter& lifter, u32) {
    lifter.flags().set_explicit(trunc(Type::I32, call(lifter, kHelper<compare_to_flags<kNans, kPops>>)));
}

using Add = Arithmetic<fp::add, false>;
using Multiply = Arithmetic<fp::multiply, false>;
using Subtract = Arithmetic<fp::subtract, false>;
using SubtractFrom = Arithmetic<fp::subtract, true>;
using Divide = Arithmetic<fp::divide, false>;
using DivideInto = Arithmetic<fp::divide, true>;

constexpr auto kRows = std::to_array<Row>({
    {ZYDIS_MNEMONIC_FADD, lift_real<Add>},
    {ZYDIS_MNEMONIC_FADDP, lift_real<Add>},
    {ZYDIS_MNEMONIC_FIADD, lift_integer<Add>},
    {ZYDIS_MNEMONIC_FMUL, lift_real<Multiply>},
    {ZYDIS_MNEMONIC_FMULP, lift_real<Multiply>},
    {ZYDIS_MNEMONIC_FIMUL, lift_integer<Multiply>},
    {ZYDIS_MNEMONIC_FSUB, lift_real<Subtract>},
    {ZYDIS_MNEMONIC_FSUBP, lift_real<Subtract>},
    {ZYDIS_MNEMONIC_FISUB, lift_integer<Subtract>},
    {ZYDIS_MNEMONIC_FSUBR, lift_real<SubtractFrom>},
    {ZYDIS_MNEMONIC_FSUBRP, lift_real<SubtractFrom>},
    {ZYDIS_MNEMONIC_FISUBR, lift_integer<SubtractFrom>},
    {ZYDIS_MNEMONIC_FDIV, lift_real<Divide>},
    {ZYDIS_MNEMONIC_FDIVP, lift_real<Divide>},
    {ZYDIS_MNEMONIC_FIDIV, lift_integer<Divide>},
    {ZYDIS_MNEMONIC_FDIVR, lift_real<DivideInto>},
    {ZYDIS_MNEMONIC_FDIVRP, lift_real<DivideInto>},
    {ZYDIS_MNEMONIC_FIDIVR, lift_integer<DivideInto>},

    {ZYDIS_MNEMONIC_FCOM, lift_real<Compare<Nans::Signal, 0>>},
    {ZYDIS_MNEMONIC_FCOMP, lift_real<Compare<Nans::Signal, 1>>},
    {ZYDIS_MNEMONIC_FCOMPP, lift<Compare<Nans::Signal, 2>::run<Source::Register>>},
    {ZYDIS_MNEMONIC_FICOM, lift_integer<Compare<Nans::Signal, 0>>},
    {ZYDIS_MNEMONIC_FICOMP, lift_integer<Compare<Nans::Signal, 1>>},
    {ZYDIS_MNEMONIC_FUCOM, lift<Compare<Nans::Quiet, 0>::run<Source::Register>>},
    {ZYDIS_MNEMONIC_FUCOMP, lift<Compare<Nans::Quiet, 1>::run<Source::Register>>},
    {ZYDIS_MNEMONIC_FUCOMPP, lift<Compare<Nans::Quiet, 2>::run<Source::Register>>},
    {ZYDIS_MNEMONIC_FTST, lift<Compare<Nans::Signal, 0>::run<Source::Zero>>},
    {ZYDIS_MNEMONIC_FCOMI, lift_compare_to_flags<Nans::Signal, false>},
    {ZYDIS_MNEMONIC_FCOMIP, lift_compare_to_flags<Nans::Signal, true>},
    {ZYDIS_MNEMONIC_FUCOMI, lift_compare_to_flags<Nans::Quiet, false>},
    {ZYDIS_MNEMONIC_FUCOMIP, lift_compare_to_flags<Nans::Quiet, true>},
    {ZYDIS_MNEMONIC_FXAM, lift<examine>},

    {ZYDIS_MNEMONIC_FABS, lift<change_sign<0x7fff, 0>>},
    {ZYDIS_MNEMONIC_FCHS, lift<change_sign<0xffff, 0x8000>>},
    {ZYDIS_MNEMONIC_FSQRT, lift<unary<fp::square_root, true>>},
    {ZYDIS_MNEMONIC_FRNDINT, lift<unary<round_to_integral>>},
    {ZYDIS_MNEMONIC_FSCALE, lift<scale>},
    {ZYDIS_MNEMONIC_FXTRACT, lift<extract>},
    {ZYDIS_MNEMONIC_FPREM, lift<remainder<false>>},
    {ZYDIS_MNEMONIC_FPREM1, lift<remainder<true>>},

    {ZYDIS_MNEMONIC_F2XM1, lift<unary<fp::exp2_minus_one>>},
    {ZYDIS_MNEMONIC_FYL2X, lift<combine<fp::y_log2>>},
    {ZYDIS_MNEMONIC_FYL2XP1, lift<combine<fp::y_log2_of_one_plus>>},
    {ZYDIS_MNEMONIC_FPATAN, lift<combine<fp::arctangent>>},
    {ZYDIS_MNEMONIC_FSIN, lift<trigonometric<fp::sine>>},
    {ZYDIS_MNEMONIC_FCOS, lift<trigonometric<fp::cosine>>},
    {ZYDIS_MNEMONIC_FSINCOS, lift<trigonometric_pair<fp::sine, fp::cosine>>},
    {ZYDIS_MNEMONIC_FPTAN, lift<trigonometric_pair<fp::tangent, one_unless_nan>>},
});

}  // namespace

void run_transcendental(State& state, Transcendental instruction) {
    X87& unit = registers(state).x87;
    const std::pair last(unit.instruction_pointer, unit.opcode);
    switch (instruction) {
        case Transcendental::F2xm1: unary<fp::exp2_minus_one>(state, 0, 0, 0); break;
        case Transcendental::Fyl2x: combine<fp::y_log2>(state, 0, 0, 0); break;
        case Transcendental::Fpatan: combine<fp::arctangent>(state, 0, 0, 0); break;
        case Transcendental::Fyl2xp1: combine<fp::y_log2_of_one_plus>(state, 0, 0, 0); break;
        case Transcendental::Fsin: trigonometric<fp::sine>(state, 0, 0, 0); break;
        case Transcendental::Fcos: trigonometric<fp::cosine>(state, 0, 0, 0); break;
    }
    std::tie(unit.instruction_pointer, unit.opcode) = last;
}

std::span<const Row> arithmetic_rows() { return kRows; }

}  // namespace cpu::x86::x87

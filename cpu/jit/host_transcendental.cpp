// fsin and its kin, while the guest's registers are on the host's x87. To move them all back and forth would take
// longer than the function does. So only the operands come off, and the result, from integer arithmetic, goes on.
#include <bit>

#include "cpu/float/approximate.hpp"
#include "cpu/jit/host_x87.hpp"
#include "cpu/x86/x87/transcendental.hpp"
#include "cpu/x86/x87/unit.hpp"

namespace cpu::jit {
namespace {

using namespace x86::x87;

u16 host_status() {
    u16 status = 0;
    asm volatile("fnstsw %0" : "=a"(status));
    return status;
}

void load_control(u16 control) { asm volatile("fldcw %0" : : "m"(control)); }

// An empty register gives the indefinite, and a stack fault.
[[gnu::always_inline]] inline fp::Bits80 pop() {
    fp::Bits80 bits;
    asm volatile("fstpt %0" : "=m"(bits));
    return bits;
}

// Undoes one pop, and leaves the instruction to its helper. The indefinite gives the same result as an empty register.
[[gnu::noinline]] u64 give_up_unary(State& state, Transcendental instruction, fp::Bits80 operand) {
    asm volatile("fldt %0" : : "m"(operand));
    move_x87_to_state(state);
    run_transcendental(state, instruction);
    return move_x87_to_host(state);
}

// Likewise after `pops`, of which only the last can have faulted. They have kept the registers' contents.
[[gnu::noinline]] u64 give_up_binary(State& state, Transcendental instruction, u32 old_status, unsigned pops) {
    move_x87_to_state(state);
    x86::X87& unit = x86::registers(state).x87;
    if ((unit.status & ~old_status & kStackFault) != 0) --pops;
    unit.top = old_status >> kTopShift & 7;
    unit.status = old_status & ~(7U << kTopShift);
    for (unsigned i = 0; i < pops; ++i) unit.valid |= 1U << (unit.top + i) % 8;
    run_transcendental(state, instruction);
    return move_x87_to_host(state);
}

// Whether `push` raises what is due: the result is inexact and no more, and its low bits make a normal double.
bool fits_host(const fp::Wide& result, const fp::FloatEnvironment& environment) {
    constexpr i32 kReach = 900;
    return result.kind == fp::Kind::Normal && result.exponent > -kReach && result.exponent < kReach &&
           static_cast<u64>(result.significand) != 0 && (environment.raised & ~fp::kInexact) == 0;
}

// The host adds the bits below the last place, in eighths of it. So it rounds, and sets C1 and the precision flag.
[[gnu::always_inline]] inline void push(const fp::Wide& result) {
    constexpr u16 kFullPrecision = 0x300;
    static constexpr auto kEighths = std::bit_cast<std::array<u64, 8>>(std::array<double, 8>{0, 1, 2, 3, 4, 5, 6, 7});
    const auto low = static_cast<u64>(result.significand);
    const fp::Bits80 high =
        fp::Extended::join({static_cast<u64>(result.significand >> 64),
                            static_cast<u32>(result.exponent + fp::Extended::kBias), result.negative});
    const u64 rest = kEighths[low >> 61 | (low << 3 != 0)] + (static_cast<u64>(result.exponent - 66) << 52) +
                     (u64{result.negative} << 63);
    u16 control = 0;
    asm volatile("fnstcw %0" : "=m"(control));
    const bool is_narrow = (control & kFullPrecision) != kFullPrecision;
    if (is_narrow) load_control(control | kFullPrecision);
    asm volatile("fldt %0; faddl %1" : : "m"(high), "m"(rest));
    if (is_narrow) load_control(control);
}

template <Transcendental kInstruction, auto kFunction>
u64 unary(State& state) {
    const fp::Bits80 operand = pop();
    const fp::Number x = fp::unpack<fp::Extended>(operand);
    if (x.kind != fp::Kind::Normal || x.exponent >= 63) return give_up_unary(state, kInstruction, operand);
    fp::FloatEnvironment environment;
    const fp::Wide result = kFunction(x, environment);
    if (!fits_host(result, environment)) return give_up_unary(state, kInstruction, operand);
    // An angle clears C2. A comparison does that, but it clears C0 and C3 too.
    if (const u32 status = kInstruction == Transcendental::F2xm1 ? 0 : host_status(); (status & kC2) != 0) {
        if ((status & (kC0 | kC3)) != 0) return give_up_unary(state, kInstruction, operand);
        asm volatile("fld1; ftst; fstp %st(0)");
    }
    return push(result), 0;
}

template <Transcendental kInstruction, auto kFunction>
u64 binary(State& state) {
    const u32 status = host_status();
    if ((status & kStackFault) != 0) return give_up_binary(state, kInstruction, status, 0);
    const fp::Number x = fp::unpack<fp::Extended>(pop());
    if (x.kind != fp::Kind::Normal) return give_up_binary(state, kInstruction, status, 1);
    const fp::Number y = fp::unpack<fp::Extended>(pop());
    fp::FloatEnvironment environment;
    const fp::Wide result = kFunction(y, x, environment);
    if (!fits_host(result, environment)) return give_up_binary(state, kInstruction, status, 2);
    return push(result), 0;
}

}  // namespace

X87Substitute substitute_for(u16 opcode) {
    using enum Transcendental;
    switch (static_cast<Transcendental>(opcode)) {
        case F2xm1: return unary<F2xm1, fp::exp2_minus_one>;
        case Fsin: return unary<Fsin, fp::sine>;
        case Fcos: return unary<Fcos, fp::cosine>;
        case Fyl2x: return binary<Fyl2x, fp::y_log2>;
        case Fyl2xp1: return binary<Fyl2xp1, fp::y_log2_of_one_plus>;
        case Fpatan: return binary<Fpatan, fp::arctangent>;
    }
    return nullptr;
}

}  // namespace cpu::jit

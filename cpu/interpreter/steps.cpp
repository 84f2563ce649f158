// One handler per operation. Each calls the next in tail position, so a block runs as a chain of jumps.
#include <map>
#include <utility>

#include "cpu/interpreter/lanes.hpp"
#include "cpu/interpreter/program.hpp"
#include "cpu/ir/builder.hpp"
#include "cpu/ir/integer.hpp"
#include "cpu/supervisor.hpp"

namespace cpu::interpreter {
namespace {

using ir::Condition;
using ir::Op;
using ir::Type;

constexpr size_t kConditionCount = static_cast<size_t>(Condition::LeS) + 1;

u8* slot_of(const Step* step, Context& context) { return reinterpret_cast<u8*>(&context.parts.state) + step->imm; }

// A step that always goes on to the next. `Operation::apply` does its work.
template <class Operation>
struct Simple {
    static Step* run(Step* step, u64* words, Context& context) {
        Operation::apply(step, words, context);
        return next(step, words, context);
    }

    // The host mispredicts many of the jumps between steps, so the commonest pairs and triples have none.
    template <Step::Handler kNext>
    static Step* run_before(Step* step, u64* words, Context& context) {
        Operation::apply(step, words, context);
        return kNext(step + 1, words, context);
    }
};

template <unsigned kBits>
struct Get : Simple<Get<kBits>> {
    [[gnu::always_inline]] static void apply(Step* step, u64* words, Context& context) {
        if constexpr (kBits == 128) {
            std::memcpy(&words[step->result], slot_of(step, context), sizeof(Vector));
        } else {
            u64 value = 0;
            std::memcpy(&value, slot_of(step, context), kBits / 8);
            words[step->result] = value;
        }
    }
};

template <unsigned kBits>
struct Put : Simple<Put<kBits>> {
    [[gnu::always_inline]] static void apply(Step* step, u64* words, Context& context) {
        std::memcpy(slot_of(step, context), &words[step->a], kBits / 8);
    }
};

template <Op kOp>
struct Integer {
    template <unsigned kBits>
    struct Of : Simple<Of<kBits>> {
        [[gnu::always_inline]] static void apply(Step* step, u64* words, Context& /*context*/) {
            const u64 a = words[step->a];
            if constexpr (kOp == Op::Truncate) {
                words[step->result] = a & low_bits(kBits);
            } else if constexpr (ir::info(kOp).operands == 1) {
                words[step->result] = ir::evaluate_unary(kOp, kBits, a);
            } else {
                words[step->result] = ir::evaluate_binary(kOp, kBits, a, words[step->b]);
            }
        }
    };
};

template <unsigned kResultBits>
struct SignExtend {
    template <unsigned kBits>
    struct Of : Simple<Of<kBits>> {
        [[gnu::always_inline]] static void apply(Step* step, u64* words, Context& /*context*/) {
            words[step->result] = static_cast<u64>(sign_extend(words[step->a], kBits)) & low_bits(kResultBits);
        }
    };
};

template <Condition kCondition>
struct Compare {
    template <unsigned kBits>
    struct Of : Simple<Of<kBits>> {
        [[gnu::always_inline]] static void apply(Step* step, u64* words, Context& /*context*/) {
            words[step->result] = ir::evaluate_condition(kCondition, kBits, words[step->a], words[step->b]);
        }
    };
};

Step* trap(Step* step, Context& context, Trap kind, u32 code = 0) {
    context.stop.kind = Stop::Kind::Trap;
    context.stop.trap = kind;
    context.stop.code = code;
    return step;
}

template <Op kOp, unsigned kBits>
Step* divide(Step* step, u64* words, Context& context) {
    const auto quotient = ir::evaluate_division(kOp, kBits, words[step->a], words[step->b], words[step->c]);
    if (!quotient) return trap(step, context, Trap::Divide);
    words[step->result] = *quotient;
    return next(step, words, context);
}

Step* select(Step* step, u64* words, Context& context) {
    words[step->result] = words[words[step->a] != 0 ? step->b : step->c];
    return next(step, words, context);
}

Step* tick(Step* step, u64* words, Context& context) {
    words[step->result] = context.parts.state.tick + step->ticks - 1;
    return next(step, words, context);
}

Step* get_float_status(Step* step, u64* words, Context& context) {
    words[step->result] = context.parts.state.float_status;
    return next(step, words, context);
}

Step* put_float_status(Step* step, u64* words, Context& context) {
    context.parts.state.float_status = static_cast<u32>(words[step->a]);
    return next(step, words, context);
}

Step* call_helper(Step* step, u64* words, Context& context) {
    const auto& helper = *reinterpret_cast<const ir::Helper*>(step->imm);
    words[step->result] = helper.function(context.parts.state, words[step->a], words[step->b], words[step->c]);
    return next(step, words, context);
}

Step* call_helper_unless(Step* step, u64* words, Context& context) {
    if (words[step->a] == 0) return call_helper(step, words, context);
    words[step->result] = words[step->b];
    return next(step, words, context);
}

template <class Counter>
Step* count(Step* step, u64* words, Context& context) {
    Counter& counter = *reinterpret_cast<Counter*>(step->imm + words[step->a]);
    const auto sum = static_cast<Counter>(counter + words[step->b]);
    counter = sum + (sizeof(Counter) == 1 && sum < counter);
    return next(step, words, context);
}

Step* call_microcode(Step* step, u64* words, Context& context) {
    const auto& microcode = *reinterpret_cast<const ir::Microcode*>(step->imm);
    const std::optional<u64> result =
        microcode.function(*context.parts.supervisor, context.stop, words[step->a], words[step->b], words[step->c]);
    if (!result) return step;
    words[step->result] = *result;
    return next(step, words, context);
}

Step* check_page(Step* step, u64* words, Context& context) {
    const auto [index, number] = std::bit_cast<ir::PageCheck>(step->imm);
    const bool is_there = context.parts.memory->virtual_memory()->tlb().entries()[index].page == number;
    return is_there ? next(step, words, context) : step;
}

Step* delay_slot(Step* step, u64* words, Context& context) {
    context.stop.in_delay_slot = true;
    context.stop.next_pc = words[step->a];
    return next(step, words, context);
}

Step* trap_if(Step* step, u64* words, Context& context) {
    if (words[step->a] == 0) return next(step, words, context);
    const auto& info = *reinterpret_cast<const ir::TrapInfo*>(step->imm);
    context.stop.access = info.access;
    context.stop.address = words[step->b];
    context.stop.detail = info.detail;
    return trap(step, context, info.trap, info.code);
}

Step* leave_if(Step* step, u64* words, Context& context) {
    return words[step->a] != 0 ? step : next(step, words, context);
}

Step* exit_if(Step* step, u64* words, Context& context) {
    if (words[step->a] == 0) return next(step, words, context);
    context.parts.state.pc = step->imm;
    return step;
}

Step* jump(Step* step, u64* words, Context& context) {
    context.parts.state.pc = words[step->a];
    return step;
}

Step* call(Step* step, u64* words, Context& context) {
    context.parts.calls.push({words[step->a], step->imm, words[step->b], words[step->c]});
    return next(step, words, context);
}

Step* call_if(Step* step, u64* words, Context& context) {
    if (words[step->c] != 0) context.parts.calls.push({words[step->a], step->imm, words[step->b], 0});
    return next(step, words, context);
}

Step* return_to(Step* step, u64* words, Context& context) {
    CallStack& calls = context.parts.calls;
    const Address target = words[step->a];
    const Address stack_pointer = words[step->b];
    if (calls.top()->return_address == target && calls.top()->stack_pointer == stack_pointer) {
        --calls.top();
        return next(step, words, context);
    }
    if (!context.alone) return step;
    // A kernel has many good reasons to return somewhere else.
    const bool is_kernel = context.parts.supervisor != nullptr && (context.parts.state.mode & State::kUserMode) == 0;
    if (is_kernel) context.parts.supervisor->tasks().note_return(calls, target, stack_pointer);
    if (context.stop_at_bad_return && !is_kernel && calls.mismatched_return(target, stack_pointer)) {
        context.stop.kind = Stop::Kind::BadReturn;
        context.stop.address = target;
        return step;
    }
    calls.pop(target, stack_pointer, context.parts.state.pc, context.parts.state.tick);
    return next(step, words, context);
}

Step* return_slot(Step* step, u64* words, Context& context) {
    context.parts.calls.note_return_slot(words[step->a]);
    return next(step, words, context);
}

// Kept apart from its handler, whose call of the next must not be held up by these locals.
[[gnu::noinline]] u32 compute_lanes(const Step* step, u64* words, Context& context) {
    const auto& [inst, types] = *reinterpret_cast<const LaneOperation*>(step->imm);
    const auto operand = [words](u16 word, Type type) {
        return Vector{words[word], type == Type::V128 ? words[word + 1] : 0};
    };
    const Vector a = operand(step->a, types[0]);
    const Vector b = operand(step->b, types[1]);
    const Vector c = operand(step->c, types[2]);
    u32& status = context.parts.state.float_status;
    const FloatResult result = ir::is_float(inst.op) ? evaluate_float(inst, status, a, b, types[1], c)
                                                     : FloatResult{evaluate_vector(inst, a, b, c)};
    words[step->result] = result.value.low;
    if (inst.type == Type::V128) words[step->result + 1] = result.value.high;

    context.held_exceptions |= result.raised;
    if (!ir::is_float(inst.op) || inst.form().continues) return 0;
    const u32 raised = reported_exceptions(std::exchange(context.held_exceptions, 0), status);
    if ((raised & ~(status >> float_status::kMaskShift)) != 0) return raised;
    status |= raised;
    return 0;
}

Step* lanes(Step* step, u64* words, Context& context) {
    const u32 trapping = compute_lanes(step, words, context);
    return trapping != 0 ? trap(step, context, Trap::Float, trapping) : next(step, words, context);
}

template <template <unsigned> class Handler>
Step::Handler for_integer(Type type) {
    switch (type) {
        case Type::I1: return Handler<1>::run;
        case Type::I8: return Handler<8>::run;
        case Type::I16: return Handler<16>::run;
        case Type::I32: return Handler<32>::run;
        default: return Handler<64>::run;
    }
}

template <template <unsigned> class Handler>
Step::Handler for_slot(Type type) {
    return type == Type::V128 ? Handler<128>::run : for_integer<Handler>(type);
}

template <size_t... kConditions>
Step::Handler for_comparison(Condition condition, Type type, std::index_sequence<kConditions...> /*all*/) {
    const Step::Handler handlers[] = {for_integer<Compare<static_cast<Condition>(kConditions)>::template Of>(type)...};
    return handlers[static_cast<size_t>(condition)];
}

Step::Handler for_sign_extension(Type result, Type source) {
    switch (result) {
        case Type::I8: return for_integer<SignExtend<8>::Of>(source);
        case Type::I16: return for_integer<SignExtend<16>::Of>(source);
        case Type::I32: return for_integer<SignExtend<32>::Of>(source);
        default: return for_integer<SignExtend<64>::Of>(source);
    }
}

using Pairs = std::map<std::pair<Step::Handler, Step::Handler>, Step::Handler>;

template <class First, Step::Handler... kSeconds>
void add_pairs(Pairs& pairs) {
    ((pairs[{First::run, kSeconds}] = First::template run_before<kSeconds>), ...);
}

template <class... Operations>
void add_all_pairs(Pairs& pairs) {
    (add_pairs<Operations, Operations::run...>(pairs), ...);
}

template <class First, class Second, class... Thirds>
void add_triples(Pairs& pairs) {
    add_pairs<First, Second::template run_before<Thirds::run>...>(pairs);
}

template <class First, class... Operations>
void add_triples_from(Pairs& pairs) {
    (add_triples<First, Operations, Operations...>(pairs), ...);
}

template <class... Operations>
void add_all_triples(Pairs& pairs) {
    (add_triples_from<Operations, Operations...>(pairs), ...);
}

template <unsigned kBits, size_t... kConditions>
void add_branches(Pairs& pairs, std::index_sequence<kConditions...> /*all*/) {
    (add_pairs<typename Compare<static_cast<Condition>(kConditions)>::template Of<kBits>, exit_if>(pairs), ...);
}

Pairs make_pairs() {
    Pairs pairs;
    add_all_pairs<Get<32>, Get<64>, Integer<Op::Add>::Of<32>, Integer<Op::Add>::Of<64>, Integer<Op::And>::Of<64>,
                  Integer<Op::Or>::Of<64>, Integer<Op::Xor>::Of<64>, Integer<Op::Shl>::Of<32>, Integer<Op::Shr>::Of<32>,
                  Integer<Op::Rotr>::Of<32>, Integer<Op::Truncate>::Of<32>>(pairs);
    add_all_triples<Integer<Op::Add>::Of<32>, Integer<Op::And>::Of<64>, Integer<Op::Or>::Of<64>,
                    Integer<Op::Xor>::Of<64>, Integer<Op::Shr>::Of<32>, Integer<Op::Rotr>::Of<32>>(pairs);
    add_branches<8>(pairs, std::make_index_sequence<kConditionCount>());
    add_branches<32>(pairs, std::make_index_sequence<kConditionCount>());
    add_branches<64>(pairs, std::make_index_sequence<kConditionCount>());
    return pairs;
}

}  // namespace

Step::Handler handler_for_pair(Step::Handler first, Step::Handler second) {
    static const Pairs pairs = make_pairs();
    const auto pair = pairs.find({first, second});
    return pair != pairs.end() ? pair->second : nullptr;
}

Step::Handler put_handler_for(Type type) { return for_slot<Put>(type); }

Step::Handler handler_for(const ir::Inst& inst, const ir::Block& block) {
    const Type a = block.insts[inst.a].type;
    switch (inst.op) {
        case Op::DelaySlot: return delay_slot;
        case Op::Get: return for_slot<Get>(inst.type);
        case Op::Tick: return tick;
        case Op::GetFloatStatus: return get_float_status;
        case Op::PutFloatStatus: return put_float_status;
        case Op::Helper: return inst.flags == ir::kUnlessGuessed ? call_helper_unless : call_helper;
        case Op::Count: return inst.detail == 1 ? count<u8> : count<u64>;
        case Op::Load:
        case Op::Probe:
        case Op::Store: return memory_handler_for(inst, block);
        case Op::TrapIf: return trap_if;
        case Op::RestartIf:
        case Op::LeaveIf: return leave_if;
        case Op::ExitIf: return exit_if;
        case Op::Jump: return jump;
        case Op::Call: return call;
        case Op::CallIf: return call_if;
        case Op::Return: return return_to;
        case Op::ReturnSlot: return return_slot;
        case Op::CheckPage: return check_page;
        case Op::Microcode: return call_microcode;
        case Op::Add: return for_integer<Integer<Op::Add>::Of>(a);
        case Op::Sub: return for_integer<Integer<Op::Sub>::Of>(a);
        case Op::And: return Integer<Op::And>::Of<64>::run;
        case Op::Or: return Integer<Op::Or>::Of<64>::run;
        case Op::Xor: return Integer<Op::Xor>::Of<64>::run;
        case Op::Mul: return for_integer<Integer<Op::Mul>::Of>(a);
        case Op::MulHighU: return for_integer<Integer<Op::MulHighU>::Of>(a);
        case Op::MulHighS: return for_integer<Integer<Op::MulHighS>::Of>(a);
        case Op::DivU: return a == Type::I32 ? divide<Op::DivU, 32> : divide<Op::DivU, 64>;
        case Op::DivS: return a == Type::I32 ? divide<Op::DivS, 32> : divide<Op::DivS, 64>;
        case Op::Shl: return for_integer<Integer<Op::Shl>::Of>(a);
        case Op::Shr: return for_integer<Integer<Op::Shr>::Of>(a);
        case Op::Sar: return for_integer<Integer<Op::Sar>::Of>(a);
        case Op::Rotr: return for_integer<Integer<Op::Rotr>::Of>(a);
        case Op::LeadingZeros: return for_integer<Integer<Op::LeadingZeros>::Of>(a);
        case Op::TrailingZeros: return for_integer<Integer<Op::TrailingZeros>::Of>(a);
        case Op::Popcount: return for_integer<Integer<Op::Popcount>::Of>(a);
        case Op::ByteSwap: return for_integer<Integer<Op::ByteSwap>::Of>(a);
        case Op::SignExtend: return for_sign_extension(inst.type, a);
        case Op::Truncate: return for_integer<Integer<Op::Truncate>::Of>(inst.type);
        case Op::Compare: return for_comparison(inst.condition(), a, std::make_index_sequence<kConditionCount>());
        case Op::Select: return select;
        default: return lanes;
    }
}

}  // namespace cpu::interpreter

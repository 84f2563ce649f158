#pragma once

#include <optional>
#include <tuple>

#include "cpu/ir/block.hpp"

namespace cpu::ir {

class Builder;

// A flag of a Helper that only reads and takes no arguments: if a, the result is b and there is no call.
constexpr u8 kUnlessGuessed = 16;

// A flag of a Probe: it never faults, and only asks the host to fetch the place into its caches.
constexpr u8 kPrefetches = 16;

struct Value {
    Builder* builder = nullptr;
    Index index = 0;
    Type type = Type::None;

    explicit operator bool() const { return index != 0; }
    unsigned bits() const { return bits_of(type); }
    std::optional<u64> constant() const;  // of an integer
};

// The second operand of an integer operation: a value, or a number that takes the first operand's type.
struct Operand {
    Value value;
    u64 number = 0;

    Operand(Value from) : value(from) {}
    Operand(u64 from) : number(from) {}
};

// How the instruction being lifted passes control on.
struct Flow {
    enum class Kind : u8 { Next, Jump, Branch, Call, Return };

    Kind kind = Kind::Next;
    Value target;
    Value condition;      // Branch, and optionally Call
    Value stack_pointer;  // Call, Return: as the callee's first instruction sees it
    Value return_slot;
    bool ends_block = false;
};

// A slot that holds an integer which is known while translating.
struct KnownSlot {
    Slot slot;
    u64 value;
};

// What a region's former knows or expects at the start of a block.
struct Outlook {
    std::span<const KnownSlot> slots;
    bool is_certain = false;       // or else those held on one of the ways in
    const State* state = nullptr;  // on one entry to the region
};

// Hears what the finished IR of an instruction may no longer show, and can add IR at that place.
class Listener {
public:
    virtual ~Listener() = default;
    virtual void on_branch() {}  // even one whose condition is known
    virtual void on_comparison(Value /*a*/, Value /*b*/) {}
    virtual void before_early_finish(Value /*condition*/, Address /*next*/) {}
    virtual void before_restart(Value /*condition*/) {}
};

// Appends to a Block, folding constants and forwarding registers as it goes.
//
// `put` takes effect for `get` at once, but reaches State only when the instruction ends. So a lifter may write in the
// manual's order, and the instruction still restarts cleanly after a fault. Two things are up to the lifter, and the
// verifier checks both: no load follows a store, and nothing that can fault follows a helper that writes.
class Builder {
public:
    Builder(Block& block, Type address_type, ByteOrder order);

    Value constant(Type type, u64 value) {
        return emit({.op = Op::Const, .type = type, .imm = value & low_bits(bits_of(type))});
    }
    Value constant(Vector value);
    Value address(Address value) { return constant(address_type_, value); }
    Value boolean(bool value) { return constant(Type::I1, value); }

    Value get(Slot slot);
    void put(Slot slot, Operand value);
    void forget(Slot slot);  // takes effect as `put` does
    Value get_float_status();
    void put_float_status(Value status);  // a change: nothing that can fault may follow
    Value tick();                         // I64
    void put_mode(Value mode);            // I32
    // Arguments are zero-extended, and the result is an I64.
    Value helper(const Helper& helper, Value a = {}, Value b = {}, Value c = {});

    // Likewise. It makes the instruction run alone, and does not see what that has put so far.
    Value microcode(const Microcode& microcode, Value a = {}, Value b = {}, Value c = {});

    // `guess` if it is right, and otherwise what the helper gives.
    Value helper_unless(Value is_right, Value guess, const Helper& helper);
    // What the slot held on one entry to the block, in a block that is worth guessing for.
    std::optional<u32> example_of(Slot slot) const;

    // The target of a computed jump or call, before the instruction's first store. A constant if it can be guessed.
    Value guessed(Value target);

    bool has_host_x87() const { return host_x87_ != nullptr; }
    Value x87(X87Form form, Value operand = {}, u8 flags = 0);  // the operand of a Load or Store is its address

    Value load(Type type, Value address, u8 flags = 0);
    void store(Value address, Value value, u8 flags = 0);
    void probe(Value address, u8 flags = 0);
    void prefetch(Value address);

    void trap_if(Value condition, const TrapInfo& trap, Value address = {});
    void trap(const TrapInfo& trap, Value address = {});
    void leave_if(Value condition);
    // Ends the instruction here, with what it has put so far, if the condition holds.
    void finish_early_if(Value condition, Address next);
    // Likewise, by way of the slow path, which costs less when the condition does not hold.
    void rarely_finish_early_if(Value condition, Address next) {
        block_.alone ? finish_early_if(condition, next) : leave_if(condition);
    }
    void delay_slot(Value destination);

    // These take effect after the rest of the instruction. Without one, control goes to the next instruction.
    void jump(Value target);
    void branch(Value condition, Address target);
    void call(Value target, Value stack_pointer, Value return_slot, Value condition = {});
    void return_to(Value target, Value stack_pointer);
    void note_return_slot(Value slot) { return_slot_ = slot; }
    // The instruction compares these integers, or is one that compilers use for that.
    void note_comparison(Value a, Value b) {
        if (listener_ != nullptr) listener_->on_comparison(a, b);
    }

    // For an Instrument. Each adds one, if the condition holds. A byte goes from 255 to 1.
    void count(u64& counter, Value condition = {});
    void count(u8* bytes, Value index, Value condition = {});

    // Integers; the free functions below read better. Narrow operands of I32 operations are widened as needed.
    Value binary(Op op, Value a, Operand b);
    Value unary(Op op, Value a);
    Value convert(Op op, Type type, Value a);
    Value compare(Condition condition, Value a, Operand b);
    Value select(Value condition, Value if_true, Operand if_false);  // also of vectors
    Value divide(Op op, Value high, Value low, Value divisor);

    Value vector(Op op, Lane lane, Value a, Value b = {}, Value c = {});
    Value vector_from(Value integer);
    Value extract(Lane lane, Value vector, unsigned index);
    Value insert(Lane lane, Value vector, unsigned index, Value integer);
    Value shuffle(Value a, Value b, const std::array<u8, 16>& bytes);
    // `result` matters for FToInt alone.
    Value floating(Op op, Lane lane, FloatForm form, Value a, Value b = {}, Type result = Type::I32);
    Value multiply_add(Lane lane, FloatForm form, Value addend, Value first_factor, Value second_factor);
    Value crypto(CryptoStep step, Value a, Value b, Value c = {});

    // For the block former.
    void set_outlook(const Outlook& outlook);
    void use_host_x87(const Helper& scope) { host_x87_ = &scope; }  // which touches the slots that it takes over
    void expect_target(std::optional<Address> target) { expected_target_ = target; }
    void expect_return(std::optional<Address> address) { expected_return_ = address; }  // of a call in the region
    void set_listener(Listener& listener) { listener_ = &listener; }
    void begin_instruction(Address pc, u8 uncounted = 0);
    Index check_page(PageCheck check) { return emit({.op = Op::CheckPage, .imm = std::bit_cast<u64>(check)}).index; }
    // Writes the registers and the shadow stack; `next` is the address that follows the instruction.
    Flow end_instruction(Address next);
    void exit_if(Value condition, Address target);
    // Likewise after the instruction has ended. It gives what is known at the target.
    std::vector<KnownSlot> branch_if(Value condition, Address target);
    std::vector<KnownSlot> known_slots() const;
    void exit(Value target);
    // For an instruction that reaches outside the window: first call one, and the other once it has ended. It leaves,
    // unless all that it does there is to read once.
    void begin_outside_window();
    void end_outside_window(Flow& flow);
    void trap_if_idle(Address pc);  // once the instruction there has been lifted
    bool stored() const { return stored_; }
    bool is_hot() const { return !block_.alone && !block_.counted; }
    bool alone() const { return block_.alone; }

    const Inst& inst(Value value) const { return block_.insts[value.index]; }

private:
    struct PendingPut {
        Slot slot;
        Index value;   // 0 to forget the slot
        Index before;  // 0 if never read
    };

    // Field by field, since copying a whole Inst that has just been put together stalls the host's store buffer.
    [[gnu::always_inline]] Value emit(const Inst& inst) {
        const auto index = static_cast<Index>(block_.insts.size());
        Inst& added = block_.insts.emplace_back();
        std::tie(added.op, added.type, added.detail, added.flags, added.a, added.b, added.c, added.imm) =
            std::tie(inst.op, inst.type, inst.detail, inst.flags, inst.a, inst.b, inst.c, inst.imm);
        return {this, index, inst.type};
    }
    Value value(Index index) { return {this, index, block_.insts[index].type}; }
    Value resolve(Operand operand, Type type) { return operand.value ? operand.value : constant(type, operand.number); }
    Value simplify(Op op, Value a, Value b);
    Value simplify_conversion(Op op, Type type, Value a);
    Value narrow_binary(Op op, Value a, Value b);
    Inst memory_access(Op op, Value address, u8 flags) const;
    bool is_fresh(Index index) const { return index > instruction_start_; }
    void add_count(const void* place, u8 size, Value index, Value condition);
    void stage_put(Slot slot, Index index);
    void commit_puts();
    void forget_slots(size_t begin, size_t end);
    std::optional<bool> truth_if(Index held, Value condition) const;

    Block& block_;
    Type address_type_;
    u8 order_flag_;
    Outlook outlook_;
    const Helper* host_x87_ = nullptr;
    Listener* listener_ = nullptr;
    std::optional<Address> expected_target_;
    std::optional<Address> expected_return_;
    std::vector<Slot> written_;  // in a hot block, the integer slots that may hold constants or truths
    std::array<Index, kSlotCount> known_{};
    std::vector<PendingPut> pending_;
    Index instruction_start_ = 0;
    Index zero_vector_ = 0;  // there is just one, so that clearing a slot again costs nothing
    Flow flow_;
    Value return_slot_;
    bool stored_ = false;
};

inline std::optional<u64> Value::constant() const {
    const Inst& inst = builder->inst(*this);
    return inst.op == Op::Const && type != Type::V128 ? std::optional(inst.imm) : std::nullopt;
}

inline Value operator+(Value a, Operand b) { return a.builder->binary(Op::Add, a, b); }
inline Value operator-(Value a, Operand b) { return a.builder->binary(Op::Sub, a, b); }
inline Value operator*(Value a, Operand b) { return a.builder->binary(Op::Mul, a, b); }
inline Value operator&(Value a, Operand b) { return a.builder->binary(Op::And, a, b); }
inline Value operator|(Value a, Operand b) { return a.builder->binary(Op::Or, a, b); }
inline Value operator^(Value a, Operand b) { return a.builder->binary(Op::Xor, a, b); }
inline Value operator<<(Value a, Operand b) { return a.builder->binary(Op::Shl, a, b); }
inline Value operator>>(Value a, Operand b) { return a.builder->binary(Op::Shr, a, b); }
inline Value sar(Value a, Operand b) { return a.builder->binary(Op::Sar, a, b); }
inline Value rotr(Value a, Operand b) { return a.builder->binary(Op::Rotr, a, b); }
inline Value operator~(Value a) { return a ^ ~u64{0}; }  // also the negation of an I1
inline Value operator-(Value a) { return a.builder->constant(a.type, 0) - a; }

inline Value eq(Value a, Operand b) { return a.builder->compare(Condition::Eq, a, b); }
inline Value ne(Value a, Operand b) { return a.builder->compare(Condition::Ne, a, b); }
inline Value below(Value a, Operand b) { return a.builder->compare(Condition::LtU, a, b); }
inline Value above(Value a, Operand b) { return a.builder->compare(Condition::GtU, a, b); }
inline Value less(Value a, Operand b) { return a.builder->compare(Condition::LtS, a, b); }
inline Value greater(Value a, Operand b) { return a.builder->compare(Condition::GtS, a, b); }
inline Value is_negative(Value a) { return less(a, 0); }
inline Value any_of(Value a, u64 mask) { return ne(a & mask, 0); }
inline Value select(Value condition, Value a, Operand b) { return condition.builder->select(condition, a, b); }

// Each gives the type asked for, truncating if that is narrower.
inline Value zext(Type type, Value a) { return a.builder->convert(Op::ZeroExtend, type, a); }
inline Value sext(Type type, Value a) { return a.builder->convert(Op::SignExtend, type, a); }
inline Value widen(Type type, Value a) { return a.builder->convert(Op::Widen, type, a); }
inline Value trunc(Type type, Value a) { return a.builder->convert(Op::Truncate, type, a); }

}  // namespace cpu::ir

#include "gdbproto/trace/run.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include "gdbproto/target.hpp"

namespace gdbproto {
namespace {

Word calendar_time() {
    using namespace std::chrono;
    return duration_cast<microseconds>(system_clock::now().time_since_epoch()).count();
}

Word read_word(Target& target, const Description& description, unsigned number) {
    std::array<Byte, sizeof(Word)> buffer{};
    const std::span bytes(buffer.data(), description.registers[number].size);
    target.read_register(number, bytes);
    return description.decode(bytes);
}

}  // namespace

// Fills one frame.
class TraceRun::Collection final : public Collector {
public:
    Collection(TraceRun& run, Target& subject, const Tracepoint& tracepoint, const Moment& moment)
        : target(subject), frame{tracepoint.number, tracepoint.place, moment}, run_(run), tick_(moment.tick) {}

    // As much as can be read. It ends once the frame could fit in no buffer.
    void collect_memory(Range sent, bool is_string) override {
        constexpr Word kLongestBlock = 0xffff;
        std::array<Byte, kLongestBlock> block;
        const auto start = run_.description.address(sent.start);
        for (Word done = 0; start && done < sent.length && frame.cost() <= run_.buffer.capacity;) {
            const std::span wanted(block.data(), std::min(sent.length - done, kLongestBlock));
            if (!run_.description.range({*start, done + wanted.size()})) return;
            ByteView bytes = wanted.first(target.read_memory(*start + done, wanted));
            const auto zero = is_string ? std::ranges::find(bytes, 0) : bytes.end();
            const bool is_last = zero != bytes.end() || bytes.size() < wanted.size();
            if (zero != bytes.end()) bytes = {bytes.begin(), zero + 1};
            if (!bytes.empty()) frame.add_memory(run_.description, sent.start + done, bytes);
            if (is_last) return;
            done += bytes.size();
            if (is_string && done == sent.length) frame.cuts.push_back(*start + done);
        }
    }

    Word* variable(Word number) override {
        TraceVariable* found = run_.find_variable(number);
        if (found != nullptr && found->is_builtin) found->value = tick_;
        return found != nullptr ? &found->value : nullptr;
    }

    void collect_variable(Word number, Word value) override { frame.add_variable(run_.description, number, value); }

    // The pc is the frame's, where the code may be running at another address.
    void collect_registers() {
        std::span<Byte> rest = frame.add_registers(run_.register_size);
        for (unsigned number = 0; number < run_.register_count; ++number) {
            const std::span value = rest.first(run_.description.registers[number].size);
            target.read_register(number, value);
            if (number == run_.pc_register && run_.description.address(run_.description.decode(value)) != frame.pc)
                run_.description.encode(value, frame.pc);
            rest = rest.subspan(value.size());
        }
    }

    void keep_variables() {
        frame.variables.reserve(run_.variables.size());
        for (const TraceVariable& one : run_.variables) frame.variables.push_back(one.is_builtin ? tick_ : one.value);
    }

    Target& target;
    TraceFrame frame;

private:
    TraceRun& run_;
    Word tick_;
};

void TraceRun::reset() {
    tracepoints.clear();
    variables = {{.number = 1, .name = std::string(kBuiltinVariable), .is_builtin = true}};
    read_only.clear();
    definition_size = 0;
    buffer.clear();
    state = State::NotRun;
}

void TraceRun::start(const Description& of, size_t registers) {
    description = of;
    register_count = registers;
    register_size = 0;
    for (size_t number = 0; number < registers; ++number) register_size += of.registers[number].size;
    for (Tracepoint& tracepoint : tracepoints) tracepoint.hits = tracepoint.usage = 0;
    for (TraceVariable& variable : variables) variable.value = variable.initial;
    buffer.clear();
    state = State::Running;
    stop_note.clear();
    start_time = calendar_time();
    stop_time = 0;
}

void TraceRun::stop(State why, Word tracepoint) {
    if (!is_running()) return;
    state = why;
    stopping_tracepoint = tracepoint;
    stop_time = calendar_time();
}

// A bad pointer is a common thing to trace, so it ends only the expression that follows it.
void TraceRun::fail(const Tracepoint& tracepoint, Expression::Failure failure) {
    using enum Expression::Failure;
    if (failure == None || failure == BadAddress || !is_running()) return;
    error = failure == DivisionByZero ? "division by zero"
            : failure == TooLong      ? "an expression takes too many steps"
                                      : "invalid bytecode";
    stop(State::Error, tracepoint.number);
}

bool TraceRun::hit(Tracepoint& tracepoint, Target& target, const Moment& moment) {
    Collection collection(*this, target, tracepoint, moment);
    if (tracepoint.condition) {
        const auto [value, failure] = tracepoint.condition->run(target, &collection);
        fail(tracepoint, failure == Expression::Failure::None && !value ? Expression::Failure::Invalid : failure);
        if (value.value_or(0) == 0) return false;
    }
    ++tracepoint.hits;
    collect(tracepoint, tracepoint.at_hit, collection);
    if (tracepoint.step_count == 0) count_pass(tracepoint);
    return true;
}

void TraceRun::step(Tracepoint& tracepoint, Target& target, const Moment& moment, bool is_last) {
    Collection collection(*this, target, tracepoint, moment);
    collection.frame.pc = description.address(read_word(target, description, pc_register)).value_or(0);
    collect(tracepoint, tracepoint.at_step, collection);
    if (is_last) count_pass(tracepoint);
}

void TraceRun::collect(Tracepoint& tracepoint, const TraceActions& actions, Collection& collection) {
    if (actions.registers) collection.collect_registers();
    for (const auto& [base, range] : actions.memory) {
        const Word start = range.start + (base ? read_word(collection.target, description, *base) : 0);
        collection.collect_memory({start, range.length}, false);
    }
    for (const Expression& expression : actions.expressions)
        fail(tracepoint, expression.run(collection.target, &collection).failure);
    collection.keep_variables();
    const size_t cost = collection.frame.cost();
    collection.frame.blocks.shrink_to_fit();
    if (!buffer.add(std::move(collection.frame))) return stop(State::Full);
    tracepoint.usage += cost;
}

void TraceRun::count_pass(const Tracepoint& tracepoint) {
    if (tracepoint.pass_count != 0 && tracepoint.hits >= tracepoint.pass_count)
        stop(State::PassCount, tracepoint.number);
}

Tracepoint* TraceRun::find(Word number, Address address) {
    const auto found = std::find_if(tracepoints.rbegin(), tracepoints.rend(), [&](const Tracepoint& one) {
        return one.number == number && one.address == address;
    });
    return found == tracepoints.rend() ? nullptr : &*found;
}

TraceVariable* TraceRun::find_variable(Word number) {
    const auto found = std::ranges::find(variables, number, &TraceVariable::number);
    return found == variables.end() ? nullptr : &*found;
}

}  // namespace gdbproto

#include "targets/history/inferior_calls.hpp"

#include <algorithm>
#include <utility>

namespace targets::history {

// The pc is the last.
std::vector<u64> InferiorCalls::general_registers(ThreadId thread) {
    const ThreadId selected = machine_.thread();
    machine_.select_thread(thread);
    const cpu::Architecture& architecture = machine_.architecture();
    std::vector<u64> values;
    for (size_t index = 0; index <= architecture.traits().pc_register; ++index) {
        if (architecture.registers()[index].kind != cpu::RegisterInfo::Kind::Exception)
            values.push_back(architecture.read_integer(machine_.state(), index));
    }
    machine_.select_thread(selected);
    return values;
}

void InferiorCalls::before_write() {
    const Tick now = machine_.now();
    const ThreadId thread = machine_.thread();
    if (std::any_of(writing_.begin(), writing_.end(), [&](const Departure& one) { return one.thread == thread; }))
        return;
    std::erase_if(spans_, [&](const Span& span) { return span.end > now; });
    std::erase_if(open_, [&](const Departure& departure) { return departure.tick >= now; });
    writing_.push_back({now, thread, general_registers(thread)});
}

void InferiorCalls::before_move() {
    for (Departure& written : std::exchange(writing_, {})) {
        if (machine_.scheduler().has_thread(written.thread)) note_written(std::move(written));
    }
}

void InferiorCalls::note_written(Departure written) {
    constexpr size_t kMaxOpen = 64;
    const std::vector<u64> registers = general_registers(written.thread);
    if (registers.back() == written.registers.back()) return;

    const auto origin = std::find_if(open_.rbegin(), open_.rend(), [&](const Departure& departure) {
        return departure.thread == written.thread && departure.registers == registers;
    });
    if (origin != open_.rend()) {
        Span span{origin->tick, written.tick};
        for (; !spans_.empty() && spans_.back().end >= span.start; spans_.pop_back())
            span.start = std::min(span.start, spans_.back().start);
        spans_.push_back(span);
        open_.erase(std::prev(origin.base()), open_.end());
        return;
    }
    if (open_.size() == kMaxOpen) open_.erase(open_.begin());
    open_.push_back(std::move(written));
}

const InferiorCalls::Span* InferiorCalls::containing(Tick tick) const {
    const Span* span = first_after(tick);
    return span != nullptr && span->start <= tick ? span : nullptr;
}

// The first that ends after the tick.
const InferiorCalls::Span* InferiorCalls::first_after(Tick tick) const {
    const auto span =
        std::partition_point(spans_.begin(), spans_.end(), [&](const Span& one) { return one.end <= tick; });
    return span != spans_.end() ? &*span : nullptr;
}

}  // namespace targets::history

#include "stub/coverage/counter.hpp"

#include <algorithm>
#include <limits>
#include <tuple>

namespace stub::coverage {
namespace {

using cpu::Trap;
using cpu::ir::Value;

// An instruction that has faulted will be tried again, if the guest goes on at all.
bool has_run(const cpu::Stop& stop, bool has_supervisor) {
    switch (stop.trap) {
        case Trap::Unmapped:
        case Trap::Protected:
        case Trap::BusError:
        case Trap::Misaligned:
        case Trap::StackSegment:
        case Trap::Entropy:
        case Trap::Exception: return false;
        case Trap::UnusableCoprocessor: return !has_supervisor;
        default: return stop.access != cpu::kExecute;
    }
}

}  // namespace

Counter::Tally& Counter::tally_of(const Key& key) {
    Tally*& first = by_start_[key.start];
    for (Tally* tally = first; tally != nullptr; tally = tally->next) {
        if (tally->key == key) return *tally;
    }
    return *(first = &tallies_.emplace_back(Tally{key, first}));
}

void Counter::attach(targets::Machine& machine, std::shared_ptr<const Bytes> symbols) {
    machine_ = &machine;
    files_.attach(machine, std::move(symbols));
    furthest_ = machine.now();
    latest_trap_.reset();
    machine.core().set_instrument(this);
}

std::vector<Stretch> Counter::stretches() const {
    std::vector<Stretch> all;
    for (const Tally& tally : tallies_) {
        const Key& key = tally.key;
        if (count_of(tally) != 0)
            all.push_back({key.file, {key.start, key.start + key.size}, key.ends_in_branch, count_of(tally)});
    }
    std::sort(all.begin(), all.end(), [](const Stretch& a, const Stretch& b) {
        return std::tie(a.file, a.range.start) < std::tie(b.file, b.range.start);
    });
    return all;
}

const CodeFiles::Mapping& Counter::mapping_at(Address pc) {
    if (!mapping_.range.contains(pc)) mapping_ = files_.find(pc);
    return mapping_;
}

u64 Counter::origin_of(Address pc) {
    const CodeFiles::Mapping& mapping = mapping_at(pc);
    return mapping.bias + mapping.file;
}

std::optional<Counter::Key> Counter::key_of(Address start, Address end, bool ends_in_branch) {
    const CodeFiles::Mapping& mapping = mapping_at(start);
    if (start == end || (for_lines_ && !files()[mapping.file].dwarf)) return std::nullopt;
    return Key{machine_->traits().code_address(start) - mapping.bias, static_cast<u32>(mapping.file),
               static_cast<u16>(end - start), 0, ends_in_branch};
}

void Counter::emit_count(Address end, bool ends_in_branch, Value condition) {
    std::optional<Key> key = key_of(uncounted_.start, end, ends_in_branch);
    if (!key) return;
    if (for_lines_ && ir_->is_hot()) {
        counted_.push_back(*key);
        key->copy = static_cast<u8>(std::ranges::count(counted_, *key) - 1);
    }
    Tally& tally = tally_of(*key);
    if (for_lines_ || count_of(tally) == 0) ir_->count(tally.count, condition);
}

void Counter::end_stretch(bool ends_in_branch) {
    if (uncounted_.size() != 0) emit_count(uncounted_.end, ends_in_branch);
    uncounted_ = {};
}

void Counter::begin_block(cpu::ir::Builder& ir) {
    ir_ = &ir;
    uncounted_ = {};
    counted_.clear();
}

u8 Counter::begin_instruction(Address pc) {
    const bool goes_on = uncounted_.size() != 0 && uncounted_.end == pc &&
                         uncounted_.size() <= std::numeric_limits<u8>::max() &&
                         origin_of(uncounted_.start) == origin_of(pc);
    if (!goes_on) {
        end_stretch(false);
        uncounted_ = {pc, pc};
    }
    is_branch_ = false;
    return key_of(uncounted_.start, pc, false) ? static_cast<u8>(uncounted_.size()) : 0;
}

// A MIPS branch that finishes early has not run its delay slot.
void Counter::before_early_finish(Value condition, Address next) {
    emit_count(machine_->architecture().delay_slot(machine_->memory(), uncounted_.end).value_or(next), true, condition);
}

void Counter::before_restart(Value condition) { emit_count(uncounted_.end, false, condition); }

void Counter::end_instruction(Address next, const cpu::ir::Flow& flow) {
    uncounted_.end = next;
    if (is_branch_ || flow.kind != cpu::ir::Flow::Kind::Next) end_stretch(true);
}

void Counter::note_uncounted(Address start, Address end) {
    if (const auto key = key_of(start, end, false)) ++tally_of(*key).count;
}

// A debugger may have one tick trap several times.
void Counter::note_trap(const cpu::Stop& stop, Address start, Address end) {
    if (is_replay_ || !has_run(stop, machine_->core().supervisor() != nullptr)) return;
    const auto key = key_of(start, end, true);
    if (key && std::exchange(latest_trap_, machine_->now()) != machine_->now()) ++tally_of(*key).count;
}

// The same code runs in a replay or a trial, so what it counts there is taken back afterwards.
Tick Counter::before_run(Tick limit) {
    mapping_ = {};
    const bool is_trial = machine_->is_on_trial;
    if (!is_trial) furthest_ = std::min(furthest_, machine_->journal().frontier());  // a new future has begun
    const bool is_past = machine_->now() < furthest_;
    if (is_replay_ != (is_trial || is_past)) {
        is_replay_ = !is_replay_;
        for (Tally& tally : tallies_)
            is_replay_ ? tally.before_replay = tally.count : tally.count = tally.before_replay;
    }
    return is_past && !is_trial ? std::min(limit, furthest_) : limit;
}

void Counter::after_run() {
    if (!is_replay_) furthest_ = machine_->now();
}

}  // namespace stub::coverage

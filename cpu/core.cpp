#include "cpu/core.hpp"

#include <limits>
#include <stdexcept>

#include "cpu/digest.hpp"
#include "cpu/dispatcher_pool.hpp"
#include "cpu/instrument.hpp"
#include "cpu/memory/shared_memory.hpp"

namespace cpu {

Core::Core(const Architecture& architecture, EngineKind engine)
    : engine_(engine),
      state_(architecture.initial_state()),
      shared_memory_(std::make_unique<SharedMemory>(recorder_)),
      backplane_{recorder_, *shared_memory_},
      dispatchers_(std::make_unique<DispatcherPool>(state_, calls_)) {
    const bool is_privileged = architecture.traits().model.has(kPrivileged);
    make_space(1, architecture, is_privileged ? WindowLayout::Physical : WindowLayout::Linear);
    enter(1);
    if (is_privileged) supervisor_ = architecture.make_supervisor(state_, memory(), calls_);
    dispatchers_->set_supervisor(supervisor_.get());
}

// Children mostly have the higher ids, and need no copies of what they have borrowed if they go first.
Core::~Core() {
    recorder_.stop();
    // A supervisor must go after the blocks, and before the memory.
    if (supervisor_) space_->drop_blocks();
    dispatchers_->clear();
    supervisor_.reset();
    while (!spaces_.empty()) spaces_.erase(std::prev(spaces_.end()));
}

void Core::attach(Bus& bus, Pager& pager) {
    backplane_.bus = &bus;
    backplane_.pager = &pager;
}

Stop Core::run(Tick limit, const Probes& probes) {
    const Tick start = state_.tick;
    clear_up(pause_.near != Pause().near && limit > start + 1);
    if (is_clearing_up()) return {};
    const Stop stop = space_->run(instrument_ != nullptr ? instrument_->before_run(limit) : limit, probes, pause_);
    if (instrument_ != nullptr) instrument_->after_run();
    if (memory().address_bits() == 64 && !supervisor_) note_ticks(state_.tick - start);
    return stop;
}

Stop Core::step(const Probes& probes) {
    if (instrument_ != nullptr) instrument_->before_run(state_.tick + 1);
    const Stop stop = space_->step(probes);
    if (instrument_ != nullptr) instrument_->after_run();
    return stop;
}

void Core::set_instrument(Instrument* instrument) {
    instrument_ = instrument;
    dispatchers_->set_instrument(instrument);
}

void Core::make_space(SpaceId id, const Architecture& architecture, WindowLayout best) {
    clear_up(false);
    auto made = std::make_unique<Space>(id, architecture, engine_, *dispatchers_, backplane_, best);
    spaces_[id] = std::move(made);
    recent_ticks_.erase(id);
}

SpaceId Core::free_id() const {
    if (spaces_.size() == std::numeric_limits<SpaceId>::max()) throw std::length_error("too many address spaces");
    SpaceId id = 1;
    for (auto taken = spaces_.begin(); taken != spaces_.end() && taken->first == id; ++taken) ++id;
    return id;
}

SpaceId Core::add_space(const Architecture& architecture) {
    const SpaceId id = free_id();
    if (architecture.traits().address_bits == 64) give_up_linear_window();
    make_space(id, architecture);
    return id;
}

// With the parent's kind of window, the child can run its blocks.
std::optional<SpaceId> Core::fork_space() {
    const SpaceId id = free_id();
    give_up_linear_window();
    make_space(id, architecture(), memory().window_layout());
    if (space(id).copy_from(*space_)) return id;
    remove_space(id);
    return std::nullopt;
}

void Core::remove_space(SpaceId id) {
    clear_up(false);
    removed_ = std::move(spaces_.extract(id).mapped());
    backplane_.shared.detach(removed_->memory());
    clear_up(true);
}

void Core::clear_up(bool may_pause) {
    while (removed_) {
        if (removed_->memory().clear_up_part()) removed_.reset();
        if (may_pause) return;
    }
}

u64 Core::touched_bytes() const {
    u64 total = shared_memory_->tracker().granules().size() * kGranuleSize + recorder_.other_loan_bytes();
    for (const auto& [id, space] : spaces_) total += space->memory().own_bytes();
    return total;
}

Core::Snapshot Core::snapshot() const {
    Snapshot snapshot{state_, calls_, space_id()};
    for (const auto& [id, space] : spaces_) snapshot.layouts.emplace(id, space->layout());
    if (supervisor_) snapshot.supervisor = supervisor_->snapshot();
    return snapshot;
}

void Core::restore(const Snapshot& snapshot, std::span<const UndoLog* const> newest_first) {
    clear_up(false);
    std::erase_if(spaces_, [&](const auto& entry) {
        const auto old = snapshot.layouts.find(entry.first);
        return old == snapshot.layouts.end() || old->second.architecture != &entry.second->architecture();
    });
    for (const auto& [id, layout] : snapshot.layouts) {
        if (!spaces_.contains(id)) make_space(id, *layout.architecture);
        space(id).restore(layout);
    }
    recorder_.rewind(newest_first);
    enter(snapshot.space);
    state_ = snapshot.state;
    calls_ = snapshot.calls;
    if (supervisor_) supervisor_->restore(snapshot.supervisor);
}

void Core::add_to(Digest& digest) const {
    for (const auto& [id, space] : spaces_) {
        digest.add(id, space->architecture().traits().name, space->intercepts());
        space->memory().add_to(digest);
    }
    if (supervisor_) digest.add(supervisor_->alarm(), supervisor_->save());
}

void add_thread_to(Digest& digest, const Architecture& architecture, State state, const CallStack& calls) {
    architecture.normalize(state);
    digest.add(state.pc, state.tick, state.mode, state.float_status, state.storage);
    for (const CallFrame& frame : calls.live_frames(architecture.stack_pointer(state)))
        digest.add(frame.entry, frame.return_address, frame.stack_pointer, frame.return_slot);
}

}  // namespace cpu

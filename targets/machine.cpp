#include "targets/machine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "targets/pause.hpp"

namespace targets {
namespace {

using Kind = Event::Kind;

// A run that keeps its environment busy pauses after this long, however few ticks that is.
constexpr HostTime kLongestRun = 2'000'000;
// Or once it has logged this much, so that history can keep to its cap.
constexpr u64 kMostLogged = 128 << 10;
// Linux puts nothing here unless asked, on any of the CPUs.
constexpr Address kTransientStart = 0x3800'0000;
constexpr Address kTransientEnd = 0x4000'0000;

bool catches(const Observer& observer, int number) {
    return observer.all_syscalls ||
           std::find(observer.syscalls.begin(), observer.syscalls.end(), number) != observer.syscalls.end();
}

// A debugger reuses its own memory, and a replay must find there the code and data that the guest ran with.
void record_transient_memory(Machine& machine) {
    const cpu::Regions& regions = machine.memory().regions();
    for (auto place = regions.lower_bound(kTransientStart); place != regions.end() && place->first < kTransientEnd;
         ++place) {
        if (place->second.kind != cpu::Region::Kind::Transient) continue;
        const Address start = place->first;
        Bytes contents(place->second.size());
        const size_t size = machine.memory().peek(start, contents);
        const Bytes used(contents.begin(),
                         std::find_if(contents.rbegin(), contents.rend(), [](u8 byte) { return byte != 0; }).base());
        const auto restore = [start, size, used](Machine& replaying) {
            replaying.memory().zero(start, size);
            replaying.memory().poke(start, used);
        };
        machine.journal().record({.apply = restore, .size = used.size()});
    }
}

}  // namespace

Machine::Machine(const cpu::Architecture& architecture, cpu::EngineKind engine)
    : core_(architecture, engine), journal_(core_.state().tick) {
    memory().attach(*this);
}

Event Machine::run(Tick limit, const Observer& observer) {
    observer_ = &observer;
    const HostTime start = host_now();
    const u64 log_limit = journal_.bytes() + kMostLogged;
    while (!exit_) {
        replay_interventions(limit);
        if (exit_) break;
        if (now() >= limit) return {};
        fire_due_timers();
        std::optional<Event> event = advance(limit, observer);
        if (event && event->is_exit()) exit_ = event;
        journal_.check_progress();
        if (!event && (journal_.bytes() > log_limit || host_now() - start > kLongestRun)) event.emplace();
        if (event) {
            if (event->kind != Kind::Signal) replay_interventions(now());
            return *event;
        }
    }
    return *exit_;
}

void Machine::replay_interventions(Tick limit) {
    while (const Journal::Intervention* intervention = journal_.next_intervention()) {
        if (!journal_.is_due(*intervention) || (intervention->takes_tick && now() >= limit)) return;
        journal_.pass_intervention();
        intervention->apply(*this);
    }
}

void Machine::fire_due_timers() {
    const auto due = environment_->next_timer();
    if (!due || journal_.replaying()) return;
    const HostTime time = host_now();
    if (time < *due) return;
    const auto fire = [time](Machine& machine) { machine.environment_->fire_timers(machine, time); };
    journal_.record({.apply = fire});
    fire(*this);
}

std::optional<Event> Machine::advance(Tick limit, const Observer& observer) {
    if (chosen_signal_ || environment_->pending_signal()) return settle_signal(observer);

    Tick bound = limit;
    if (journal_.frontier() > now()) bound = std::min(bound, journal_.frontier());
    if (const auto* intervention = journal_.next_intervention())
        bound = std::min(bound, std::max(intervention->tick, now() + 1));
    const cpu::Stop stop = core_.run(bound, observer.probes);
    if (stop.kind == cpu::Stop::Kind::Limit && now() < bound) return Event{};
    return event_for(stop, observer);
}

std::optional<Event> Machine::event_for(const cpu::Stop& stop, const Observer& observer) {
    switch (stop.kind) {
        case cpu::Stop::Kind::Limit: return std::nullopt;
        case cpu::Stop::Kind::Breakpoint: return Event{.kind = Kind::Breakpoint};
        case cpu::Stop::Kind::Watch:
            return Event{.kind = Kind::Watch, .watch = stop.watch, .access_is_done = traits().watch_stops_after};
        case cpu::Stop::Kind::BadReturn: return Event{.kind = Kind::BadReturn};
        default: return serve(stop, observer);
    }
}

std::optional<Event> Machine::run_intercepted() { return event_for(core_.step(observer_->probes), *observer_); }

std::optional<Event> Machine::serve(const cpu::Stop& stop, const Observer& observer) {
    const Tick tick = now();
    const auto number =
        observer.all_syscalls || !observer.syscalls.empty() ? environment_->syscall_number(*this, stop) : std::nullopt;
    const bool caught = number && catches(observer, *number);
    if (caught && std::exchange(entry_reported_, tick) != tick)
        return Event{.kind = Kind::SyscallEntry, .number = *number};

    if (stop.kind == cpu::Stop::Kind::Trap) architecture().note_trap(state(), stop);
    memory().take_watch_hit();
    std::optional<Event> event = environment_->handle(*this, stop);
    const auto hit = memory().take_watch_hit();

    if (now() == tick) {
        // A mark, so that what a debugger does next is replayed after this attempt and not before it.
        const bool was_recorded = journal_.peek(Question::Stall) != nullptr;
        if (was_recorded || !journal_.replaying()) journal_.ask(Question::Stall, [] { return Answer{}; });
        if (event && event->kind == Kind::Blocked && !is_pause(*event)) {
            if (journal_.replaying()) return std::nullopt;
            if (const auto timer = environment_->next_timer())
                event->wait.deadline = std::min(*timer, event->wait.deadline.value_or(*timer));
        }
        return event;
    }
    if (event) return event;
    if (hit) return Event{.kind = Kind::Watch, .watch = *hit};
    if (caught) return Event{.kind = Kind::SyscallReturn, .number = *number};
    return std::nullopt;
}

std::optional<Event> Machine::settle_signal(const Observer& observer) {
    const std::optional<Event> pending = environment_->pending_signal();
    if (!chosen_signal_ && observer.signals[pending->number]) {
        signal_reported_ = true;
        return pending;
    }
    const Answer* recorded = journal_.peek(Question::Delivery);
    int signal = recorded != nullptr ? static_cast<int>(recorded->value) : pending ? pending->number : 0;
    if (chosen_signal_ && (!pending || *chosen_signal_ != signal) && journal_.replaying()) {
        if (before_intervention) before_intervention();
        leave_past();
    }
    signal = std::exchange(chosen_signal_, std::nullopt).value_or(signal);
    signal_reported_ = false;

    if (pending) {
        journal_.ask(Question::Delivery, [signal] { return Answer{signal}; });
    } else {
        const auto inject = [signal](Machine& machine) {
            const auto event = machine.environment_->deliver(machine, signal);
            if (event && event->is_exit()) machine.exit_ = event;
        };
        journal_.record({.apply = inject, .takes_tick = true});
    }
    memory().set_watches(observer.probes.watches);
    memory().take_watch_hit();
    std::optional<Event> event = environment_->deliver(*this, signal);
    if (const auto hit = memory().take_watch_hit(); hit && !event) event = Event{.kind = Kind::Watch, .watch = *hit};
    return event;
}

void Machine::resume_with(int signal) {
    if (journal_.recording() && !journal_.replaying()) record_transient_memory(*this);
    if (signal != 0 || (signal_reported_ && environment_->pending_signal())) chosen_signal_ = signal;
}

void Machine::leave_past() {
    if (!journal_.replaying()) return;
    const Tick discarded = journal_.frontier() - now();
    journal_.discard_future();
    if (discarded > 0) {
        notify(
            fmt::format("a new future starts at tick {}; the {} ticks recorded after it are gone", now(), discarded));
    }
}

void Machine::intervene(std::function<void(Machine&)> apply, size_t size) {
    if (before_intervention) before_intervention();
    leave_past();
    journal_.record({.apply = apply, .size = size});
    apply(*this);
}

void Machine::raise(int signal) {
    intervene([signal](Machine& machine) { machine.environment_->raise(machine, signal); });
}

void Machine::write_register(size_t index, u128 value) {
    cpu::State before = state();
    architecture().normalize(before);
    cpu::State after = before;
    architecture().write_register(after, index, value);
    architecture().normalize(after);
    if (after == before) return;
    intervene(
        [index, value](Machine& machine) { machine.architecture().write_register(machine.state(), index, value); });
}

bool Machine::write_memory(Address start, ByteView bytes) {
    if (memory().accessible(start, bytes.size(), cpu::kNoAccess) != bytes.size()) return false;
    Bytes old(bytes.size());
    memory().peek(start, old);
    if (std::equal(old.begin(), old.end(), bytes.begin())) return true;
    if (memory().find(start)->kind == cpu::Region::Kind::Transient) return memory().poke(start, bytes);
    intervene(
        [start, copy = Bytes(bytes.begin(), bytes.end())](Machine& machine) { machine.memory().poke(start, copy); },
        bytes.size());
    return true;
}

std::optional<Address> Machine::allocate_transient(u64 size, cpu::Access access) {
    if (size == 0 || size > kTransientEnd - kTransientStart) return std::nullopt;
    size = cpu::align_up(size, cpu::kGranuleSize);
    const auto start = memory().find_free_up(size, kTransientStart, kTransientEnd, cpu::kGranuleSize);
    if (!start) return std::nullopt;
    const cpu::Region region{.start = *start,
                             .end = *start + size,
                             .access = access,
                             .name = "[debugger]",
                             .kind = cpu::Region::Kind::Transient};
    return memory().map(region) ? start : std::nullopt;
}

bool Machine::free_transient(Address start) {
    const cpu::Region* region = memory().find(start);
    if (region == nullptr || region->kind != cpu::Region::Kind::Transient || region->start != start) return false;
    // History may hold a call of code there, and needs it to replay that.
    if (!journal_.recording()) memory().unmap(start, region->size());
    return true;
}

void Machine::notify(const std::string& line) {
    if (on_notice && !journal_.replaying()) on_notice(line);
}

Machine::Snapshot Machine::snapshot() const {
    return {state(), core_.calls(), memory().regions(), core_.intercepts(), environment_->clone(), journal_.position(),
            exit_};
}

void Machine::restore(const Snapshot& snapshot, std::span<const cpu::UndoLog* const> newest_first) {
    journal_.rewind(snapshot.position);
    memory().rewind(snapshot.regions, newest_first);
    state() = snapshot.state;
    core_.calls() = snapshot.calls;
    core_.intercepts() = snapshot.intercepts;
    environment_ = snapshot.environment->clone();
    exit_ = snapshot.exit;
    signal_reported_ = false;
    chosen_signal_.reset();
    entry_reported_.reset();
}

std::optional<u64> Machine::read_device(Address address, unsigned size) {
    return environment_->read_device(*this, address, size);
}

bool Machine::write_device(Address address, unsigned size, u64 value) {
    return environment_->write_device(*this, address, size, value);
}

u8 Machine::peek_device(Address address) const { return environment_->peek_device(*this, address); }

}  // namespace targets

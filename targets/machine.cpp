#include "targets/machine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "cpu/digest.hpp"
#include "cpu/memory/shared_memory.hpp"
#include "targets/encoding.hpp"
#include "targets/pause.hpp"
#include "targets/repeatable_source.hpp"

namespace targets {
namespace {

using Kind = Event::Kind;

// A run that keeps its environment busy pauses after this long, however few ticks that is.
constexpr HostTime kLongestRun = 2'000'000;
// Or once it has logged this much, so that history can keep to its cap.
constexpr u64 kMostLogged = 128 << 10;
// While some threads run, the host is asked this often about the descriptors that others wait for.
constexpr HostTime kPollInterval = 200'000;

bool catches(const Observer& observer, int number) {
    return observer.all_syscalls ||
           std::find(observer.syscalls.begin(), observer.syscalls.end(), number) != observer.syscalls.end();
}

std::optional<HostTime> earliest(std::optional<HostTime> one, std::optional<HostTime> other) {
    return one && other ? std::min(one, other) : one ? one : other;
}

// Tells when a run has lasted long enough. Reading the clock is a good part of a quick system call, so while turns
// are that quick it is read at every fourth.
class RunTimer {
public:
    explicit RunTimer(HostTime start) : start_(start), latest_(start) {}

    bool is_over() {
        constexpr HostTime kQuick = 4000;
        if (skips_-- > 0) return false;
        const HostTime before = std::exchange(latest_, host_now());
        const bool is_late = latest_ - start_ > kLongestRun;
        skips_ = !is_late && latest_ - before < kQuick ? 3 : 0;
        return is_late;
    }

private:
    HostTime start_;
    HostTime latest_;
    int skips_ = 0;
};

}  // namespace

Machine::Machine(const cpu::Architecture& architecture, cpu::EngineKind engine, const Repeatability& repeatability)
    : core_(architecture, engine),
      journal_(core_.state().tick),
      write_back_(core_.shared_memory(),
                  [this](cpu::FileId file, u64 offset, ByteView bytes) { write_pages(file, offset, bytes); }) {
    core_.attach(*this, *this);
    if (repeatability.is_chaotic) scheduler_.use_chaos(repeatability.seed.value_or(0));
    if (repeatability.seed || repeatability.counts_ticks) {
        source_ = std::make_unique<RepeatableSource>(state().tick, repeatability);
        journal_.set_source(*source_);
    }
    if (repeatability.prepare_journal) repeatability.prepare_journal(journal_);
}

Machine::~Machine() = default;

void Machine::set_environment(std::unique_ptr<Environment> environment) {
    environment_ = std::move(environment);
    scheduler_.rename_thread(environment_->pid());
}

Event Machine::run(Tick limit, const Observer& observer, Reported& reported) {
    select_thread(scheduler_.running());
    reported_ = &reported;
    Event event = run_events(limit, observer, reported);
    event.kind == Kind::Paused || is_pause(event) ? write_back_.flush_if_affordable() : write_back_.flush();
    return event;
}

// The way to a system call is flattened, here and further down. The host's CPU forgets its return addresses in the
// host's kernel, so each frame above a call to that costs a misprediction.
[[gnu::flatten]] Event Machine::run_events(Tick limit, const Observer& observer, Reported& reported) {
    const HostTime start = host_now();
    RunTimer timer(start);
    const u64 log_limit = journal_.bytes() + kMostLogged;
    while (!exit_) {
        replay_changes(limit);
        if (exit_) break;
        if (now() >= limit || journal_.is_at_end_of_playback()) return {};
        if (!journal_.replaying() && start >= next_memory_check_) keep_within_memory(start);
        if (!journal_.replaying()) take_outside_changes(observer);
        if (note_new_code()) return {};
        observer_ = observer.focus ? &observer.focus(*this) : &observer;
        const ThreadId running = thread();
        std::optional<Event> event = advance(limit, *observer_, reported);
        if (note_new_code() && !event) event.emplace();
        if (!event && observer.switches && thread() != running) event = Event{.kind = Kind::Switched};
        if (event && event->is_exit()) exit_ = event;
        if (exit_ && !is_on_trial && !journal_.replaying()) environment_->hang_up();
        journal_.check_progress();
        if (!event && (journal_.bytes() > log_limit || timer.is_over())) {
            // One more tick first, since this one may be half done, and a checkpoint can follow.
            if (limit <= now() + 1) event.emplace();
            limit = std::min(limit, now() + 1);
        }
        if (event) {
            if (event->kind != Kind::Signal) replay_changes(now());
            return *event;
        }
    }
    return *exit_;
}

void Machine::replay_changes(Tick limit) {
    while (const Change* change = journal_.due_change()) {
        if (change->kind == Change::Kind::Injection && now() >= limit) return;
        journal_.pass_change();
        apply(*change);
    }
}

void Machine::take_outside_changes(const Observer& observer) {
    if (observer.held != scheduler_.held()) {
        Change hold{Change::Kind::Hold, 0, Bytes(observer.held.size() * sizeof(u32))};
        for (size_t i = 0; i < observer.held.size(); ++i)
            cpu::encode_integer(std::span(hold.data).subspan(4 * i, 4), ByteOrder::Little, observer.held[i]);
        make(hold);
    }
    look_for_traffic();
    const auto timer = environment_->next_timer(false);
    if (!timer && !scheduler_.next_deadline() && !scheduler_.waits_for_descriptors()) return;
    const HostTime time = journal_.source().time(CLOCK_MONOTONIC);
    if (timer && *timer <= time) make({Change::Kind::Timers, time});
    const bool is_idle = !scheduler_.can_run() && scheduler_.next_switch() > now();
    wake_for_host(time, scheduler_.waits_for_descriptors() && (is_idle || host_now() >= next_poll_));
}

// How much the guest has touched depends on the engine and on the host, so the verdict is a change like any other.
[[gnu::noinline]] void Machine::keep_within_memory(HostTime time) {
    constexpr HostTime kInterval = 20'000'000;
    if (std::exchange(next_memory_check_, time + kInterval) == 0) return;
    const auto victim = environment_->choose_memory_victim(*this);
    if (!victim) return;
    make({.kind = Change::Kind::Signal, .value = victim->second, .thread = victim->first});
    next_memory_check_ = time + 1;  // at the next run, since one may not be enough
}

void Machine::look_for_traffic() {
    if (is_on_trial || !environment_->network_descriptor()) return;
    const HostTime time = host_now();
    const bool polls = time >= next_network_poll_;
    if (polls) next_network_poll_ = time + kPollInterval;
    if (environment_->has_traffic(polls)) make({Change::Kind::Traffic});
}

[[gnu::noinline]] void Machine::wake_for_host(HostTime time, bool polls) {
    for (const ThreadId id : scheduler_.due_threads(time)) make({.kind = Change::Kind::Wake, .thread = id});
    if (!polls) return;
    next_poll_ = host_now() + kPollInterval;
    for (const ThreadId id : scheduler_.threads_with_ready_descriptors())
        make({.kind = Change::Kind::Wake, .thread = id});
}

// A debugger may deliver a signal to a thread that it then holds.
bool Machine::has_signal_to_settle(const Reported& reported) const {
    if (reported.chosen_signal) return true;
    return (scheduler_.can_run() || journal_.peek(Question::Delivery)) && environment_->pending_signal();
}

[[gnu::noinline]] void Machine::switch_threads(Reported& reported) {
    scheduler_.switch_threads(core_);
    environment_->select_thread(thread());
    reported.signal = false;
}

// A replay stops where the recording ends, and where it has a change to make. If time follows ticks, a live run stops
// where something is due.
Tick Machine::bound_for(Tick limit) const {
    Tick bound = std::min(limit, scheduler_.next_switch());
    if (journal_.frontier() > now()) bound = std::min(bound, journal_.frontier());
    if (const auto tick = journal_.next_change_tick()) bound = std::min(bound, std::max(*tick, now() + 1));
    if (!source_ || journal_.replaying()) return bound;
    const auto due = earliest(environment_->next_timer(false), scheduler_.next_deadline());
    return due ? std::min(bound, std::max(journal_.source().tick_of(*due), now() + 1)) : bound;
}

// Does one thing: delivers a signal, switches threads, waits, or serves the running thread's next stop.
std::optional<Event> Machine::advance(Tick limit, const Observer& observer, Reported& reported) {
    const bool has_signal = has_signal_to_settle(reported);
    if (observer.each_tick && (has_signal || (scheduler_.can_run() && now() < scheduler_.next_switch())))
        return Event{.kind = Kind::Breakpoint};
    if (has_signal) return settle_signal(observer, reported);
    if (now() >= scheduler_.next_switch()) {
        switch_threads(reported);
        return std::nullopt;
    }
    if (!scheduler_.can_run()) return idle();
    if (const auto unfinished = environment_->unfinished_stop(*this)) {
        memory().set_watches(observer.probes.watches);
        return serve(*unfinished, true, observer, reported);
    }
    return run_core(limit, observer, reported);
}

std::optional<Event> Machine::run_core(Tick limit, const Observer& observer, Reported& reported) {
    const Tick look = devices() ? cpu::align_up(now() + 1, Environment::kTicksBetweenLooks) : ~Tick{0};
    const Tick bound = std::min(bound_for(limit), look);
    const cpu::Stop stop = core_.run(bound, observer.probes);
    if (core_.supervisor() != nullptr && now() >= core_.supervisor()->alarm()) {
        if (std::optional<Event> event = devices()->catch_up(*this)) return event;
    }
    if (stop.kind != cpu::Stop::Kind::Limit) return event_for(stop, observer, reported);
    if (now() < bound) return Event{};
    return now() == look ? environment_->look_for_spin(*this) : std::nullopt;
}

// True if there is some. The run then pauses, so that a debugger can place its breakpoints there.
bool Machine::note_new_code() {
    if (core_.known_code().contains(state().pc)) return false;
    environment_->note_code(*this);
    return core_.known_code().contains(state().pc);
}

// No thread can run. A replay gets here only if it has diverged, since the journal has what ended the wait.
[[gnu::noinline]] std::optional<Event> Machine::idle() {
    if (!journal_.replaying()) return event_for(scheduler_.whole_wait());
    journal_.ask(Question::Stall, [] { return Answer{}; });
    return std::nullopt;
}

Event Machine::event_for(Wait wait) {
    wait.deadline = earliest(wait.deadline, environment_->next_timer(true));
    if (wait.can_deadlock && !wait.is_for_host()) return {.kind = Kind::Deadlock};
    if (const auto network = environment_->network_descriptor(); network && !is_on_trial) {
        wait.readable.push_back(*network);
        next_network_poll_ = 0;
    }
    if (wait.deadline) wait.deadline = journal_.source().host_time_of(*wait.deadline, !wait.readable.empty());
    return {.kind = Kind::Blocked, .wait = std::move(wait)};
}

// The access is allowed, but its page has yet to be read from its file.
bool Machine::is_page_fault(const cpu::Stop& stop) const {
    return stop.is(cpu::Trap::Protected) && memory().accessible(stop.address, 1, stop.access) == 1 &&
           memory().present(stop.address, 1) == 0;
}

std::optional<Event> Machine::event_for(const cpu::Stop& stop, const Observer& observer, Reported& reported) {
    switch (stop.kind) {
        case cpu::Stop::Kind::Limit: return std::nullopt;
        case cpu::Stop::Kind::Breakpoint: return Event{.kind = Kind::Breakpoint};
        case cpu::Stop::Kind::Watch:
            return Event{.kind = Kind::Watch, .watch = stop.watch, .access_is_done = traits().watch_stops_after};
        case cpu::Stop::Kind::BadReturn: return Event{.kind = Kind::BadReturn};
        default: break;
    }
    if (DeviceBus* bus = devices()) {
        if (stop.kind == cpu::Stop::Kind::DeviceWait && bus->wanted_rehearsal()) return Event{};
        if (stop.kind == cpu::Stop::Kind::Trap && bus->provide(*this, stop)) return std::nullopt;
    }
    if (stop.is(cpu::Trap::Entropy)) {
        architecture().give_entropy(state(), cpu::decode_integer(journal_.random(sizeof(u64)), ByteOrder::Little));
        return event_for(core_.step(observer.probes), observer, reported);
    }
    if (!is_page_fault(stop)) return serve(stop, false, observer, reported);
    if (memory().page_in(stop.address, 1)) return std::nullopt;
    cpu::Stop past_end = stop;
    past_end.trap = cpu::Trap::BusError;
    return serve(past_end, false, observer, reported);
}

std::optional<Event> Machine::run_intercepted() {
    return event_for(core_.step(observer_->probes), *observer_, *reported_);
}

std::optional<Event> Machine::serve(const cpu::Stop& stop, bool is_retry, const Observer& observer,
                                    Reported& reported) {
    const Tick tick = now();
    const auto number =
        observer.all_syscalls || !observer.syscalls.empty() ? environment_->syscall_number(*this, stop) : std::nullopt;
    const bool caught = number && catches(observer, *number);
    if (caught && !is_retry && std::exchange(reported.syscall_entry, tick) != tick)
        return Event{.kind = Kind::SyscallEntry, .number = *number};

    write_back_.flush_if_affordable();  // before the guest can tell anyone that it has stored something
    if (stop.kind == cpu::Stop::Kind::Trap) architecture().note_trap(state(), stop);
    memory().watches().take_hit();
    const ThreadId caller = thread();
    Interceptor* interceptor = hooks();
    std::optional<Event> event = interceptor ? interceptor->handle(*this, stop) : environment_->handle(*this, stop);
    const auto hit = memory().watches().take_hit();

    if (now() == tick) return note_stall(std::move(event), reported);
    if (stop.kind == cpu::Stop::Kind::Trap && scheduler_.running() == caller) scheduler_.charge_call(now());
    if (event && (observer.lifetimes || !event->is_of_lifetime())) return event;
    if (thread() != caller) return std::nullopt;
    if (hit) return Event{.kind = Kind::Watch, .watch = *hit};
    if (caught) return Event{.kind = Kind::SyscallReturn, .number = *number};
    return std::nullopt;
}

// The instruction was tried and did not finish. Unless another thread takes over, that leaves a mark in the journal, so
// that what a debugger does next is replayed after this try and not before it. A replay does not wait: the journal has
// what came of the waiting. A machine's only thread does not sleep, but tries again each time that it is run.
[[gnu::noinline]] std::optional<Event> Machine::note_stall(std::optional<Event> event, Reported& reported) {
    const bool waits = event && event->kind == Kind::Blocked && !is_pause(*event);
    const bool sleeps = waits && scheduler_.thread_count() > 1;
    if (sleeps) scheduler_.sleep(std::move(event->wait));
    if (sleeps && now() >= scheduler_.next_switch()) {
        switch_threads(reported);
        return std::nullopt;
    }
    const bool was_recorded = journal_.peek(Question::Stall).has_value();
    if (was_recorded || !journal_.replaying()) journal_.ask(Question::Stall, [] { return Answer{}; });
    if (!waits) return event;
    if (sleeps || journal_.replaying()) return std::nullopt;
    return event_for(std::move(event->wait));
}

// What is delivered unless the debugger chooses otherwise: in a replay, what was delivered then.
int Machine::recorded_or_pending_signal() const {
    if (const auto recorded = journal_.peek(Question::Delivery)) {
        require_sound(*recorded >= 0 && *recorded < kSignalCount);
        return static_cast<int>(*recorded);
    }
    const std::optional<Event> pending = environment_->pending_signal();
    return pending ? pending->number : 0;
}

// A signal that the debugger wants to see takes two rounds. The first reports it. The debugger then chooses what is
// delivered in its place, and the second does that. A choice with no signal pending is an injection. In the past, a
// choice that differs from the recorded one starts a new future.
[[gnu::noinline]] std::optional<Event> Machine::settle_signal(const Observer& observer, Reported& reported) {
    const std::optional<Event> pending = environment_->pending_signal();
    const std::optional<int> chosen = std::exchange(reported.chosen_signal, std::nullopt);
    reported.signal = !chosen && observer.signals[pending->number];
    if (reported.signal) return pending;

    const int usual = recorded_or_pending_signal();
    const int signal = chosen.value_or(usual);
    if ((!pending || signal != usual) && journal_.replaying()) {
        if (before_intervention) before_intervention();
        leave_past();
    }
    if (pending) {
        journal_.ask(Question::Delivery, [signal] { return Answer{signal}; });
    } else {
        journal_.record({.kind = Change::Kind::Injection, .value = signal, .thread = thread()});
    }
    memory().set_watches(observer.probes.watches);
    memory().watches().take_hit();
    scheduler_.wake(thread(), now());
    std::optional<Event> event = environment_->deliver(*this, signal);
    if (event && event->is_of_lifetime() && !observer.lifetimes) event.reset();
    if (const auto hit = memory().watches().take_hit(); hit && !event)
        event = Event{.kind = Kind::Watch, .watch = *hit};
    return event;
}

void Machine::notify(const std::string& line) {
    if (on_notice && journal_.is_news() && !journal_.is_sealed()) on_notice(line);
}

u64 Machine::digest() const {
    cpu::Digest digest;
    digest.add(now());
    core_.add_to(digest);
    scheduler_.add_to(digest, core_);
    environment_->add_to(digest);
    for (const auto& [id, hooks] : hooks_) hooks->add_to(digest);
    if (exit_) digest.add(exit_->kind, exit_->number);
    return digest.value();
}

u64 Machine::fingerprint(bool with_memory) {
    const ThreadId selected = thread();
    select_thread(scheduler_.running());
    cpu::Digest digest;
    digest.add(now(), thread(), state().pc);
    for (size_t index = 0; index < traits().pc_register; ++index) {
        if (architecture().registers()[index].kind == cpu::RegisterInfo::Kind::General)
            digest.add(architecture().read_integer(state(), index));
    }
    if (with_memory) core_.add_to(digest);
    select_thread(selected);
    return digest.value();
}

Machine::Snapshot Machine::snapshot() const {
    return {core_.snapshot(), scheduler_, environment_->clone(), hooks_, journal_.position(), exit_};
}

void Machine::restore(const Snapshot& snapshot, std::span<const cpu::UndoLog* const> newest_first) {
    write_back_.flush();
    if (before_leaving_present && journal_.recording() && !journal_.replaying()) before_leaving_present();
    journal_.rewind(snapshot.position);
    core_.restore(snapshot.core, newest_first);
    scheduler_ = snapshot.scheduler;
    environment_ = snapshot.environment->clone();
    hooks_ = snapshot.hooks;
    exit_ = snapshot.exit;
    select_thread(scheduler_.running());
}

std::optional<u64> Machine::read_device(Address address, unsigned size) {
    return environment_->devices()->read_device(*this, address, size);
}

std::optional<u64> Machine::read_device_in_block(Address address, unsigned size) {
    return environment_->devices()->read_device_in_block(*this, address, size);
}

bool Machine::write_device(Address address, unsigned size, u64 value) {
    return environment_->devices()->write_device(*this, address, size, value);
}

u8 Machine::peek_device(Address address) const { return environment_->devices()->peek_device(*this, address); }

// A private mapping sees what has been stored through shared ones.
Bytes Machine::read_pages(cpu::FileId file, u64 offset, u64 size) {
    Bytes bytes = environment_->mapped_files()->read(&journal_, file, offset, size);
    core_.shared_memory().overlay(file, offset, bytes);
    return bytes;
}

Bytes Machine::peek_pages(cpu::FileId file, u64 offset, u64 size) const {
    Bytes bytes = environment_->mapped_files()->read(nullptr, file, offset, size);
    core_.shared_memory().overlay(file, offset, bytes);
    return bytes;
}

// In a replay the host has had these bytes before.
void Machine::write_pages(cpu::FileId file, u64 offset, ByteView bytes) {
    if (journal_.replaying() || journal_.playback()) return;
    std::string failure = environment_->mapped_files()->write_back(file, offset, bytes);
    if (failure.empty() || failure == write_back_failure_) return;
    notify(failure);
    write_back_failure_ = std::move(failure);
}

}  // namespace targets

#pragma once

#include "cpu/core.hpp"
#include "targets/environment.hpp"
#include "targets/journal.hpp"

namespace targets {

// A CPU in its environment. Given the journal, what it does depends on nothing but its tick.
class Machine final : private cpu::Bus {
public:
    // All of a machine but the contents of its memory, which undo logs restore.
    struct Snapshot {
        cpu::State state;
        cpu::CallStack calls;
        cpu::Regions regions;
        cpu::AddressSet intercepts;
        std::shared_ptr<const Environment> environment;
        Journal::Position position;
        std::optional<Event> exit;
    };

    // A loader fills the core, and then sets the environment.
    Machine(const cpu::Architecture& architecture, cpu::EngineKind engine);
    void set_environment(std::unique_ptr<Environment> environment) { environment_ = std::move(environment); }

    cpu::Core& core() { return core_; }
    const cpu::Core& core() const { return core_; }
    cpu::State& state() { return core_.state(); }
    const cpu::State& state() const { return core_.state(); }
    cpu::Memory& memory() { return core_.memory(); }
    const cpu::Memory& memory() const { return core_.memory(); }
    const cpu::Architecture& architecture() const { return core_.architecture(); }
    const cpu::Traits& traits() const { return architecture().traits(); }
    Environment& environment() { return *environment_; }
    const Environment& environment() const { return *environment_; }
    Journal& journal() { return journal_; }
    const Journal& journal() const { return journal_; }
    Tick now() const { return state().tick; }
    const std::optional<Event>& exit() const { return exit_; }

    // Runs until the tick is `limit`, or an event comes first. It never waits: callers keep slices short, to stay
    // responsive and to let timers fire, and wait themselves when it is Blocked. Throws Divergence.
    Event run(Tick limit, const Observer& observer);
    // For Environment::handle: runs the instruction at an intercept after all.
    std::optional<Event> run_intercepted();

    // ---- What a debugger does. Each is recorded, and in the past starts a new future, unless it changes nothing.

    // Call before every resume. After a Signal event it settles what is delivered, 0 being nothing; elsewhere a signal
    // other than 0 is injected. It takes effect in the next `run`.
    void resume_with(int signal);
    void raise(int signal);  // from outside the guest
    void write_register(size_t index, u128 value);
    bool write_memory(Address start, ByteView bytes);
    // Any other change. `apply` runs now and in each replay, so it owns what it needs; `size` is about how much that
    // is.
    void intervene(std::function<void(Machine&)> apply, size_t size = 0);
    // Memory outside history, for code and data that a debugger injects.
    std::optional<Address> allocate_transient(u64 size, cpu::Access access);
    bool free_transient(Address start);

    // ---- Lines for the user, without prefix or newline.
    std::function<void(const std::string&)> on_notice;
    void notify(const std::string& line);  // not repeated in a replay

    // ---- History
    Snapshot snapshot() const;
    void restore(const Snapshot& snapshot, std::span<const cpu::UndoLog* const> newest_first);
    std::function<void()> before_intervention;  // of a debugger, when it is first made

private:
    std::optional<u64> read_device(Address address, unsigned size) override;
    bool write_device(Address address, unsigned size, u64 value) override;
    u8 peek_device(Address address) const override;

    std::optional<Event> advance(Tick limit, const Observer& observer);
    void replay_interventions(Tick limit);
    void fire_due_timers();
    std::optional<Event> settle_signal(const Observer& observer);
    std::optional<Event> serve(const cpu::Stop& stop, const Observer& observer);
    std::optional<Event> event_for(const cpu::Stop& stop, const Observer& observer);
    void leave_past();

    cpu::Core core_;
    Journal journal_;
    std::unique_ptr<Environment> environment_;
    std::optional<Event> exit_;

    // Where the talk with the observer stands; no part of the machine's value.
    const Observer* observer_ = nullptr;
    bool signal_reported_ = false;
    std::optional<int> chosen_signal_;
    std::optional<Tick> entry_reported_;
};

// Sleeps until the wait is over, or a signal reaches this process.
void wait_for(const Wait& wait);

}  // namespace targets

#pragma once

#include "cpu/core.hpp"
#include "targets/config/repeatability.hpp"
#include "targets/environment.hpp"
#include "targets/journal.hpp"
#include "targets/scheduler.hpp"
#include "targets/write_back.hpp"

namespace targets {

// Threads and address spaces on one CPU, in their environment. Given the journal, what it does depends on nothing but
// its tick.
class Machine final : private cpu::Bus, private cpu::Pager {
public:
    // Copies share each until it changes. Number 0 has only the notes of the spaces that are gone.
    using HooksBySpace = std::map<cpu::SpaceId, std::shared_ptr<Interceptor>>;

    // All of a machine but the contents of its memory, which undo logs restore.
    struct Snapshot {
        cpu::Core::Snapshot core;
        Scheduler scheduler;
        std::shared_ptr<const Environment> environment;
        HooksBySpace hooks;
        Journal::Position position = 0;
        std::optional<Event> exit;
    };

    // A loader fills the core, and then sets the environment.
    Machine(const cpu::Architecture& architecture, cpu::EngineKind engine, const Repeatability& repeatability = {});
    ~Machine() override;
    void set_environment(std::unique_ptr<Environment> environment);
    void set_hooks(std::unique_ptr<Interceptor> hooks);

    // ---- Of the selected thread. That is the running one again whenever the machine runs or is restored.
    ThreadId thread() const { return scheduler_.selected(); }
    void select_thread(ThreadId thread);  // to look at, or for a debugger to change; no part of history
    cpu::State& state() { return core_.state(); }
    const cpu::State& state() const { return core_.state(); }
    cpu::Memory& memory() { return core_.memory(); }
    const cpu::Memory& memory() const { return core_.memory(); }
    const cpu::Architecture& architecture() const { return core_.architecture(); }
    const cpu::Traits& traits() const { return architecture().traits(); }
    Interceptor* hooks() { return edit_hooks(core_.space_id()); }
    const Interceptor* hooks() const;

    // ---- Of the whole
    cpu::Core& core() { return core_; }
    const cpu::Core& core() const { return core_; }
    Scheduler& scheduler() { return scheduler_; }
    const Scheduler& scheduler() const { return scheduler_; }
    System& system() { return *environment_; }
    const System& system() const { return *environment_; }
    const Inspection& inspection() const { return *environment_; }
    DeviceBus* devices() { return environment_->devices(); }
    Journal& journal() { return journal_; }
    const Journal& journal() const { return journal_; }
    Tick now() const { return state().tick; }
    const std::optional<Event>& exit() const { return exit_; }
    u64 digest() const;  // equal for equal machines, memory included
    // For recordings, whose format fixes what goes into it: the running thread's general registers, and maybe memory.
    u64 fingerprint(bool with_memory);

    std::vector<std::string> notes_of_hooks() const;

    // Runs until the tick is `limit`, or an event comes first. It never waits: callers keep slices short, to stay
    // responsive and to let timers fire, and wait themselves when it is Blocked. Throws Divergence.
    Event run(Tick limit, const Observer& observer, Reported& reported);
    // For System::handle: runs the instruction at an intercept after all.
    std::optional<Event> run_intercepted();

    // ---- For the system (machine_spaces.cpp). Each keeps the hooks in step with the spaces.
    std::optional<cpu::SpaceId> fork_space();
    // Puts the running thread into a new, empty space, with fresh registers. Once it is filled, call begin_program.
    void enter_new_space(const cpu::Architecture& architecture);
    void begin_program();
    void remove_space(cpu::SpaceId id);  // that no thread is in
    void end_thread();                   // as Scheduler's

    // ---- What a debugger does (machine_changes.cpp). Each is recorded, and in the past starts a new future, unless it
    // changes nothing.

    // Call before every resume. After a Signal event it settles what is delivered, 0 being nothing; elsewhere a signal
    // other than 0 is injected. It takes effect in the next `run`.
    void resume_with(int signal, Reported& reported);
    void raise(int signal, ThreadId thread = 0);  // from outside the guest
    void write_register(size_t index, ByteView value);
    bool write_memory(Address start, ByteView bytes);
    void intervene(Change change);
    // Memory outside history, for code and data that a debugger injects.
    std::optional<Address> allocate_transient(u64 size, cpu::Access access);
    bool free_transient(Address start);

    void take(const Lesson& lesson);  // from a rehearsal, in the present

    // ---- Lines for the user, without prefix or newline.
    std::function<void(const std::string&)> on_notice;
    void notify(const std::string& line);  // not repeated in a replay

    // ---- History
    Snapshot snapshot() const;
    void restore(const Snapshot& snapshot, std::span<const cpu::UndoLog* const> newest_first);
    void leave_playback();                         // so that it may run on past the end of its recording
    std::function<void()> before_intervention;     // of a debugger, when it is first made
    std::function<void()> before_leaving_present;  // for the past
    bool is_on_trial = false;                      // all will be undone, so the network's traffic is left waiting
    // Sends what the guest has stored in shared mappings of the host's files there. `run` does so as it goes.
    void write_back() { write_back_.flush(); }
    const std::string& write_back_failure() const { return write_back_failure_; }  // the latest, if any

private:
    std::optional<u64> read_device(Address address, unsigned size) override;
    std::optional<u64> read_device_in_block(Address address, unsigned size) override;
    bool write_device(Address address, unsigned size, u64 value) override;
    u8 peek_device(Address address) const override;
    Bytes read_pages(cpu::FileId file, u64 offset, u64 size) override;
    Bytes peek_pages(cpu::FileId file, u64 offset, u64 size) const override;
    void write_pages(cpu::FileId file, u64 offset, ByteView bytes);

    Event run_events(Tick limit, const Observer& observer, Reported& reported);
    std::optional<Event> advance(Tick limit, const Observer& observer, Reported& reported);
    void replay_changes(Tick limit);
    void take_outside_changes(const Observer& observer);
    void keep_within_memory(HostTime time);
    void look_for_traffic();
    void wake_for_host(HostTime time, bool polls);
    Tick bound_for(Tick limit) const;
    bool has_signal_to_settle(const Reported& reported) const;
    void switch_threads(Reported& reported);
    std::optional<Event> idle();
    bool note_new_code();
    std::optional<Event> run_core(Tick limit, const Observer& observer, Reported& reported);
    Event event_for(Wait wait);
    std::optional<Event> settle_signal(const Observer& observer, Reported& reported);
    int recorded_or_pending_signal() const;
    bool is_page_fault(const cpu::Stop& stop) const;
    std::optional<Event> event_for(const cpu::Stop& stop, const Observer& observer, Reported& reported);
    std::optional<Event> serve(const cpu::Stop& stop, bool is_retry, const Observer& observer, Reported& reported);
    std::optional<Event> note_stall(std::optional<Event> event, Reported& reported);

    Interceptor* edit_hooks(cpu::SpaceId id);
    void make(const Change& change);
    void apply(const Change& change);
    void apply_here(const Change& change);
    bool can_apply(const Change& change);
    void check(const Change& change);
    void record_transient_memory();
    void leave_past();

    cpu::Core core_;
    Scheduler scheduler_;
    std::unique_ptr<Environment> environment_;
    HooksBySpace hooks_;
    std::shared_ptr<Interceptor> leaving_hooks_;  // of a space that went while they were serving it
    std::unique_ptr<Source> source_;
    Journal journal_;
    std::optional<Event> exit_;
    WriteBack write_back_;
    std::string write_back_failure_;
    HostTime next_poll_ = 0;
    HostTime next_memory_check_ = 0;
    HostTime next_network_poll_ = 0;

    // The arguments of `run`, while it lasts.
    const Observer* observer_ = nullptr;
    Reported* reported_ = nullptr;
};

}  // namespace targets

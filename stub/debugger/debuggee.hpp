#pragma once

#include <map>
#include <set>

#include "stub/debugger/host_copies.hpp"
#include "stub/debugger/launcher.hpp"
#include "stub/debugger/runner.hpp"
#include "stub/host/temporary.hpp"
#include "stub/monitor/monitor.hpp"

namespace stub {

// A guest as the protocol sees it.
class Debuggee final : public gdbproto::Target {
public:
    explicit Debuggee(Guest& guest);

    // Repeats notices on the debugger's console, for a user who may not see emustub's stderr.
    void forward_notices();
    // For a debugger that emustub itself opens, which reads these copies, and whose `run` reaches the user's shell and
    // files.
    void serve_own_debugger(HostCopies& copies);

    // Gets the path of a copy of each program that an inferior of such an lldb executes, and an empty one at each
    // start.
    std::function<void(const std::string&)> on_program_for_lldb;

    // processes.cpp
    std::vector<gdbproto::Thread> threads() const override { return inferiors_.threads(); }
    std::optional<gdbproto::ThreadId> find_thread(const gdbproto::ThreadId& wanted) const override;
    gdbproto::ThreadId selected() const override { return inferiors_.selected(); }
    void select(const gdbproto::ThreadId& thread) override;
    bool has_inferior() const override { return !inferiors_.empty(); }
    bool has_ended() const override { return has_ended_; }
    bool awaits_inferior() const override { return guest_.awaits_followed() && !has_ended_; }
    bool attach(u64 process) override;
    bool detach(u64 process) override;
    bool kill(u64 process) override;

    const gdbproto::Description& description() const override { return registers().profile.description; }
    void read_register(unsigned number, std::span<u8> value) override;
    bool write_register(unsigned number, ByteView value) override;
    size_t read_memory(Address address, std::span<u8> bytes) override;
    bool write_memory(Address address, ByteView bytes) override;

    gdbproto::Stop last_stop() const override;
    void resume(const gdbproto::Resume& resume, const gdbproto::Triggers& triggers) override;
    gdbproto::Progress run_slice(gdbproto::Console& console) override;
    gdbproto::Stop interrupt() override;
    bool can_reverse() const override { return guest_.timeline().recording(); }
    void forget_client() override;

    // starting.cpp
    bool restart(const gdbproto::Launch& launch) override;

    // inspection.cpp
    std::string executable() const override;
    std::string symbol_file() const override;
    std::optional<Bytes> relabelled_program() const;
    std::optional<u64> load_bias() const override;
    Bytes auxv() override;
    bool has_static_data() const override;
    std::string static_data() override;
    Bytes siginfo() override;
    bool restore_siginfo(ByteView earlier) override;
    std::vector<gdbproto::Library> libraries() override;
    std::optional<Address> thread_storage(Address link_map) override;
    std::vector<gdbproto::Region> regions() override;
    gdbproto::FileResult<std::unique_ptr<gdbproto::File>> open(const std::string& path,
                                                               gdbproto::FileView view) override;
    gdbproto::FileResult<std::string> read_link(const std::string& path, gdbproto::FileView view) override;
    bool announces_libraries() const override;
    std::optional<std::string> local_copy(const std::string& library) override;

    std::optional<Address> allocate(u64 size, gdbproto::Permissions permissions) override;
    bool deallocate(Address address) override;
    gdbproto::Tracing* tracing() override { return &runner_.collector(); }
    bool monitor(std::string_view command, gdbproto::Console& console) override;

private:
    struct LibraryCopy {
        TemporaryFolder folder;  // of its own, since two libraries may share a name
        std::string path;
        size_t hash = 0;
    };

    targets::Machine& machine() const { return guest_.machine(); }
    const RegisterView& registers() const { return views_.of(machine().architecture(), machine().state()); }
    std::vector<targets::Module> modules() const { return machine().inspection().modules(machine()); }
    std::shared_ptr<const Bytes> program_for_debugger() const;  // null if the file will do as it is
    std::shared_ptr<const Bytes> symbol_bytes() const;          // of `symbol_file`
    bool is_own_lldb() const { return host_copies_ && !host_copies_->is_for_gdb(); }
    bool may_read(const std::string& path, gdbproto::FileView view) const;
    targets::DebugTrap debug_trap() const;
    void flush_notices(gdbproto::Console& console);

    // processes.cpp
    void end_run(const gdbproto::Stop& end, bool failed);
    void note_stop(const gdbproto::Stop& stop, gdbproto::Console& console);
    void note_end_of_wait(const gdbproto::Stop& stop);
    void keep_only(ProcessId process);
    // These give advice for the user.
    std::string note_move(const gdbproto::ThreadId& home, const Inferiors::Inferior& known,
                          monitor::Destination destination, bool is_for_lldb);
    std::string take_process(ProcessId wanted, const Inferiors::Inferior& known, bool is_for_lldb);

    // starting.cpp
    void show_stand_in();
    void note_program();
    bool is_program(const std::string& path) const;
    void note_load();
    std::optional<gdbproto::Stop> first_stop();
    std::optional<bool> script_request(std::string_view command, gdbproto::Console& console);
    void advise_on_symbols();
    std::string symbol_source() const;

    Guest& guest_;
    Launcher launcher_{guest_};
    HostCopies* host_copies_ = nullptr;
    mutable RegisterViews views_;
    Inferiors inferiors_{guest_};
    Runner runner_{guest_, *this, inferiors_, views_};
    gdbproto::Stop last_stop_;  // with no thread, it is the selected one's
    bool has_ended_ = false;
    std::set<std::pair<ProcessId, Address>> allocations_;
    std::string notices_;
    std::map<std::string, LibraryCopy> copies_;  // by the guest's path
    std::set<Bytes> served_siginfos_;
    struct RestoredSiginfo {
        gdbproto::ThreadId thread;
        Tick tick = 0;
        Bytes bytes;
    };
    std::optional<RestoredSiginfo> restored_siginfo_;

    bool script_follows_ = false;               // gdb's script will send the next run's command line
    std::optional<gdbproto::Launch> awaiting_;  // that line
    bool start_failed_ = false;                 // the client sees the last run's machine, which ends when resumed
    std::optional<size_t> fetched_program_;     // a hash of the file that the client read its symbols from
    bool symbols_are_stale_ = false;            // the client's
    bool may_report_exec_ = false;
    std::set<std::string> program_names_;  // that the client has been given, and may ask to run
    std::set<ProcessId> left_behind_;      // inferiors that moves have taken from the client
    // What a move in history has changed, so that the client has to connect again.
    enum class Upset : u8 { None, Process, Program } upset_ = Upset::None;
};

}  // namespace stub

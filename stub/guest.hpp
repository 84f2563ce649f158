#pragma once

#include <memory>
#include <optional>
#include <string>

#include "stub/closing.hpp"
#include "stub/follow.hpp"
#include "stub/host/termination.hpp"
#include "targets/analysis/symbols.hpp"
#include "targets/config/launch_options.hpp"
#include "targets/history/timeline.hpp"

namespace stub {

using targets::Symbols;
using targets::history::Timeline;

class RecordingFile;
class RecordReplay;
class TemporaryFolder;

struct GuestOptions {
    targets::LaunchOptions launch;
    u64 history = u64{1} << 30;
    std::optional<Tick> limit;
    KeepOptions keep;
    std::string coverage;
    std::string follow;
    std::string saved_target;
    std::string record;                        // the file for --record
    std::shared_ptr<RecordingFile> recording;  // if that is what FILE is; `launch` is then the recorded one
};

// The program that a command was given, as a machine with its history.
class Guest {
public:
    // Throws if it cannot be loaded. With `for_debugger`, an example's source is put where a debugger will find it.
    Guest(GuestOptions options, bool for_debugger);
    ~Guest();

    // Ends the present run and loads the program anew. If that throws, the old machine stays.
    void restart(targets::LaunchOptions launch);
    void restart();  // as it was last started

    targets::Machine& machine() { return *machine_; }
    const targets::Machine& machine() const { return *machine_; }
    Timeline& timeline() { return *timeline_; }
    const Timeline& timeline() const { return *timeline_; }
    Symbols& symbols() { return *symbols_; }  // of the selected thread's process
    Address first_pc() const { return first_pc_; }
    Address first_stack_pointer() const { return first_stack_pointer_; }
    const GuestOptions& options() const { return options_; }

    // What the run began with, where the selected thread's process may have another.
    const std::string& first_program() const { return first_program_; }
    const cpu::Architecture& first_architecture() const { return *first_architecture_; }
    bool shows_first_program() const;  // in the first process

    // Whether --follow names a program that no process has executed yet. If so, call `take_if_followed` at each
    // Executed event. It throws if it cannot carry out what the options ask for in that program.
    bool awaits_followed() const { return awaited_.has_value(); }
    bool take_if_followed();
    void require_followed() const;  // throws if it is still awaited

    // Of the present run, where `options` has those of the command line.
    const targets::LaunchOptions& launch() const { return launch_; }
    u64 loads() const { return loads_; }
    void close_run(bool failed);
    bool is_recording_played() const { return options_.recording != nullptr; }
    // Call whenever a debugger is to get control. It brings a recording up to date, or checks one that is played.
    void note_stop();

    // From the guest's first instruction on, no signal ends emustub before the guest has been destroyed.
    const Termination& termination() const { return *termination_; }

    // Says a notice on stderr, and then gives it to `on_notice`.
    void tell(const std::string& notice) const;
    std::function<void(const std::string&)> on_notice;

    // What `monitor` commands set.
    enum class Checks : u8 { Off, Report, Stop };
    Checks checks = Checks::Report;
    bool hints = true;  // a move tells what to type so that the debugger sees it
    u64 moves = 0;      // that the debugger did not ask for

private:
    void load_example(std::string_view name, bool for_debugger);
    void load(const targets::LaunchOptions& launch);
    std::unique_ptr<Symbols> start_up(targets::Machine& machine, const targets::LaunchOptions& launch, bool waits);

    std::optional<Termination> termination_;
    GuestOptions options_;
    Closing closing_{options_.keep};
    targets::LaunchOptions launch_;
    i64 input_offset_ = -1;  // where the run found its input, if that is a file
    u64 loads_ = 0;
    std::optional<Follow> awaited_;
    std::string first_program_;
    const cpu::Architecture* first_architecture_ = nullptr;
    targets::ProcessId first_process_ = 0;
    Address first_pc_ = 0;
    Address first_stack_pointer_ = 0;
    std::unique_ptr<TemporaryFolder> folder_;
    std::unique_ptr<RecordReplay> record_replay_;
    std::unique_ptr<targets::Machine> machine_;
    std::unique_ptr<Timeline> timeline_;
    std::unique_ptr<Symbols> symbols_;
};

}  // namespace stub

#include "stub/guest.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "gdbproto/text.hpp"
#include "stub/examples.hpp"
#include "stub/host/temporary.hpp"
#include "stub/record_replay.hpp"
#include "stub/report/messages.hpp"
#include "targets/files/host_record.hpp"
#include "targets/hooks/caller.hpp"
#include "targets/launch/begin.hpp"
#include "targets/launch/launch.hpp"
#include "targets/recording/reader.hpp"

namespace stub {
namespace {

using targets::files::HostRecord;

// A board has one for good, and would unpack its kernel to name it.
std::string program_of(const targets::Machine& machine) {
    return machine.core().supervisor() != nullptr ? "its board" : machine.inspection().modules(machine).at(0).path;
}

}  // namespace

Guest::Guest(GuestOptions options, bool for_debugger) : options_(std::move(options)) {
    constexpr std::string_view kExample = "example:";
    const std::string file = options_.launch.file;
    if (!options_.coverage.empty()) {
        targets::LaunchOptions first = options_.launch;
        if (!options_.follow.empty()) first.symbols.clear();  // they are another program's
        const HostRecord::Scope host(is_recording_played() ? &options_.recording->contents().host() : nullptr);
        closing_.add_coverage(options_.coverage, first);
    }
    if (file.starts_with(kExample)) load_example(file.substr(kExample.size()), for_debugger);
    load(options_.launch);
    const bool jit_possible = cpu::jit_obstacle().empty();
    if (jit_possible && machine_->core().engine() != options_.launch.engine) {
        say("the JIT could not reserve its address space (see `ulimit -v`), so the interpreter runs");
    }
}

Guest::~Guest() {
    record_replay_->close(*timeline_, false);
    HostRecord::present = nullptr;
}

void Guest::close_run(bool failed) {
    record_replay_->end(*timeline_);
    closing_.close_run(*machine_, failed);
}

void Guest::note_stop() try {
    timeline_->verify();
    record_replay_->save(*timeline_);
} catch (const targets::Divergence& error) {
    tell(error.what());
}

void Guest::tell(const std::string& notice) const {
    say(notice);
    if (on_notice) on_notice(notice);
}

void Guest::load_example(std::string_view name, bool for_debugger) {
    const Example& example = find_example(name);
    if (for_debugger) folder_ = std::make_unique<TemporaryFolder>();
    options_.launch.file = name;
    options_.launch.bytes = std::make_shared<Bytes>(example.program(folder_ ? folder_->path() : "."));
    if (folder_) folder_->write(options_.launch.file + ".s", gdbproto::as_bytes(example.source));
}

void Guest::restart(targets::LaunchOptions launch) {
    if (is_recording_played()) {
        launch = options_.launch;
        tell("the recording starts again, with its own arguments and input");
    }
    const auto is_linear = [&] { return machine_->memory().window_layout() == cpu::WindowLayout::Linear; };
    const bool was_linear = is_linear();
    load(launch);
    // Only one machine at a time can have the fastest window, and the old one had to stay until the new was made.
    if (was_linear && !is_linear()) load(launch);
}

void Guest::restart() {
    if (input_offset_ >= 0) lseek(launch_.input, input_offset_, SEEK_SET);
    restart(launch_);
}

// This may run code of the guest's, which may write files.
std::unique_ptr<Symbols> Guest::start_up(targets::Machine& machine, const targets::LaunchOptions& launch,
                                         bool waits) try {
    if (!termination_) termination_.emplace();
    const targets::hooks::QuitWhenReadable quit(termination_->descriptor());
    waits ? targets::begin_before_followed(machine, launch) : targets::begin(machine, launch);
    return std::make_unique<Symbols>(machine, waits ? "" : launch.symbols);
} catch (const std::exception&) {
    closing_.save_files(machine);
    throw;
}

void Guest::load(const targets::LaunchOptions& launch) {
    std::unique_ptr<RecordReplay> record_replay = is_recording_played() ? RecordReplay::replay(*options_.recording)
                                                  : options_.record.empty()
                                                      ? std::make_unique<RecordReplay>()
                                                      : RecordReplay::record(options_.record, launch, options_.follow);
    std::optional<HostRecord::Scope> loading(record_replay->host());
    targets::LaunchOptions prepared = launch;
    prepared.repeatability.prepare_journal = [&record = *record_replay](targets::Journal& journal) {
        record.prepare(journal);
    };
    std::unique_ptr<targets::Machine> machine = targets::launch(prepared);
    if (machine_ && &machine->architecture() != first_architecture_) {
        throw std::runtime_error(
            fmt::format("{} is now for {}, and a debugger cannot change its CPU; start emustub again", launch.file,
                        machine->traits().name));
    }
    first_pc_ = machine->state().pc;
    first_stack_pointer_ = machine->architecture().stack_pointer(machine->state());
    machine->on_notice = [this](const std::string& line) { tell(line); };
    if (loads_ == 0)
        std::ranges::for_each(machine->inspection().opening_notes(), [](const std::string& line) { say(line); });
    std::optional<Follow> awaited;
    if (!options_.follow.empty()) {
        if (!machine->inspection().is_linux()) throw std::runtime_error("--follow needs a Linux program");
        if (awaited.emplace(options_.follow).matches(*machine)) awaited.reset();
    }
    const i64 input_offset = lseek(launch.input, 0, SEEK_CUR);  // before `input` in a call reads it all
    auto symbols = start_up(*machine, launch, awaited.has_value());
    record_replay->end_start_up(*machine);
    record_replay->note_program(*machine);
    loading.reset();
    if (machine_) {
        close_run(false);
        record_replay_->close(*timeline_, true);
    }
    symbols_ = std::move(symbols);
    timeline_ = std::make_unique<Timeline>(*machine, options_.history);
    machine_ = std::move(machine);
    record_replay_ = std::move(record_replay);
    HostRecord::present = record_replay_->host();
    record_replay_->begin_history(*timeline_);
    closing_.begin_run(*machine_);
    awaited_ = std::move(awaited);
    first_program_ = program_of(*machine_);
    first_architecture_ = &machine_->architecture();
    first_process_ = machine_->inspection().pid();
    launch_ = launch;
    input_offset_ = input_offset;
    ++loads_;
}

bool Guest::shows_first_program() const {
    return machine_->inspection().pid() == first_process_ && &machine_->architecture() == first_architecture_ &&
           program_of(*machine_) == first_program_;
}

// A plan changes the machine past the journal, so then history begins anew.
bool Guest::take_if_followed() {
    if (!awaited_->matches(*machine_)) return false;
    awaited_.reset();
    first_pc_ = machine_->state().pc;
    first_stack_pointer_ = machine_->architecture().stack_pointer(machine_->state());
    symbols_ = std::make_unique<Symbols>(*machine_, launch_.symbols);
    record_replay_->note_program(*machine_);
    if (!targets::has_plan_for_followed(launch_)) return true;
    timeline_ = std::make_unique<Timeline>(*machine_, 0);
    const targets::hooks::QuitWhenReadable quit(termination_->descriptor());
    targets::begin_followed(*machine_, launch_);
    // So that a recording's next check is replayed after the plan, even if that took no tick.
    machine_->journal().ask(targets::Question::Stall, [] { return targets::Answer{}; });
    timeline_.reset();
    timeline_ = std::make_unique<Timeline>(*machine_, options_.history);
    record_replay_->begin_history(*timeline_);
    return true;
}

void Guest::require_followed() const {
    if (awaited_) throw std::runtime_error(awaited_->failure());
}

}  // namespace stub

#pragma once

#include "targets/config/launch_options.hpp"
#include "targets/windows/process.hpp"

namespace targets::windows {

// Debuggers and shells know only signals, so a trap is shown as one, and one that no handler takes ends the program
// with it.
struct TrapSignal {
    Event signal;
    bool is_after_instruction = false;
};
using SignalForTrap = TrapSignal (*)(const Machine&, const cpu::Stop&);

// As much of Windows as a program needs that has no screen.
class Subsystem final : public Environment {
public:
    Subsystem(Process process, SignalForTrap signal_for) : process_(std::move(process)), signal_for_(signal_for) {}

    // The machine starts in code of emustub's that initialises the DLLs, and soon comes here: to the entry point or,
    // if a DLL's function is to be called, to just after its DllMain.
    Address first_stop(bool for_call) const;
    std::string buffered_output(const Machine& machine) const;      // what stdout has not written yet
    files::Error write_file_buffers(const Machine& machine) const;  // of files on :rw mounts, once the run is over
    const gui::Desktop& desktop() const { return *process_.desktop; }

    std::unique_ptr<Environment> clone() const override;
    u64 bytes_apart_from(const Environment& older) const override;
    void add_to(cpu::Digest& digest) const override;
    std::optional<Event> handle(Machine& machine, const cpu::Stop& stop) override;
    std::optional<cpu::Stop> unfinished_stop(const Machine& machine) const override;
    void select_thread(ThreadId id) override { process_.selected = id; }
    std::optional<Event> pending_signal() const override;
    std::optional<Event> deliver(Machine& machine, int signal) override;
    void raise(Machine& machine, int signal, ThreadId thread) override;

    GuestKind kind() const override { return GuestKind::Windows; }
    int pid() const override { return kPid; }
    std::vector<Origin> lineage() const override { return thread().lineage; }
    std::vector<ThreadInfo> threads(const Machine& machine) const override;
    std::vector<Module> modules(const Machine& machine) const override;
    FileContents read_file(const Machine& machine, const std::string& path) const override;
    FileContents read_link(const Machine& machine, const std::string& path) const override;
    files::View view(const Machine& machine) const override;
    std::vector<std::string> closing_notes(bool failed) const override;

private:
    const WindowsThread& thread() const { return process_.threads.at(process_.selected); }
    WindowsThread& thread() { return process_.threads.at(process_.selected); }
    std::optional<Event> serve(Machine& machine, const ImportStub& entry);

    Process process_;
    SignalForTrap signal_for_;
    // Converted files, by path. All copies share them, and they change no result.
    std::shared_ptr<std::map<std::string, std::shared_ptr<const Bytes>>> converted_ =
        std::make_shared<std::map<std::string, std::shared_ptr<const Bytes>>>();
};

// The host's paths for the DLLs beside a program, some of which may be links.
std::vector<std::string> libraries_beside(const std::string& program);

// Throws one message that names the cause.
std::unique_ptr<Machine> start_program(image::Pe pe, const LaunchOptions& options, SignalForTrap signal_for);

}  // namespace targets::windows

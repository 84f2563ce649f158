#include "targets/linux/proc_text.hpp"

#include <fmt/format.h>

#include "targets/config/regions.hpp"
#include "targets/linux/terminals/pty.hpp"

namespace targets::linux {
namespace {

constexpr i64 kClockTick = kSecond / 100;

std::string maps_line(const cpu::Region& region, const files::Status& file, unsigned word_size) {
    std::string line =
        fmt::format("{:08x}-{:08x} {}{} {:08x} {:02x}:{:02x} {} ", region.start, region.end,
                    access_letters(region.access), region.is_shared() ? 's' : 'p',
                    file.inode == 0 ? 0 : region.file_offset, file.device >> 8 & 0xfff, file.device & 0xff, file.inode);
    if (!region.name.empty()) line = fmt::format("{:<{}} ", line, 24 + 6 * word_size);
    for (const char c : region.name) line += c == '\n' ? "\\012" : std::string(1, c);
    return line + '\n';
}

std::string maps(const ProcSubject& of) {
    std::string text;
    std::map<std::string, files::Status> known;
    for (const auto& [start, region] : of.memory().regions()) {
        if (region.kind == cpu::Region::Kind::Transient) continue;  // a debugger's, which must change no result
        const auto [file, is_new] = known.try_emplace(region.name);
        if (is_new && region.name.starts_with('/')) {
            const auto entry = of.kernel.view.find(of.host, region.name);
            if (entry) file->second = *of.kernel.view.status(of.host, *entry);
        }
        text += maps_line(region, file->second, of.program().platform().kernel_word_size);
    }
    return text;
}

std::string text_between(const ProcSubject& of, Address start, Address end) {
    Bytes bytes(end - start);
    bytes.resize(bytes.empty() ? 0 : of.memory().peek(start, bytes));
    return {bytes.begin(), bytes.end()};
}

// As it stands in memory, where daemons write their titles.
std::string cmdline(const ProcSubject& of) {
    return text_between(of, of.program().arguments_start, of.program().variables_start);
}
std::string variables(const ProcSubject& of) {
    return text_between(of, of.program().variables_start, of.program().variables_end);
}
std::string auxv(const ProcSubject& of) { return {of.program().auxv.begin(), of.program().auxv.end()}; }
const std::string& title_of(const ProcSubject& of) { return of.task ? of.task->name : of.process->last_name; }
std::string comm(const ProcSubject& of) { return title_of(of) + '\n'; }

std::string_view state_of(const ProcSubject& of) {
    if (!of.task) return "Z (zombie)";
    if (of.process->state == Process::State::Stopped) return of.process->is_traced ? "t (tracing stop)" : "T (stopped)";
    return of.machine.scheduler().is_asleep(of.task->id) ? "S (sleeping)" : "R (running)";
}

// In pages: all that is mapped, and what of it can be written.
std::pair<u64, u64> sizes_of(const ProcSubject& of) {
    u64 mapped = 0, data = 0;
    if (!of.task) return {};
    for (const auto& [start, region] : of.memory().regions()) {
        if (region.kind == cpu::Region::Kind::Transient) continue;
        mapped += region.size();
        if ((region.access & cpu::kWrite) && region.name != "[stack]") data += region.size();
    }
    return {mapped / cpu::kPageSize, data / cpu::kPageSize};
}

// Pending, pending for the process, blocked, ignored and caught.
std::array<u64, 5> signal_sets(const ProcSubject& of) {
    if (!of.task) return {};
    std::array<SignalSet, 5> sets{of.task->signals.pending(), of.process->signals.pending(), of.task->mask};
    const SignalActions& actions = of.kernel.action_tables[of.task->actions];
    for (int signal = 1; signal < kSignalCount; ++signal) {
        if (actions[signal].handler != SignalAction::kDefault) sets[actions.is_handled(signal) ? 4 : 3] |= only(signal);
    }
    std::array<u64, 5> shown{};
    for (size_t i = 0; i < sets.size(); ++i)
        shown[i] = static_cast<u64>(to_guest(of.program().platform().abi, sets[i]));
    return shown;
}

ThreadId id_of(const ProcSubject& of) { return of.is_of_thread ? of.task->id : of.process->id; }

std::string status(const ProcSubject& of) {
    const Process& process = *of.process;
    const u32 last = process.last_user;
    const Credentials who = of.task ? of.task->credentials : Credentials{{last, last, last, last}};
    const auto ids = [](const Credentials::Ids& one) {
        return fmt::format("{}\t{}\t{}\t{}", one.real, one.effective, one.saved, one.for_files);
    };
    const auto [mapped, data] = sizes_of(of);
    const auto sets = signal_sets(of);
    std::string text = fmt::format("Name:\t{}\n", printable(title_of(of)));
    if (of.task) text += fmt::format("Umask:\t{:04o}\n", of.kernel.file_systems[of.task->file_system].umask);
    text += fmt::format(
        "State:\t{}\nTgid:\t{}\nNgid:\t0\nPid:\t{}\nPPid:\t{}\nTracerPid:\t{}\nUid:\t{}\nGid:\t{}\nGroups:\t{} \n",
        state_of(of), process.id, id_of(of), process.parent, process.is_traced ? process.parent : 0, ids(who.user),
        ids(who.group), fmt::join(who.groups, " "));
    if (of.task)
        text += fmt::format("VmSize:\t{:8} kB\nVmRSS:\t{:8} kB\nVmData:\t{:8} kB\n", mapped * 4, data * 4, data * 4);
    return text + fmt::format(
                      "Threads:\t{}\nSigPnd:\t{:016x}\nShdPnd:\t{:016x}\nSigBlk:\t{:016x}\nSigIgn:\t{:016x}\nSigCgt:\t{"
                      ":016x}\n"
                      "CapInh:\t{:016x}\nCapPrm:\t{:016x}\nCapEff:\t{:016x}\nNoNewPrivs:\t{:d}\nCpus_allowed:\t1\nCpus_"
                      "allowed_list:\t0\n",
                      std::max<size_t>(process.tasks.size(), 1), sets[0], sets[1], sets[2], sets[3], sets[4],
                      who.inheritable, who.permitted, who.effective, of.task && of.task->has_no_new_privileges);
}

i64 cpu_time_of(const ProcSubject& of) {
    if (of.is_of_thread) return of.machine.scheduler().cpu_time_of(of.task->id);
    i64 time = of.process->cpu_time;
    for (const ThreadId id : of.process->tasks) time += of.machine.scheduler().cpu_time_of(id);
    return time;
}

// The 52 fields of proc(5).
std::string stat(const ProcSubject& of) {
    const Process& process = *of.process;
    const Scheduling scheduling = of.task ? of.task->scheduling : Scheduling{};
    const Program none{.modules = {{}}};
    const Program& program = of.task ? of.program() : none;
    const auto [terminal, foreground] = terminal_of(of.kernel, process.session);
    const auto [mapped, data] = sizes_of(of);
    const auto sets = signal_sets(of);

    return fmt::format(
        "{} ({}) {} {} {} {} {} {} 0 0 0 0 0 {} 0 {} 0 {} {} {} 0 {} {} {} {} {} {} {} 0 0 {} {} {} {} 0 0 0 {} 0 {} "
        "{} 0 0 0 0 0 {} {} {} {} {} 0\n",
        id_of(of), title_of(of), state_of(of)[0], process.parent, process.group, process.session, terminal, foreground,
        cpu_time_of(of) / kClockTick, process.cpu_time_of_children / kClockTick,
        scheduling.priority != 0 ? -1 - scheduling.priority : 20 + scheduling.nice, scheduling.nice,
        std::max<size_t>(process.tasks.size(), 1), process.start_time / kClockTick, mapped * cpu::kPageSize, data,
        process.limits[Limit::kResident].soft, program.modules[0].start, program.modules[0].end, program.stack_start,
        sets[0] & INT32_MAX, sets[2] & INT32_MAX, sets[3] & INT32_MAX, sets[4] & INT32_MAX, process.exit_signal,
        scheduling.priority, scheduling.policy, program.heap_start, program.arguments_start, program.variables_start,
        program.variables_start, program.variables_end);
}

std::string statm(const ProcSubject& of) {
    const auto [mapped, data] = sizes_of(of);
    return fmt::format("{} {} 0 0 0 {} 0\n", mapped, data, data);
}

std::string limits(const ProcSubject& of) {
    constexpr std::array<std::pair<const char*, const char*>, Limit::kCount> kNames{{{"cpu time", "seconds"},
                                                                                     {"file size", "bytes"},
                                                                                     {"data size", "bytes"},
                                                                                     {"stack size", "bytes"},
                                                                                     {"core file size", "bytes"},
                                                                                     {"resident set", "bytes"},
                                                                                     {"processes", "processes"},
                                                                                     {"open files", "files"},
                                                                                     {"locked memory", "bytes"},
                                                                                     {"address space", "bytes"},
                                                                                     {"file locks", "locks"},
                                                                                     {"pending signals", "signals"},
                                                                                     {"msgqueue size", "bytes"},
                                                                                     {"nice priority", ""},
                                                                                     {"realtime priority", ""},
                                                                                     {"realtime timeout", "us"}}};
    const auto show = [](u64 value) { return value == Limit::kInfinite ? "unlimited" : std::to_string(value); };
    std::string text = fmt::format("{:26}{:21}{:21}{:10}\n", "Limit", "Soft Limit", "Hard Limit", "Units");
    for (u32 number = 0; number < Limit::kCount; ++number) {
        const u32 resource = of.program().platform().abi.resources.to_generic(number);
        const Limit& limit = of.process->limits[resource];
        const auto& [name, unit] = kNames[resource];
        text += fmt::format("Max {:22}{:21}{:21}{:{}}\n", name, show(limit.soft), show(limit.hard), unit,
                            *unit == 0 ? 0 : 10);
    }
    return text;
}

std::string children(const ProcSubject& of) {
    std::string text;
    if (of.task != of.kernel.leader_of(*of.process)) return text;
    for (const ProcessId id : of.process->children) text += fmt::format("{} ", id);
    return text;
}

size_t count_runnable(const ProcSubject& of) {
    return of.kernel.tasks.ids_where([&](const Task& task) { return !of.machine.scheduler().is_asleep(task.id); })
        .size();
}

std::string uptime(const ProcSubject& of) {
    return fmt::format("{}.{:02} 0.00\n", of.now / kSecond, of.now % kSecond / kClockTick);
}

std::string load_average(const ProcSubject& of) {
    return fmt::format("{0}.00 {0}.00 {0}.00 {0}/{1} {2}\n", count_runnable(of), of.kernel.tasks.size(),
                       of.kernel.latest_pid);
}

std::string system_stat(const ProcSubject& of) {
    i64 busy = 0;
    of.kernel.processes.for_each([&](ProcessId, const Process& one) {
        busy += one.cpu_time_of_children + cpu_time_of({of.kernel, of.machine, of.host, of.now, &one});
    });
    return fmt::format(
        "cpu  {0} 0 0 {1} 0 0 0 0 0 0\ncpu0 {0} 0 0 {1} 0 0 0 0 0 0\nbtime {2}\nprocs_running {3}\nprocs_blocked 0\n",
        busy / kClockTick, (of.now - busy) / kClockTick, of.host.now().seconds - of.now / kSecond, count_runnable(of));
}

constexpr std::array kProcessTexts{
    ProcText{"auxv", 0400, auxv},          ProcText{"children", 0444, children},
    ProcText{"cmdline", 0444, cmdline},    ProcText{"comm", 0644, comm, false},
    ProcText{"environ", 0400, variables},  ProcText{"limits", 0444, limits},
    ProcText{"maps", 0444, maps},          ProcText{"stat", 0444, stat, false},
    ProcText{"statm", 0444, statm, false}, ProcText{"status", 0444, status, false},
};

constexpr std::array kSystemTexts{
    ProcText{"loadavg", 0444, load_average, false},
    ProcText{"stat", 0444, system_stat, false},
    ProcText{"uptime", 0444, uptime, false},
};

}  // namespace

std::span<const ProcText> process_texts() { return kProcessTexts; }
std::span<const ProcText> system_texts() { return kSystemTexts; }

}  // namespace targets::linux

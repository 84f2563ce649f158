#include "targets/linux/loader.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdlib>
#include <ctime>

#include "targets/files/default_view.hpp"
#include "targets/files/host_locks.hpp"
#include "targets/files/host_record.hpp"
#include "targets/linux/executable.hpp"
#include "targets/linux/first_descriptors.hpp"
#include "targets/linux/inheritance.hpp"
#include "targets/linux/kernel.hpp"
#include "targets/linux/libraries.hpp"
#include "targets/linux/net/gateway.hpp"
#include "targets/linux/net/network_files.hpp"
#include "targets/linux/pseudo_files.hpp"
#include "targets/linux/router/layout.hpp"
#include "targets/linux/stand_ins.hpp"

namespace targets::linux {
namespace {

const std::string& own_name(const LaunchOptions& options) {
    return options.guest_file.empty() ? options.file : options.guest_file;
}

// Programs open their own argv[0], which may lead through links that are out of view, as /bin is with a merged /usr.
void link_own_name(files::DefaultView& guest, const std::string& name) {
    const std::string path = without_dots(name.starts_with('/') ? name : join(guest.folder, name));
    if (guest.view.find(files::Host::unrecorded(), path).error() == Error::no_such_file_or_directory)
        guest.view.add_link(path, guest.program);
}

files::DefaultView make_view(const image::Elf& elf, const LaunchOptions& options) {
    files::DefaultView guest =
        files::make_default_view(options, options.bytes ? "" : options.file,
                                 options.sysroot.empty() ? library_folders(elf) : std::vector<Mount>{});
    if (guest.program.empty()) {
        guest.program = join("/example", name_of(options.file));
        guest.view.add_file(guest.program, *elf.bytes, 0755);
    } else {
        files::show_as_loaded(guest, options, *elf.bytes);
        link_own_name(guest, own_name(options));
    }
    for (const auto& [path, bytes] : options.extra_files) guest.view.add_file(path, bytes);
    return guest;
}

std::vector<std::string> make_variables(const LaunchOptions& options) {
    std::vector<std::string> variables{fmt::format("HOME={}", kHome), "PATH=/usr/local/bin:/usr/bin:/bin"};
    if (options.user && options.user->user == 0) variables.back() += ":/usr/sbin:/sbin";
    for (const char* name : {"TERM", "LANG"}) {
        const auto value = files::host_fact(name, [&] {
            const char* text = std::getenv(name);
            return text ? std::optional<std::string>(text) : std::nullopt;
        });
        if (value) variables.push_back(fmt::format("{}={}", name, *value));
    }
    for (const std::string& variable : options.variables) {
        const std::string prefix = variable.substr(0, variable.find('=')) + '=';
        std::erase_if(variables, [&](const std::string& other) { return other.starts_with(prefix); });
        if (variable.starts_with(prefix)) variables.push_back(variable);
    }
    return variables;
}

// The guest's files, and the program to start among them.
std::pair<files::DefaultView, image::Elf> stage(image::Elf elf, const LaunchOptions& options) {
    const Plan& plan = options.plan;
    const bool needs_caller = !plan.calls.empty() && is_library(elf);
    if (needs_caller) elf.interpreter = glibc_loader(elf);  // by which the host's libraries are chosen
    files::DefaultView guest = make_view(elf, options);
    if (needs_caller) elf = add_caller(guest, elf);
    if (!plan.calls.empty() || !plan.hooks.empty() || !options.nvram.empty())
        add_stand_ins(guest, elf, make_variables(options));
    if (!options.nvram.empty()) add_nvram_library(guest, elf);
    return {std::move(guest), std::move(elf)};
}

// The dynamic loader that a program names.
Executable::File read_interpreter(const files::View& view, const image::Elf& elf, const std::string& folder,
                                  const LaunchOptions& options) {
    const auto host = files::Host::unrecorded();
    const std::string path = elf.interpreter.starts_with('/') ? elf.interpreter : join(folder, elf.interpreter);
    const std::string name =
        fmt::format("{} needs the loader {}, which", printable(options.file), printable(elf.interpreter));
    auto bytes = view.read_file(host, path, kLargestLoader);
    if (bytes.error() == Error::no_such_file_or_directory) {
        if (!options.sysroot.empty())
            throw std::runtime_error(fmt::format("{} is not in --sysroot {}", name, printable(options.sysroot)));
        const bool is_glibc = std::find(elf.needed.begin(), elf.needed.end(), "libc.so.6") != elf.needed.end();
        throw std::runtime_error(fmt::format("{} was not found; name the program's root folder with --sysroot{}", name,
                                             is_glibc ? fmt::format(", or install {}", libc_package(elf)) : ""));
    }
    if (!bytes)
        throw std::runtime_error(
            fmt::format("{} cannot be read: {}", name, std::make_error_code(bytes.error()).message()));
    image::Elf loader = image::read_elf(std::make_shared<const Bytes>(std::move(*bytes)), name);
    if (loader.model.abi != elf.model.abi || loader.byte_order != elf.byte_order) {
        throw std::runtime_error(fmt::format("{} is for another CPU; name the right root folder with --sysroot", name));
    }
    return {std::move(loader), view.find(host, path)->path};
}

u32 host_umask() {
    return files::host_fact("umask", [] {
        const mode_t mask = umask(0);
        umask(mask);
        return mask;
    });
}

Inheritance inherited() {
    return files::host_fact("inheritance", [] { return inheritance(); });
}

Credentials credentials_of(const Owner& owner) {
    const u64 capabilities = owner.user == 0 ? Credentials::kAllCapabilities : 0;
    return {.user = {owner.user, owner.user, owner.user, owner.user},
            .group = {owner.group, owner.group, owner.group, owner.group},
            .effective = capabilities,
            .permitted = capabilities};
}

Process first_process(HostTime now) {
    constexpr u64 kLockedMemory = 8 << 20, kQueueBytes = 819'200;
    Process process{.id = kFirstPid,
                    .parent = kOutsidePid,
                    .group = kFirstPid,
                    .session = kOutsidePid,
                    .tasks = {kFirstPid},
                    .timers = first_timers(kFirstPid),
                    .start_time = now,
                    .has_executed = true};
    auto& limits = process.limits;
    limits[Limit::kStack].soft = kStackSize;
    limits[Limit::kCore].soft = 0;
    limits[Limit::kDescriptors] = {1024, kMaxDescriptors};
    limits[Limit::kFileSize] = {inherited().file_size_limit, inherited().hard_file_size_limit};
    limits[Limit::kTasks] = {kMaxTasks, kMaxTasks};
    limits[Limit::kSignals] = {SignalQueue::kMaxQueued, SignalQueue::kMaxQueued};
    limits[Limit::kLockedMemory] = {kLockedMemory, kLockedMemory};
    limits[Limit::kQueueBytes] = {kQueueBytes, kQueueBytes};
    limits[Limit::kNice] = limits[Limit::kRealTimePriority] = {0, 0};
    return process;
}

void add_first_task(KernelState& kernel, Task task, FileSystemContext file_system) {
    task.id = task.process = kFirstPid;
    task.name = task.name.substr(0, Task::kMaxNameLength);
    task.descriptors = task.file_system = task.actions = kernel.next_id++;
    task.lineage = std::make_shared<std::vector<Origin>>(1, Origin{kFirstPid, kFirstPid});
    task.mask = inherited().blocked & ~kUnblockable;
    task.personality = personality_of(kernel.program_of(task));
    kernel.descriptor_tables.add(task.descriptors, Descriptors{});
    kernel.file_systems.add(task.file_system, std::move(file_system));
    auto& actions = kernel.action_tables.add(task.actions, SignalActions{}).table.edit();
    for (int signal = 1; signal < kSignalCount; ++signal) {
        if (inherited().ignored & only(signal)) actions[signal].handler = SignalAction::kIgnore;
    }
    kernel.tasks.add(kFirstPid, std::move(task));
}

// A kernel with one thread, for what the machine's one space holds.
std::unique_ptr<Kernel> boot(Machine& machine, files::DefaultView guest, AddressSpace space, std::string_view name,
                             bool is_for_firmware, const LaunchOptions& options) {
    const files::StandardStreams streams = files::open_streams(options);
    const bool has_console = !is_for_firmware && streams[0] && streams[0]->is_terminal();
    add_pseudo_files(guest.view, machine.traits().model, guest.owner);
    const auto gateway = options.network.is_private() ? nullptr : std::make_shared<Gateway>(options.network);
    add_network_files(guest.view, gateway.get());
    FileSystemContext file_system{files::starting_folder(guest, options), host_umask()};
    KernelState kernel{.settings = std::make_shared<KernelSettings>(KernelSettings{
                           std::make_shared<files::HostLocks>(), options.log_syscalls, is_for_firmware,
                           !options.sysroot.empty(), has_console ? streams[0] : nullptr, gateway, options.cpu}),
                       .view = std::move(guest.view)};
    const cpu::SpaceId id = machine.core().space_id();
    kernel.spaces.add(id, std::move(space));
    kernel.processes.add(kFirstPid, first_process(machine.journal().time(CLOCK_MONOTONIC)));
    add_first_task(kernel,
                   {.name = std::string(name_of(name)), .space = id, .credentials = credentials_of(guest.owner)},
                   std::move(file_system));
    machine.scheduler().rename_thread(kFirstPid);
    SyscallProgress none;
    SyscallContext call(machine, kernel, none);
    if (!is_for_firmware) lay_out_router(call, options, streams[2]);
    install_streams(call, streams, options);
    return std::make_unique<Kernel>(std::move(kernel));
}

}  // namespace

std::unique_ptr<Environment> make_kernel(Machine& machine, const Module& module, Address heap_start,
                                         const LaunchOptions& options) {
    if (options.argv0) throw std::runtime_error("firmware has no arguments; leave --argv0 out");
    const auto program = std::make_shared<Program>(Program{.port = &port_for(machine.traits().model),
                                                           .byte_order = machine.traits().byte_order,
                                                           .modules = {module},
                                                           .arguments = {module.path},
                                                           .heap_start = heap_start});
    return boot(machine, files::make_default_view(options, ""), {program, heap_start}, module.path, true, options);
}

std::unique_ptr<Machine> start_program(const image::Elf& file, const LaunchOptions& options) {
    auto machine = std::make_unique<Machine>(cpu::architecture(model_for(file.model, options.cpu), file.byte_order),
                                             options.engine, options.repeatability);
    auto [guest, elf] = stage(file, options);
    Executable executable{.program = {elf, guest.program},
                          .file_name = own_name(options),
                          .arguments = {options.argv0.value_or(own_name(options))},
                          .variables = make_variables(options)};
    executable.arguments.insert(executable.arguments.end(), options.arguments.begin(), options.arguments.end());
    if (!elf.interpreter.empty()) executable.loader = read_interpreter(guest.view, elf, guest.folder, options);
    AddressSpace space = load(*machine, executable, credentials_of(guest.owner));
    machine->set_environment(boot(*machine, std::move(guest), std::move(space), own_name(options), false, options));
    return machine;
}

}  // namespace targets::linux

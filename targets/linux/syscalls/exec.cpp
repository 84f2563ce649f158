#include "targets/linux/syscalls/exec.hpp"

#include <fmt/core.h>

#include "targets/files/programs.hpp"
#include "targets/linux/exit.hpp"
#include "targets/linux/initial_stack.hpp"
#include "targets/linux/libraries.hpp"
#include "targets/linux/mappings.hpp"
#include "targets/linux/open_files.hpp"
#include "targets/linux/pseudo_files.hpp"
#include "targets/linux/signal_routing.hpp"
#include "targets/linux/syscalls/table.hpp"

// Reading a program for execve, and starting it.
namespace targets::linux {
namespace {

using Strings = std::vector<std::string>;

constexpr Error kBadFormat = Error::executable_format_error;
constexpr size_t kFirstLineSize = 256;  // BINPRM_BUF_SIZE
constexpr u64 kLargestProgram = u64{1} << 30;
constexpr int kMostInterpreters = 5;

// `room` is what is left of the stack's share for them.
Result<Strings> fetch_strings(SyscallContext& call, Address list, i64& room) {
    constexpr size_t kLongest = 128 << 10;  // MAX_ARG_STRLEN
    Strings strings;
    for (; list != 0; list += call.abi.word_size) {
        const auto pointer = call.memory().read_integer(list, call.abi.word_size);
        if (pointer == 0) break;
        auto text = pointer ? call.memory().read_string(*pointer, kLongest) : std::nullopt;
        if (!text) return Error::bad_address;
        room -= std::ssize(*text) + 1 + i64{sizeof(u64)};
        if (text->size() >= kLongest || room < 0) return Error::argument_list_too_long;
        strings.push_back(std::move(*text));
    }
    return strings;
}

struct Contents {
    std::shared_ptr<const Bytes> bytes;  // only the start, unless it is ELF
    std::string path;
};

Result<Contents> read_program(SyscallContext& call, const std::string& path,
                              files::Follow follow = files::Follow::Yes) {
    const auto entry = call.view().find(call.host(), path, follow);
    if (entry.error() == Error::no_such_file_or_directory) call.view().note_missing(path);
    if (!entry) return entry.error();
    const OpenFileId unnamed = entry->tag == kOpenFileTag ? call.proc_files().open_file_at(entry->path) : 0;
    if (unnamed == 0 && entry->type == files::FileType::Link) return Error::too_many_symbolic_link_levels;
    const auto handle =
        unnamed != 0 ? call.kernel.files[unnamed].handle : call.view().open_to_read(call.host(), *entry);
    if (!handle || handle->entry.type != files::FileType::Regular)
        return handle ? Error::permission_denied : handle.error();
    const auto status = call.view().status(call.host(), *handle);
    if (!status || !call.view().permits(*status, 1)) return status ? Error::permission_denied : status.error();
    auto bytes = call.view().read(call.host(), *handle, 0, kFirstLineSize);
    if (bytes && image::is_elf(*bytes))
        bytes = status->size <= kLargestProgram ? call.view().read(call.host(), *handle, 0, status->size)
                                                : Error::not_enough_memory;
    if (!bytes) return bytes.error();
    if (image::is_elf(*bytes)) files::record_program(call.view(), *handle);
    return Contents{std::make_shared<const Bytes>(std::move(*bytes)), handle->entry.path};
}

Result<Executable::File> as_elf(SyscallContext& call, const Result<Contents>& contents) try {
    if (!contents || !image::is_elf(*contents->bytes)) return contents ? kBadFormat : contents.error();
    return Executable::File{image::read_elf(contents->bytes, printable(contents->path)), contents->path};
} catch (const std::runtime_error& cause) {
    call.notify_once(fmt::format("an exec failed: {}", cause.what()));
    return kBadFormat;
}

// Without a sysroot, the loader for another CPU than the first program's lies in that CPU's cross folder.
Result<Executable::File> read_loader(SyscallContext& call, Executable::File& program) {
    image::Elf& elf = program.elf;
    const auto suits = [&](const auto& file) {
        return file && file->elf.model.abi == elf.model.abi && file->elf.byte_order == elf.byte_order;
    };
    auto loader = as_elf(call, read_program(call, call.absolute(elf.interpreter)));
    if (suits(loader)) return loader;
    if (const std::string other = cross_loader(elf); !call.kernel.settings->has_sysroot) {
        auto cross = as_elf(call, read_program(call, other));
        if (suits(cross)) elf.interpreter = other;
        if (suits(cross)) return cross;
    }
    call.notify_once(fmt::format("an exec failed: {} needs the loader {}, which {}", printable(program.path),
                                 printable(elf.interpreter), loader ? "is for another CPU" : "cannot be run"));
    return loader || loader.error() == kBadFormat ? static_cast<Error>(ELIBBAD) : loader.error();
}

// The interpreter that a `#!` line names, and then its one argument if it has one.
Strings read_first_line(ByteView start) {
    constexpr std::string_view kBlanks = " \t";
    const std::string text(start.begin() + 2, start.end());
    const size_t end = text.find_first_of(std::string_view("\n\0", 2));
    std::string_view line = std::string_view(text).substr(0, std::min(end, kFirstLineSize - 3));
    line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
    const size_t gap = line.find_first_of(kBlanks);
    const bool is_name_cut = gap == std::string::npos && end == std::string::npos && start.size() == kFirstLineSize;
    if (line.empty() || is_name_cut) return {};
    line = line.substr(0, line.find_last_not_of(kBlanks) + 1);
    if (gap >= line.size()) return {std::string(line)};
    return {std::string(line.substr(0, gap)), std::string(line.substr(line.find_first_not_of(kBlanks, gap)))};
}

Error read_executable(SyscallContext& call, Executable& executable, const std::string& path, files::Follow follow) {
    auto contents = read_program(call, path, follow);
    std::string name = executable.file_name;
    for (int depth = 0;
         contents && contents->bytes->size() >= 2 && contents->bytes->at(0) == '#' && contents->bytes->at(1) == '!';
         ++depth) {
        const Strings words = read_first_line(*contents->bytes);
        if (words.empty() || depth == kMostInterpreters)
            return words.empty() ? kBadFormat : Error::too_many_symbolic_link_levels;
        executable.arguments[0] = std::exchange(name, words[0]);
        executable.arguments.insert(executable.arguments.begin(), words.begin(), words.end());
        contents = read_program(call, call.absolute(name));
        if (!contents && name.ends_with('\r'))
            call.notify_once(
                fmt::format("an exec failed: the #! line of {} ends in a carriage return", printable(path)));
    }
    auto program = as_elf(call, contents);
    if (!program) return program.error();
    executable.program = std::move(*program);
    if (executable.program.elf.interpreter.empty()) return kOk;
    auto loader = read_loader(call, executable.program);
    if (loader) executable.loader = std::move(*loader);
    return loader.error();
}

Outcome sys_execveat(SyscallContext& call, int folder, Text name, Address arguments, Address variables, u32 flags) {
    constexpr i64 kOtherContents = 16 << 10;  // auxv, the file's name, and what `#!` adds
    if (call.kernel.settings->is_for_firmware) return Outcome::Kind::Unserved;
    if (flags & ~(kEmptyPathFlag | kNoFollowFlag)) return Error::invalid_argument;
    const auto text = call.string(name);
    if (!text) return text.error();
    const bool is_descriptor = text->empty() && (flags & kEmptyPathFlag);
    if (is_descriptor && !call.file(folder)) return Error::bad_file_descriptor;
    const auto path = is_descriptor ? fmt::format("/proc/thread-self/fd/{}", folder) : call.path(folder, name);
    if (!path) return path.error();
    i64 room = kMaxStackContents - kOtherContents;
    auto words = fetch_strings(call, arguments, room), settings = fetch_strings(call, variables, room);
    if (!words || !settings) return words ? settings.error() : words.error();
    if (words->empty()) words->emplace_back();

    Executable executable{.file_name = *text, .arguments = std::move(*words), .variables = std::move(*settings)};
    if (folder != kCurrentFolder && !text->starts_with('/'))
        executable.file_name = fmt::format("/dev/fd/{}{}{}", folder, is_descriptor ? "" : "/", *text);
    const auto follow = (flags & kNoFollowFlag) && !is_descriptor ? files::Follow::No : files::Follow::Yes;
    if (const Error error = read_executable(call, executable, *path, follow); error != kOk) return error;
    call.task.next_program = std::make_shared<const Executable>(std::move(executable));
    return Outcome::Kind::Executing;
}

Outcome sys_execve(SyscallContext& call, Text name, Address arguments, Address variables) {
    return sys_execveat(call, kCurrentFolder, name, arguments, variables, 0);
}

// The thread takes its process's id.
void become_leader(SyscallContext& call) {
    const ThreadId old = call.task.id, id = call.process.id;
    if (old == id) return;
    call.kernel.tasks.add(id, call.task).id = id;
    call.kernel.tasks.erase(old);
    call.process.tasks = {id};
    for (SignalInfo& info : call.process.signals.all) info.taker = info.taker == old ? id : 0;
    call.machine.scheduler().rename_thread(id);
    call.machine.system().select_thread(id);
}

// Files have no capabilities and no set-user-id bits here.
void reset_credentials(Credentials& credentials) {
    for (Credentials::Ids* ids : {&credentials.user, &credentials.group}) ids->saved = ids->for_files = ids->effective;
    const bool is_root = credentials.user.effective == 0;
    credentials.permitted = is_root || credentials.user.real == 0 ? Credentials::kAllCapabilities : 0;
    credentials.effective = is_root ? credentials.permitted : 0;
    credentials.keeps_capabilities = false;
}

void reset_process(SyscallContext& call, const Executable& executable) {
    Task& task = call.task;
    unshare_descriptors(call);
    for (int descriptor = 0; descriptor < std::ssize(call.descriptors().slots); ++descriptor) {
        if (call.descriptors().slots[descriptor].close_on_exec) close_descriptor(call, descriptor);
    }
    if (SignalActions& shared = call.kernel.action_tables[task.actions]; shared.users > 1) {
        --shared.users;
        call.kernel.action_tables.add(task.actions = call.kernel.next_id++, SignalActions{shared.table});
    }
    call.kernel.action_tables[task.actions].forget_handlers();
    std::erase_if(call.process.timers.all, [](const auto& timer) { return timer.first >= 0; });
    std::erase_if(call.process.signals.all, [](const SignalInfo& info) { return info.code == kFromTimer; });
    review_timers(call, call.process);
    reset_credentials(task.credentials);
    task.name = name_of(executable.file_name).substr(0, Task::kMaxNameLength);
    task.stack = {};
    task.set_aside.reset();
    call.process.exit_signal = kSigChild;
    call.process.executed = call.machine.now() + 1;
    call.process.has_executed = call.process.is_dumpable = true;
}

constexpr std::array kCalls{
    row<sys_execve>("execve"),
    row<sys_execveat>("execveat"),
};

}  // namespace

// It is too late to fail, so a program that does not fit is killed, as on Linux.
Event finish_exec(SyscallContext& call) {
    const auto executable = std::exchange(call.task.next_program, nullptr);
    const image::Elf& elf = executable->program.elf;
    Machine& machine = call.machine;
    kill_other_threads(call);
    reset_process(call, *executable);
    const cpu::SpaceId old = call.task.space;
    const bool was_last = leave_space(call);
    const NamedCpu* named = call.kernel.settings->cpu;
    const cpu::Model model = named && named->can_run(elf.model) ? model_for(elf.model, named) : elf.model;
    machine.enter_new_space(cpu::architecture(model, elf.byte_order));
    if (was_last) {
        call.kernel.spaces.erase(old);
        machine.remove_space(old);
    }
    call.task.space = machine.core().space_id();
    try {
        const Program& program =
            *call.kernel.spaces.add(call.task.space, load(machine, *executable, call.task.credentials)).program;
        call.task.personality = personality_of(program);
        grow_stack(machine.memory(), program.platform(), call.process.limits[Limit::kStack].soft);
    } catch (const std::runtime_error& cause) {
        const Program none{&port_for(elf.model), elf.byte_order, {{executable->program.path}}, executable->arguments};
        call.kernel.spaces.add(call.task.space, AddressSpace{std::make_shared<Program>(none)});
        force_signal(call, {.number = kSigSegv, .code = kFromKernel, .message = cause.what()});
    }
    call.task.lineage = std::make_shared<std::vector<Origin>>(
        1, Origin{call.process.id, call.process.id, call.process.executed, machine.state().pc,
                  machine.architecture().stack_pointer(machine.state())});
    if (call.process.is_traced && call.kernel.processes.contains(call.process.parent))
        send_to_thread(call, call.task.id, call.own_signal(kSigTrap));
    become_leader(call);
    machine.begin_program();
    machine.core().retire(machine.state().pc);
    return {.kind = Event::Kind::Executed};
}

Family exec_calls() { return kCalls; }

}  // namespace targets::linux

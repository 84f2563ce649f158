#include <fmt/core.h>

#include <ctime>

#include <algorithm>

#include "cpu/memory/host_limit.hpp"
#include "targets/config/numbers.hpp"
#include "targets/config/text.hpp"
#include "targets/files/default_view.hpp"
#include "targets/files/standard_streams.hpp"
#include "targets/hooks/wide_text.hpp"
#include "targets/image/file.hpp"
#include "targets/windows/exceptions/faults.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/imports/table.hpp"
#include "targets/windows/imports/text.hpp"
#include "targets/windows/linker.hpp"
#include "targets/windows/loans.hpp"
#include "targets/windows/modules.hpp"
#include "targets/windows/notices.hpp"
#include "targets/windows/port.hpp"
#include "targets/windows/system.hpp"
#include "targets/windows/threads.hpp"

namespace targets::windows {
namespace {

constexpr cpu::Access kData = cpu::kRead | cpu::kWrite;
constexpr u64 kVariablesSize = kFirstBuffer + kFirstStreams * kBufferSize;

u64 start(ImportContext& call) {
    return attach_images(call, [](ImportContext& attached, u64) {
        const LoadedImage& program = attached.process.images->front();
        if (program.pe->is_dll) return attached.call_back(kExitEntry, {0}, exit_process);
        return attached.call_back(program.base + program.pe->entry, {kPeb}, exit_process);
    });
}

constexpr Import kStart{"emustub_start", start};
constexpr Import kRunThread{"RtlUserThreadStart", run_thread};
constexpr Import kDispatch{"KiUserExceptionDispatcher", dispatch_fault};
constexpr Import kExit{"emustub_exit", returns<0>};

// The DLLs beside the program belong to it, even if their folder is out of the guest's view.
void show_libraries(files::DefaultView& guest, const std::string& program) {
    for (const std::string& path : libraries_beside(program))
        guest.view.mount({path, join(parent_of(guest.program), name_of(path))});
}

// So that the C runtime would split it into these words again.
std::string quote_argument(const std::string& word) {
    if (!word.empty() && word.find_first_of(" \t\n\"") == std::string::npos) return word;
    std::string out = "\"";
    size_t backslashes = 0;
    for (const char c : word) {
        if (c == '"') out.append(backslashes + 1, '\\');
        backslashes = c == '\\' ? backslashes + 1 : 0;
        out += c;
    }
    return out.append(backslashes, '\\') + '"';
}

// Names match in either letter case.
std::vector<std::string> make_variables(const std::vector<std::string>& given) {
    std::vector<std::string> variables{"OS=Windows_NT", "TEMP=C:\\tmp", "TMP=C:\\tmp"};
    const auto name_of = [](const std::string& variable) { return lower_case(variable.substr(0, variable.find('='))); };
    for (const std::string& variable : given) {
        std::erase_if(variables, [&](const std::string& other) { return name_of(other) == name_of(variable); });
        if (variable.find('=') != std::string::npos) variables.insert(variables.begin(), variable);
    }
    return variables;
}

void set_variables(ImportContext& call, const std::string& program, const LaunchOptions& options) {
    std::vector<std::string> arguments{options.argv0.value_or(to_windows_path(program))};
    arguments.insert(arguments.end(), options.arguments.begin(), options.arguments.end());
    const std::vector<std::string> variables = make_variables(options.variables);
    std::string line;
    for (const std::string& word : arguments) line += (line.empty() ? "" : " ") + quote_argument(word);

    call.store(address_of(CrtVariable::Argc), 4, arguments.size());
    store_list(call, CrtVariable::Argv, arguments, false);
    store_list(call, CrtVariable::WideArgv, arguments, true);
    store_list(call, CrtVariable::Environment, variables, false);
    store_list(call, CrtVariable::WideEnvironment, variables, true);
    call.store_word(address_of(CrtVariable::CommandLine), call.constant(line));
    call.store_word(address_of(CrtVariable::WideCommandLine), call.constant(hooks::to_utf16(line)));
    call.store(address_of(CrtVariable::LongestCharacter), 4, 1);
    const Address types = address_of(CrtVariable::Types) + 2;
    call.store_word(address_of(CrtVariable::TypesPointer), types);
    // Or isprint, which looks for _BLANK, would hold for a tab.
    for (u64 c = 0; c < 0x80; ++c) call.store(types + 2 * c, 2, ascii_type(c) & (c == '\t' ? ~0x40 : ~0));
    fill_peb(call, line);
}

void map_system(Machine& machine, Linker& linker) {
    cpu::Memory& memory = machine.memory();
    const bool is_mapped = memory.map({kEntries, kUnservedEntries, cpu::kRead | cpu::kExecute, "[imports]"}) &&
                           memory.map({kUnservedEntries, kVariables, cpu::kNoAccess, "[imports]"}) &&
                           memory.map({kVariables, kVariables + kVariablesSize, kData, "[imported data]"}) &&
                           memory.map({kPeb, kPeb + 2 * cpu::kPageSize, kData, "[peb]"});
    if (!is_mapped)
        throw std::runtime_error("the imports need more memory than the host can give" + cpu::host_memory_limit());
    linker.add_entry({"", std::string(kStart.name), &kStart}, Bytes{0xc3});
    linker.add_entry({"", "emustub_callback"}, port_for(machine.traits().model.abi).caller);
    linker.add_entry({"", std::string(kExit.name), &kExit}, Bytes{0xc3});
    linker.add_entry({"", std::string(kRunThread.name), &kRunThread}, Bytes{0xc3});
    linker.add_entry({"", std::string(kDispatch.name), &kDispatch}, Bytes{0xc3});
    machine.core().intercepts().insert(kCallbackReturn);
    machine.state().pc = kEntries;
}

}  // namespace

std::vector<std::string> libraries_beside(const std::string& program) {
    const auto host = files::Host::unrecorded();
    const std::string folder(parent_of(files::real_path(program)));
    const auto entries = host.list(folder);
    std::vector<std::string> paths;
    for (const files::DirectoryEntry& entry : *entries) {
        const std::string path = join(folder, entry.name);
        if (!lower_case(entry.name).ends_with(".dll")) continue;
        const auto status = host.status(files::real_path(path));
        if (status && status->type == files::FileType::Regular && image::is_pe(image::read_start(path)))
            paths.push_back(path);
    }
    return paths;
}

std::unique_ptr<Machine> start_program(image::Pe pe, const LaunchOptions& options, SignalForTrap signal_for) {
    if (options.user) throw std::runtime_error("a Windows program has no user id; leave --user out");
    if (!pe.is_dll && pe.entry == 0) throw std::runtime_error(printable(options.file) + " has no entry point");
    auto machine = std::make_unique<Machine>(cpu::architecture(model_for(pe.model, options.cpu)), options.engine,
                                             options.repeatability);
    files::DefaultView guest = files::make_default_view(options, options.file);
    if (guest.program.empty()) guest.program = join("/", name_of(options.file));
    if (options.guest_file.empty()) show_libraries(guest, options.file);
    const std::string folder = files::starting_folder(guest, options);
    Process process{.runtime = {.streams = files::open_streams(options), .is_microsoft = true},
                    .view = std::move(guest.view),
                    .folder = folder,
                    .start_time = machine->journal().time(CLOCK_MONOTONIC)};
    Linker linker(*machine, process, files::Host::unrecorded());
    map_system(*machine, linker);

    const unsigned bits = machine->traits().address_bits;
    const auto base = options.base.empty() ? std::nullopt : std::optional(parse_address(options.base, bits));
    linker.load(std::move(pe), guest.program, base);
    if (!set_up_thread(*machine, process, kPid, 0, machine->state()))
        throw std::runtime_error("there is no room for the stack or the thread-local data" + cpu::host_memory_limit());
    process.threads.at(kPid).lineage = {{kPid, kPid}};
    ImportContext call(*machine, process);
    set_variables(call, guest.program, options);
    open_standard_files(call, options.redirections);
    machine->set_environment(std::make_unique<Subsystem>(std::move(process), signal_for));
    return machine;
}

}  // namespace targets::windows

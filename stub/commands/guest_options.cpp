#include "stub/commands/guest_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <random>
#include <stdexcept>

#include "stub/commands/recording.hpp"
#include "stub/commands/saved_target.hpp"
#include "stub/commands/target_file.hpp"
#include "stub/record_replay.hpp"
#include "stub/report/messages.hpp"
#include "targets/assembly/language.hpp"
#include "targets/bare/boards/boards.hpp"
#include "targets/config/numbers.hpp"
#include "targets/config/text.hpp"
#include "targets/files/sysroot.hpp"
#include "targets/hooks/hook_text.hpp"
#include "targets/image/file.hpp"
#include "targets/image/image.hpp"
#include "targets/launch/trust.hpp"

namespace stub {
namespace {

std::string parse_arch(const std::string& text) {
    if (std::string name = targets::lower_case(text); targets::assembly::names_simulator(name)) return name;
    return std::string(targets::image::parse_processor(text)->traits().name);
}

using Text = const std::string&;

// The guest's path is absolute, so the host's may hold colons.
targets::Mount parse_mount(Text text) {
    const bool writable = text.ends_with(":rw");
    const std::string paths = writable || text.ends_with(":ro") ? text.substr(0, text.size() - 3) : text;
    const size_t colon = paths.rfind(":/");
    if (colon == std::string::npos || colon == 0) {
        throw std::runtime_error(
            fmt::format("'{}' is not HOST:GUEST[:rw] with an absolute GUEST, like ./data:/data", text));
    }
    return {paths.substr(0, colon), paths.substr(colon + 1), writable};
}

std::string parse_variable(Text text) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos || equals == 0)
        throw std::runtime_error(fmt::format("'{}' is not NAME=VALUE", text));
    return text;
}

std::pair<std::string, std::string> split_assignment(Text text) {
    const size_t equals = parse_variable(text).find('=');
    return {text.substr(0, equals), text.substr(equals + 1)};
}

cpu::EngineKind parse_engine(Text text) {
    if (text == "interpreter") return cpu::EngineKind::Interpreter;
    if (text != "jit") throw std::runtime_error(fmt::format("'{}' is not an engine: choose jit or interpreter", text));
    if (const std::string_view obstacle = cpu::jit_obstacle(); !obstacle.empty()) {
        throw std::runtime_error(fmt::format("the JIT cannot run, since {}; use --engine interpreter", obstacle));
    }
    return cpu::EngineKind::Jit;
}

std::string checked_address(Text text) {
    targets::parse_address(text, 64);
    return text;
}

std::string checked_name(Text text) {
    if (text.empty()) throw std::runtime_error("NAME is empty");
    return text;
}

u64 parse_ram(Text text) {
    const u64 size = targets::parse_number(text);
    if (size == 0 || size % (1 << 20) != 0)
        throw std::runtime_error(fmt::format("'{}' is not whole MiB, like 64M", text));
    return size;
}

bool is_second(Text text, std::string_view first, std::string_view second) {
    const std::string word = targets::lower_case(text);
    if (word != first && word != second)
        throw std::runtime_error(fmt::format("'{}' is neither {} nor {}", text, first, second));
    return word == second;
}

targets::Owner parse_owner(Text text) {
    const auto parse_id = [&](std::string_view digits) {
        u32 id = 0;
        const auto [end, error] = std::from_chars(digits.begin(), digits.end(), id);
        if (error != std::errc{} || end != digits.end() || id == UINT32_MAX)
            throw std::runtime_error(fmt::format("'{}' is not UID[:GID] in decimal, like 0 or 1000:100", text));
        return id;
    };
    const size_t colon = text.find(':');
    return {parse_id(text.substr(0, colon)), parse_id(text.substr(colon + 1))};
}

void choose_keeping(KeepOptions& present, const KeepOptions& chosen) {
    if (!chosen.discards && chosen.folder.empty()) throw std::runtime_error("DIR is empty");
    if (chosen.discards ? !present.folder.empty() : present.discards)
        throw std::runtime_error("choose either --keep or --discard");
    present = chosen;
}

void look_in_sysroot(targets::LaunchOptions& launch) {
    if (launch.sysroot.empty() || !is_host_path(launch.file)) return;
    if (const auto inside = targets::files::find_in_sysroot(launch.sysroot, launch.file)) {
        launch.file = inside->host;
        launch.guest_file = inside->guest;
    }
}

void choose_seed(targets::Repeatability& repeatability) {
    if (!repeatability.is_chaotic || repeatability.seed) return;
    repeatability.seed = std::random_device{}();
    say(fmt::format("this schedule repeats with --seed {}", *repeatability.seed));
}

std::vector<Option> options_for(GuestOptions& guest) {
    targets::LaunchOptions& launch = guest.launch;
    return {
        {"--arch", "CPU", "For a file that does not say: i8086, i386, x86-64, mips[64][el], spim or mars",
         [&](Text text) { launch.arch = parse_arch(text); }},
        {"--cpu", "NAME", "Which CPU of that kind, such as x86-64-v2, mips1, 24Kc or M14K; by default the file chooses",
         [&](Text text) { launch.cpu = &targets::parse_cpu(text); }},
        {"--base", "ADDR", "Where to load an image", [&](Text text) { launch.base = checked_address(text); }},
        {"--offset", "N", "Where in FILE the program or image begins; `emustub inspect` lists the parts",
         [&](Text text) { launch.offset = targets::parse_number(text); }},
        {"--entry", "ADDR|NAME", "Where to start", [&](Text text) { launch.entry = text; }},
        flag("--bare", "Treat an ELF file as firmware", launch.bare),
        {"--map", "ADDR:SIZE", "More RAM; repeatable", [&](Text text) { launch.maps.push_back(text); }},
        {"--symbols", "FILE", "Names for a stripped image: an ELF file, nm's output or Ghidra's CSV",
         [&](Text text) { launch.symbols = text; }},
        {"--exceptions", "stop|deliver", "Whether a bare MIPS exception stops, or goes to the firmware's vector",
         [&](Text text) { launch.deliver_exceptions = is_second(text, "stop", "deliver"); }},
        {"--devices", "declared|auto",
         "Whether firmware has only the target file's devices, or they are learned as it runs",
         [&](Text text) { launch.learns_devices = is_second(text, "declared", "auto"); }},
        {"--save-target", "FILE", "Write what is learned as a target file, which repeats the run",
         [&](Text text) { guest.saved_target = text; }},
        flag("--log-devices", "Write each access to a device to stderr", launch.log_devices),
        {"--board", "malta|pc|custom", "Run a whole machine; a boot sector or a PC's kernel needs no such option",
         [&](Text text) { launch.board = targets::board::parse_board(text).name; }},
        {"--ram", "SIZE", "A board's memory (256M on malta, 128M on pc)",
         [&](Text text) { launch.ram = parse_ram(text); }},
        {"--initrd", "FILE", "The kernel's first file system, or its multiboot module",
         [&](Text text) { launch.initrd = checked_name(text); }},
        {"--append", "TEXT", "The kernel's command line", [&](Text text) { launch.append = text; }},
        {"--disk", "FILE", "A raw image for the board's next IDE disk, which is never changed; repeatable",
         [&](Text text) { launch.disks.push_back(checked_name(text)); }},
        {"--console", "screen|serial",
         "Which of a board's two is the terminal; by default the screen, until the other sends",
         [&](Text text) { launch.console = is_second(text, "screen", "serial") ? "serial" : "screen"; }},
        {"--call", "'FUNC(ARGS)'", "Start in this function, and end when the last such call returns; repeatable",
         [&](Text text) { launch.plan.calls.push_back(text); }},
        {"--abi", "NAME", "For --call: cdecl, stdcall, fastcall, thiscall, sysv64, win64, o32, n32 or n64",
         [&](Text text) { launch.plan.abi = text; }},
        {"--until", "ADDR|NAME", "Where to end", [&](Text text) { launch.plan.until = text; }},
        {"--reg", "NAME=VALUE", "A register's first value; repeatable",
         [&](Text text) { launch.plan.registers.push_back(split_assignment(text)); }},
        {"--hook", "FUNC=VALUE", "Have FUNC return VALUE, or stop, like:, goto:, write:, lookup:, log:; repeatable",
         [&](Text text) { launch.plan.hooks.push_back(targets::hooks::parse_hook(text)); }},
        {"--patch", "ADDR=hex:BYTES", "Change the image once it is loaded; repeatable",
         [&](Text text) { launch.plan.patches.push_back(targets::hooks::split_patch(text)); }},
        {"--sysroot", "DIR|IMAGE", "The guest's /: a folder, a squashfs, cpio or tar file, or an image that holds one",
         [&](Text text) { launch.sysroot = text; }},
        {"--mount", "HOST:GUEST[:rw]", "Show the guest a file or folder; repeatable",
         [&](Text text) { launch.mounts.push_back(parse_mount(text)); }},
        {"--nvram", "FILE", "A router's settings: lines of KEY=VALUE, or a dump",
         [&](Text text) { launch.nvram = checked_name(text); }},
        {"--mtd", "[N:]NAME=FILE", "The next flash partition, or number N; repeatable",
         [&](Text text) { launch.partitions.push_back(split_assignment(text)); }},
        {"--publish", "[ADDR:]HOSTPORT:GUESTPORT[/udp]",
         "Offer a guest's port on the host's loopback or ADDR; repeatable",
         [&](Text text) { launch.network.published.push_back(targets::parse_publication(text)); }},
        {"--reach", "HOST:PORT", "Let the guest connect to this outside address; repeatable",
         [&](Text text) { launch.network.reached.push_back(targets::parse_reach(text)); }},
        {"--keep", "DIR", "Where to put the files that the guest wrote (a new temporary folder)",
         [&](Text text) { choose_keeping(guest.keep, {.folder = text}); }},
        {"--discard", "", "Drop the files that the guest wrote",
         [&](Text) { choose_keeping(guest.keep, {.discards = true}); }},
        {"--argv0", "NAME", "The name that the guest is told it has", [&](Text text) { launch.argv0 = text; }},
        {"--user", "UID[:GID]", "The user that the guest is told it is",
         [&](Text text) { launch.user = parse_owner(text); }},
        {"--env", "NAME=VALUE", "Set a variable for the guest; repeatable",
         [&](Text text) { launch.variables.push_back(parse_variable(text)); }},
        {"--stdin", "FILE", "The guest's input", [&](Text text) { launch.input_file = text; }},
        {"--coverage", "FILE", "Write which code has run: drcov, or lcov for a name that ends in .info",
         [&](Text text) { guest.coverage = checked_name(text); }},
        {"--record", "FILE", "Save the run as it goes, with all that it reads; that file then opens as FILE",
         [&](Text text) { guest.record = checked_name(text); }},
        {"--history", "SIZE", "Memory for going backwards (1G); 0 turns history off",
         [&](Text text) { guest.history = targets::parse_number(text); }},
        {"--limit", "TICKS", "Stop after this many instructions",
         [&](Text text) { guest.limit = targets::parse_number(text); }},
        {"--engine", "jit|interpreter", "How to execute (jit on x86-64 hosts)",
         [&](Text text) { launch.engine = parse_engine(text); }},
        {"--follow", "NAME", "Give the debugger, trace and --call the first process that executes NAME",
         [&](Text text) { guest.follow = checked_name(text); }},
        {"--seed", "N", "Decides the guest's randomness, and a chaotic schedule",
         [&](Text text) { launch.repeatability.seed = targets::parse_number(text); }},
        {"--schedule", "fair|chaos", "Whether threads take even turns, or turns that vary to shake out races",
         [&](Text text) { launch.repeatability.is_chaotic = is_second(text, "fair", "chaos"); }},
        {"--clock", "host|ticks", "Whether time is the host's, or follows instructions and jumps over sleeps",
         [&](Text text) { launch.repeatability.counts_ticks = is_second(text, "host", "ticks"); }},
        flag("--log-commands", "Write each exec to stderr, with the calls that led to it", launch.log_commands),
        flag("--log-syscalls", "Write the guest's system calls to stderr", launch.log_syscalls),
    };
}

}  // namespace

GuestOptions parse_guest(CommandLine& line, std::vector<Option> options) {
    GuestOptions guest;
    const std::vector<Option> rows = options_for(guest);
    std::vector<const Option*> given;  // to override a target file
    std::vector<std::string> values;
    for (const Option& row : rows) {
        options.push_back(row);
        options.back().take = [&](Text text) {
            row.take(text);
            given.push_back(&row);
            values.push_back(text);
        };
    }
    bool is_trusted = false;
    options.push_back(flag("--trust",
                           "Let a target file or recording reach other files, write to the host and use the network",
                           is_trusted));
    const std::vector<std::string> words = line.parse(options);
    if (words.empty()) throw std::runtime_error("FILE is missing: name a program, or try example:callme");
    if (is_host_path(words[0]) && RecordingFile::is_one(words[0])) {
        take_recording(guest, words, given, is_trusted);
        return guest;
    }
    targets::Setting file;
    if (is_target_file(words[0])) {
        const Bytes text = targets::image::read_file(words[0], targets::kLargestSettings);
        file = targets::parse_settings(words[0], text, is_trusted ? nullptr : targets::check_reach);
        guest = {};
        apply_target_file(file, rows, given, guest.launch);
        for (size_t i = 0; i < given.size(); ++i) given[i]->take(values[i]);
        look_in_sysroot(guest.launch);
        admit_program(file, guest.launch);
        if (is_host_path(guest.launch.file) && RecordingFile::is_one(guest.launch.file))
            file.need("file").refuse("a target file cannot name a recording; give that as FILE");
    } else {
        guest.launch.file = words[0];
        look_in_sysroot(guest.launch);
    }
    if (words.size() > 1) guest.launch.arguments.assign(words.begin() + 1, words.end());
    choose_seed(guest.launch.repeatability);
    if (!guest.saved_target.empty()) {
        const auto is_devices = [](const Option* option) { return option->names == "--devices"; };
        if (!guest.launch.learns_devices.value_or(true) && std::ranges::any_of(given, is_devices))
            throw std::runtime_error("--save-target saves what is learned, and --devices declared learns nothing");
        guest.launch.learns_devices = true;
        guest.launch.on_learned = make_target_saver(guest.saved_target, {words[0], file, given, values});
    }
    return guest;
}

}  // namespace stub

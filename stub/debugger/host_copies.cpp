#include "stub/debugger/host_copies.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "gdbproto/text.hpp"
#include "stub/debugger/lldb_files.hpp"
#include "stub/report/messages.hpp"
#include "targets/analysis/completion.hpp"
#include "targets/config/path.hpp"
#include "targets/files/host.hpp"
#include "targets/files/host_record.hpp"
#include "targets/image/elf_file.hpp"
#include "targets/launch/launch.hpp"

namespace stub {
namespace {

namespace fs = std::filesystem;
using namespace targets;
using namespace targets::files;

// A copy's name goes into debuggers' commands, where a line break would begin another and backquotes evaluate.
std::string copy_name(const std::string& path) {
    std::string name(name_of(path));
    std::ranges::replace_if(
        name, [](u8 c) { return c < ' ' || c == 0x7f || c == '`'; }, '_');
    return name;
}

}  // namespace

size_t hash_of(ByteView bytes) { return std::hash<std::string_view>()(gdbproto::as_text(bytes)); }

HostCopies::HostCopies(Guest& guest, bool for_gdb) : guest_(guest), for_gdb_(for_gdb) {
    const targets::Machine& machine = guest.machine();
    const std::vector<targets::Module> loaded = machine.inspection().modules(machine);
    program_ = folder_.reserve(copy_name(loaded.at(0).path));
    const bool lacks_frames = !targets::analysis::has_complete_eh_frames(machine.traits().model.abi);
    if (for_gdb && lacks_frames && loaded.size() > 1 && machine.inspection().is_linux()) libraries_.emplace();
    update();
    link_debug_files();
}

// Debuggers look beside a program for what was split off it, and in a folder called .debug there.
void HostCopies::link_debug_files() {
    const HostRecord::Scope own_files(nullptr);
    const std::string original = guest_.launch().bytes || guest_.is_recording_played() || !guest_.shows_first_program()
                                     ? ""
                                     : real_path(guest_.launch().file);
    if (original.empty()) return;
    const std::string beside(parent_of(original));
    std::error_code ignored;
    const bool has_folder = fs::is_directory(join(beside, ".debug"), ignored);
    fs::create_symlink(has_folder ? join(beside, ".debug") : beside, folder_.reserve(".debug"), ignored);
    for (const char* suffix : {".debug", ".dwp", "-gdb.py", "-gdb.gdb"}) {
        fs::create_symlink(original + suffix, folder_.reserve(copy_name(program_) + suffix), ignored);
    }
}

bool HostCopies::update() {
    if (libraries_) libraries_->clear();
    return write_program(guest_.machine(), guest_.symbols()) && for_gdb_;
}

void HostCopies::update_for_next_run() try {
    if (guest_.is_recording_played()) return;
    const HostRecord::Scope next_run(nullptr);
    targets::LaunchOptions launch = guest_.options().launch;
    launch.input = launch.output = launch.errors = -1;
    launch.input_file.clear();
    launch.on_learned = nullptr;
    const std::unique_ptr<targets::Machine> machine = targets::launch(launch);
    Symbols symbols(*machine, launch.symbols);
    if (&machine->architecture() == &guest_.first_architecture()) write_program(*machine, symbols);
} catch (const std::runtime_error&) {
    return;  // the run itself fails likewise, and says why
}

bool HostCopies::write_program(const targets::Machine& machine, Symbols& symbols) {
    const targets::Module program = machine.inspection().modules(machine).at(0);
    const auto original = machine.inspection().read_file(machine, program.path).bytes;
    if (!original) throw std::runtime_error("cannot read " + program.path + " for the debugger");
    original_ = program.path;
    const size_t hash = hash_of(*original);
    if (std::exchange(original_hash_, hash) == hash && guest_.launch().symbols.empty()) return false;
    const auto completed = guest_.launch().bytes ? nullptr : symbols.completed_file(program);
    const std::optional<Bytes> mended = image::mend_elf(completed ? *completed : *original);
    const Bytes& contents = mended ? *mended : completed ? *completed : *original;
    if (std::exchange(copy_hash_, hash_of(contents)) == hash_of(contents)) return false;

    std::error_code is_first;
    const auto before = fs::last_write_time(program_, is_first);
    // gdb 16 looks at the time of the file that it has open, and gdb 13 at that of the new one.
    if (!is_first) fs::last_write_time(program_, before + std::chrono::seconds(1));
    folder_.write(name_of(program_), for_gdb_ ? contents : program_for_lldb(contents));
    // gdb compares whole seconds.
    if (!is_first)
        fs::last_write_time(program_, std::max(fs::last_write_time(program_), before + std::chrono::seconds(1)));
    return true;
}

std::string HostCopies::add_executed_program() try {
    const targets::Machine& machine = guest_.machine();
    const targets::Module program = machine.inspection().modules(machine).at(0);
    const auto original = machine.inspection().read_file(machine, program.path).bytes;
    if (!original) throw std::runtime_error("cannot read " + program.path + " for the debugger");
    auto& [folder, path] = executed_[hash_of(*original)];
    if (!path.empty()) return path;
    const auto completed = guest_.symbols().completed_file(program);
    return path = folder.write(copy_name(program.path), program_for_lldb(completed ? *completed : *original));
} catch (const std::runtime_error& error) {
    say(error.what());
    return "";
}

void HostCopies::add_library(const targets::Module& library) try {
    if (!libraries_) return;
    const std::string path = without_dots(library.path);
    if (access((libraries_->path() + path).c_str(), F_OK) == 0) return;
    const targets::Machine& machine = guest_.machine();
    auto copy = guest_.symbols().completed_file(library);
    // Or gdb would find the first CPU's library of that name.
    if (!copy && &machine.architecture() != &guest_.first_architecture())
        copy = machine.inspection().read_file(machine, library.path).bytes;
    if (copy) libraries_->write_with_folders(path, *copy);
} catch (const std::runtime_error& error) {
    say(error.what());
}

}  // namespace stub

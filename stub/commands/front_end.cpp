#include "stub/commands/front_end.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "stub/debugger/registers/profile.hpp"
#include "stub/debugger/service.hpp"
#include "stub/host/data_files.hpp"
#include "stub/host/shell.hpp"
#include "stub/sources.hpp"
#include "targets/config/path.hpp"
#include "targets/files/host.hpp"
#include "targets/files/host_record.hpp"
#include "targets/files/programs.hpp"
#include "targets/linux/libraries.hpp"

namespace stub {
namespace {

using namespace targets;
using namespace targets::files;

// Gives the first of `names` that is on PATH.
std::string find_program(std::initializer_list<const char*> names) {
    for (const char* name : names) {
        if (!locate_program(name).empty()) return name;
    }
    throw std::runtime_error(fmt::format(
        "{0} is not on PATH: install it (apt install {0}), or name a debugger with --debugger", *names.begin()));
}

targets::linux::CrossLibraries cross_libraries(const Guest& guest) {
    const HostRecord::Scope own_files(nullptr);
    const targets::Machine& machine = guest.machine();
    const std::vector<targets::Module> modules = machine.inspection().modules(machine);
    return targets::linux::cross_libraries({.model = machine.traits().model,
                                            .byte_order = machine.traits().byte_order,
                                            .interpreter = modules.size() > 1 ? modules[1].path : "/lib/ld.so.1"});
}

// The host folder that serves as the guest's / for its libraries, if it uses the host's own or Debian's cross ones.
std::optional<std::string> library_root(const Guest& guest) {
    const targets::Machine& machine = guest.machine();
    const std::vector<targets::Module> modules = machine.inspection().modules(machine);
    if (modules.size() < 2 || guest.is_recording_played() || !guest.options().launch.sysroot.empty() ||
        !guest.options().launch.mounts.empty()) {
        return std::nullopt;
    }
    const auto loader = machine.inspection().read_file(machine, modules[1].path).bytes;
    for (const std::string& root : {std::string("/"), cross_libraries(guest).root}) {
        std::ifstream file(root + modules[1].path, std::ios::binary);
        if (loader && *loader == Bytes(std::istreambuf_iterator<char>(file), {})) return root;
    }
    return std::nullopt;
}

// A gdb for one CPU would take the stub's registers for its own, and fail with a complaint about hex digits.
void check_gdb_knows(const std::string& gdb, const std::string& architecture, std::string_view cpu) {
    if (gdb.ends_with("gdb-multiarch")) return;
    const std::string probe = fmt::format("{} --batch --nx -ex 'set architecture {}' </dev/null >/dev/null 2>&1",
                                          shell_word(gdb), architecture);
    const int status = std::system(probe.c_str());
    if (!WIFEXITED(status) || WEXITSTATUS(status) != 1) return;
    throw std::runtime_error(
        fmt::format("{} cannot debug {} programs. Install gdb-multiarch (apt install gdb-multiarch)", gdb, cpu));
}

void add_commands(std::vector<std::string>& words, const char* option, const std::vector<std::string>& commands) {
    for (const std::string& command : commands) words.insert(words.end(), {option, command});
}

// Debian 12's lldb looks for its Python package in the wrong place and then in the current folder, where it would run
// an lldb.py that came with the guest.
void show_lldb_its_package(const std::string& lldb) {
    namespace fs = std::filesystem;
    const HostRecord::Scope own_files(nullptr);
    const fs::path prefix = fs::path(real_path(locate_program(lldb))).parent_path().parent_path();
    if (prefix.empty()) return;
    std::error_code error;
    for (const auto& folder : fs::directory_iterator(prefix / "lib", error)) {
        const std::string packages = folder.path() / "dist-packages";
        if (!fs::exists(packages + "/lldb/__init__.py", error)) continue;
        const char* own = std::getenv("PYTHONPATH");
        setenv("PYTHONPATH", (own && *own ? fmt::format("{}:{}", own, packages) : packages).c_str(), 1);
        return;
    }
}

gdbproto::Description with_triple(gdbproto::Description cpu) {
    if (cpu.triple.empty()) cpu.triple = cpu.pointer_size == 8 ? "x86_64-unknown-linux-gnu" : "i386-unknown-linux-gnu";
    return cpu;
}

// As one argument of an lldb command, in which backquotes would run an expression.
std::string lldb_word(std::string_view text) {
    if (text.find_first_of("\r\n") != std::string_view::npos) {
        throw std::runtime_error(fmt::format("lldb cannot be told a path with a line break: {}", printable(text)));
    }
    std::string word = "\"";
    for (const char c : text) {
        if (c == '"' || c == '\\' || c == '`') word += '\\';
        word += c;
    }
    return word + '"';
}

}  // namespace

FrontEnd::FrontEnd(FrontEndOptions options, Service& service)
    : options_(std::move(options)), service_(service), copies_(service.guest, !options_.lldb) {
    service.debuggee.serve_own_debugger(copies_);
}

std::vector<std::string> FrontEnd::command_line() {
    if (options_.program.empty()) {
        options_.program = options_.lldb ? find_program({"lldb"}) : find_program({"gdb-multiarch", "gdb"});
    }
    std::vector<std::string> words = options_.lldb ? lldb_command_line() : gdb_command_line();
    if (options_.batch) words.insert(words.begin(), "--batch");
    words.insert(words.begin(), options_.program);
    return words;
}

// A recording's source files, under their own paths in a folder of ours. Gives each folder whose name can go into a
// debugger's command, with its copy.
std::map<std::string, std::string> FrontEnd::copy_sources() {
    const Guest& guest = service_.guest;
    std::map<std::string, std::string> copies;
    if (!guest.is_recording_played()) return copies;
    for (const std::string& path : source_paths(guest.machine())) {
        const auto text = read_source(guest.machine(), guest.launch(), path);
        if (!text) continue;
        if (!sources_) sources_.emplace();
        const std::string inside = without_dots(join("/", path));
        try {
            sources_->write_with_folders(inside, *text);
        } catch (const std::runtime_error& cause) {
            say(cause.what());
        }
        const std::string folder(parent_of(inside));
        const auto is_special = [](u8 c) { return c < ' ' || c == 0x7f || c == '\'' || c == '`' || c == '\\'; };
        if (std::ranges::none_of(folder, is_special))
            copies[path.starts_with('/') ? folder : folder == "/" ? "." : folder.substr(1)] = sources_->path() + folder;
    }
    return copies;
}

// gdb could fetch the libraries, but would print seven lines for each, and miss their debug files.
std::vector<std::string> FrontEnd::gdb_library_setup() {
    const auto root = library_root(service_.guest);
    if (!root) return {};
    const auto& copies = copies_.library_root();  // which are better than the originals
    // Where gdb looks, by name, for the libraries that are not under the root.
    std::string folders = copies ? fmt::format("{}:{}/lib:/", copies->path(), *root) : "/";
    for (const std::string& folder :
         {std::string(parent_of(real_path(service_.guest.launch().file))), real_path(".")}) {
        folders +=
            ':' + (folder.find(':') == std::string::npos ? folder : library_folders_.emplace_back(folder).path());
    }
    return {"set sysroot " + (copies ? copies->path() : *root), "set solib-search-path " + folders};
}

std::vector<std::string> FrontEnd::gdb_command_line() {
    const Guest& guest = service_.guest;
    check_gdb_knows(options_.program, service_.debuggee.description().architecture, guest.machine().traits().name);
    // Or `run` would start the program on the host whenever gdb is not connected.
    const std::string never_native = "set auto-connect-native-target off";
    std::vector<std::string> words{"--quiet", "-iex", never_native};
    // Without the second, gdb fetches the program only to compare it.
    add_commands(words, "-ex", {never_native, "set exec-file-mismatch off"});
    if (service_.debuggee.relabelled_program()) add_commands(words, "-ex", {"set mipsfpu double"});  // not in the copy
    add_commands(words, "-ex", gdb_library_setup());
    for (const auto& [folder, copy] : copy_sources())
        add_commands(words, "-ex", {fmt::format("set substitute-path '{}' '{}'", folder, copy)});
    if (sources_) add_commands(words, "-ex", {"directory " + sources_->path()});
    add_commands(words, "-ex", {"target extended-remote " + socket_});  // with which `run` starts the program again
    if (const auto script = find_data_file("gdb/emustub.py")) {
        add_commands(words, "-ex", {fmt::format("set $_emustub_socket = \"{}\"", socket_), "source " + *script});
    }
    if (!options_.tui_output.empty()) {
        // Early, so that the user's settings win. With pagination, a few lines of the guest's output would stop gdb.
        add_commands(words, "-iex", {"set disassembly-flavor intel", "set pagination off"});
        // gdb garbles the command window if Python opens the TUI.
        add_commands(words, "-ex",
                     {"maintenance emustub-output " + options_.tui_output, "layout emustub", "focus cmd",
                      "maintenance emustub-fit"});
    }
    add_commands(words, "-ex", options_.commands);
    words.insert(words.end(), {"--args", copies_.program()});
    words.insert(words.end(), guest.launch().arguments.begin(), guest.launch().arguments.end());
    return words;
}

// lldb starts a program on its selected platform, so that is to be emustub and not the host. Gives the socket.
std::string FrontEnd::open_platform() {
    setenv("LLDB_DEBUGSERVER_PATH", "/dev/null", 1);  // should lldb turn to the host after all, it has no stub to use
    // It makes the stub's address as SCHEME://[HOST]NAME, and lldb 14 takes all after the first :// for a socket's
    // path. So the scheme leads into the folder, and there `:` and `[HOST]` lead back to it.
    setenv("LLDB_PLATFORM_REMOTE_GDB_SERVER_SCHEME", fmt::format("unix-connect://{}/", folder_.path()).c_str(), 1);
    setenv("LLDB_PLATFORM_REMOTE_GDB_SERVER_HOSTNAME", "emustub", 1);
    for (const char* name : {":", "[emustub]"}) std::filesystem::create_directory_symlink(".", folder_.reserve(name));

    const std::string& socket = folder_.reserve("platform");
    platform_.emplace(socket, fmt::format("/{}", name_of(socket_)), with_triple(service_.debuggee.description()));
    service_.debuggee.on_program_for_lldb = [this](const std::string& path) {
        platform_->set_program(path, with_triple(service_.debuggee.description()).triple);
    };
    service_.server.set_launch_requests(platform_->launch_requests());
    return socket;
}

std::vector<std::string> FrontEnd::lldb_command_line() {
    show_lldb_its_package(options_.program);
    const std::string& sysroot = service_.guest.launch().sysroot;
    const auto cross = cross_libraries(service_.guest);
    std::vector<std::string> words;
    add_commands(
        words, "-o",
        {"settings set target.auto-install-main-executable false", "settings set platform.use-module-cache false",
         "platform select remote-linux", "target create -- " + lldb_word(copies_.program()),
         "platform connect unix-connect://" + open_platform()});
    // lldb fetches no files, so it is told where the guest's libraries lie on this host. Of an image's it gets copies.
    if (service_.guest.is_recording_played()) {
        for (const auto& [folder, copy] : copy_sources())
            add_commands(words, "-o", {fmt::format("settings append target.source-map '{}' '{}'", folder, copy)});
    } else if (sysroot.empty()) {
        add_commands(words, "-o",
                     {fmt::format("settings append target.exec-search-paths {0}{1} {0}{2}", cross.root,
                                  cross.loader_folder, cross.folder)});
    } else if (is_folder(sysroot)) {
        add_commands(words, "-o", {"target modules search-paths add / " + lldb_word(sysroot + "/")});
    }
    if (const auto script = find_data_file("lldb/emustub_lldb.py"))
        add_commands(words, "-o", {"command script import " + lldb_word(*script)});
    add_commands(words, "-o", {"process connect --plugin gdb-remote unix-connect://" + socket_});
    add_commands(words, "-o", options_.commands);
    return words;
}

}  // namespace stub

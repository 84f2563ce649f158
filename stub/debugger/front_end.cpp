#include "stub/debugger/front_end.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "stub/data_files.hpp"
#include "stub/debugger/service.hpp"
#include "stub/describe/profile.hpp"
#include "targets/files/host.hpp"
#include "targets/files/path.hpp"

namespace stub {
namespace {

// Gives the first of `names` that is on PATH.
std::string find_program(std::initializer_list<const char*> names) {
    const char* path = std::getenv("PATH");
    for (const char* name : names) {
        std::istringstream folders(path ? path : "/usr/bin");
        for (std::string folder; std::getline(folders, folder, ':');) {
            if (access(fmt::format("{}/{}", folder, name).c_str(), X_OK) == 0) return name;
        }
    }
    throw std::runtime_error(fmt::format(
        "{0} is not on PATH: install it (apt install {0}), or name a debugger with --debugger", *names.begin()));
}

std::string cross_root(const Guest& guest) { return "/usr/" + profile_of(guest.machine().traits()).debian_triplet; }

// The host folder that serves as the guest's / for its libraries, if it uses the host's own or Debian's cross ones.
std::optional<std::string> library_root(const Guest& guest) {
    const targets::Machine& machine = guest.machine();
    const std::vector<targets::Module> modules = machine.environment().modules(machine);
    if (modules.size() < 2 || !guest.options().launch.sysroot.empty() || !guest.options().launch.mounts.empty()) {
        return std::nullopt;
    }
    const auto loader = machine.environment().read_file(machine, modules[1].path).bytes;
    for (const std::string& root : {std::string("/"), cross_root(guest)}) {
        std::ifstream file(root + modules[1].path, std::ios::binary);
        if (loader && *loader == Bytes(std::istreambuf_iterator<char>(file), {})) return root;
    }
    return std::nullopt;
}

// Where gdb looks, by name, for the libraries that are not under that root.
std::string own_library_folders(const Guest& guest) {
    using namespace targets::files;
    return fmt::format("/:{}:{}", parent_of(real_path(guest.options().launch.file)), real_path("."));
}

// As one argument of an lldb command, in which backquotes would run an expression.
std::string lldb_word(std::string_view text) {
    std::string word = "\"";
    for (const char c : text) {
        if (c == '"' || c == '\\' || c == '`') word += '\\';
        word += c;
    }
    return word + '"';
}

// lldb fetches no files, so it is told where the guest's libraries lie on this host.
std::vector<std::string> lldb_setup(const Service& service, const std::string& socket) {
    const std::string& sysroot = service.guest.options().launch.sysroot;
    std::vector<std::string> commands{
        "target create -- " + lldb_word(service.guest.host_path()),
        sysroot.empty() ? fmt::format("settings append target.exec-search-paths {}/lib", cross_root(service.guest))
                        : "target modules search-paths add / " + lldb_word(sysroot + "/"),
        "process connect --plugin gdb-remote " + lldb_word("unix-connect://" + socket)};
    for (const auto& [path, bias] : service.guest.host_modules()) {
        commands.push_back("target modules add " + lldb_word(path));
        commands.push_back(fmt::format("target modules load --file {} --slide {:#x}", lldb_word(path), bias));
    }
    return commands;
}

std::vector<std::string> gdb_setup(const Service& service, const std::string& socket) {
    std::vector<std::string> commands{"set exec-file-mismatch off"};  // or gdb fetches the program, only to compare
    if (service.debuggee.relabelled_program()) commands.emplace_back("set mipsfpu double");  // it reads the original
    // gdb could fetch the libraries, but would print seven lines for each, and miss their debug files.
    if (const auto root = library_root(service.guest)) {
        const std::string copies(targets::files::parent_of(socket));
        const bool has_copies = access((copies + "/lib").c_str(), F_OK) == 0;  // which are better than the originals
        commands.push_back("set sysroot " + (has_copies ? copies : *root));
        commands.push_back(fmt::format("set solib-search-path {}{}", has_copies ? copies + ':' + *root + "/lib:" : "",
                                       own_library_folders(service.guest)));
    }
    commands.push_back("target extended-remote " + socket);  // with which `run` starts the program again
    if (const auto script = find_data_file("gdb/emustub.py")) commands.push_back("source " + *script);
    return commands;
}

}  // namespace

std::vector<std::string> FrontEnd::command_line(const Service& service, const std::string& socket) const {
    std::vector<std::string> words{program};
    if (program.empty()) words[0] = lldb ? find_program({"lldb"}) : find_program({"gdb-multiarch", "gdb"});
    if (batch) words.emplace_back("--batch");
    if (!lldb) words.insert(words.end(), {"--quiet", "--se", service.guest.host_path()});

    std::vector<std::string> script = lldb ? lldb_setup(service, socket) : gdb_setup(service, socket);
    if (!tui_output.empty()) {
        words.insert(words.end(), {"-iex", "set disassembly-flavor intel"});  // early, so that the user's settings win
        // gdb garbles the command window if Python opens the TUI.
        script.insert(script.end(), {"maintenance emustub-output " + tui_output, "layout emustub", "focus cmd"});
    }
    script.insert(script.end(), commands.begin(), commands.end());
    for (const std::string& command : script) words.insert(words.end(), {lldb ? "-o" : "-ex", command});
    return words;
}

}  // namespace stub

#include "stub/debugger/front_end.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>
#include <stdexcept>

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

}  // namespace

std::vector<std::string> FrontEnd::command_line(const std::string& file, const std::string& socket) const {
    std::vector<std::string> words{program};
    if (program.empty()) words[0] = lldb ? find_program({"lldb"}) : find_program({"gdb-multiarch", "gdb"});
    if (batch) words.emplace_back("--batch");
    const auto add = [&](const std::string& command) { words.insert(words.end(), {lldb ? "-o" : "-ex", command}); };
    if (lldb) {
        words.insert(words.end(), {"--file", file});
        add(fmt::format("process connect 'unix-connect://{}'", socket));
    } else {
        words.insert(words.end(), {"--quiet", "--se", file});
        add("set exec-file-mismatch off");        // or gdb fetches the program again, only to compare
        add("target extended-remote " + socket);  // with which `run` starts the program again
    }
    for (const std::string& command : commands) add(command);
    return words;
}

}  // namespace stub

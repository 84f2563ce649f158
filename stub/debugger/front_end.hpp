#pragma once

#include <string>
#include <vector>

namespace stub {

struct Service;

// A debugger for `emustub debug` to open.
struct FrontEnd {
    bool lldb = false;
    bool batch = false;
    std::string program;     // empty for the usual one on PATH
    std::string tui_output;  // the terminal that takes the guest's output, if gdb is to open its TUI
    std::vector<std::string> commands;

    // The command that opens it on the service's guest, attached to this unix socket. Throws if it is not installed.
    std::vector<std::string> command_line(const Service& service, const std::string& socket) const;
};

}  // namespace stub

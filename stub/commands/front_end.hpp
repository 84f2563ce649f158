#pragma once

#include <list>
#include <string>
#include <vector>

#include "gdbproto/platform.hpp"
#include "stub/debugger/host_copies.hpp"

namespace stub {

struct Service;

struct FrontEndOptions {
    bool lldb = false;
    bool batch = false;
    std::string program;     // empty for the usual one on PATH
    std::string tui_output;  // the terminal that takes the guest's output, if gdb is to open its TUI
    std::vector<std::string> commands;
};

// A debugger for `emustub debug` to open, with all that it needs from this process while it runs.
class FrontEnd {
public:
    FrontEnd(FrontEndOptions options, Service& service);

    const std::string& socket() const { return socket_; }
    // The command that opens it on the service's guest, attached to that unix socket. Throws if it is not installed.
    std::vector<std::string> command_line();

private:
    std::vector<std::string> gdb_command_line();
    std::map<std::string, std::string> copy_sources();
    std::vector<std::string> gdb_library_setup();
    std::string open_platform();
    std::vector<std::string> lldb_command_line();

    FrontEndOptions options_;
    Service& service_;
    HostCopies copies_;
    std::optional<TemporaryFolder> sources_;
    TemporaryFolder folder_;
    std::string socket_ = folder_.reserve("socket");
    std::list<PlainName> library_folders_;
    std::optional<gdbproto::Platform> platform_;
};

}  // namespace stub

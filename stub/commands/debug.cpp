#include "stub/commands/guest_options.hpp"
#include "stub/debugger/child.hpp"
#include "stub/debugger/front_end.hpp"
#include "stub/debugger/service.hpp"
#include "stub/temporary.hpp"

namespace stub {

int debug_command(CommandLine& line) {
    using Text = const std::string&;
    FrontEnd front_end;
    bool log_packets = false;
    const std::vector<Option> options{
        flag("--lldb", "Open lldb in place of gdb", front_end.lldb),
        {"--debugger", "PROGRAM", "Which gdb or lldb to open", [&](Text text) { front_end.program = text; }},
        {"-x", "COMMAND", "Have the debugger run this once attached; repeatable",
         [&](Text text) { front_end.commands.push_back(text); }},
        flag("--batch", "Leave the debugger after the -x commands", front_end.batch),
        flag("--log-packets", "Write the protocol's packets to stderr", log_packets),
    };
    GuestOptions guest = parse_guest(line, options);
    Service service(std::move(guest), log_packets);

    TemporaryFolder folder;
    const std::string& socket = folder.reserve("socket");
    auto listener = std::make_unique<gdbproto::Listener>(gdbproto::Endpoint{.path = socket});
    const Child debugger(front_end.command_line(service, socket));
    service.server.serve(*listener, debugger.descriptor());
    listener.reset();  // so that a debugger that tries again is refused, and not left waiting
    return debugger.wait();
}

}  // namespace stub

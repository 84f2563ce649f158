#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <cstdlib>

#include "stub/commands/guest_options.hpp"
#include "stub/debugger/child.hpp"
#include "stub/debugger/front_end.hpp"
#include "stub/debugger/service.hpp"
#include "stub/messages.hpp"
#include "stub/temporary.hpp"
#include "targets/files/descriptor.hpp"

namespace stub {

namespace {

// gdb's script copies the guest's output to the command window. It goes through a terminal, so that the guest does not
// buffer it.
targets::files::Descriptor divert_output(FrontEnd& front_end, GuestOptions& guest) {
    if (front_end.lldb) throw std::runtime_error("--tui is for gdb; in lldb, type `gui`");
    if (front_end.batch || isatty(STDOUT_FILENO) == 0)
        throw std::runtime_error("--tui needs a terminal, and no --batch");
    targets::files::Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    termios mode{};
    if (!terminal || unlockpt(terminal.get()) != 0 || tcgetattr(terminal.get(), &mode) != 0) {
        throw std::runtime_error("--tui needs a pseudo-terminal, and none could be opened");
    }
    cfmakeraw(&mode);
    tcsetattr(terminal.get(), TCSANOW, &mode);
    front_end.tui_output = ptsname(terminal.get());
    guest.launch.output = guest.launch.errors = terminal.get();
    return terminal;
}

// While it lives, emustub's own messages go the way of the guest's output. Written past gdb, they would garble its
// screen.
class DivertedMessages {
public:
    explicit DivertedMessages(const targets::files::Descriptor& output)
        : saved_(output && isatty(STDERR_FILENO) != 0 ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) : -1) {
        if (saved_) dup2(output.get(), STDERR_FILENO);
    }
    ~DivertedMessages() {
        if (saved_) dup2(saved_.get(), STDERR_FILENO);
    }

private:
    targets::files::Descriptor saved_;
};

// gdb cannot unwind through MIPS libraries as they lie on the host. This makes the socket's folder a root with copies
// that it can.
void write_unwindable_copy(Guest& guest, TemporaryFolder& folder, const targets::Module& library) try {
    const auto copy = guest.symbols().completed_file(library);
    const std::string& path = library.path;
    const auto is_new = [&](const std::string& name) {
        return access((folder.path() + '/' + name).c_str(), F_OK) != 0;
    };
    if (!copy || path.find("..") != std::string::npos || !is_new(path)) return;
    for (size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
        if (is_new(path.substr(0, end))) mkdir(folder.reserve(path.substr(0, end)).c_str(), S_IRWXU);
    }
    folder.write(path, *copy);
} catch (const std::runtime_error& error) {
    say(error.what());
}

void keep_unwindable_copies(Service& service, TemporaryFolder& folder) {
    const targets::Machine& machine = service.guest.machine();
    if (machine.traits().isa != cpu::Isa::Mips || machine.environment().modules(machine).size() < 2) return;
    mkdir(folder.reserve("lib").c_str(), S_IRWXU);
    service.debuggee.on_library = [&](const auto& library) { write_unwindable_copy(service.guest, folder, library); };
}

}  // namespace

int debug_command(CommandLine& line) {
    using Text = const std::string&;
    FrontEnd front_end;
    bool tui = false;
    bool log_packets = false;
    const std::vector<Option> options{
        flag("--lldb", "Open lldb in place of gdb", front_end.lldb),
        flag("--tui", "Show code, registers and the stack together, in gdb", tui),
        {"--debugger", "PROGRAM", "Which gdb or lldb to open", [&](Text text) { front_end.program = text; }},
        {"-x", "COMMAND", "Have the debugger run this once attached; repeatable",
         [&](Text text) { front_end.commands.push_back(text); }},
        flag("--batch", "Leave the debugger after the -x commands", front_end.batch),
        flag("--log-packets", "Write the protocol's packets to stderr", log_packets),
    };
    GuestOptions guest = parse_guest(line, options);
    TemporaryFolder folder;
    const targets::files::Descriptor output = tui ? divert_output(front_end, guest) : targets::files::Descriptor{};
    Service service(std::move(guest), log_packets);
    if (!front_end.lldb) keep_unwindable_copies(service, folder);

    const std::string& socket = folder.reserve("socket");
    auto listener = std::make_unique<gdbproto::Listener>(gdbproto::Endpoint{.path = socket});
    const Child debugger(front_end.command_line(service, socket));
    const DivertedMessages diverted(output);
    service.server.serve(*listener, debugger.descriptor());
    listener.reset();  // so that a debugger that tries again is refused, and not left waiting
    return debugger.wait();
}

}  // namespace stub

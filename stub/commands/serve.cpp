#include <fmt/core.h>
#include <unistd.h>

#include "stub/commands/guest_options.hpp"
#include "stub/debugger/service.hpp"
#include "stub/host/temporary.hpp"
#include "stub/report/messages.hpp"
#include "targets/files/stream.hpp"

namespace stub {
namespace {

using gdbproto::Endpoint;

std::unique_ptr<gdbproto::Listener> listen(const Endpoint& endpoint) {
    try {
        return std::make_unique<gdbproto::Listener>(endpoint);
    } catch (const std::runtime_error& error) {
        throw std::runtime_error(fmt::format("{}; choose another with --listen (0 picks a free port)", error.what()));
    }
}

// One write, so that a script that has read the first line can connect.
void announce(const Endpoint& endpoint) {
    const bool is_unix = !endpoint.path.empty();
    const std::string name = endpoint.to_string();
    const std::string path = is_unix && !endpoint.path.starts_with('/') ? "./" + endpoint.path : endpoint.path;
    say(fmt::format("listening on {}\n  gdb:   target remote {}\n  lldb:  {}", name, is_unix ? path : name,
                    is_unix ? "process connect -p gdb-remote unix-connect://" + path : "gdb-remote " + name));
}

void serve_clients(Service& service, const Endpoint& endpoint) {
    const auto listener = listen(endpoint);
    std::optional<TemporaryPath> socket;
    if (!endpoint.path.empty()) socket.emplace(endpoint.path);
    announce(listener->endpoint());
    service.announce_wait();
    service.debuggee.forward_notices();
    service.server.serve(*listener);
}

}  // namespace

int serve_command(CommandLine& line) {
    std::optional<Endpoint> endpoint;
    gdbproto::Quirks quirks;
    bool stdio = false;
    bool log_packets = false;
    GuestOptions options = parse_guest(
        line, {{"--listen", "ENDPOINT", "HOST:PORT, PORT or unix:PATH (127.0.0.1:1234); port 0 picks a free one",
                [&](const std::string& text) { endpoint = Endpoint::parse(text); }},
               flag("--stdio", "Speak on stdin and stdout, for `target remote | emustub serve --stdio FILE`", stdio),
               {"--quirks", "LIST", "Be legal but awkward: split, retransmit, short-reads, run-lengths or all; seed=N",
                [&](const std::string& text) { quirks.add(text); }},
               flag("--log-packets", "Write the protocol's packets to stderr", log_packets)});
    if (stdio && endpoint) throw std::runtime_error("--stdio and --listen exclude each other: choose one");
    if (stdio &&
        (targets::files::HostStream(STDIN_FILENO).is_closed() || targets::files::HostStream(STDOUT_FILENO).is_closed()))
        throw std::runtime_error("--stdio needs stdin and stdout, and one of them is closed");
    if (stdio) {
        options.launch.input = -1;
        options.launch.output = STDERR_FILENO;
    }

    Service service(std::move(options), log_packets);
    service.server.set_quirks(quirks);
    if (stdio) {
        service.server.serve({gdbproto::descriptor_stream(STDIN_FILENO, STDOUT_FILENO), true});
    } else {
        serve_clients(service, endpoint.value_or(Endpoint::parse("1234")));
    }
    service.conclude();
    return 0;
}

}  // namespace stub

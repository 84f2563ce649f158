#include "gdbproto/platform.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <csignal>

#include "gdbproto/handlers/handlers.hpp"
#include "gdbproto/transport/quittable.hpp"

// LLDB's documentation, "GDB Remote Protocol Extensions".
namespace gdbproto {

Platform::Platform(const std::string& socket, std::string stub_socket, Description description)
    : listener_({.path = socket}),
      stub_socket_(std::move(stub_socket)),
      description_(std::move(description)),
      launch_requests_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      quit_(eventfd(0, EFD_CLOEXEC)) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);  // for the new thread, so that signals go to the main one
    thread_ = std::thread([this] { serve(); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

Platform::~Platform() {
    eventfd_write(quit_, 1);
    thread_.join();
    close(launch_requests_);
    close(quit_);
}

void Platform::serve() {
    while (wait_readable(listener_.descriptor(), {.readable = {quit_}})) {
        const Client client = listener_.accept();
        if (!client.stream) continue;
        QuittableStream stream(*client.stream, quit_);
        Link link(stream, nullptr);
        while (const auto packet = link.receive()) link.send(answer(*packet));
    }
}

void Platform::set_program(const std::string& path, const std::string& triple) {
    const std::scoped_lock lock(mutex_);
    program_ = path.empty() ? "" : fmt::format("name:{};triple:{};", to_hex(path), to_hex(triple));
}

std::string Platform::answer(std::string_view packet) const {
    if (Parser args(packet); args.skip("qProcessInfoPID:")) {
        const std::scoped_lock lock(mutex_);
        return program_.empty() ? "E01" : fmt::format("pid:{};{}", args.rest(), program_);
    }
    if (packet == "qHostInfo") return handlers::describe_host(description_);
    if (!packet.starts_with("qLaunchGDBServer")) return "";
    eventfd_write(launch_requests_, 1);
    return fmt::format("port:0;socket_name:{};", to_hex(stub_socket_));
}

}  // namespace gdbproto

#pragma once

#include <mutex>
#include <thread>

#include "gdbproto/description.hpp"
#include "gdbproto/transport/listener.hpp"

namespace gdbproto {

// What lldb calls a platform: the server that it asks for a stub each time that it starts a program. This one always
// names the same stub. lldb keeps both connections open, so it has a thread of its own.
class Platform {
public:
    // Throws if it cannot listen on the unix socket. lldb puts `stub_socket` at the end of the address that it makes.
    Platform(const std::string& socket, std::string stub_socket, Description description);
    ~Platform();

    // An eventfd, raised before lldb is told where to connect.
    int launch_requests() const { return launch_requests_; }

    // After an exec lldb asks for the process's program, and opens that path on its own host. Empty for none.
    void set_program(const std::string& path, const std::string& triple);

private:
    void serve();
    std::string answer(std::string_view packet) const;

    Listener listener_;
    std::string stub_socket_;
    Description description_;
    int launch_requests_;
    int quit_;
    mutable std::mutex mutex_;
    std::string program_;  // as the reply gives it
    std::thread thread_;
};

}  // namespace gdbproto

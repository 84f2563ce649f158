#pragma once

#include <cstdio>

#include "gdbproto/quirks.hpp"
#include "gdbproto/target.hpp"
#include "gdbproto/transport/listener.hpp"

namespace gdbproto {

// Serves one client at a time, and runs the target by itself while that has no inferior.
class Server {
public:
    // `console` takes what the target has to say while it has no client. `packet_log` may be null.
    Server(Target& target, Console& console, std::FILE* packet_log)
        : target_(target), console_(console), packet_log_(packet_log) {}

    // Serves clients in turn, until the target has ended and its client has left. Given `until`, it goes on instead
    // until that is readable between two clients.
    void serve(Listener& listener, int until = -1);
    // Serves the only client that there will be. If that detaches, the target runs to its end.
    void serve(Client client);
    // Runs a target that awaits its inferior, until that is over or the quit descriptor is readable.
    void await_inferior();

    void set_quirks(const Quirks& quirks) { quirks_ = quirks; }
    // Once this descriptor is readable, `serve` drops its client and returns.
    void set_quit(int descriptor) { quit_ = descriptor; }
    // Takes a Platform's. At a request the present client is dropped, and the next is shown no process, as by a new
    // stub.
    void set_launch_requests(int descriptor) { launch_requests_ = descriptor; }

private:
    void talk(const Client& client);
    void run_free();
    void run_to_stop();
    void pause();
    Wait advance();

    Target& target_;
    Console& console_;
    std::FILE* packet_log_;
    Quirks quirks_;
    int quit_ = -1;
    int launch_requests_ = -1;
    Triggers no_triggers_;
    bool running_ = false;
};

}  // namespace gdbproto

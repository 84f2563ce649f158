#pragma once

#include <sys/types.h>

#include <string>

#include "gdbproto/transport/listener.hpp"

namespace gdbproto::conform {

// A stub started from a shell command, in a process group that ends with this object.
class Spawned {
public:
    // `{port}` in the command becomes a free loopback port, or `{socket}` becomes `socket`.
    Spawned(std::string command, const std::string& socket);
    Spawned(const Spawned&) = delete;
    ~Spawned();

    const Endpoint& endpoint() const { return endpoint_; }
    bool ends_within(int milliseconds) const;
    // The start of what it has printed.
    std::string output() const;

private:
    Endpoint endpoint_;
    int output_;
    pid_t id_ = 0;
};

}  // namespace gdbproto::conform

#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "gdbproto/transport/listener.hpp"

namespace gdbproto::conform {

// A stub started from a shell command. It and all that it starts end with this object, or with this process.
class Spawned {
public:
    // `{port}` in the command becomes a free loopback port, or `{socket}` becomes `socket`.
    Spawned(std::string command, const std::string& socket);
    Spawned(const Spawned&) = delete;
    ~Spawned();

    const Endpoint& endpoint() const { return endpoint_; }
    bool ends_within(int milliseconds) const;
    // The last lines that it has printed since the previous call, in printable ASCII.
    std::vector<std::string> new_output();

private:
    Endpoint endpoint_;
    int output_;
    off_t output_seen_ = 0;
    pid_t keeper_ = 0;
};

}  // namespace gdbproto::conform

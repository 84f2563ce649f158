#pragma once

#include "gdbproto/transport/listener.hpp"

namespace gdbproto {

// Gives a connected socket that the caller owns, or minus the errno.
int connect_to(const Endpoint& endpoint, int timeout_ms);

}  // namespace gdbproto

#pragma once

#include <sys/types.h>

#include <optional>

namespace gdbproto {

// The user at the other end of a connected unix or TCP socket, if that end is on this machine and still open.
std::optional<uid_t> peer_user(int socket);

}  // namespace gdbproto

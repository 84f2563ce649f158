#pragma once

#include "targets/linux/abi.hpp"

namespace targets::linux {

// What an ABI numbers in its own way.
struct SocketNumbers {
    Renumbering types, levels, options /* of SOL_SOCKET */, poll_events;
};

const SocketNumbers& socket_numbers(const Abi& abi);

}  // namespace targets::linux

#pragma once

#include "targets/linux/net/socket.hpp"

// Between the guest's memory and a socket, with the waiting that this takes.
namespace targets::linux {

struct OpenSocket {
    OpenFile* file = nullptr;
    Socket* socket = nullptr;

    Socket* operator->() const { return socket; }
};

// It is kept open while the call waits.
Result<OpenSocket> open_socket_at(SyscallContext& call, int descriptor);

// Waits, or gives `instead` if the socket does not or the option's timeout has passed.
Outcome wait_on_socket(SyscallContext& call, OpenSocket open, u32 timeout_option, Error instead = kWouldBlock);

struct Reception {
    Message message;  // whose files the caller must drop
    u32 flags = 0;    // for msg_flags
};

Outcome send_from(SyscallContext& call, OpenSocket open, const Buffers& buffers, Outgoing outgoing);
Outcome receive_into(SyscallContext& call, OpenSocket open, const Buffers& buffers, u32 flags, Reception& reception);

Result<SocketAddress> fetch_socket_address(SyscallContext& call, Address address, int size);
// As much as the int at `size_address` has room for, which then gets the whole size.
Error store_socket_address(SyscallContext& call, const SocketAddress& value, Address address, Address size_address);

}  // namespace targets::linux

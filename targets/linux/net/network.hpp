#pragma once

#include "targets/linux/net/gateway.hpp"
#include "targets/linux/net/interfaces.hpp"
#include "targets/linux/syscalls/call.hpp"

namespace targets::linux {

// Stated limits.
constexpr size_t kMaxSockets = 16384;
constexpr u64 kMaxBuffered = 512 << 20;  // in all sockets. From half of it on, each takes only a little more.
constexpr size_t kMaxFilesInFlight = 4096;

constexpr u16 kFirstSparePort = 32768, kLastSparePort = 60999;  // for sockets that choose none

// What a machine's sockets have in common.
struct Network final : Cloned<Network> {
    static constexpr ObjectId kService = kNetworkService;

    // A client of a published UDP port, and what the guest takes its address to be.
    struct Visitor {
        LinkId port = 0;
        Endpoint real;
        Endpoint seen;
    };

    std::vector<ObjectId> bound_to(u32 protocol, u16 port) const;
    void bind(u32 protocol, u16 port, ObjectId socket);
    void unbind(u32 protocol, u16 port, ObjectId socket);
    u16 free_port(u32 protocol);

    void add_to(cpu::Digest& digest) const override;
    u64 bytes() const override;

    files::Shared<Interfaces> interfaces;
    files::SharedMap<std::pair<u32, ObjectId>, bool> ports;
    files::SharedMap<std::string, ObjectId> unix_names;
    files::SharedMap<u32, ObjectId> netlink_ports;
    size_t sockets = 0;
    u64 buffered = 0;
    u64 turn = 0;  // for whatever is given out in rotation

    size_t files_in_flight = 0;
    std::vector<OpenFileId> dropped_files;  // that are about to be released

    Ledger ledger;
    files::SharedMap<LinkId, ObjectId> link_owners;
    files::Shared<std::vector<Visitor>> visitors;
    u64 visits = 0;
};

Network& network_of(SyscallContext& call);
inline const Interfaces& interfaces_of(SyscallContext& call) { return *network_of(call).interfaces; }
const Interface* find_interface(SyscallContext& call, std::string_view name);  // says so if there is none

inline Gateway* gateway_of(SyscallContext& call) { return call.kernel.settings->gateway.get(); }
inline Gateway::Books books_of(SyscallContext& call) { return {call.machine.journal(), network_of(call).ledger}; }

// Says once what is missing, and gives the error.
Error refuse(SyscallContext& call, std::string_view what, Error error);

}  // namespace targets::linux

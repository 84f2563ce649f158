#include "gdbproto/transport/peer.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>

namespace gdbproto {
namespace {

// An end of a TCP connection is written as the kernel writes it in /proc/net/tcp6: the address as four words in the
// host's byte order, then the port. IPv4 addresses take their IPv6 form, since either kind of socket can hold them.
std::string ipv4_prefix() { return fmt::format("{:016X}{:08X}", 0, htonl(0xffff)); }

std::string table_form(const sockaddr_storage& end) {
    if (end.ss_family == AF_INET) {
        const auto& v4 = reinterpret_cast<const sockaddr_in&>(end);
        return fmt::format("{}{:08X}:{:04X}", ipv4_prefix(), v4.sin_addr.s_addr, ntohs(v4.sin_port));
    }
    const auto& v6 = reinterpret_cast<const sockaddr_in6&>(end);
    std::array<std::uint32_t, 4> words{};
    std::memcpy(words.data(), &v6.sin6_addr, sizeof words);
    return fmt::format("{:08X}{:08X}{:08X}{:08X}:{:04X}", words[0], words[1], words[2], words[3], ntohs(v6.sin6_port));
}

std::optional<uid_t> find_owner(const char* table, const std::string& prefix, const std::string& its_end,
                                const std::string& our_end) {
    std::ifstream file(table);
    for (std::string line; std::getline(file, line);) {
        std::istringstream row(line);
        std::string local;
        std::string remote;
        std::string ignored;
        uid_t user = 0;
        ino_t inode = 0;
        row >> ignored >> local >> remote >> ignored >> ignored >> ignored >> ignored >> user >> ignored >> inode;
        // A socket that its owner has closed has no inode, and is listed as root's.
        if (row && inode != 0 && prefix + local == its_end && prefix + remote == our_end) return user;
    }
    return std::nullopt;
}

}  // namespace

std::optional<uid_t> peer_user(int socket) {
    sockaddr_storage ours{};
    sockaddr_storage theirs{};
    socklen_t our_size = sizeof ours;
    socklen_t their_size = sizeof theirs;
    if (getsockname(socket, reinterpret_cast<sockaddr*>(&ours), &our_size) != 0) return std::nullopt;
    if (ours.ss_family == AF_UNIX) {
        ucred credentials{};
        socklen_t size = sizeof credentials;
        if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) return std::nullopt;
        return credentials.uid;
    }
    if (getpeername(socket, reinterpret_cast<sockaddr*>(&theirs), &their_size) != 0) return std::nullopt;
    const auto user = find_owner("/proc/net/tcp", ipv4_prefix(), table_form(theirs), table_form(ours));
    return user ? user : find_owner("/proc/net/tcp6", "", table_form(theirs), table_form(ours));
}

}  // namespace gdbproto

#include "targets/linux/net/network_files.hpp"

#include <fmt/format.h>

#include "targets/linux/net/socket.hpp"

namespace targets::linux {
namespace {

const Interfaces& interfaces_in(const ProcSubject& of) {
    static const Interfaces kUntouched;
    const auto* network = of.kernel.objects.get<Network>(kNetworkService);
    return network ? *network->interfaces : kUntouched;
}

// As words in the guest's byte order.
std::string in_hex(const ProcSubject& of, ByteView bytes) {
    std::string text;
    for (; !bytes.empty(); bytes = bytes.subspan(4))
        text += fmt::format("{:08X}", cpu::decode_integer(bytes.first(4), of.machine.traits().byte_order));
    return text;
}

std::string devices(const ProcSubject& of) {
    std::string text = fmt::format(
        "Inter-|   {:55}|  Transmit\n face |bytes    packets errs drop fifo frame compressed multicast|"
        "bytes    packets errs drop fifo colls carrier compressed\n",
        "Receive");
    for (const Interface& link : interfaces_in(of).all) {
        text += fmt::format("{:>6}:", link.name);
        for (const int width : {8, 8, 5, 5, 5, 6, 11, 10, 9, 8, 5, 5, 5, 6, 8, 11})
            text += fmt::format("{:{}}", 0, width);
        text += '\n';
    }
    return text;
}

std::string routes(const ProcSubject& of) {
    std::string text =
        fmt::format("{:127}\n", "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT");
    for (const Route& route : interfaces_in(of).routes()) {
        const u32 flags = 1 | (is_any(route.gateway) ? 0 : 2) | (route.prefix == 32 ? 4 : 0);
        text += fmt::format(
            "{:127}\n",
            fmt::format("{}\t{}\t{}\t{:04X}\t0\t0\t{}\t{}\t0\t0\t0", interfaces_in(of).find(route.interface)->name,
                        in_hex(of, wire_bytes(route.destination)), in_hex(of, wire_bytes(route.gateway)), flags,
                        route.metric, in_hex(of, wire_bytes(netmask_of(route.prefix)))));
    }
    return text;
}

std::string ipv6_addresses(const ProcSubject& of) {
    std::string text;
    for (const Interface& link : interfaces_in(of).all) {
        for (const InterfaceAddress& own : link.addresses) {
            if (is_ipv4(own.address)) continue;
            text += fmt::format("{:02x} {:02x} {:02x} {:02x} 80 {:>8}\n", fmt::join(own.address, ""), link.index,
                                own.prefix, is_loopback(own.address) ? 0x10 : 0, link.name);
        }
    }
    return text;
}

std::string neighbours(const ProcSubject&) {
    return fmt::format("{:17}{:12}{:12}{:22}{:9}Device\n", "IP address", "HW type", "Flags", "HW address", "Mask");
}

void for_each_socket(const ProcSubject& of, u16 family, const auto& visit) {
    of.kernel.objects.for_each([&](ObjectId, const KernelObject& object) {
        if (const auto* socket = dynamic_cast<const Socket*>(&object); socket && socket->family == family)
            visit(*socket);
    });
}

template <u16 kFamily, u32 kKind>
std::string ip_sockets(const ProcSubject& of) {
    const auto show = [&](const Endpoint& end) {
        return fmt::format("{}:{:04X}", in_hex(of, ByteView(end.address).last(kFamily == kIpv4Family ? 4 : 16)),
                           end.port);
    };
    std::string text =
        "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n";
    int line = 0;
    for_each_socket(of, kFamily, [&](const Socket& one) {
        if (one.kind != kKind ||
            (one.is_stream() ? one.state == Socket::State::Idle : kKind != kRawType && one.local.ip.port == 0))
            return;
        text +=
            fmt::format("{:4}: {} {} {:02X} 00000000:{:08X} 00:00000000 00000000 {:5} {:8} {} 1 0\n", line++,
                        show(one.local.ip), show(one.state >= Socket::State::Connecting ? one.remote.ip : Endpoint{}),
                        one.tcp_state(), one.inbox.size() + one.pending.size(), one.user, 0, one.id);
    });
    return text;
}

std::string unix_sockets(const ProcSubject& of) {
    std::string text = "Num       RefCount Protocol Flags    Type St Inode Path\n";
    for_each_socket(of, kUnixFamily, [&](const Socket& one) {
        std::string path = one.local.path;
        std::replace(path.begin(), path.end(), '\0', '@');
        text += fmt::format("{:016x}: 00000002 00000000 {:08X} {:04X} {:02X} {:5}{}{}\n", 0,
                            one.state == Socket::State::Listening ? 0x1'0000 : 0, one.kind, one.has_peer() ? 3 : 1,
                            one.id, path.empty() ? "" : " ", path);
    });
    return text;
}

constexpr std::array kTexts{
    ProcText{"net/arp", 0444, neighbours, false},
    ProcText{"net/dev", 0444, devices, false},
    ProcText{"net/if_inet6", 0444, ipv6_addresses, false},
    ProcText{"net/raw", 0444, ip_sockets<kIpv4Family, kRawType>, false},
    ProcText{"net/raw6", 0444, ip_sockets<kIpv6Family, kRawType>, false},
    ProcText{"net/route", 0444, routes, false},
    ProcText{"net/tcp", 0444, ip_sockets<kIpv4Family, kStreamType>, false},
    ProcText{"net/tcp6", 0444, ip_sockets<kIpv6Family, kStreamType>, false},
    ProcText{"net/udp", 0444, ip_sockets<kIpv4Family, kDatagramType>, false},
    ProcText{"net/udp6", 0444, ip_sockets<kIpv6Family, kDatagramType>, false},
    ProcText{"net/unix", 0444, unix_sockets, false},
};

// The names that --reach gives are added to what the sysroot has. A link there that leads nowhere yet stays.
void add_hosts(files::View& view, const Gateway* gateway) {
    constexpr u64 kLargest = 16 << 20;
    constexpr std::string_view kUsual = "127.0.0.1\tlocalhost emustub\n::1\tlocalhost ip6-localhost\n";
    const auto host = files::Host::unrecorded();
    std::string text;
    for (const auto& [name, endpoint] : gateway ? gateway->destinations() : std::vector<Gateway::Destination>{}) {
        if (!name.empty()) text += fmt::format("{}\t{}\n", to_text(endpoint.address), name);
    }
    const auto folder = view.find(host, "/etc/");
    if (!folder || (text.empty() && view.find(host, "/etc/hosts", files::Follow::No))) return;
    const auto given = view.read_file(host, "/etc/hosts", kLargest);
    view.add_file(join(folder->path, "hosts"), as_bytes(text.append(given ? text_of(*given) : kUsual)));
}

}  // namespace

std::span<const ProcText> network_texts() { return kTexts; }

void add_network_files(files::View& view, const Gateway* gateway) {
    const std::pair<const char*, std::string> settings[] = {
        {"core/somaxconn", std::to_string(Socket::kMaxBacklog)},
        {"ipv4/ip_local_port_range", fmt::format("{}\t{}", kFirstSparePort, kLastSparePort)},
        {"ipv4/ip_unprivileged_port_start", "0"},
        {"ipv6/bindv6only", "0"}};
    for (const auto& [name, value] : settings) {
        const std::string path = join("/proc/sys/net", name);
        if (!view.find(files::Host::unrecorded(), path)) view.add_file(path, as_bytes(value + '\n'), 0444);
    }
    add_hosts(view, gateway);
}

}  // namespace targets::linux

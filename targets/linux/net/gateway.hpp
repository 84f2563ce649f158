#pragma once

#include <map>

#include "targets/config/network.hpp"
#include "targets/files/descriptor.hpp"
#include "targets/files/result.hpp"
#include "targets/files/shared_map.hpp"
#include "targets/journal.hpp"

namespace targets::linux {

// A socket of the host's. The published ports come first, in order from 1.
using LinkId = u64;

// A machine's own account of what has passed through its gateway. Where the gateway's differs, history has gone back
// and taken another way.
struct Ledger {
    u64 exchanges = 0;
    files::SharedMap<LinkId, u64> traffic;  // of each link that is open
};

// The host's sockets for --publish and --reach. It belongs to the outside world: all copies of a machine share it, and
// reach it through the journal. Nothing here blocks; what would gives resource_unavailable_try_again.
class Gateway {
public:
    struct Books {
        Journal& journal;
        Ledger& ledger;
    };
    struct Destination {
        std::string name;  // empty if it was given as an address
        Endpoint endpoint;

        friend void fields(auto& codec, Destination& one) { codec(one.name, one.endpoint); }
    };
    struct Datagram {
        Endpoint from;
        Bytes data;
    };

    explicit Gateway(const NetworkOptions& options);  // throws if a port cannot be bound, or a name is unknown

    const std::vector<Publication>& published() const { return published_; }
    const std::vector<Destination>& destinations() const { return destinations_; }
    bool reaches(const Endpoint& endpoint) const;

    int descriptor() const { return events_.get(); }
    bool has_news(u64 known_exchanges, bool polls) const;
    // The links on which something has happened. Each is named once for it, so use it until it would block.
    std::vector<LinkId> news(Books books);
    void hang_up();

    files::Result<LinkId> accept(Books books, LinkId port);
    files::Result<LinkId> connect(Books books, const Endpoint& to, bool is_udp);
    files::Error finish_connecting(Books books, LinkId link);
    files::Result<Bytes> receive(Books books, LinkId link, u64 count);
    files::Result<u64> send(Books books, LinkId link, ByteView bytes);
    void end_output(Books books, LinkId link);
    void close(Books books, LinkId link, bool resets);

    files::Result<Datagram> receive_from(Books books, LinkId port);
    files::Error send_to(Books books, LinkId port, const Endpoint& to, ByteView bytes);

private:
    struct Link {
        files::Descriptor socket;
        u64 traffic = 0;
    };

    Answer ask(Books books, Question question, const auto& live);
    Answer ask_link(Books books, Question question, LinkId id, const auto& live);
    files::Result<LinkId> open_link(Books books, const auto& make_socket);
    void watch(int socket, LinkId id, u32 events);
    std::vector<LinkId> ready_links();
    std::vector<LinkId> reconcile(const Ledger& ledger);

    std::vector<Publication> published_;
    std::vector<Destination> destinations_;
    std::vector<int> ports_;    // none while a recording confines the guest
    files::Descriptor events_;  // epoll
    std::map<LinkId, Link> links_;
    LinkId next_link_;
    u64 exchanges_ = 0;
};

}  // namespace targets::linux

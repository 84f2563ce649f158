#include "targets/linux/net/unix_socket.hpp"

#include <fmt/core.h>

#include <cerrno>

namespace targets::linux {
namespace {

using namespace socket_option;

// A path stands for its file, whatever that is called later. Each kind of socket has its own abstract names.
std::string key_of_file(files::NodeId node) { return fmt::format("/{}", node); }
std::string key_of_name(u32 kind, const std::string& name) { return std::to_string(kind) + name; }

std::string full_path(SyscallContext& call, const std::string& path) {
    return path.starts_with('/') ? path : join(call.file_system().folder, path);
}

Result<std::string> make_file(SyscallContext& call, const std::string& path) {
    const auto node = call.view().make_special(call.host(), full_path(call, path), files::FileType::Socket,
                                               0777 & ~call.file_system().umask);
    if (node.error() == Error::no_such_file_or_directory) call.view().note_missing(full_path(call, path));
    if (!node) return node.error() == Error::file_exists ? Error::address_in_use : node.error();
    return key_of_file(*node);
}

// A socket file of the host's has no node, so nobody listens on it here.
Result<std::string> find_file(SyscallContext& call, const std::string& path) {
    constexpr u32 kWrite = 2;
    const auto entry = call.view().find(call.host(), full_path(call, path));
    if (!entry) return entry.error();
    if (entry->type != files::FileType::Socket || entry->node == files::kNoNode) return Error::connection_refused;
    if (!call.view().permits(*call.view().status(call.host(), *entry), kWrite)) return Error::permission_denied;
    return key_of_file(entry->node);
}

Error check_flight_room(SyscallContext& call, size_t count) {
    const auto has_room = [&] { return network_of(call).files_in_flight + count <= kMaxFilesInFlight; };
    if (count == 0 || has_room()) return kOk;
    collect_socket_cycles(call);
    if (has_room()) return kOk;
    call.notify_once(fmt::format("the guest was refused more than {} descriptors in messages", kMaxFilesInFlight));
    return static_cast<Error>(ETOOMANYREFS);
}

// Calls visit(file) for each in the messages that this socket could receive.
void visit_files_in(const Objects& objects, const Socket& socket, const auto& visit) {
    for (const Message& message : socket.inbox.messages())
        std::for_each(message.files.begin(), message.files.end(), visit);
    for (const ObjectId connection : socket.pending) visit_files_in(objects, *objects.get<Socket>(connection), visit);
}

}  // namespace

void UnixSocket::join(UnixSocket& other, const Identity& own, const Identity& theirs) {
    state = other.state = State::Connected;
    peer = other.id;
    other.peer = id;
    remote = other.local;
    other.remote = local;
    peer_identity = theirs;
    other.peer_identity = own;
}

Error UnixSocket::bind(SyscallContext& call, const SocketAddress& address) {
    if (address.family != kUnixFamily) return Error::invalid_argument;
    if (!local.path.empty()) return address.path.empty() ? kOk : Error::invalid_argument;
    Network& network = network_of(call);
    std::string path = address.path;
    while (path.empty() || (address.path.empty() && network.unix_names.contains(key_of_name(kind, path))))
        path = fmt::format("{}{:05x}", '\0', network.turn++ % 0x10'0000);
    const auto key = path.starts_with('\0') ? key_of_name(kind, path) : make_file(call, path);
    if (!key) return key.error();
    if (network.unix_names.contains(*key)) return Error::address_in_use;
    network.unix_names.edit(key_ = *key) = id;
    local.path = std::move(path);
    if (UnixSocket* other = socket_at<UnixSocket>(call, peer); other && other->peer == id) other->remote = local;
    return kOk;
}

Result<UnixSocket*> UnixSocket::find(SyscallContext& call, const SocketAddress& address) const {
    if (address.family != kUnixFamily || address.path.empty()) return Error::invalid_argument;
    const auto key = address.path.starts_with('\0') ? key_of_name(kind, address.path) : find_file(call, address.path);
    if (!key) return key.error();
    const auto& names = network_of(call).unix_names;
    const auto found = names.find(*key);
    if (found == names.end()) return Error::connection_refused;
    auto* other = socket_at<UnixSocket>(call, found->second);
    return other->kind == kind ? Result<UnixSocket*>(other) : Error::wrong_protocol_type;
}

Error UnixSocket::connect_datagrams(SyscallContext& call, const SocketAddress& address) {
    const auto other = address.family == kNoFamily ? nullptr : find(call, address);
    if (!other) return other.error();
    if (*other && (*other)->peer != 0 && (*other)->peer != id) return Error::operation_not_permitted;
    state = *other ? State::Connected : State::Idle;
    peer = *other ? (*other)->id : 0;
    remote = *other ? (*other)->local : SocketAddress{};
    call.wake(id);
    return kOk;
}

Error UnixSocket::connect(SyscallContext& call, const SocketAddress& address) {
    if (!has_connections()) return connect_datagrams(call, address);
    const auto found = find(call, address);
    if (!found) return found.error();
    UnixSocket& listener = **found;
    if (listener.state != State::Listening || listener.has_input_ended) return Error::connection_refused;
    if (state != State::Idle) return state == State::Connected ? Error::already_connected : Error::invalid_argument;
    if (listener.is_backlog_full()) {
        listener.held_up.insert(id);
        return kWouldBlock;
    }
    if (const Error refusal = check_socket_room(call, 1); refusal != kOk) return refusal;
    auto& served = make_socket<UnixSocket>(call, family, kind, protocol);
    served.local = listener.local;
    if (listener.option(kPassCredentials)) served.options[kPassCredentials] = 1;
    join(served, identity_of(call, true), listener.peer_identity);
    listener.add_pending(call, served);
    call.wake(id);
    return kOk;
}

Error UnixSocket::listen(SyscallContext& call, size_t length) {
    if (!has_connections()) return Error::operation_not_supported;
    if (local.path.empty() || state == State::Connected) return Error::invalid_argument;
    state = State::Listening;
    backlog = length;
    peer_identity = identity_of(call, true);
    wake_held_up(call);
    return kOk;
}

Result<ObjectId> UnixSocket::accept(SyscallContext& call) {
    const auto accepted = Socket::accept(call);
    if (accepted) wake_held_up(call);
    return accepted.error() == kWouldBlock && has_input_ended ? Error::invalid_argument : accepted;
}

Error UnixSocket::shut_down(SyscallContext& call, bool input, bool output) {
    has_input_ended |= input;
    has_output_ended |= output;
    call.wake(id);
    wake_held_up(call);
    if (UnixSocket* other = has_connections() ? socket_at<UnixSocket>(call, peer) : nullptr) {
        other->has_input_ended |= output;
        other->has_output_ended |= input;
        call.wake(peer);
    }
    return kOk;
}

// It is woken when that changes.
u64 UnixSocket::room_in(SyscallContext& call, UnixSocket& other) {
    const u64 room = other.room_within(call, option(kSendBuffer, kUsualBuffer));
    if (room == 0) other.held_up.insert(id);
    return room;
}

bool UnixSocket::is_writable(SyscallContext& call) {
    UnixSocket* other = socket_at<UnixSocket>(call, peer);
    return !other || room_in(call, *other) != 0;
}

Result<UnixSocket*> UnixSocket::receiver_of(SyscallContext& call, const Outgoing& outgoing) {
    if (is_stream() && outgoing.to) return has_peer() ? Error::already_connected : Error::operation_not_supported;
    if (!is_stream() && error != kOk) return take_error();
    const bool is_addressed = outgoing.to && !has_connections();
    if (!is_addressed && !has_peer()) return Error::not_connected;
    if (has_output_ended) return Error::broken_pipe;
    const auto other = is_addressed ? find(call, *outgoing.to) : socket_at<UnixSocket>(call, peer);
    if (!other) return other;
    if (!*other) {
        connect_datagrams(call, {});
        return Error::connection_refused;
    }
    if ((*other)->peer != 0 && (*other)->peer != id) return Error::operation_not_permitted;
    return (*other)->has_input_ended ? Error::broken_pipe : other;
}

Result<u64> UnixSocket::send(SyscallContext& call, const Outgoing& outgoing) {
    constexpr u64 kHeadroom = 32;
    const bool is_urgent = outgoing.flags & message_flag::kOutOfBand;
    if (is_urgent && (!is_stream() || outgoing.data.empty())) return Error::operation_not_supported;
    if (!is_stream() && outgoing.data.size() + kHeadroom > static_cast<u64>(option(kSendBuffer, kUsualBuffer)))
        return Error::message_size;
    if (const Error refusal = check_flight_room(call, outgoing.files.size()); refusal != kOk) return refusal;
    const auto other = receiver_of(call, outgoing);
    if (!other || (is_stream() && outgoing.data.empty())) return other ? Result<u64>(0) : other.error();
    const u64 room = room_in(call, **other);
    if (room == 0) return kWouldBlock;
    if (const Error refusal = check_buffer_room(call); refusal != kOk) return refusal;
    if (option(kPassCredentials) && !is_stream()) bind(call, {kUnixFamily});
    const ByteView part =
        outgoing.data.first(is_stream() ? std::min(room, outgoing.data.size()) : outgoing.data.size());
    Message message{{part.begin(), part.end()},
                    local.path.empty() ? SocketAddress{} : local,
                    hold_files(call, outgoing.files),
                    outgoing.sender.value_or(identity_of(call, false))};
    if (is_stream()) {
        (*other)->add_to_stream(call, std::move(message), is_urgent && part.size() == outgoing.data.size());
    } else {
        (*other)->add_datagram(call, std::move(message));
    }
    return part.size();
}

Result<Message> UnixSocket::receive(SyscallContext& call, u64 count, u32 flags) {
    if (has_connections() && !has_peer()) return is_stream() ? Error::invalid_argument : Error::not_connected;
    if (!is_stream() && (flags & message_flag::kOutOfBand)) return Error::operation_not_supported;
    auto message = is_stream() ? receive_from_stream(call, count, flags) : Socket::receive(call, count, flags);
    if (!(flags & message_flag::kPeek)) wake_held_up(call);
    if (message.error() != kWouldBlock || !is_stream()) return message;
    return error != kOk ? take_error() : has_input_ended ? Result<Message>(Message{}) : kWouldBlock;
}

// The peer is reset if something of its own is lost.
void UnixSocket::leave(SyscallContext& call) {
    if (!key_.empty()) network_of(call).unix_names.erase(key_);
    wake_held_up(call);
    UnixSocket* other = socket_at<UnixSocket>(call, peer);
    if (!other) return;
    other->held_up.erase(id);
    if (!has_connections()) return;
    other->has_input_ended = other->has_output_ended = true;
    if (!inbox.empty() || is_unaccepted) other->error = Error::connection_reset;
    call.wake(peer);
}

void collect_socket_cycles(SyscallContext& call) {
    const KernelState& kernel = call.kernel;
    const auto socket_of = [&](OpenFileId file) { return kernel.objects.get<UnixSocket>(kernel.files[file].object); };
    const auto all =
        kernel.files.ids_where([&](const OpenFile& file) { return kernel.objects.get<UnixSocket>(file.object); });
    std::map<OpenFileId, u32> in_flight;
    for (const OpenFileId file : all)
        visit_files_in(kernel.objects, *socket_of(file), [&](OpenFileId held) { ++in_flight[held]; });
    std::set<OpenFileId> lost;
    std::vector<OpenFileId> found;
    for (const OpenFileId file : all)
        in_flight[file] == kernel.files[file].uses ? void(lost.insert(file)) : found.push_back(file);
    for (size_t i = 0; i < found.size(); ++i) {
        visit_files_in(kernel.objects, *socket_of(found[i]), [&](OpenFileId held) {
            if (lost.erase(held) != 0) found.push_back(held);
        });
    }
    const std::vector<OpenFileId> kept = hold_files(call, {lost.begin(), lost.end()});
    for (const OpenFileId file : kept) {
        Socket& socket = *socket_at(call, kernel.files[file].object);
        socket.drop_pending(call);
        socket.inbox.clear(call);
    }
    drop_files(call, kept);
}

}  // namespace targets::linux

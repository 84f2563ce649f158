#include "targets/linux/net/ancillary.hpp"

#include <fmt/core.h>

#include "targets/linux/net/socket_numbers.hpp"
#include "targets/linux/open_files.hpp"

namespace targets::linux {
namespace {

using namespace socket_option;

constexpr u32 kRights = option_key(kSocketLevel, 1), kCredentials = option_key(kSocketLevel, 2);
constexpr u32 kInfo6 = option_key(kIpv6Protocol, 50), kHopLimit6 = option_key(kIpv6Protocol, 52);
constexpr size_t kMaxFiles = 253;

size_t header_size(SyscallContext& call) { return call.abi.word_size + 8; }

Error read_rights(SyscallContext& call, Record data, Outgoing& outgoing) {
    if (outgoing.files.size() + data.size() / 4 > kMaxFiles) return Error::invalid_argument;
    for (size_t i = 0; i < data.size() / 4; ++i) {
        const auto* slot = call.descriptors().slot(static_cast<int>(data.next(4)));
        if (!slot) return Error::bad_file_descriptor;
        outgoing.files.push_back(slot->file);
    }
    return kOk;
}

Error read_credentials(SyscallContext& call, const Record& data, Outgoing& outgoing) {
    if (data.size() != 12) return Error::invalid_argument;
    const auto field = [&](size_t offset) { return static_cast<u32>(data.get(offset, 4)); };
    const Identity claimed{field(0), field(4), field(8)};
    const auto is_among = [](u32 id, const Credentials::Ids& own) {
        return id == own.real || id == own.effective || id == own.saved;
    };
    if ((claimed.process != static_cast<u32>(call.process.id) && !call.can(Capability::Admin)) ||
        (!is_among(claimed.user, call.task.credentials.user) && !call.can(Capability::SetUser)) ||
        (!is_among(claimed.group, call.task.credentials.group) && !call.can(Capability::SetGroup)))
        return Error::operation_not_permitted;
    if (!call.kernel.processes.contains(static_cast<ProcessId>(claimed.process))) return Error::no_such_process;
    outgoing.sender = claimed;
    return kOk;
}

// struct in_pktinfo, or in6_pktinfo
Error read_packet_info(SyscallContext& call, const Record& data, bool is_short, Outgoing& outgoing) {
    if (data.size() < (is_short ? 12 : 20)) return Error::invalid_argument;
    outgoing.interface = static_cast<int>(data.get(is_short ? 0 : 16, 4));
    outgoing.source = from_wire(is_short ? data.view().subspan(4, 4) : data.view().first(16));
    if (outgoing.interface != 0 && !interfaces_of(call).find(outgoing.interface)) return Error::no_such_device;
    if (is_any(outgoing.source) || interfaces_of(call).owner_of(outgoing.source)) return kOk;
    return is_short ? Error::network_unreachable : Error::invalid_argument;
}

// Each family passes over the other's.
Error read_one(SyscallContext& call, const Socket& socket, u32 level, u32 type, const Record& data,
               Outgoing& outgoing) {
    const u32 key = level > UINT16_MAX || type > UINT16_MAX ? 0 : option_key(level, type);
    if (socket.family == kUnixFamily || socket.family == kNetlinkFamily) {
        if (key == kRights && socket.family == kUnixFamily) return read_rights(call, data, outgoing);
        if (key == kCredentials) return read_credentials(call, data, outgoing);
        return level == kSocketLevel ? Error::invalid_argument : kOk;
    }
    if (key == kRights || key == kCredentials) return kOk;
    if (key == kPacketInfo || key == kInfo6) return read_packet_info(call, data, key == kPacketInfo, outgoing);
    return refuse(call, fmt::format("the control message {} of level {}", type, level), Error::invalid_argument);
}

class Writer {
public:
    Writer(SyscallContext& call, u64 room, u32& flags)
        : call_(call), record_(call.record()), room_(room), flags_(flags) {}

    u64 room_for_data() const { return room_ - std::min(room_, record_.size() + header_size(call_)); }
    void note_loss() { flags_ |= message_flag::kControlTruncated; }
    const Record& record() const { return record_; }

    void add(u32 key, const Record& data) {
        const u64 size = std::min(data.size(), room_for_data());
        if (size < data.size()) note_loss();
        if (record_.size() + header_size(call_) > room_) return;
        record_.add_word(header_size(call_) + size).add(4, socket_numbers(call_.abi).levels.to_guest(key >> 16));
        record_.add(4, key & 0xffff).add_bytes(data.view().first(size));
        record_.pad_to(std::min(room_, cpu::align_up(record_.size(), u64{call_.abi.word_size})));
    }

private:
    SyscallContext& call_;
    Record record_;
    u64 room_;
    u32& flags_;
};

void add_rights(SyscallContext& call, Writer& writer, const std::vector<OpenFileId>& files, bool close_on_exec) {
    Record descriptors = call.record();
    for (const OpenFileId file : files) {
        const auto descriptor =
            descriptors.size() + 4 <= writer.room_for_data() ? install(call, file, close_on_exec) : Error::message_size;
        if (!descriptor) break;
        descriptors.add(4, *descriptor);
    }
    if (descriptors.size() < 4 * files.size()) writer.note_loss();
    if (descriptors.size() != 0) writer.add(kRights, descriptors);
}

void add_packet_info(SyscallContext& call, Writer& writer, const Socket& socket, const Message& message) {
    const bool is_short = is_ipv4(message.to);
    if (socket.option(kPacketInfo6)) writer.add(kInfo6, call.record().add_bytes(message.to).add(4, message.interface));
    if (is_short && socket.option(kPacketInfo)) {
        const Interfaces& interfaces = interfaces_of(call);
        const IpAddress own =
            interfaces.owner_of(message.to) ? message.to : interfaces.source_on(message.interface, message.to);
        writer.add(
            kPacketInfo,
            call.record().add(4, message.interface).add_bytes(wire_bytes(own)).add_bytes(wire_bytes(message.to)));
    }
    if (socket.option(is_short ? kReceiveTimeToLive : kReceiveHops6))
        writer.add(is_short ? kTimeToLive : kHopLimit6, call.record().add(4, message.hops));
}

// The option's value is its own name, which tells how wide a time is.
void add_time(SyscallContext& call, Writer& writer, const Socket& socket, u32 option, i64 time) {
    const auto name = static_cast<u32>(socket.option(option));
    const unsigned size = option_key(kSocketLevel, name) == option ? call.abi.word_size : 8;
    if (name == 0 || time == 0) return;
    writer.add(option_key(kSocketLevel, name),
               call.record().add(size, time / kSecond).add(size, time % kSecond / (option == kTimestamp ? 1000 : 1)));
}

}  // namespace

Error read_ancillary(SyscallContext& call, const Socket& socket, const Record& control, Outgoing& outgoing) {
    const unsigned word = call.abi.word_size;
    for (u64 offset = 0; offset + header_size(call) <= control.size();) {
        const u64 size = control.get(offset, word);
        if (size < header_size(call) || size > control.size() - offset) return Error::invalid_argument;
        const u32 level = socket_numbers(call.abi).levels.to_generic(control.get(offset + word, 4));
        const ByteView data = control.view().subspan(offset, size).subspan(header_size(call));
        const Error error =
            read_one(call, socket, level, control.get(offset + word + 4, 4), call.record().add_bytes(data), outgoing);
        if (error != kOk) return error;
        offset += cpu::align_up(size, u64{word});
    }
    return kOk;
}

Record make_ancillary(SyscallContext& call, const Socket& socket, u32 flags, u64 room, Reception& reception) {
    const Message& message = reception.message;
    Writer writer(call, room, reception.flags);
    for (const u32 option : {kTimestamp, kFineTimestamp}) add_time(call, writer, socket, option, message.time);
    if (socket.option(kPassCredentials) && (socket.family == kUnixFamily || socket.family == kNetlinkFamily)) {
        const Identity& who = message.sender;
        writer.add(kCredentials, call.record().add(4, who.process).add(4, who.user).add(4, who.group));
    }
    if (message.interface != 0) add_packet_info(call, writer, socket, message);
    add_rights(call, writer, message.files, flags & message_flag::kCloseOnExec);
    return writer.record();
}

}  // namespace targets::linux

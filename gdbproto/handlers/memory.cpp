#include <algorithm>

#include "gdbproto/handlers/handlers.hpp"

namespace gdbproto::handlers {
namespace {

Reply read(Session& session, Range asked, std::string (*encode)(ByteView)) {
    if (asked.length > kMaxPacketSize) return Error::TooBig;
    const auto range = session.target.description().range(asked);
    if (!range) return Error::BadAddress;
    Bytes bytes(std::min<Word>(range->length, kMaxReplyData));
    // A short read is a valid reply.
    bytes.resize(session.frame ? read_frame_memory(session, range->start, bytes)
                               : session.target.read_memory(range->start, bytes));
    if (bytes.empty() && range->length != 0) return Error::BadAddress;
    return encode(bytes);
}

Reply write(Session& session, Parser args, Bytes (Parser::*decode)()) {
    const Range asked = args.range();
    const Bytes bytes = (args.expect(":").*decode)();
    if (!args.complete() || bytes.size() != asked.length) return Error::Malformed;
    if (bytes.empty()) return Reply::ok();  // how gdb asks whether `X` exists
    const auto range = session.target.description().range(asked);
    return Reply::ok_or(range && session.target.write_memory(range->start, bytes), Error::BadAddress);
}

}  // namespace

Reply read_memory(Session& session, Parser args) {
    const Range range = args.range();
    if (!args.complete()) return Error::Malformed;
    return read(session, range, to_hex);
}

Reply read_memory_binary(Session& session, Parser args) {
    const Range range = args.range();
    if (!args.complete()) return Error::Malformed;
    // lldb 14 probes with this for its own form of `x`, which has no 'b', and would misread every reply.
    if (range.start == 0 && range.length == 0) return Reply::unsupported();
    return read(session, range, [](ByteView bytes) { return "b" + escape(bytes); });
}

Reply write_memory(Session& session, Parser args) { return write(session, args, &Parser::hex_bytes); }

Reply write_memory_binary(Session& session, Parser args) { return write(session, args, &Parser::binary); }

}  // namespace gdbproto::handlers

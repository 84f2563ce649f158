#include <fmt/core.h>

#include <algorithm>

#include "gdbproto/handlers/handlers.hpp"

// GDB manual, "Host I/O Packets". All of it is read-only.
namespace gdbproto::handlers {
namespace {

constexpr size_t kMaxOpenFiles = 512;
constexpr Word kMaxOpenBytes = Word{1} << 30;  // a target may hold each open file in memory

Reply failure(FileError error) { return fmt::format("F-1,{:x}", static_cast<unsigned>(error)); }

Reply attachment(ByteView data) { return fmt::format("F{:x};", data.size()) + escape(data); }

File* find_file(Session& session, Word descriptor) {
    const auto found = session.files.find(descriptor);
    return found == session.files.end() ? nullptr : found->second.get();
}

// The protocol's `struct stat`, big-endian, for a read-only regular file.
Bytes encode_status(Word size) {
    constexpr Word kMode = 0100555;
    constexpr Word kBlock = 512;
    Bytes out;
    const auto put = [&](unsigned width, std::initializer_list<Word> fields) {
        for (const Word field : fields) {
            for (unsigned i = width; i-- > 0;) out.push_back(field >> (8 * i));
        }
    };
    put(4, {0, 0, kMode, 1, 0, 0, 0});                     // dev, ino, mode, nlink, uid, gid, rdev
    put(8, {size, kBlock, (size + kBlock - 1) / kBlock});  // size, blksize, blocks
    put(4, {0, 0, 0});                                     // atime, mtime, ctime
    return out;
}

}  // namespace

Reply file_setfs(Session& session, Parser args) {
    const Word process = args.expect(":").number();
    if (!args.complete() || (process != 0 && !Visit(session.target, {process}))) return failure(FileError::Invalid);
    session.file_process = process;
    return "F0";
}

Reply file_open(Session& session, Parser args) {
    const std::string path = args.expect(":").hex_text();
    const Word flags = args.expect(",").number();
    args.expect(",").number();  // the mode of a new file
    if (!args.complete()) return failure(FileError::Invalid);
    if (flags != 0) return failure(FileError::ReadOnly);
    Word open_bytes = 0;
    for (const auto& [descriptor, file] : session.files) open_bytes += file->size();
    if (session.files.size() == kMaxOpenFiles || open_bytes >= kMaxOpenBytes) return failure(FileError::TooManyOpen);

    const Visit visit(session.target, {session.file_process});
    auto opened = session.target.open(path, session.file_view);
    if (const auto* error = std::get_if<FileError>(&opened)) return failure(*error);
    Word descriptor = 1;
    while (session.files.contains(descriptor)) ++descriptor;
    session.files[descriptor] = std::move(std::get<std::unique_ptr<File>>(opened));
    return fmt::format("F{:x}", descriptor);
}

Reply file_close(Session& session, Parser args) {
    const Word descriptor = args.expect(":").number();
    if (!args.complete()) return failure(FileError::Invalid);
    return session.files.erase(descriptor) != 0 ? "F0" : failure(FileError::BadDescriptor);
}

Reply file_pread(Session& session, Parser args) {
    constexpr size_t kHeaderRoom = 16;
    File* file = find_file(session, args.expect(":").number());
    const Word length = args.expect(",").number();
    const Word offset = args.expect(",").number();
    if (!args.complete()) return failure(FileError::Invalid);
    if (!file) return failure(FileError::BadDescriptor);

    // gdb asks for a whole packet however little it wants, and parses slowly. So such reads start short, and grow for
    // as long as they follow one another.
    constexpr Word kFirstReadAhead = 2048;
    Range& last = session.last_file_read;
    const Word read_ahead =
        offset == last.start + last.length ? std::max(4 * last.length, kFirstReadAhead) : kFirstReadAhead;
    const Bytes data =
        file->read(offset, std::min<Word>(length >= kMaxPacketSize ? read_ahead : length, kMaxReplyData - kHeaderRoom));
    last = {offset, data.size()};
    return attachment(data);
}

Reply file_fstat(Session& session, Parser args) {
    File* file = find_file(session, args.expect(":").number());
    if (!args.complete()) return failure(FileError::Invalid);
    return file ? attachment(encode_status(file->size())) : failure(FileError::BadDescriptor);
}

Reply file_readlink(Session& session, Parser args) {
    const std::string path = args.expect(":").hex_text();
    if (!args.complete()) return failure(FileError::Invalid);
    const Visit visit(session.target, {session.file_process});
    const auto link = session.target.read_link(path, session.file_view);
    if (const auto* error = std::get_if<FileError>(&link)) return failure(*error);
    return attachment(as_bytes(std::get<std::string>(link)));
}

Reply file_refuse_change(Session& /*session*/, Parser /*args*/) { return failure(FileError::ReadOnly); }

}  // namespace gdbproto::handlers

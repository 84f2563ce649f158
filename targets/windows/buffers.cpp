#include "targets/windows/buffers.hpp"

#include "targets/hooks/wide_text.hpp"
#include "targets/windows/files.hpp"

namespace targets::windows {
namespace {

using files::Error;
using files::kOk;

constexpr u64 kBufferSize = 4096;

// Among the variables, after the FILEs.
Address buffer_of(int descriptor) { return kVariables + (48 << 10) + descriptor * kBufferSize; }

// The fields of a FILE that guest code uses; see dlls/crt/stdio.cpp.
struct StreamFields {
    StreamFields(const Machine& machine, int descriptor)
        : word(machine.traits().word_size()),
          next(address_of(CrtVariable::Files) + descriptor * stream_size(word)),
          room(next + word),
          locks(next + 3 * word + 8),
          size(locks + 4) {}

    unsigned word;
    Address next, room, locks, size;
};

// 0 for any other file.
int standard_output_of(ImportContext& call, const OpenFile* file) {
    if (file == nullptr || !file->stream || !file->writes) return 0;
    return file == find_file(call, 1) ? 1 : file == find_file(call, 2) ? 2 : 0;
}

bool is_buffered(ImportContext& call, const OpenFile* file) {
    return standard_output_of(call, file) == 1 && !file->is_unbuffered && !file->stream->is_terminal();
}

// mingw's printf locks a stream and writes it character by character, which would be a write of the host's for each.
bool holds_output(ImportContext& call, const OpenFile* file) {
    const int descriptor = standard_output_of(call, file);
    return descriptor != 0 &&
           (is_buffered(call, file) || call.process.runtime_locks.contains(kFirstStreamLock + descriptor));
}

// Guest code takes no real lock, so it must be the only thread.
void lend_buffer(ImportContext& call, const OpenFile& file) {
    if (call.process.threads.size() != 1) return;
    const int descriptor = standard_output_of(call, &file);
    const StreamFields fields(call.machine, descriptor);
    call.store_word(fields.next, buffer_of(descriptor));
    call.store(fields.room, 4, kBufferSize - file.held.size());
    call.store(fields.size, 4, is_buffered(call, &file) ? kBufferSize : 0);
}

}  // namespace

WaitKey lock_of(const ImportContext& call, Address stream) {
    const int descriptor = descriptor_of(call, stream);
    return descriptor >= 0 && descriptor < kStandardFiles ? kFirstStreamLock + descriptor : stream;
}

void take_back_buffer(ImportContext& call, OpenFile* file) {
    const int descriptor = standard_output_of(call, file);
    if (descriptor == 0) return;
    const StreamFields fields(call.machine, descriptor);
    const u64 size = call.load_word(fields.next) - buffer_of(descriptor);
    if (size > kBufferSize) return;
    file->held += call.read(buffer_of(descriptor), size);
    if (const u64 locks = call.load(fields.locks, 4); locks != 0) {
        auto& [owner, count] = call.process.runtime_locks[kFirstStreamLock + descriptor];
        owner = call.process.selected;
        count += locks;
    }
    call.fill(fields.next, fields.word + 4, 0);
    call.store(fields.locks, 8, 0);
}

// What has gone leaves the buffer at once, since other threads may use that while this one waits.
Error flush(ImportContext& call, OpenFile* file) {
    take_back_buffer(call, file);
    if (file == nullptr || file->held.empty() || call.failed()) return kOk;
    const u64 printed = call.take_printed();
    const Error error = call.send(*file->stream, file->held);
    file->held.erase(0, call.failed() ? call.take_printed() : std::string::npos);
    call.keep_printed(printed);
    return note_outcome(call, *file, error);
}

void flush_stdout(ImportContext& call) { flush(call, find_file(call, 1)); }

void flush_if_unbuffered(ImportContext& call, OpenFile* file) {
    if (!is_buffered(call, file)) flush(call, file);
}

void print_after_stdout(ImportContext& call, std::string_view text) {
    flush_stdout(call);
    call.print(1, text);
}

Error write_stream(ImportContext& call, OpenFile* file, std::string_view bytes) {
    take_back_buffer(call, file);
    const bool is_held = bytes.size() < kBufferSize && holds_output(call, file);
    if (!is_held || file->held.size() + bytes.size() > kBufferSize) {
        if (const Error error = flush(call, file); error != kOk) return error;
    }
    if (!is_held || call.failed()) return write_file(call, file, bytes);
    file->held += bytes;
    lend_buffer(call, *file);
    return kOk;
}

Error write_stream(ImportContext& call, OpenFile* file, Address start, u64 size) {
    if (size < kBufferSize) return write_stream(call, file, call.read(start, size));
    const Error error = flush(call, file);
    return error != kOk ? error : write_file(call, file, start, size);
}

Error write_wide(ImportContext& call, OpenFile* file, std::string_view text) {
    return holds_utf16(file) ? write_file(call, file, hooks::to_utf16(text)) : write_stream(call, file, text);
}

std::string peek_stdout_buffer(const Machine& machine, const Process& process) {
    const auto file = process.open_files.find(1);
    if (file == process.open_files.end()) return "";
    const StreamFields fields(machine, 1);
    Address next = 0;
    machine.memory().peek(fields.next, {reinterpret_cast<u8*>(&next), fields.word});
    Bytes lent(next - buffer_of(1) <= kBufferSize ? next - buffer_of(1) : 0);
    machine.memory().peek(buffer_of(1), lent);
    return file->second.held + std::string(lent.begin(), lent.end());
}

}  // namespace targets::windows

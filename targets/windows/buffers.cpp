#include "targets/windows/buffers.hpp"

#include <algorithm>

#include "targets/hooks/wide_text.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/loans.hpp"

namespace targets::windows {
namespace {

using files::Error;
using files::kOk;

// Unlike `find_file`, it leaves a buffer lent.
const OpenFile* look_at(const Process& process, u64 descriptor) {
    const auto found = process.open_files.find(static_cast<int>(descriptor));
    return found == process.open_files.end() ? nullptr : &found->second;
}

// 0 for any other file.
int standard_output_of(ImportContext& call, const OpenFile* file) {
    if (file == nullptr || !file->stream || !file->writes) return 0;
    return file == look_at(call.process, 1) ? 1 : file == look_at(call.process, 2) ? 2 : 0;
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

// Every call that names a path takes the buffers back, so the guest cannot tell that the output has waited.
bool may_lag(ImportContext& call, const OpenFile& file) {
    if (!file.is_in_view() || !file.writes || file.is_unbuffered || file.has_error) return false;
    return &file != look_at(call.process, 2) && std::ranges::none_of(call.process.open_files, [&](const auto& other) {
        return &other.second != &file && other.second.handle.entry.path == file.handle.entry.path;
    });
}

}  // namespace

WaitKey lock_of(const ImportContext& call, Address stream) {
    const int descriptor = descriptor_of(call, stream);
    return descriptor >= 0 && descriptor < kFirstStreams ? kFirstStreamLock + descriptor : stream;
}

void offer_room(ImportContext& call, const OpenFile* file) {
    if (file == nullptr || file->unread() != 0) return;
    if (is_buffered(call, file) || may_lag(call, *file)) {
        call.offer = {file, Loan::Output};
    } else if (holds_output(call, file)) {
        call.offer = {file, Loan::OutputWhileLocked};
    }
}

// What has gone leaves the buffer at once, since other threads may use that while this one waits.
Error flush(ImportContext& call, OpenFile* file) {
    if (file == nullptr || file->held.empty() || call.failed()) return kOk;
    const u64 printed = call.take_printed();
    const Error error = call.send(*file->stream, file->held);
    file->held.erase(0, call.failed() ? call.take_printed() : std::string::npos);
    call.keep_printed(printed);
    return note_outcome(call, *file, error);
}

void flush_stdout(ImportContext& call) { flush(call, find_file(call, 1)); }

void flush_if_unbuffered(ImportContext& call, u64 descriptor) {
    const OpenFile* file = look_at(call.process, descriptor);
    if (standard_output_of(call, file) != 0 && !is_buffered(call, file)) flush(call, find_file(call, descriptor));
}

void print_after_stdout(ImportContext& call, std::string_view text) {
    flush_stdout(call);
    call.print(1, text);
}

Error write_stream(ImportContext& call, OpenFile* file, std::string_view bytes) {
    const bool is_held = bytes.size() < kBufferSize && holds_output(call, file);
    if (!is_held || file->held.size() + bytes.size() > kBufferSize) {
        if (const Error error = flush(call, file); error != kOk) return error;
    }
    Error error = kOk;
    if (is_held && !call.failed()) {
        file->held += bytes;
    } else {
        error = write_file(call, file, bytes);
    }
    offer_room(call, file);
    return error;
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
    const OpenFile* file = look_at(process, 1);
    return file != nullptr && file->stream ? file->held + peek_lent_output(machine, 1, *file) : "";
}

}  // namespace targets::windows

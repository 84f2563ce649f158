#include <algorithm>
#include <cstdio>

#include "targets/config/text.hpp"
#include "targets/pause.hpp"
#include "targets/windows/buffers.hpp"
#include "targets/windows/files.hpp"

namespace targets::windows {
namespace {

using files::Error;
using files::kOk;
using files::Result;

constexpr u64 kReadAhead = 16 << 10;
constexpr u64 kPieceSize = 1 << 20;
constexpr u64 kLongestLine = 64 << 20;

void set_offset(ImportContext& call, const OpenFile& file, u64 offset) {
    for (auto& [descriptor, duplicate] : call.process.open_files) {
        if (duplicate.identity == file.identity) duplicate.offset = offset;
    }
}

// Drops what was read ahead.
Error move_to(ImportContext& call, OpenFile& file, u64 place) {
    file.ahead.clear();
    file.taken = 0;
    if (file.stream)
        return file.stream->seek(call.machine.journal(), file.offset, static_cast<i64>(place), SEEK_SET).error();
    set_offset(call, file, place);
    return kOk;
}

}  // namespace

Result<u64> write_at_offset(files::View& view, files::Host host, const OpenFile& file, std::string_view bytes) {
    std::string out;
    for (size_t end = 0; file.is_text && (end = bytes.find('\n')) != std::string::npos; bytes.remove_prefix(end + 1))
        out.append(bytes.substr(0, end)).append("\r\n");
    out += bytes;
    const u64 offset = file.appends ? view.status(host, file.handle)->size : file.offset;
    if (offset + out.size() > INT64_MAX) return Error::file_too_large;
    const auto count = view.write(host, file.handle, offset, as_bytes(out));
    if (!count) return count;
    return *count < out.size() ? Result<u64>(Error::no_space_on_device) : offset + *count;
}

Error write_to_view(ImportContext& call, OpenFile& file, std::string_view bytes) {
    if (bytes.empty()) return kOk;
    give_back_unread(call, file);
    const Result<u64> end = write_at_offset(call.process.view, call.host(), file, bytes);
    if (end) set_offset(call, file, *end);
    return end.error();
}

// A FILE that holds input does not notice that it is written to.
Error note_outcome(const ImportContext& call, OpenFile& file, Error error) {
    if (error == kOk || call.failed()) return error;
    file.has_error |= file.writes || file.unread() == 0;
    if (file.writes) file.write_error = error;
    return error;
}

Error write_file(ImportContext& call, OpenFile* file, std::string_view bytes) {
    if (file == nullptr || call.failed()) return Error::bad_file_descriptor;
    const Error error = !file->writes        ? Error::bad_file_descriptor
                        : file->stream       ? call.send(*file->stream, bytes)
                        : file->is_in_view() ? write_to_view(call, *file, bytes)
                                             : kOk;
    return note_outcome(call, *file, error);
}

Error write_file(ImportContext& call, OpenFile* file, Address start, u64 size) {
    if (!call.probe(start, size, cpu::kRead) || file == nullptr || !file->writes) return write_file(call, file, "");
    if (file->stream) return note_outcome(call, *file, call.send(*file->stream, start, size));
    const u64 first = call.take_printed();
    for (u64 done = first; done < size; done += kPieceSize) {
        if (done - first >= kBytesBetweenPauses) {
            call.keep_printed(done);
            call.interrupt(pause_event());
        }
        const Error error = write_file(call, file, call.read(start + done, std::min(size - done, kPieceSize)));
        if (error != kOk) return error;
    }
    return kOk;
}

Result<u64> tell_file(ImportContext& call, OpenFile* file) {
    if (file == nullptr) return Error::bad_file_descriptor;
    if (!file->is_seekable()) return Error::invalid_argument;
    flush(call, file);
    const u64 end =
        file->stream ? *file->stream->seek(call.machine.journal(), file->offset, 0, SEEK_CUR) : file->offset;
    return end - std::min<u64>(end, file->unread());
}

Result<u64> seek_file(ImportContext& call, OpenFile* file, i64 offset, int whence, u64 limit) {
    const auto here = tell_file(call, file);
    if (!here) return here;
    if (call.failed() || whence < SEEK_SET || whence > SEEK_END) return Error::invalid_argument;
    const u64 place = (whence == SEEK_SET ? 0 : whence == SEEK_CUR ? *here : size_of_file(call, *file)) + offset;
    if (static_cast<i64>(place) < 0) return Error::result_out_of_range;
    if (place > limit) return Error::value_too_large;
    const Error error = move_to(call, *file, place);
    return error == kOk ? Result<u64>(place) : error;
}

u64 size_of_file(ImportContext& call, const OpenFile& file) {
    if (file.stream) return call.host().status(file.stream->descriptor())->size;
    return file.is_in_view() ? call.process.view.status(call.host(), file.handle)->size : 0;
}

bool put_back(OpenFile* file, std::string_view bytes) {
    if (file == nullptr || !file->reads) return false;
    const size_t room = std::min(file->taken, bytes.size());
    file->ahead.replace(file->taken -= room, room, bytes);
    file->at_end = false;
    return true;
}

void give_back_unread(ImportContext& call, OpenFile& file) {
    if (file.unread() != 0 && file.is_seekable()) move_to(call, file, *tell_file(call, &file));
}

Input::Input(ImportContext& call, OpenFile* file, Buffering buffering)
    : call_(call), file_(file), is_buffered_(buffering == Buffering::On) {
    if (file != nullptr && file->reads) return;
    if (file != nullptr) file->has_error = true;
    file_ = nullptr;
    error_ = Error::bad_file_descriptor;
}

void Input::fetch(u64 wanted) {
    if (fetched_ >= kBytesBetweenPauses) return call_.interrupt(pause_event());
    if (file_->unread() > ImportContext::kLargestBlock) {
        return call_.abort("a function that emustub serves cannot read more than 1G at once");
    }
    const u64 count = std::clamp(wanted, is_buffered_ ? kReadAhead : 1, kPieceSize);
    Result<Bytes> bytes = Bytes{};
    if (file_->stream) {
        // Whoever gives the input may be waiting for a prompt.
        if (!file_->stream->is_file()) flush_stdout(call_);
        if (call_.failed()) return;
        bytes = file_->stream->read(call_.machine.journal(), file_->offset, count);
        if (bytes.error() == Error::resource_unavailable_try_again)
            call_.interrupt({.kind = Event::Kind::Blocked, .wait = {.readable = {file_->stream->descriptor()}}});
    } else if (file_->is_in_view()) {
        bytes = call_.process.view.read(call_.host(), file_->handle, file_->offset, count);
        set_offset(call_, *file_, file_->offset + bytes->size());
    }
    file_->ahead.erase(0, std::exchange(file_->taken, 0));
    file_->ahead.append(reinterpret_cast<const char*>(bytes->data()), bytes->size());
    fetched_ += bytes->size();
    met_end_ = bytes->empty();
    error_ = bytes.error();
}

int Input::byte_at(size_t index) {
    while (file_ != nullptr && index >= file_->unread() && !met_end_ && !call_.failed())
        fetch(index + 1 - file_->unread());
    if (file_ == nullptr || call_.failed() || index >= file_->unread()) return EOF;
    return static_cast<u8>(file_->ahead[file_->taken + index]);
}

int Input::peek() {
    if (byte_at(position_) == '\r' && file_->is_text && byte_at(position_ + 1) == '\n') ++position_;
    const int c = byte_at(position_);
    if (c != kControlZ || !file_->is_text) return c;
    met_end_ = true;
    return EOF;
}

int Input::get() {
    const int c = call_.step() ? peek() : EOF;
    if (c != EOF) ++position_;
    return c;
}

std::string Input::read(u64 limit, int delimiter) {
    const auto is_special = [](char c) { return c == '\r' || c == kControlZ; };
    if (file_ == nullptr || limit == 0) return {};
    const bool is_eager = !is_buffered_ && file_->stream && !file_->stream->is_file();
    if (is_eager && file_->unread() == 0) fetch(limit);
    // A block is fetched before any of it is copied, or each wait on the way would have it copied again.
    if (delimiter == EOF && !is_eager)
        byte_at(position_ + std::min(limit, ImportContext::kLargestBlock + 2 * kPieceSize) - 1);
    std::string bytes;
    while (bytes.size() < limit && !call_.failed()) {
        if (!is_buffered_ && !bytes.empty() && position_ == file_->unread()) break;
        if (peek() == EOF) break;
        // Up to the delimiter, or to where `peek` has to look again.
        std::string_view run = std::string_view(file_->ahead).substr(file_->taken + position_, limit - bytes.size());
        if (delimiter != EOF) run = run.substr(0, std::min(run.find(static_cast<char>(delimiter)), run.size()) + 1);
        if (file_->is_text) run = {run.begin(), std::find_if(run.begin() + 1, run.end(), is_special)};
        bytes += run;
        position_ += run.size();
        if (static_cast<u8>(run.back()) == delimiter) break;
        if (delimiter != EOF && bytes.size() > kLongestLine) call_.abort("a line of input is longer than 64M");
    }
    return bytes;
}

void Input::commit() {
    if (file_ == nullptr || call_.failed()) return;
    file_->lately_read += position_;
    file_->taken += std::exchange(position_, 0);
    const bool is_drained = file_->unread() == 0 || (file_->is_text && file_->ahead[file_->taken] == kControlZ);
    file_->at_end |= met_end_ && is_drained && error_ == kOk;
    file_->has_error |= error_ != kOk;
    if (is_buffered_ && !is_drained && !file_->at_end) call_.offer = {file_, Loan::Input};
    // Or each checkpoint would copy a large block that has been read.
    if (file_->taken > kBytesBetweenPauses) file_->ahead = file_->ahead.substr(std::exchange(file_->taken, 0));
}

}  // namespace targets::windows

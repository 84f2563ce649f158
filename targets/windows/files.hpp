#pragma once

#include "targets/windows/call.hpp"

namespace targets {
struct Redirection;
}

// Files, for kernel32 and the C runtime alike. Drive C: is the root of the guest's view.
namespace targets::windows {

// ---- Names (paths.cpp)
std::string to_windows_path(std::string_view path);
std::string full_windows_path(ImportContext& call, std::string path);  // by its spelling alone
std::string to_guest_path(ImportContext& call, std::string path);

// ---- Opening and closing (files.cpp)
constexpr int kStandardFiles = 3;
constexpr int kFirstStreams = 20;  // the FILEs of _iob
constexpr u32 kReadOnlyPermissions = 0444;
constexpr files::Error kSharingViolation = files::Error::text_file_busy;

void open_standard_files(ImportContext& call, const std::vector<Redirection>& redirections);
// `like` has the rights and flags for the new file. Gives its descriptor, the first free one from `lowest`.
files::Result<int> open_file(ImportContext& call, const std::string& windows_path, files::OpenMode mode, OpenFile like,
                             int lowest = 0);
files::Error close_file(ImportContext& call, int descriptor);
void close_all_files(ImportContext& call);
void close_named_files(ImportContext& call);  // which is all that a process does that is killed
OpenFile* find_file(ImportContext& call, u64 descriptor);
bool is_read_only(ImportContext& call, const std::string& path);
files::Error remove_file(ImportContext& call, const std::string& path);
files::Error rename_file(ImportContext& call, const std::string& windows_from, const std::string& windows_to);

constexpr u64 stream_size(unsigned word_size) { return word_size == 4 ? 32 : 48; }
Address stream_of(unsigned word_size, int descriptor);  // its FILE
inline Address stream_of(const ImportContext& call, int descriptor) { return stream_of(call.word_size(), descriptor); }
int descriptor_of(const ImportContext& call, Address stream);
inline OpenFile* take_stream(ImportContext& call) { return find_file(call, descriptor_of(call, call.word())); }
constexpr u64 handle_of(int descriptor) { return u64{4} * (descriptor + 1); }
constexpr int descriptor_of_handle(u64 handle) { return handle % 4 == 0 ? static_cast<int>(handle / 4) - 1 : -1; }

// ---- Reading, writing and seeking (transfer.cpp). These writes pass by the buffer of a FILE.
constexpr char kControlZ = 0x1a;

// Gives the offset after them, but leaves the file's own.
files::Result<u64> write_at_offset(files::View& view, files::Host host, const OpenFile& file, std::string_view bytes);
files::Error write_to_view(ImportContext& call, OpenFile& file, std::string_view bytes);
files::Error write_file(ImportContext& call, OpenFile* file, std::string_view bytes);
files::Error write_file(ImportContext& call, OpenFile* file, Address start, u64 size);
files::Error note_outcome(const ImportContext& call, OpenFile& file, files::Error error);  // of a write
inline bool holds_utf16(const OpenFile* file) { return file != nullptr && file->is_in_view() && !file->is_text; }
// A place past `limit` is value_too_large, and one before the start is result_out_of_range.
files::Result<u64> seek_file(ImportContext& call, OpenFile* file, i64 offset, int whence, u64 limit = INT64_MAX);
files::Result<u64> tell_file(ImportContext& call, OpenFile* file);
u64 size_of_file(ImportContext& call, const OpenFile& file);
bool put_back(OpenFile* file, std::string_view bytes);       // to be read next
void give_back_unread(ImportContext& call, OpenFile& file);  // what was read ahead, if the file can seek

// Takes nothing from the file until `commit`, so that a call that has to wait can start again.
class Input {
public:
    // A FILE reads ahead. A descriptor or a handle does not, and waits only for the first byte.
    enum class Buffering : bool { Off, On };

    Input(ImportContext& call, OpenFile* file, Buffering buffering = Buffering::On);

    int peek();  // EOF at the end
    int get();
    std::string read(u64 limit, int delimiter = EOF);
    size_t position() const { return position_; }
    files::Error error() const { return error_; }
    void commit();

private:
    int byte_at(size_t index);
    void fetch(u64 wanted);

    ImportContext& call_;
    OpenFile* file_;
    bool is_buffered_;
    size_t position_ = 0;
    u64 fetched_ = 0;
    bool met_end_ = false;
    files::Error error_ = files::kOk;
};

}  // namespace targets::windows

#pragma once

#include "targets/windows/call.hpp"

// Files, for kernel32 and the C runtime alike. Drive C: is the root of the guest's view.
namespace targets::windows {

std::string to_windows_path(std::string_view path);
std::string to_guest_path(Call& call, std::string path);
// The path of the file that differs from this one in letter case at most, or else this one.
std::string match_case(const files::View& view, files::Host host, const std::string& path);

void open_standard_files(Call& call);
// `like` has the flags for the new file. Gives its descriptor.
files::Result<int> open_file(Call& call, const std::string& windows_path, const files::OpenMode& mode, OpenFile like);
files::Error close_file(Call& call, int descriptor);
OpenFile* find_file(Call& call, u64 descriptor);

Address stream_of(const Call& call, int descriptor);  // its FILE
int descriptor_of(const Call& call, Address stream);
inline OpenFile* take_stream(Call& call) { return find_file(call, descriptor_of(call, call.word())); }
constexpr u64 handle_of(int descriptor) { return u64{4} * (descriptor + 1); }
constexpr int descriptor_of_handle(u64 handle) { return handle % 4 == 0 ? static_cast<int>(handle / 4) - 1 : -1; }

files::Error write_file(Call& call, OpenFile* file, std::string_view bytes);
files::Error write_file(Call& call, OpenFile* file, Address start, u64 size);
files::Result<u64> seek_file(Call& call, OpenFile* file, i64 offset, int whence);
u64 size_of_file(Call& call, const OpenFile& file);

// Reads ahead, and takes nothing from the file until `commit`, so that a call that has to wait can start again.
class Input {
public:
    Input(Call& call, OpenFile* file) : call_(call), file_(file && file->reads ? file : nullptr) {}

    int peek();  // EOF at the end
    int get();
    // With `is_eager` it gives what has arrived, and waits only for the first byte.
    std::string read(u64 limit, bool is_eager = false, int delimiter = EOF);
    size_t position() const { return position_; }
    void commit();

private:
    int byte_at(size_t index);
    void read_ahead();

    Call& call_;
    OpenFile* file_;
    size_t position_ = 0;
    u64 fetched_ = 0;
    bool met_end_ = false;
};

}  // namespace targets::windows

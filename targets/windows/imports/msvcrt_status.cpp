// _stat and _fstat.
#include "targets/config/text.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/imports/rows.hpp"

namespace targets::windows {
namespace {

using files::FileType;

constexpr u32 kPipe = 0x1000, kCharacter = 0x2000, kFolder = 0x4000, kRegular = 0x8000, kExecutable = 0111;
constexpr unsigned kWord = 0;  // a time's size in msvcrt.dll's plain names

// Everyone has the same rights.
u32 mode_of(const files::Status& status) {
    const u32 rights = (status.permissions & 0222) != 0 ? 0666 : kReadOnlyPermissions;
    return rights | (status.type == FileType::Directory ? kFolder | kExecutable : kRegular);
}

template <unsigned kTimeSize, unsigned kSizeSize>
u64 give(ImportContext& call, const files::Status& status, u32 mode, u32 device) {
    const unsigned time_size = kTimeSize == kWord ? call.word_size() : kTimeSize;
    const Address start = call.word(), times = start + (kSizeSize == 8 ? 32 : 24);
    call.fill(start, times - start, 0);
    call.store(start, 4, device);
    call.store(start + 6, 2, mode);
    call.store(start + 8, 2, 1);  // links
    call.store(start + 16, 4, device);
    call.store(times - kSizeSize, kSizeSize, (mode & kRegular) != 0 ? status.size : 0);
    // The last is the time of its making, which is not known.
    call.store(times, time_size, status.accessed.seconds);
    call.store(times + time_size, time_size, status.modified.seconds);
    call.store(times + u64{2} * time_size, time_size, status.modified.seconds);
    return 0;
}

template <bool kIsWide, unsigned kTimeSize, unsigned kSizeSize>
u64 of_path(ImportContext& call) {
    constexpr u32 kDrive = 'C' - 'A';
    const std::string path = to_guest_path(call, call.text(kIsWide));
    const auto entry = call.process.view.find(call.host(), path);
    const auto status = entry ? call.process.view.status(call.host(), *entry) : entry.error();
    if (!status) return call.fail_errno(files::Error::no_such_file_or_directory);
    u32 mode = mode_of(*status);
    for (const char* ending : {".bat", ".cmd", ".com", ".exe"})
        mode |= lower_case(path).ends_with(ending) ? kExecutable : 0;
    return give<kTimeSize, kSizeSize>(call, *status, mode, kDrive);
}

template <unsigned kTimeSize, unsigned kSizeSize>
u64 of_descriptor(ImportContext& call) {
    const i32 descriptor = call.integer();
    const OpenFile* file = find_file(call, descriptor);
    if (file == nullptr || (file->stream && file->stream->is_closed()))
        return call.fail_errno(files::Error::bad_file_descriptor);
    if (file->stream ? !file->stream->is_file() : !file->is_in_view()) {
        const bool is_pipe = file->stream && file->stream->type() != FileType::CharacterDevice;
        return give<kTimeSize, kSizeSize>(call, {}, is_pipe ? kPipe : kCharacter, descriptor);
    }
    const auto status = file->stream ? call.host().status(file->stream->descriptor())
                                     : call.process.view.status(call.host(), file->handle);
    return status ? give<kTimeSize, kSizeSize>(call, *status, mode_of(*status), 0) : call.fail_errno(status.error());
}

template <unsigned kTimeSize, unsigned kSizeSize>
void add_forms(Rows& rows, std::string_view suffix) {
    rows.add("_stat", 0, of_path<false, kTimeSize, kSizeSize>, suffix)
        .add("_wstat", 0, of_path<true, kTimeSize, kSizeSize>, suffix)
        .add("_fstat", 0, of_descriptor<kTimeSize, kSizeSize>, suffix);
}

}  // namespace

std::span<const Import> msvcrt_status() {
    static const Rows all([](Rows& rows) {
        add_forms<kWord, 4>(rows, "");
        add_forms<kWord, 8>(rows, "i64");
        add_forms<4, 4>(rows, "32");
        add_forms<4, 8>(rows, "32i64");
        add_forms<8, 4>(rows, "64i32");
        add_forms<8, 8>(rows, "64");
    });
    return all.all();
}

}  // namespace targets::windows

#include "targets/linux/open_files.hpp"
#include "targets/linux/pipe.hpp"
#include "targets/linux/pseudo_files.hpp"
#include "targets/linux/syscalls/file_access.hpp"
#include "targets/linux/syscalls/file_mappings.hpp"
#include "targets/linux/syscalls/table.hpp"

// Opening, duplicating and closing.
namespace targets::linux {
namespace {

using namespace open_flag;
using Kind = OpenFile::Kind;

constexpr Error kBadDescriptor = Error::bad_file_descriptor;

// Turns an open file into the device or the /proc file that its tag names.
Error specialise(SyscallContext& call, OpenFile& file) {
    if (file.handle.entry.tag != kProcTextTag) return connect_device(call, file);
    const std::string& path = file.handle.entry.path;
    if (file.can_write() && !(call.view().status(call.host(), file.handle)->permissions & 0200))
        return Error::permission_denied;
    call.bill();
    const std::string text = call.proc_files().text_at(path, call.machine, call.host(), call.now());
    file.kind = Kind::Text;
    file.text = std::make_shared<const Bytes>(text.begin(), text.end());
    return kOk;
}

// A file gets an offset of its own. Anything else is simply shared.
Result<int> reopen(SyscallContext& call, OpenFileId id, u32 flags) {
    OpenFile file = call.kernel.files[id];
    if (file.kind != Kind::File) return install(call, id, flags & kCloseOnExec);
    const bool could_write = file.can_write();
    file.flags = flags;
    file.offset = 0;
    if (file.handle.host_file && file.can_write() && !could_write) return Error::permission_denied;
    if (file.can_write() && (flags & kTruncate)) resize_file(call, file, 0);
    call.view().retain(file.handle);
    return install(call, std::move(file));
}

Result<int> install_opened(SyscallContext& call, files::Handle handle, u32 flags, bool is_deleted = false) {
    flags |= call.abi.word_size == 8 ? kLargeFile : 0;
    if (handle.entry.tag == kOpenFileTag && !(flags & kDirectory))
        return reopen(call, call.proc_files().open_file_at(handle.entry.path), flags);
    OpenFile file{.flags = flags, .handle = std::move(handle), .is_deleted = is_deleted};
    const Error error = (flags & kDirectory) && !file.is_directory() ? Error::not_a_directory : specialise(call, file);
    if (error == kOk) return install(call, std::move(file));
    call.view().close(file.handle);
    return error;
}

// A file with no name: it has one just long enough to be opened.
Result<int> open_nameless(SyscallContext& call, const std::string& path, u32 flags, u32 permissions) {
    auto handle = call.view().open(call.host(), path,
                                   {.write = true, .create = true, .exclusive = true, .permissions = permissions});
    if (!handle) return handle.error();
    call.view().remove(call.host(), path, false);
    return install_opened(call, std::move(*handle), flags & ~(kDirectory | kTemporary), true);
}

// It gives kStillCopying only if the call may pause.
Result<files::Handle> open_by_name(SyscallContext& call, const std::string& path, const files::OpenMode& mode) {
    while (true) {
        auto handle = call.view().open(call.host(), path, mode);
        if (handle && mode.write && mode.truncate) {
            OpenFile file{.handle = *handle};
            resize_through_mappings(call, file, 0, [] { return kOk; });
        }
        if (handle.error() != files::kStillCopying || !call.interrupted) return handle;
    }
}

std::optional<files::Sync> sync_of(u32 flags) {
    constexpr u32 kDataSync = 0x1000, kSync = 0x10'0000;
    if (flags & kSync) return files::Sync::File;
    return flags & kDataSync ? std::optional(files::Sync::Data) : std::nullopt;
}

Outcome sys_openat(SyscallContext& call, int folder, Text name, u32 guest_flags, u32 mode) {
    u32 flags = call.abi.open_flags.flags_to_generic(guest_flags);
    if (flags & kPathOnly) flags &= kPathOnly | kDirectory | kNoFollow | kCloseOnExec;
    const auto path = call.path(folder, name);
    if (!path) return path.error();
    if (const Error error = check_room(call, 1); error != kOk) return error;
    const u32 permissions = mode & 07777 & ~call.file_system().umask;
    const u32 access = flags & kAccess;
    if (flags & kTemporary) return open_nameless(call, join(*path, "#temporary"), flags, permissions);
    auto handle = open_by_name(call, *path,
                               {.read = access != kWriteOnly && !(flags & kPathOnly),
                                .write = access != kReadOnly,
                                .create = (flags & kCreate) != 0,
                                .exclusive = (flags & kExclusive) != 0,
                                .truncate = (flags & kTruncate) != 0,
                                .follow = !(flags & kNoFollow),
                                .permissions = permissions,
                                .sync = sync_of(flags)});
    if (handle.error() == files::kStillCopying) return call.pause();
    if (handle.error() == Error::no_such_file_or_directory) call.view().note_missing(*path);
    return handle ? install_opened(call, std::move(*handle), flags) : handle.error();
}

Outcome sys_creat(SyscallContext& call, Text name, u32 mode) {
    return sys_openat(call, kCurrentFolder, name, call.abi.open_flags.flags_to_guest(kCreate | kWriteOnly | kTruncate),
                      mode);
}

Outcome sys_memfd_create(SyscallContext& call, Text, u32 flags) {
    return open_nameless(call, "/dev/memfd", kReadWrite | (flags & 1 ? kCloseOnExec : 0), 0777);
}

Outcome sys_close(SyscallContext& call, int descriptor) {
    if (!call.file(descriptor)) return kBadDescriptor;
    close_descriptor(call, descriptor);
    return 0;
}

Outcome sys_close_range(SyscallContext& call, u32 first, u32 last, u32 flags) {
    constexpr u32 kUnshare = 2, kOnlyOnExec = 4;
    if (first > last || (flags & ~(kUnshare | kOnlyOnExec))) return Error::invalid_argument;
    if (flags & kUnshare) unshare_descriptors(call);
    for (u64 number = first; number <= last && number < call.descriptors().slots.size(); ++number) {
        const int descriptor = static_cast<int>(number);
        auto* slot = call.descriptors().slot(descriptor);
        if (slot && (flags & kOnlyOnExec))
            slot->close_on_exec = true;
        else if (slot)
            close_descriptor(call, descriptor);
    }
    return 0;
}

Outcome sys_dup(SyscallContext& call, int descriptor) {
    const auto* slot = call.descriptors().slot(descriptor);
    return slot ? install(call, slot->file, false) : kBadDescriptor;
}

Outcome sys_dup3(SyscallContext& call, int from, int to, u32 flags) {
    if (from == to || (flags & ~kCloseOnExec)) return Error::invalid_argument;
    const auto* slot = call.descriptors().slot(from);
    if (!slot || to < 0 || static_cast<u64>(to) >= call.process.limits[Limit::kDescriptors].soft) return kBadDescriptor;
    if (call.file(to)) close_descriptor(call, to);
    return install(call, slot->file, flags & kCloseOnExec, to);
}

Outcome sys_dup2(SyscallContext& call, int from, int to) {
    if (from != to) return sys_dup3(call, from, to, 0);
    return call.file(from) ? Outcome(to) : kBadDescriptor;
}

Error change_flags(OpenFile& file, u32 flags) {
    constexpr u32 kChangeable = kAppend | kNonBlocking;
    if (file.stream && file.stream->is_append_only() && !(flags & kAppend)) return Error::operation_not_permitted;
    file.flags = (file.flags & ~kChangeable) | (flags & kChangeable);
    return kOk;
}

Outcome sys_fcntl(SyscallContext& call, int descriptor, int command, u64 argument) {
    // clang-format off
    enum Command : u32 {
        kDuplicate, kGetFd, kSetFd, kGetFlags, kSetFlags, kGetLock, kSetLock, kWaitLock,
        kGetLock64 = 12, kSetLock64, kWaitLock64, kGetOwnLock = 36, kSetOwnLock, kWaitOwnLock,
        kDuplicateForExec = 1030, kSetPipeSize, kGetPipeSize,
    };
    // clang-format on
    constexpr u64 kUnlocked = 2;
    auto* slot = call.descriptors().slot(descriptor);
    if (!slot) return kBadDescriptor;
    OpenFile& file = *call.file(descriptor);
    switch (call.abi.fcntl_commands.to_generic(command)) {
        case kDuplicate:
        case kDuplicateForExec:
            if (static_cast<u32>(argument) >= call.process.limits[Limit::kDescriptors].soft)
                return Error::invalid_argument;
            return install(call, slot->file, command == kDuplicateForExec, static_cast<int>(argument));
        case kGetFd: return slot->close_on_exec;
        case kSetFd: slot->close_on_exec = argument & 1; return 0;
        case kGetFlags: return call.abi.open_flags.flags_to_guest(file.flags);
        case kSetFlags: return change_flags(file, call.abi.open_flags.flags_to_generic(argument));
        // With one process no lock is ever in the way.
        case kGetLock:
        case kGetLock64:
        case kGetOwnLock: return call.store(argument, call.record().add(2, kUnlocked));
        case kSetLock:
        case kWaitLock:
        case kSetLock64:
        case kWaitLock64:
        case kSetOwnLock:
        case kWaitOwnLock: return 0;
        case kSetPipeSize:
        case kGetPipeSize:
            return call.kernel.objects.get<Pipe>(file.object) ? Outcome(Pipe::kUsualCapacity) : kBadDescriptor;
        default: return Error::invalid_argument;
    }
}

Outcome sys_pipe2(SyscallContext& call, Address address, u32 guest_flags) {
    const u32 flags = call.abi.open_flags.flags_to_generic(guest_flags);
    if (flags & ~(kCloseOnExec | kNonBlocking)) return Error::invalid_argument;
    if (call.memory().accessible(address, 8, cpu::kWrite) != 8) return Error::bad_address;
    const auto ends = open_pipe(call, flags);
    return ends ? call.store(address, call.record().add(4, ends->first).add(4, ends->second)) : ends.error();
}

Outcome sys_pipe(SyscallContext& call, Address address) { return sys_pipe2(call, address, 0); }

Outcome sys_ftruncate(SyscallContext& call, int descriptor, i64 size) {
    OpenFile* file = call.file(descriptor);
    if (!file) return kBadDescriptor;
    return size >= 0 && file->can_write() ? resize_file(call, *file, size) : Error::invalid_argument;
}

Outcome sys_truncate(SyscallContext& call, Text name, i64 size) {
    const auto path = call.path(kCurrentFolder, name);
    if (!path || size < 0) return path ? Error::invalid_argument : path.error();
    const auto handle = open_by_name(call, *path, {.read = false, .write = true, .truncate = size == 0});
    if (handle.error() == files::kStillCopying) return call.pause();
    if (!handle) return handle.error();
    OpenFile file{.handle = *handle};
    const Error error = resize_file(call, file, size);
    call.view().close(*handle);
    return error;
}

Outcome sys_ftruncate64(SyscallContext& call, int descriptor, WideArgument size) {
    return sys_ftruncate(call, descriptor, size.value);
}
Outcome sys_truncate64(SyscallContext& call, Text name, WideArgument size) {
    return sys_truncate(call, name, size.value);
}

Outcome sys_fallocate(SyscallContext& call, int descriptor, int mode, WideArgument offset, WideArgument size) {
    OpenFile* file = call.file(descriptor);
    if (!file || !file->can_write()) return kBadDescriptor;
    if (offset.value < 0 || size.value <= 0) return Error::invalid_argument;
    if (size.value > INT64_MAX - offset.value) return Error::file_too_large;
    if (mode != 0 || (file->kind != Kind::File && !(file->stream && file->has_offset())))
        return Error::operation_not_supported;
    const i64 end = offset.value + size.value;
    return status_of(call, *file)->size >= static_cast<u64>(end) ? kOk : resize_file(call, *file, end);
}

// For locks and advice, which have nothing to do.
Outcome check_descriptor(SyscallContext& call, int descriptor) { return call.file(descriptor) ? kOk : kBadDescriptor; }

template <files::Sync kWhat>
Outcome sys_fsync(SyscallContext& call, int descriptor) {
    const OpenFile* file = call.file(descriptor);
    return file && !(file->flags & kPathOnly) ? sync_file(call, *file, kWhat) : kBadDescriptor;
}

Outcome sys_sync(SyscallContext& call) {
    call.machine.write_back();
    call.view().sync_mounts(call.host());
    for (const OpenFileId id :
         call.kernel.files.ids_where([](const OpenFile& file) { return file.stream && file.stream->is_file(); }))
        sync_file(call, call.kernel.files[id], files::Sync::File);
    return 0;
}

constexpr std::array kCalls{
    row<sys_openat>("openat", {295, 257, 4288}),
    row<in_current_folder<sys_openat, Text, u32, u32>>("open", {5, 2, 4005}),
    row<sys_creat>("creat", {8, 85, 4008}),
    row<sys_memfd_create>("memfd_create", {356, 319, 4354}),
    row<sys_close>("close", {6, 3, 4006}),
    row<sys_close_range>("close_range", {436, 436, 4436}),
    row<sys_dup>("dup", {41, 32, 4041}),
    row<sys_dup2>("dup2", {63, 33, 4063}),
    row<sys_dup3>("dup3", {330, 292, 4327}),
    row<sys_fcntl>("fcntl", {55, 72, 4055}),
    row<sys_fcntl>("fcntl64", {221, kNone, 4220}),
    row<sys_pipe>("pipe", {42, 22, kNone}),
    row<sys_pipe2>("pipe2", {331, 293, 4328}),
    row<sys_truncate>("truncate", {92, 76, 4092}),
    row<sys_truncate64>("truncate64", {193, kNone, 4211}),
    row<sys_ftruncate>("ftruncate", {93, 77, 4093}),
    row<sys_ftruncate64>("ftruncate64", {194, kNone, 4212}),
    row<sys_fallocate>("fallocate", {324, 285, 4320}),
    row<check_descriptor>("flock", {143, 73, 4143}),
    row<sys_fsync<files::Sync::File>>("fsync", {118, 74, 4118}),
    row<sys_fsync<files::Sync::Data>>("fdatasync", {148, 75, 4152}),
    row<sys_fsync<files::Sync::FileSystem>>("syncfs", {344, 306, 4342}),
    row<check_descriptor>("fadvise64", {250, 221, 4254}),
    row<check_descriptor>("fadvise64_64", {272, kNone, kNone}),
    row<check_descriptor>("readahead", {225, 187, 4223}),
    row<sys_sync>("sync", {36, 162, 4036}),
};

}  // namespace

Family descriptor_calls() { return kCalls; }

}  // namespace targets::linux

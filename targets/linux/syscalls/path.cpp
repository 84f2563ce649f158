#include "targets/linux/syscalls/table.hpp"

// Names, folders and attributes.
namespace targets::linux {
namespace {

using files::Entry;
using files::FileType;

constexpr u32 kRemoveDirectoryFlag = 0x200, kFollowFlag = 0x400;

Outcome sys_getcwd(SyscallContext& call, Address address, u64 size) {
    const std::string path = call.file_system().folder + '\0';
    if (path.size() > size) return Error::result_out_of_range;
    const Error error = call.store(address, as_bytes(path));
    return error == kOk ? Outcome(path.size()) : error;
}

Outcome enter(SyscallContext& call, const Result<Entry>& entry) {
    if (!entry) return entry.error();
    if (entry->type != FileType::Directory) return Error::not_a_directory;
    call.file_system().folder = entry->path;
    return 0;
}

Outcome sys_chdir(SyscallContext& call, Text name) { return enter(call, call.find(kCurrentFolder, name)); }

Outcome sys_fchdir(SyscallContext& call, int descriptor) {
    const OpenFile* file = call.file(descriptor);
    if (!file) return Error::bad_file_descriptor;
    return file->is_directory() ? enter(call, file->handle.entry) : Error::not_a_directory;
}

Outcome sys_umask(SyscallContext& call, u32 mask) { return std::exchange(call.file_system().umask, mask & 0777); }

Outcome sys_faccessat2(SyscallContext& call, int folder, Text name, u32 access, u32 flags) {
    constexpr u32 kWrite = 2;
    if (access > 7) return Error::invalid_argument;
    const auto entry = call.find(folder, name, flags);
    if (!entry || access == 0) return entry.error();
    const auto status = call.view().status(call.host(), *entry);
    if (!status) return status.error();
    // The private layer takes writes to anybody's files.
    const bool is_private = entry->writes == files::Writes::Private || entry->writes == files::Writes::Scratch;
    if (is_private && status->user != call.task.credentials.user.for_files) access &= ~kWrite;
    return call.view().permits(*status, access) ? kOk : Error::permission_denied;
}

Outcome sys_faccessat(SyscallContext& call, int folder, Text name, u32 access) {
    return sys_faccessat2(call, folder, name, access, 0);
}

Outcome sys_readlinkat(SyscallContext& call, int folder, Text name, Address address, int size) {
    if (size <= 0) return Error::invalid_argument;
    const auto entry = call.find(folder, name, kNoFollowFlag);
    const auto target = entry ? call.view().read_link(call.host(), *entry) : entry.error();
    if (!target) return target.error();
    const std::string_view shown = std::string_view(*target).substr(0, size);
    const Error error = call.store(address, as_bytes(shown));
    return error == kOk ? Outcome(shown.size()) : error;
}

Outcome sys_mkdirat(SyscallContext& call, int folder, Text name, u32 mode) {
    const auto path = call.path(folder, name);
    return path ? call.view().make_directory(call.host(), *path, mode & 01777 & ~call.file_system().umask)
                : path.error();
}

bool ends_in_dots(std::string_view path) { return trimmed(path).ends_with("/.") || trimmed(path).ends_with("/.."); }

// Current folders and open files are known by their paths.
std::vector<OpenFileId> files_within(const SyscallContext& call, const std::string& path) {
    return call.kernel.files.ids_where(
        [&](const OpenFile& file) { return !file.is_deleted && is_within(file.handle.entry.path, path); });
}

void follow_removal(SyscallContext& call, const std::string& path) {
    for (const OpenFileId id : files_within(call, path)) call.kernel.files[id].is_deleted = true;
}

void follow_rename(SyscallContext& call, const std::string& from, const std::string& to) {
    if (from == to) return;
    follow_removal(call, to);
    for (const TableId id :
         call.kernel.file_systems.ids_where([&](const FileSystemContext& one) { return is_within(one.folder, from); }))
        call.kernel.file_systems[id].folder.replace(0, from.size(), to);
    for (const OpenFileId id : files_within(call, from)) {
        Entry& entry = call.kernel.files[id].handle.entry;
        entry.path.replace(0, from.size(), to);
        if (entry.writes == files::Writes::Through && entry.node == files::kNoNode)
            entry.host_path = call.view().find(call.host(), entry.path, files::Follow::No)->host_path;
    }
}

Outcome sys_unlinkat(SyscallContext& call, int folder, Text name, u32 flags) {
    if (flags & ~kRemoveDirectoryFlag) return Error::invalid_argument;
    const auto path = call.path(folder, name);
    if (!path) return path.error();
    if (flags != 0 && ends_in_dots(*path)) return Error::invalid_argument;
    const auto entry = call.view().find(call.host(), trimmed(*path), files::Follow::No);
    const Error error = call.view().remove(call.host(), *path, flags != 0);
    if (error == kOk) follow_removal(call, entry->path);
    return error;
}

Outcome sys_unlink(SyscallContext& call, Text name) { return sys_unlinkat(call, kCurrentFolder, name, 0); }
Outcome sys_rmdir(SyscallContext& call, Text name) {
    return sys_unlinkat(call, kCurrentFolder, name, kRemoveDirectoryFlag);
}

Outcome sys_renameat2(SyscallContext& call, int from_folder, Text from_name, int to_folder, Text to_name, u32 flags) {
    constexpr u32 kNoReplace = 1;
    if (flags & ~kNoReplace) return Error::invalid_argument;
    const auto from = call.path(from_folder, from_name);
    const auto to = call.path(to_folder, to_name);
    if (!from || !to) return from ? to.error() : from.error();
    if (ends_in_dots(*from) || ends_in_dots(*to)) return Error::device_or_resource_busy;
    if (flags != 0 && call.view().find(call.host(), *to, files::Follow::No)) return Error::file_exists;
    const auto before = call.view().find(call.host(), *from, files::Follow::No);
    const auto folder = call.view().find(call.host(), parent_of(trimmed(*to)));
    if (!before || !folder) return before ? folder.error() : before.error();
    const Error error = call.view().rename(call.host(), *from, *to);

    if (error == kOk) follow_rename(call, before->path, join(folder->path, name_of(trimmed(*to))));
    return error;
}

Outcome sys_renameat(SyscallContext& call, int from_folder, Text from, int to_folder, Text to) {
    return sys_renameat2(call, from_folder, from, to_folder, to, 0);
}

Outcome sys_rename(SyscallContext& call, Text from, Text to) {
    return sys_renameat(call, kCurrentFolder, from, kCurrentFolder, to);
}

Outcome sys_symlinkat(SyscallContext& call, Text target_text, int folder, Text name) {
    const auto target = call.string(target_text);
    const auto path = call.path(folder, name);
    if (!target || !path) return target ? path.error() : target.error();
    return call.view().make_link(call.host(), *path, *target);
}

Outcome sys_symlink(SyscallContext& call, Text target, Text name) {
    return sys_symlinkat(call, target, kCurrentFolder, name);
}

Outcome sys_linkat(SyscallContext& call, int from_folder, Text from, int to_folder, Text to, u32 flags) {
    const auto existing = call.find(from_folder, from, flags & kFollowFlag ? 0 : kNoFollowFlag);
    const auto path = call.path(to_folder, to);
    if (!existing || !path) return existing ? path.error() : existing.error();
    return call.view().make_hard_link(call.host(), *path, *existing);
}

Outcome sys_link(SyscallContext& call, Text from, Text to) {
    return sys_linkat(call, kCurrentFolder, from, kCurrentFolder, to, 0);
}

Outcome change(SyscallContext& call, const Result<Entry>& entry, const files::Attributes& attributes) {
    return entry ? call.view().change(call.host(), *entry, attributes) : entry.error();
}

Result<Entry> entry_of(SyscallContext& call, int descriptor) {
    const OpenFile* file = call.file(descriptor);
    if (!file) return Error::bad_file_descriptor;
    if (file->handle.entry.path.empty()) return Error::operation_not_permitted;
    return file->handle.entry;
}

Outcome sys_fchmodat(SyscallContext& call, int folder, Text name, u32 mode) {
    return change(call, call.find(folder, name), {mode & 07777});
}
Outcome sys_fchmod(SyscallContext& call, int descriptor, u32 mode) {
    return change(call, entry_of(call, descriptor), {mode & 07777});
}

// Owners never change, so only a request for the user's own succeeds.
Outcome keep_owner(SyscallContext& call, const Result<Entry>& entry, int user, int group) {
    if (!entry) return entry.error();
    const Credentials& who = call.task.credentials;
    const bool is_own = (user == -1 || static_cast<u32>(user) == who.user.for_files) &&
                        (group == -1 || static_cast<u32>(group) == who.group.for_files);
    return is_own ? kOk : Error::operation_not_permitted;
}

Outcome sys_fchownat(SyscallContext& call, int folder, Text name, int user, int group, u32 flags) {
    return keep_owner(call, call.find(folder, name, flags), user, group);
}

template <u32 kFlags>
Outcome sys_chown(SyscallContext& call, Text name, int user, int group) {
    return sys_fchownat(call, kCurrentFolder, name, user, group, kFlags);
}

Outcome sys_fchown(SyscallContext& call, int descriptor, int user, int group) {
    return keep_owner(call, entry_of(call, descriptor), user, group);
}

// `unit` is that of each time's second half, in nanoseconds; with kSecond there is none.
Outcome set_times(SyscallContext& call, const Result<Entry>& entry, Address address, i64 unit) {
    constexpr i64 kNow = (1 << 30) - 1, kOmit = (1 << 30) - 2;
    auto times = call.fetch(address, address == 0 ? 0 : size_t{call.time_size} * (unit == kSecond ? 2 : 4));
    if (!times) return Error::bad_address;
    files::Attributes attributes;
    for (auto* time : {&attributes.accessed, &attributes.modified}) {
        const i64 seconds = address == 0 ? 0 : times->next_signed(call.time_size);
        const i64 fraction = address == 0      ? kNow
                             : unit == kSecond ? 0
                                               : cpu::sign_extend(times->next(call.time_size), 8 * call.abi.word_size);
        if (fraction == kOmit) continue;
        if (fraction != kNow && (fraction < 0 || fraction >= kSecond / unit)) return Error::invalid_argument;
        *time = fraction == kNow ? call.host().now() : files::Time{seconds, fraction * unit};
    }
    return change(call, entry, attributes);
}

Outcome sys_utimensat(SyscallContext& call, int folder, Text name, Address times, u32 flags) {
    return set_times(call, name.address == 0 ? entry_of(call, folder) : call.find(folder, name, flags), times, 1);
}

template <i64 kUnit>
Outcome sys_utimes(SyscallContext& call, Text name, Address times) {
    return set_times(call, call.find(kCurrentFolder, name), times, kUnit);
}

constexpr auto kNoAttributes = always<Error::operation_not_supported>;

constexpr std::array kCalls{
    row<sys_getcwd>("getcwd", {183, 79, 4203}),
    row<sys_chdir>("chdir", {12, 80, 4012}),
    row<sys_fchdir>("fchdir", {133, 81, 4133}),
    row<sys_umask>("umask", {60, 95, 4060}),
    row<in_current_folder<sys_faccessat, Text, u32>>("access", {33, 21, 4033}),
    row<sys_faccessat>("faccessat", {307, 269, 4300}),
    row<sys_faccessat2>("faccessat2", {439, 439, 4439}),
    row<in_current_folder<sys_readlinkat, Text, Address, int>>("readlink", {85, 89, 4085}),
    row<sys_readlinkat>("readlinkat", {305, 267, 4298}),
    row<in_current_folder<sys_mkdirat, Text, u32>>("mkdir", {39, 83, 4039}),
    row<sys_mkdirat>("mkdirat", {296, 258, 4289}),
    row<sys_unlink>("unlink", {10, 87, 4010}),
    row<sys_unlinkat>("unlinkat", {301, 263, 4294}),
    row<sys_rmdir>("rmdir", {40, 84, 4040}),
    row<sys_rename>("rename", {38, 82, 4038}),
    row<sys_renameat>("renameat", {302, 264, 4295}),
    row<sys_renameat2>("renameat2", {353, 316, 4351}),
    row<sys_symlink>("symlink", {83, 88, 4083}),
    row<sys_symlinkat>("symlinkat", {304, 266, 4297}),
    row<sys_link>("link", {9, 86, 4009}),
    row<sys_linkat>("linkat", {303, 265, 4296}),
    row<in_current_folder<sys_fchmodat, Text, u32>>("chmod", {15, 90, 4015}),
    row<sys_fchmod>("fchmod", {94, 91, 4094}),
    row<sys_fchmodat>("fchmodat", {306, 268, 4299}),
    row<sys_chown<0>>("chown", {212, 92, 4202}),  // on i386, the forms with 32-bit ids
    row<sys_chown<kNoFollowFlag>>("lchown", {198, 94, 4016}),
    row<sys_fchown>("fchown", {207, 93, 4095}),
    row<sys_fchownat>("fchownat", {298, 260, 4291}),
    row<sys_utimes<kSecond>>("utime", {30, 132, 4030}),
    row<sys_utimes<1000>>("utimes", {271, 235, 4267}),
    row<sys_utimensat>("utimensat", {320, 280, 4316}),
    row<sys_utimensat>("utimensat_time64", {412, kNone, 4412}),
    row<kNoAttributes>("getxattr", {229, 191, 4227}),
    row<kNoAttributes>("lgetxattr", {230, 192, 4228}),
    row<kNoAttributes>("fgetxattr", {231, 193, 4229}),
    row<kNoAttributes>("setxattr", {226, 188, 4224}),
    row<kNoAttributes>("lsetxattr", {227, 189, 4225}),
    row<kNoAttributes>("fsetxattr", {228, 190, 4226}),
    row<kNoAttributes>("listxattr", {232, 194, 4230}),
    row<kNoAttributes>("llistxattr", {233, 195, 4231}),
    row<kNoAttributes>("flistxattr", {234, 196, 4232}),
};

}  // namespace

Family path_calls() { return kCalls; }

}  // namespace targets::linux

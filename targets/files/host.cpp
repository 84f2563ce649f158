#include "targets/files/host.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "targets/container/file_system.hpp"
#include "targets/files/descriptor.hpp"
#include "targets/files/host_record.hpp"
#include "targets/time_units.hpp"

namespace targets::files {
namespace {

constexpr u32 kSafePermissions = 01777;  // a guest makes no set-user-ID file on the host

// Calls act(folder, name), having reached the folder without following any link: the guest may have put one in the
// way since the View looked. Gives its result, or -errno.
i64 in_folder(const std::string& path, const auto& act) {
    if (!path.starts_with('/')) return -ENOENT;
    constexpr open_how kHow{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    Descriptor folder;
    size_t start = 0;
    // In one step, unless the sysroot's own path makes it too long for that.
    for (size_t slash; (slash = path.rfind('/', start + PATH_MAX - 1)) > start; start = slash + 1) {
        const std::string names = path.substr(start, slash - start);
        const long next = syscall(SYS_openat2, folder.get(), names.c_str(), &kHow, sizeof(kHow));
        if (next < 0) return errno == ELOOP ? -ENOTDIR : -errno;  // a link is no folder
        folder = Descriptor(static_cast<int>(next));
    }
    const i64 result = act(folder.get(), path.c_str() + start);
    return result < 0 ? -errno : result;
}

// As in_folder, but in one step where no link is met. Gives a descriptor, or -errno.
i64 open_path(const std::string& path, int flags, u32 permissions = 0) {
    flags |= O_NOFOLLOW | O_CLOEXEC;
    if (path.starts_with('/') && path.size() < PATH_MAX) {
        const open_how how{static_cast<u32>(flags), flags & O_CREAT ? permissions : 0, RESOLVE_NO_SYMLINKS};
        const i64 result = or_errno(syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof(how)));
        if (result != -ELOOP) return result;
    }
    return in_folder(path, [&](int folder, const char* name) { return openat(folder, name, flags, permissions); });
}

i64 in_folders(const std::string& first, const std::string& second, const auto& act) {
    return in_folder(first, [&](int first_folder, const char* first_name) {
        const i64 result = in_folder(
            second, [&](int folder, const char* name) { return act(first_folder, first_name, folder, name); });
        errno = static_cast<int>(-result);
        return result;
    });
}

using Topic = HostRecord::Topic;

Answer ask(Journal* journal, Question question, const auto& live) {
    return journal ? journal->ask(question, live) : live();
}

// Whether the present record is to answer, where the host would.
bool is_for_record(const Journal* journal) {
    return journal == nullptr ? HostRecord::present != nullptr : HostRecord::confines_guest();
}

// What the guest finds is noted too, since a debugger will look for its libraries by the same paths.
Answer look(Journal* journal, Question question, Topic topic, const std::string& path, const auto& live) {
    return ask(journal, question, [&] {
        if (is_for_record(journal)) return HostRecord::present->ask(topic, path, live);
        Answer answer = live();
        if (HostRecord::is_writing() && answer.value != -ENOENT && topic != Topic::OpenStatus)
            HostRecord::present->note(topic, path, answer);
        return answer;
    });
}

Answer alter(Journal* journal, const auto& live) {
    return ask(journal, Question::Write,
               [&] { return HostRecord::is_playing() && is_for_record(journal) ? Answer{-EROFS} : live(); });
}

Result<Bytes> bytes_in(Answer answer, u64 most) {
    if (answer.value < 0) return static_cast<Error>(-answer.value);
    require_sound(answer.data.size() <= most);
    return std::move(answer.data);
}

Error error_of(const Answer& answer) { return answer.value < 0 ? static_cast<Error>(-answer.value) : kOk; }

Error change_path(Journal* journal, const std::string& path, const auto& act) {
    return error_of(alter(journal, [&] { return Answer{in_folder(path, act)}; }));
}

FileType type_of(mode_t mode) {
    switch (mode & S_IFMT) {
        case S_IFDIR: return FileType::Directory;
        case S_IFLNK: return FileType::Link;
        case S_IFCHR: return FileType::CharacterDevice;
        case S_IFBLK: return FileType::BlockDevice;
        case S_IFIFO: return FileType::Pipe;
        case S_IFSOCK: return FileType::Socket;
        default: return FileType::Regular;
    }
}

Answer encode_status(i64 result, const struct stat& host) {
    if (result < 0) return {result};
    const auto time = [](const timespec& t) { return Time{t.tv_sec, t.tv_nsec}; };
    return Answer{0, encoded(Status{type_of(host.st_mode), host.st_mode & 07777, host.st_uid, host.st_gid, host.st_dev,
                                    host.st_ino, host.st_nlink, static_cast<u64>(host.st_size),
                                    static_cast<u64>(host.st_blocks), major(host.st_rdev), minor(host.st_rdev),
                                    time(host.st_atim), time(host.st_mtim), time(host.st_ctim)})};
}

std::array<timespec, 2> times_of(const Attributes& attributes) {
    const auto host_time = [](const std::optional<Time>& time) {
        return time ? timespec{time->seconds, time->nanoseconds} : timespec{0, UTIME_OMIT};
    };
    return {host_time(attributes.accessed), host_time(attributes.modified)};
}

Answer describe(int descriptor) {
    struct stat host {};
    return encode_status(or_errno(fstat(descriptor, &host)), host);
}

Answer sync_now(int descriptor, Sync what) {
    return {or_errno((what == Sync::Data ? fdatasync : what == Sync::File ? fsync : syncfs)(descriptor))};
}

Result<Status> decode_status(const Answer& answer) {
    if (answer.value < 0) return error_of(answer);
    const auto status = decoded<Status>(answer.data);
    require_sound(status.type <= FileType::Socket && status.size <= INT64_MAX);
    return status;
}

void add_entry(Encoder& entries, u64 inode, mode_t mode, std::string_view name) { entries(name, type_of(mode), inode); }

mode_t mode_of(int folder, const dirent64& entry) {
    if (entry.d_type != DT_UNKNOWN) return DTTOIF(entry.d_type);
    struct stat host {};
    fstatat(folder, entry.d_name, &host, AT_SYMLINK_NOFOLLOW);
    return host.st_mode;
}

Answer read_directory(const std::string& path) {
    const i64 opened = open_path(path, O_RDONLY | O_DIRECTORY);
    if (opened < 0) return {opened};
    const Descriptor folder(static_cast<int>(opened));
    Encoder entries;
    alignas(dirent64) std::array<char, 32 << 10> records;
    for (i64 size = 0; (size = getdents64(folder.get(), records.data(), records.size())) > 0;) {
        for (i64 offset = 0; offset < size;) {
            const auto* entry = reinterpret_cast<const dirent64*>(&records[offset]);
            offset += entry->d_reclen;
            const std::string_view name = entry->d_name;
            if (name == "." || name == "..") continue;
            add_entry(entries, entry->d_ino, mode_of(folder.get(), *entry), name);
        }
    }
    return {0, std::move(entries.bytes)};
}

using container::FileSystem;

// Gives act(entry) for a path in an image. Damage is an I/O error, as it is on Linux.
Answer in_image(FileSystem* image, std::string_view path, const auto& act) try {
    const auto entry = image ? image->find(path.substr(kImageRoot.size())) : std::nullopt;
    return entry ? act(*entry) : Answer{-ENOENT};
} catch (const container::Unreadable& cause) {
    if (image->damage.empty()) image->damage = cause.what();
    return {-EIO};
}

Answer describe(FileSystem* image, const std::string& path) {
    return in_image(image, path, [&](const FileSystem::Entry& entry) {
        struct stat status = image->status(entry.node);
        if ((status.st_mode & S_IFMT) != entry.type) throw container::Unreadable("is damaged: a file has two types");
        status.st_dev = makedev(7, 255);  // a loop device
        status.st_blocks = status.st_size / 512 + (status.st_size % 512 != 0);
        return encode_status(0, status);
    });
}

Answer read_directory(FileSystem* image, const std::string& path) {
    return in_image(image, path, [&](const FileSystem::Entry& folder) {
        if (folder.type != S_IFDIR) return Answer{-ENOTDIR};
        Encoder entries;
        for (const auto& [name, entry] : image->list(folder.node)) add_entry(entries, entry.inode, entry.type, name);
        return Answer{0, std::move(entries.bytes)};
    });
}

Answer read_link_in(FileSystem* image, const std::string& path) {
    return in_image(image, path, [&](const FileSystem::Entry& link) {
        if (link.type != S_IFLNK) return Answer{-EINVAL};
        const std::string target = image->read_link(link.node);
        return Answer{static_cast<i64>(target.size()), Bytes(target.begin(), target.end())};
    });
}

Answer read_file_in(FileSystem* image, const std::string& path, u64 offset, u64 count) {
    return in_image(image, path, [&](const FileSystem::Entry& file) {
        Answer answer{0, image->read(file.node, offset, count)};
        answer.value = static_cast<i64>(answer.data.size());
        return answer;
    });
}

}  // namespace

class HostFile {
public:
    HostFile(std::string path, int access) : path_(std::move(path)), access_(access) {}

    const std::string& path() const { return path_; }

    i64 open(int flags, u32 permissions) {
        if (is_in_image(path_)) return access_ == O_RDONLY && flags == 0 ? 0 : -EROFS;
        const i64 result = open_path(path_, access_ | flags | O_NONBLOCK | O_NOCTTY, permissions);
        if (result >= 0) descriptor_ = Descriptor(static_cast<int>(result));
        return std::min<i64>(result, 0);
    }

    i64 open_as(const std::string& name) {
        descriptor_ = Descriptor(::open(name.c_str(), access_ | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
        return descriptor_ ? 0 : -errno;
    }

    // A file that was opened in a replay is really opened when the present needs it.
    int descriptor() {
        if (!descriptor_ && !HostRecord::confines_guest()) open(0, 0);
        return descriptor_.get();
    }

private:
    std::string path_;
    int access_;
    Descriptor descriptor_;
};

i64 or_errno(i64 result) { return result < 0 ? -errno : result; }

Time Host::now() const {
    const i64 time = journal_ ? journal_->time(CLOCK_REALTIME)
                              : host_fact("time", [] { return HostSource::instance().time(CLOCK_REALTIME); });
    return {time / kSecond, time % kSecond};
}

Result<Status> Host::status(const std::string& path) const {
    return decode_status(look(journal_, Question::Path, Topic::Status, path, [&] {
        if (is_in_image(path)) return describe(image_, path);
        struct stat host {};
        const auto examine = [&](int folder, const char* name) {
            return fstatat(folder, name, &host, AT_SYMLINK_NOFOLLOW);
        };
        return encode_status(in_folder(path, examine), host);
    }));
}

Result<Status> Host::status(HostFile& file) const {
    return decode_status(look(journal_, Question::File, Topic::OpenStatus, file.path(), [&] {
        return is_in_image(file.path()) ? describe(image_, file.path()) : describe(file.descriptor());
    }));
}

Result<Status> Host::status(int descriptor) const {
    return decode_status(ask(journal_, Question::File, [&] { return describe(descriptor); }));
}

Result<std::string> Host::read_link(const std::string& path) const {
    const Answer answer = look(journal_, Question::Path, Topic::Link, path, [&] {
        if (is_in_image(path)) return read_link_in(image_, path);
        std::array<char, PATH_MAX> target;
        const i64 size = in_folder(
            path, [&](int folder, const char* name) { return readlinkat(folder, name, target.data(), target.size()); });
        return Answer{size, Bytes(target.data(), target.data() + std::max<i64>(size, 0))};
    });
    if (answer.value < 0) return error_of(answer);
    return std::string(answer.data.begin(), answer.data.end());
}

Result<std::vector<DirectoryEntry>> Host::list(const std::string& path) const {
    const Answer answer = look(journal_, Question::Path, Topic::List, path,
                               [&] { return is_in_image(path) ? read_directory(image_, path) : read_directory(path); });
    if (answer.value < 0) return error_of(answer);
    std::vector<DirectoryEntry> entries;
    for (Decoder rest(answer.data); !rest.is_done();) {
        const DirectoryEntry& entry = entries.emplace_back(rest.next<DirectoryEntry>());
        require_sound(entry.type <= FileType::Socket && !entry.name.empty() && entry.name != ".." &&
                      entry.name.find('/') == std::string::npos);
    }
    return entries;
}

Result<std::shared_ptr<HostFile>> Host::open(const std::string& path, const OpenMode& mode) const {
    const int sync = !mode.sync ? 0 : mode.sync == Sync::Data ? O_DSYNC : O_SYNC;
    auto file = std::make_shared<HostFile>(path, sync | (!mode.write ? O_RDONLY : mode.read ? O_RDWR : O_WRONLY));
    const int flags = (mode.create ? O_CREAT : 0) | (mode.exclusive ? O_EXCL : 0) | (mode.truncate ? O_TRUNC : 0);
    const auto live = [&] { return Answer{file->open(flags, mode.permissions & kSafePermissions)}; };
    const Answer answer = journal_ != nullptr && (mode.write || flags != 0)
                              ? alter(journal_, live)
                              : look(journal_, Question::File, Topic::Open, path, live);
    if (answer.value < 0) return error_of(answer);
    return file;
}

// A record knows it by its real path, so as to hold it only once.
Result<std::shared_ptr<HostFile>> Host::open_named(const std::string& path) {
    std::string known = HostRecord::present != nullptr ? real_path(path) : "";
    if (known.empty()) known = path.starts_with('/') ? path : "./" + path;
    auto file = std::make_shared<HostFile>(known, O_RDONLY);
    const Answer answer =
        look(nullptr, Question::File, Topic::Open, known, [&] { return Answer{file->open_as(path)}; });
    if (answer.value < 0) return error_of(answer);
    return file;
}

[[gnu::flatten]] Result<Bytes> Host::read(HostFile& file, u64 offset, u64 count) const {
    const auto live = [&] {
        return is_in_image(file.path()) ? read_file_in(image_, file.path(), offset, count)
                                        : read_at(file.descriptor(), offset, count);
    };
    const auto through_record = [&] {
        if (is_for_record(journal_)) return HostRecord::present->read(file.path(), offset, count, live);
        if (HostRecord::is_writing()) HostRecord::present->note(Topic::Read, file.path());
        return live();
    };
    return bytes_in(ask(journal_, Question::Read, through_record), count);
}

// The descriptor is one of emustub's own streams, which is not the one that was recorded.
Result<Bytes> Host::read(int descriptor, u64 offset, u64 count) const {
    const auto live = [&] { return HostRecord::is_playing() ? Answer{-EIO} : read_at(descriptor, offset, count); };
    return bytes_in(ask(journal_, Question::Read, live), count);
}

Result<u64> Host::write(HostFile& file, u64 offset, ByteView bytes) const {
    const Answer answer = alter(journal_, [&] {
        return Answer{or_errno(pwrite(file.descriptor(), bytes.data(), bytes.size(), static_cast<off_t>(offset)))};
    });
    if (answer.value < 0) return error_of(answer);
    require_sound(answer.value <= std::ssize(bytes));
    return static_cast<u64>(answer.value);
}

Error Host::resize(HostFile& file, u64 size) const {
    return error_of(
        alter(journal_, [&] { return Answer{or_errno(ftruncate(file.descriptor(), static_cast<off_t>(size)))}; }));
}

Error Host::sync(HostFile& file, Sync what) const {
    return error_of(alter(journal_, [&] { return sync_now(file.descriptor(), what); }));
}

Error Host::sync(int descriptor, Sync what) const {
    return error_of(alter(journal_, [&] { return sync_now(descriptor, what); }));
}

Error Host::make_directory(const std::string& path, u32 permissions) const {
    return change_path(journal_, path, [&](int folder, const char* name) {
        return mkdirat(folder, name, permissions & kSafePermissions);
    });
}

Error Host::make_link(const std::string& path, const std::string& target) const {
    return change_path(journal_, path,
                       [&](int folder, const char* name) { return symlinkat(target.c_str(), folder, name); });
}

Error Host::make_hard_link(const std::string& path, const std::string& existing) const {
    const auto link = [](int from, const char* old_name, int to, const char* name) {
        return linkat(from, old_name, to, name, 0);
    };
    return error_of(alter(journal_, [&] { return Answer{in_folders(existing, path, link)}; }));
}

Error Host::remove(const std::string& path, bool directory) const {
    return change_path(journal_, path, [&](int folder, const char* name) {
        return unlinkat(folder, name, directory ? AT_REMOVEDIR : 0);
    });
}

Error Host::rename(const std::string& from, const std::string& to) const {
    return error_of(alter(journal_, [&] { return Answer{in_folders(from, to, renameat)}; }));
}

Error Host::change(const std::string& path, const Attributes& attributes) const {
    const std::array times = times_of(attributes);
    return change_path(journal_, path, [&](int folder, const char* name) {
        const auto& permissions = attributes.permissions;
        if (permissions && fchmodat(folder, name, *permissions & kSafePermissions, AT_SYMLINK_NOFOLLOW) < 0) return -1;
        return utimensat(folder, name, times.data(), AT_SYMLINK_NOFOLLOW);
    });
}

Error Host::change(HostFile& file, const Attributes& attributes) const {
    return error_of(alter(journal_, [&] {
        const auto& permissions = attributes.permissions;
        if (permissions && fchmod(file.descriptor(), *permissions & kSafePermissions) < 0) return Answer{-errno};
        return Answer{or_errno(futimens(file.descriptor(), times_of(attributes).data()))};
    }));
}

int descriptor_of(HostFile& file) { return file.descriptor(); }

Error overwrite(int descriptor, u64 offset, ByteView bytes) {
    const auto status = Host::unrecorded().status(descriptor);
    if (!status) return status.error();
    for (const u64 end = std::min(offset + bytes.size(), status->size); offset < end;) {
        const i64 count = pwrite(descriptor, bytes.data(), end - offset, static_cast<off_t>(offset));
        if (count < 0) return static_cast<Error>(errno);
        bytes = bytes.subspan(count);
        offset += count;
    }
    return kOk;
}

Answer read_at(int descriptor, u64 offset, u64 count) {
    Answer answer{0, Bytes(count)};
    answer.value = or_errno(pread(descriptor, answer.data.data(), count, static_cast<off_t>(offset)));
    answer.data.resize(std::max<i64>(answer.value, 0));
    return answer;
}

std::string real_path(const std::string& path) {
    const Answer answer = look(nullptr, Question::Path, Topic::RealPath, path, [&] {
        std::array<char, PATH_MAX> resolved;
        const std::string_view real = realpath(path.c_str(), resolved.data()) ? resolved.data() : "";
        return Answer{0, {real.begin(), real.end()}};
    });
    require_sound(answer.data.empty() || answer.data[0] == '/');
    return {answer.data.begin(), answer.data.end()};
}

std::pair<u32, u32> host_user_and_group() {
    return host_fact("user", [] { return std::pair(getuid(), getgid()); });
}

bool is_folder(const std::string& path) {
    return Host::unrecorded().status(real_path(path))->type == FileType::Directory;
}

}  // namespace targets::files

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "targets/files/result.hpp"
#include "targets/files/status.hpp"

namespace targets {
class Journal;
struct Answer;
}  // namespace targets
namespace targets::container {
class FileSystem;
}

namespace targets::files {

// Takes the place of / in the paths of a sysroot image, so that none of them can lead to a file of the host.
inline constexpr std::string_view kImageRoot = "image:";
inline bool is_in_image(std::string_view path) { return path.starts_with(kImageRoot); }

// An open file of the host. It is part of the outside world, so all copies of a machine share it.
class HostFile;
class Generator;

// The host's file system, through the journal. Paths are absolute, and no call follows a symbolic link.
class Host {
public:
    explicit Host(Journal& journal) : journal_(&journal) {}
    // For start-up and for a debugger, whose looking is no part of history. A recording has it in its HostRecord.
    static Host unrecorded() { return Host{}; }

    // For a View, which shows that one's files beside the host's. A root, as chroot sets it, is where absolute links
    // lead and `..` ends.
    Host with(const Generator& generator, std::string_view root = {}) const {
        Host host = *this;
        host.generator_ = &generator;
        host.root_ = root;
        return host;
    }
    // Likewise for a View, whose sysroot is this image. It is only read.
    Host with(container::FileSystem* image) const {
        Host host = *this;
        host.image_ = image;
        return host;
    }
    const Generator* generator() const { return generator_; }
    std::string_view root() const { return root_; }

    Time now() const;
    Result<Status> status(const std::string& path) const;
    Result<std::string> read_link(const std::string& path) const;
    Result<std::vector<DirectoryEntry>> list(const std::string& path) const;

    Result<std::shared_ptr<HostFile>> open(const std::string& path, const OpenMode& mode) const;
    // To read a file as the user names it, by any path and through any links. Not for a guest.
    static Result<std::shared_ptr<HostFile>> open_named(const std::string& path);
    Result<Status> status(HostFile& file) const;
    Result<Status> status(int descriptor) const;
    Result<Bytes> read(HostFile& file, u64 offset, u64 count) const;
    Result<Bytes> read(int descriptor, u64 offset, u64 count) const;
    Result<u64> write(HostFile& file, u64 offset, ByteView bytes) const;
    Error resize(HostFile& file, u64 size) const;
    Error sync(HostFile& file, Sync what) const;
    Error sync(int descriptor, Sync what) const;

    Error make_directory(const std::string& path, u32 permissions) const;
    Error make_link(const std::string& path, const std::string& target) const;
    Error make_hard_link(const std::string& path, const std::string& existing) const;
    Error remove(const std::string& path, bool directory) const;
    Error rename(const std::string& from, const std::string& to) const;
    Error change(const std::string& path, const Attributes& attributes) const;
    Error change(HostFile& file, const Attributes& attributes) const;

private:
    Host() = default;

    Journal* journal_ = nullptr;
    const Generator* generator_ = nullptr;
    std::string_view root_;
    container::FileSystem* image_ = nullptr;
};

// Outside the journal, for what a shared mapping writes back. `overwrite` stops at the file's end.
int descriptor_of(HostFile& file);
Error overwrite(int descriptor, u64 offset, ByteView bytes);

// For making and reading the journal's answers, whose value is -errno on failure.
i64 or_errno(i64 result);
Answer read_at(int descriptor, u64 offset, u64 count);

// A host path made absolute and free of links; empty if it leads nowhere.
std::string real_path(const std::string& path);
bool is_folder(const std::string& path);  // or a link to one
std::pair<u32, u32> host_user_and_group();

}  // namespace targets::files

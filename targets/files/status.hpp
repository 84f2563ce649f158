#pragma once

#include <optional>
#include <string>

#include "cpu/types.hpp"

namespace targets::files {

enum class FileType : u32 { Regular, Directory, Link, CharacterDevice, BlockDevice, Pipe, Socket };

struct Time {
    i64 seconds = 0;
    i64 nanoseconds = 0;
};

struct Status {
    FileType type = FileType::Regular;
    u32 permissions = 0;
    u32 user = 0;
    u32 group = 0;
    u64 device = 0;
    u64 inode = 0;
    u64 links = 1;
    u64 size = 0;
    u64 blocks = 0;  // of 512 bytes
    u32 major = 0;   // of the device that a device file stands for
    u32 minor = 0;
    Time accessed;
    Time modified;
    Time changed;
};

void fields(auto& codec, Time& time) { codec(time.seconds, time.nanoseconds); }

void fields(auto& codec, Status& status) {
    codec(status.type, status.permissions, status.user, status.group, status.device, status.inode, status.links,
          status.size, status.blocks, status.major, status.minor, status.accessed, status.modified, status.changed);
}

// What is to change in a Status.
struct Attributes {
    std::optional<u32> permissions;
    std::optional<Time> accessed;
    std::optional<Time> modified;
    std::optional<u32> user;  // these two in the private layer only
    std::optional<u32> group;
};

struct DirectoryEntry {
    std::string name;
    FileType type = FileType::Regular;
    u64 inode = 0;
};

void fields(auto& codec, DirectoryEntry& entry) { codec(entry.name, entry.type, entry.inode); }

// What is to reach the disk: as by fdatasync, fsync and syncfs.
enum class Sync : u8 { Data, File, FileSystem };

struct OpenMode {
    bool read = true;
    bool write = false;  // with neither, the handle only names the file
    bool create = false;
    bool exclusive = false;  // with `create`: fail if the name is taken
    bool truncate = false;
    bool follow = true;  // a symbolic link in the last place
    u32 permissions = 0644;
    std::optional<Sync> sync;  // after each write
};

}  // namespace targets::files

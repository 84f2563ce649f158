#pragma once

#include "targets/linux/syscalls/call.hpp"

// Tells watchers what the guest does to its files. What the host does to them goes unseen, as on a network file system.
namespace targets::linux {

// clang-format off
enum FileEvent : u32 {
    kAccessed = 0x1, kModified = 0x2, kAttributesChanged = 0x4, kClosedAfterWriting = 0x8, kClosedAfterReading = 0x10,
    kOpened = 0x20, kMovedFrom = 0x40, kMovedTo = 0x80, kCreated = 0x100, kDeleted = 0x200,
};
// clang-format on

inline bool is_anyone_watching(const SyscallContext& call) { return call.kernel.objects.contains(kNotifyService); }

void notify_watchers(SyscallContext& call, const files::Entry& entry, FileEvent event);
void notify_watchers(SyscallContext& call, const OpenFile& file, FileEvent event);
void notify_of_creation(SyscallContext& call, const std::string& path);
void notify_of_rename(SyscallContext& call, const files::Entry& from, const std::string& to);

}  // namespace targets::linux

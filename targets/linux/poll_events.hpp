#pragma once

#include "targets/linux/syscalls/file_access.hpp"

// The rest of poll's bits, in generic numbering, which epoll uses on every CPU.
namespace targets::linux {

constexpr u32 kUrgent = 0x2, kReadNormal = 0x40, kWriteNormal = 0x100, kWriteBand = 0x200, kPeerHungUp = 0x2000;

// Files know nothing of the two "normal" bits, which are other names for the plain ones.
constexpr u32 plain_events(u32 asked) {
    return asked | (asked & kReadNormal ? kReadable : 0) | (asked & kWriteNormal ? kWritable : 0);
}

inline u32 poll_file(SyscallContext& call, OpenFile& file, u32 asked) {
    const u32 events = ready_events(call, file, plain_events(asked));
    const u32 normal = (events & kReadable ? kReadNormal : 0) | (events & kWritable ? kWriteNormal : 0);
    return (events | normal) & (asked | kFailed | kHungUp);
}

}  // namespace targets::linux

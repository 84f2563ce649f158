#pragma once

#include <map>

#include "targets/files/descriptor.hpp"
#include "targets/files/host.hpp"

namespace targets::files {

enum class LockKind : u8 { Shared, Exclusive, None };  // as F_RDLCK, F_WRLCK and F_UNLCK

struct LockRange {
    static constexpr u64 kToEnd = INT64_MAX;

    LockKind kind = LockKind::None;
    u64 start = 0;
    u64 end = kToEnd;
};

// The locks that emustub holds on the host's files for all of its guest's processes, so that the host's programs see
// them. It belongs to the outside world: all copies of a machine share it. Nothing here blocks.
class HostLocks {
public:
    using Identity = std::pair<u64, u64>;  // a device and an inode

    // With `is_whole` it is a lock of flock's, which has only a kind.
    Error set(Journal& journal, const Identity& identity, HostFile& file, const LockRange& range, bool is_whole);
    LockRange conflict(Journal& journal, const Identity& identity, HostFile& file, const LockRange& range);
    void release(Journal& journal, const Identity& identity);

private:
    int descriptor_for(const Identity& identity, HostFile& file);

    std::map<Identity, Descriptor> descriptors_;
};

}  // namespace targets::files

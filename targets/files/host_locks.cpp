#include "targets/files/host_locks.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <array>

#include "targets/encoding.hpp"

namespace targets::files {
namespace {

struct flock record_of(const LockRange& range) {
    return {.l_type = static_cast<short>(range.kind),
            .l_whence = SEEK_SET,
            .l_start = static_cast<off_t>(range.start),
            .l_len = static_cast<off_t>(range.end == LockRange::kToEnd ? 0 : range.end - range.start)};
}

}  // namespace

// An open file of its own owns the locks. It has every access that the host grants, since it serves all the guest's.
int HostLocks::descriptor_for(const Identity& identity, HostFile& file) {
    Descriptor& own = descriptors_[identity];
    for (const int access : {O_RDWR, O_RDONLY, O_WRONLY}) {
        if (!own)
            own = Descriptor(open(fmt::format("/proc/self/fd/{}", descriptor_of(file)).c_str(), access | O_CLOEXEC));
    }
    return own.get();
}

Error HostLocks::set(Journal& journal, const Identity& identity, HostFile& file, const LockRange& range,
                     bool is_whole) {
    const Answer answer = journal.ask(Question::Write, [&] {
        constexpr std::array kOperations{LOCK_SH, LOCK_EX, LOCK_UN};
        const int descriptor = descriptor_for(identity, file);
        struct flock record = record_of(range);
        return Answer{or_errno(is_whole ? flock(descriptor, kOperations[static_cast<u8>(range.kind)] | LOCK_NB)
                                        : fcntl(descriptor, F_OFD_SETLK, &record))};
    });
    return static_cast<Error>(-answer.value);
}

LockRange HostLocks::conflict(Journal& journal, const Identity& identity, HostFile& file, const LockRange& range) {
    const Answer answer = journal.ask(Question::File, [&] {
        struct flock record = record_of(range);
        if (fcntl(descriptor_for(identity, file), F_OFD_GETLK, &record) < 0) record.l_type = F_UNLCK;
        return Answer{record.l_type, encoded(std::pair<u64, u64>(record.l_start, record.l_len))};
    });
    const auto [start, length] = decoded<std::pair<u64, u64>>(answer.data);
    require_sound(answer.value >= 0 && answer.value <= static_cast<i64>(LockKind::None));
    return {static_cast<LockKind>(answer.value), start, length == 0 ? LockRange::kToEnd : start + length};
}

void HostLocks::release(Journal& journal, const Identity& identity) {
    journal.ask(Question::Write, [&] { return Answer{static_cast<i64>(descriptors_.erase(identity))}; });
}

}  // namespace targets::files

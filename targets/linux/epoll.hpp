#pragma once

#include "targets/linux/file_object.hpp"

namespace targets::linux {

// It listens to the keys that its files wait on, so a wait looks only at the files that have been woken, those whose
// deadline has come, and those of the host.
class Epoll final : public Cloned<Epoll, FileObject> {
public:
    static constexpr u32 kExclusive = 1 << 28, kWakeUp = 1 << 29, kOneShot = 1 << 30, kEdge = 1U << 31;

    struct Interest {
        u32 events = 0;
        u64 data = 0;
    };

    explicit Epoll(ObjectId id) : id_(id) {}

    // An entry is known by its file together with the descriptor that it was added under.
    Error add(SyscallContext& call, OpenFileId file, int descriptor, Interest interest);
    Error change(SyscallContext& call, OpenFileId file, int descriptor, Interest interest);
    Error remove(SyscallContext& call, OpenFileId file, int descriptor);
    std::vector<Interest> take_ready(SyscallContext& call, size_t most) { return scan(call, most, true); }

    u32 events(SyscallContext& call, const OpenFile& file) override;
    void wait(SyscallContext& call, const OpenFile& file, u32 wanted) override;
    bool close(SyscallContext& call, const OpenFile& file) override;
    void notice(SyscallContext& call, u64 cookie, u32 events) override;
    std::string name(const OpenFile& /*file*/) const override { return "anon_inode:[eventpoll]"; }
    void add_to(cpu::Digest& digest) const override;
    u64 bytes() const override { return sizeof(*this) + entries_.size() * 4 * sizeof(Entry); }

private:
    using Cookie = u64;

    struct Entry {
        OpenFileId file = 0;
        ObjectId inner = 0;  // if the file is an epoll
        Interest interest;
        u64 place = 0;  // in woken_, or 0
        u32 spent = 0;  // edges of a host's stream that have been reported, and not used since
        // What the file waits on.
        std::vector<WaitKey> keys;
        std::optional<HostTime> deadline;
        bool may_last = false;

        u32 wanted() const { return interest.events & ~spent & 0xffff; }
        bool is_disarmed() const { return (interest.events & 0xffff) == 0; }
    };

    Error check_nesting(SyscallContext& call, ObjectId inner) const;
    int levels_below(const Objects& objects, ObjectId forbidden) const;
    int levels_above(const Objects& objects) const;
    void queue(Cookie cookie, Entry& entry);
    void survey(SyscallContext& call, Cookie cookie, Entry& entry);
    void set_wait(SyscallContext& call, Cookie cookie, Entry& entry, Wait wait);
    void forget(SyscallContext& call, Cookie cookie);
    void queue_unwoken(SyscallContext& call);
    std::vector<Interest> scan(SyscallContext& call, size_t most, bool takes);

    ObjectId id_;
    std::map<Cookie, Entry> entries_;
    std::map<u64, Cookie> woken_;  // in order
    u64 next_place_ = 1;
    std::set<std::pair<HostTime, Cookie>> deadlines_;
    std::set<Cookie> of_host_;
    size_t lasting_ = 0;  // entries whose wait may last for ever
    std::multiset<ObjectId> inner_, outer_;
};

}  // namespace targets::linux

#include "targets/linux/epoll.hpp"

#include <fmt/core.h>

#include "cpu/digest.hpp"
#include "targets/linux/poll_events.hpp"

namespace targets::linux {
namespace {

constexpr int kMaxLevels = 5;
constexpr size_t kMaxOuter = 8;  // so that one wake has few ways up
constexpr size_t kMaxListeners = 1 << 19;

u64 cookie_of(OpenFileId file, int descriptor) { return file << 20 | static_cast<u32>(descriptor); }

}  // namespace

// More than any limit if it leads to `forbidden`.
int Epoll::levels_below(const Objects& objects, ObjectId forbidden) const {
    int most = id_ == forbidden ? kMaxLevels : 0;
    for (const ObjectId id : inner_) {
        if (const auto* inner = objects.get<Epoll>(id)) most = std::max(most, inner->levels_below(objects, forbidden));
    }
    return most + 1;
}

int Epoll::levels_above(const Objects& objects) const {
    int most = 0;
    for (const ObjectId id : outer_) most = std::max(most, objects.get<Epoll>(id)->levels_above(objects));
    return most + 1;
}

Error Epoll::check_nesting(SyscallContext& call, ObjectId inner) const {
    const Objects& objects = call.kernel.objects;
    const Epoll& other = *objects.get<Epoll>(inner);
    if (levels_above(objects) + other.levels_below(objects, id_) > kMaxLevels)
        return Error::too_many_symbolic_link_levels;
    if (other.outer_.size() < kMaxOuter) return kOk;
    call.notify_once(fmt::format("the guest was refused an epoll in more than {} others", kMaxOuter));
    return Error::invalid_argument;
}

Error Epoll::add(SyscallContext& call, OpenFileId file, int descriptor, Interest interest) {
    const Cookie cookie = cookie_of(file, descriptor);
    if (entries_.contains(cookie)) return Error::file_exists;
    if (call.kernel.listeners.size() >= kMaxListeners) {
        call.notify_once(fmt::format("the guest was refused more than {} entries in its epolls", kMaxListeners / 2));
        return Error::no_space_on_device;
    }
    Epoll* inner = call.kernel.objects.get<Epoll>(call.kernel.files[file].object);
    if (inner) {
        if (const Error error = check_nesting(call, inner->id_); error != kOk) return error;
        inner_.insert(inner->id_);
        inner->outer_.insert(id_);
    }
    entries_[cookie] = {file, inner ? inner->id_ : 0};
    return change(call, file, descriptor, interest);
}

Error Epoll::change(SyscallContext& call, OpenFileId file, int descriptor, Interest interest) {
    const auto found = entries_.find(cookie_of(file, descriptor));
    if (found == entries_.end()) return Error::no_such_file_or_directory;
    auto& [cookie, entry] = *found;
    if (entry.interest.events & kExclusive) return Error::invalid_argument;
    entry.interest = {interest.events | kFailed | kHungUp, interest.data};
    entry.spent = 0;
    survey(call, cookie, entry);
    if (poll_file(call, call.kernel.files[file], entry.wanted()) != 0) queue(cookie, entry);
    call.wake(id_, kReadable);
    return kOk;
}

Error Epoll::remove(SyscallContext& call, OpenFileId file, int descriptor) {
    if (!entries_.contains(cookie_of(file, descriptor))) return Error::no_such_file_or_directory;
    forget(call, cookie_of(file, descriptor));
    return kOk;
}

void Epoll::forget(SyscallContext& call, Cookie cookie) {
    Entry& entry = entries_.at(cookie);
    set_wait(call, cookie, entry, {.can_deadlock = true});
    woken_.erase(entry.place);
    if (entry.inner != 0) inner_.erase(inner_.find(entry.inner));
    if (Epoll* inner = call.kernel.objects.get<Epoll>(entry.inner)) inner->outer_.erase(inner->outer_.find(id_));
    entries_.erase(cookie);
}

bool Epoll::close(SyscallContext& call, const OpenFile& /*file*/) {
    while (!entries_.empty()) forget(call, entries_.begin()->first);
    return true;
}

void Epoll::queue(Cookie cookie, Entry& entry) {
    if (entry.place == 0) woken_[entry.place = next_place_++] = cookie;
}

void Epoll::notice(SyscallContext& call, u64 cookie, u32 events) {
    const auto found = entries_.find(cookie);
    if (found == entries_.end()) return;
    Entry& entry = found->second;
    if (!call.kernel.files.contains(entry.file)) return forget(call, cookie);
    if (!(events & plain_events(entry.interest.events & 0xffff))) return;
    entry.spent &= ~(events | kFailed | kHungUp | (events & kReadable ? kReadNormal | kPeerHungUp : kWriteNormal));
    queue(cookie, entry);
    call.wake(id_, kReadable);
}

void Epoll::set_wait(SyscallContext& call, Cookie cookie, Entry& entry, Wait wait) {
    if (wait.keys != entry.keys) {
        for (const WaitKey key : entry.keys) call.kernel.listeners.erase({key, id_, cookie});
        entry.keys = std::move(wait.keys);
        for (const WaitKey key : entry.keys) call.kernel.listeners.edit({key, id_, cookie});
    }
    if (entry.deadline) deadlines_.erase({*entry.deadline, cookie});
    entry.deadline = wait.deadline;
    if (entry.deadline) deadlines_.emplace(*entry.deadline, cookie);
    of_host_.erase(cookie);
    if (!wait.readable.empty() || !wait.writable.empty()) of_host_.insert(cookie);
    lasting_ -= std::exchange(entry.may_last, !wait.can_deadlock);
    lasting_ += entry.may_last;
}

// Asks the file what a thread would wait on.
void Epoll::survey(SyscallContext& call, Cookie cookie, Entry& entry) {
    Wait own = std::exchange(call.wait, {.keys = {closing_key(entry.file)}, .can_deadlock = true});
    const OpenFile& file = std::as_const(call.kernel).files[entry.file];
    if (file.stream) call.wait_for(stream_key(file.stream->descriptor()));
    if (!entry.is_disarmed()) wait_on(call, file, plain_events(entry.wanted()));
    set_wait(call, cookie, entry, std::exchange(call.wait, std::move(own)));
}

void Epoll::queue_unwoken(SyscallContext& call) {
    for (const Cookie cookie : of_host_) queue(cookie, entries_.at(cookie));
    const HostTime now = deadlines_.empty() ? 0 : call.now();
    for (auto next = deadlines_.begin(); next != deadlines_.end() && next->first <= now; ++next)
        queue(next->second, entries_.at(next->second));
}

// One that is level-triggered goes to the back once it is reported, so that each has its turn.
std::vector<Epoll::Interest> Epoll::scan(SyscallContext& call, size_t most, bool takes) {
    queue_unwoken(call);
    std::vector<Interest> ready;
    const u64 end = next_place_;
    for (auto next = woken_.begin(); next != woken_.end() && next->first < end && ready.size() < most;) {
        const Cookie cookie = next->second;
        Entry& entry = entries_.at(cookie);
        OpenFile& file = call.kernel.files[entry.file];
        const u32 events = poll_file(call, file, entry.wanted()) & entry.wanted();
        if (events != 0) ready.push_back({events, entry.interest.data});
        if (events != 0 && !takes) break;
        const u64 place = std::exchange(entry.place, 0);
        if (events != 0 && (entry.interest.events & kOneShot)) entry.interest.events &= ~0xffffU;
        if (file.stream && (entry.interest.events & kEdge))
            entry.spent |= events & (kFailed | kHungUp) ? 0xffff : events;
        if (events != 0 && !(entry.interest.events & (kOneShot | kEdge))) queue(cookie, entry);
        survey(call, cookie, entry);
        woken_.erase(place);
        next = woken_.upper_bound(place);
    }
    return ready;
}

u32 Epoll::events(SyscallContext& call, const OpenFile& /*file*/) {
    return scan(call, 1, false).empty() ? 0 : kReadable;
}

void Epoll::wait(SyscallContext& call, const OpenFile& /*file*/, u32 /*wanted*/) {
    const size_t own_keys = call.wait.keys.size();
    for (const Cookie cookie : of_host_) {
        const Entry& entry = entries_.at(cookie);
        wait_on(call, call.kernel.files[entry.file], plain_events(entry.wanted()));
    }
    call.wait.keys.resize(own_keys);
    call.wait_for(id_);
    if (!deadlines_.empty()) call.wait_until(deadlines_.begin()->first);
    call.wait.can_deadlock &= lasting_ == 0;
}

void Epoll::add_to(cpu::Digest& digest) const {
    for (const auto& [cookie, entry] : entries_)
        digest.add(cookie, entry.interest.events, entry.interest.data, entry.spent);
    for (const auto& [place, cookie] : woken_) digest.add(cookie);
}

}  // namespace targets::linux

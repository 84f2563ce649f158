// Events, mutexes and semaphores, and waiting for those and for threads.
#include <fmt/core.h>

#include <algorithm>

#include "targets/windows/error_codes.hpp"
#include "targets/windows/imports/table.hpp"
#include "targets/windows/imports/waits.hpp"

namespace targets::windows {
namespace {

using Kind = SyncObject::Kind;

constexpr u64 kAbandoned = 0x80, kTimedOut = 0x102, kFailed = UINT32_MAX;

u64 number_of(ImportContext& call, u64 handle) {
    return static_cast<i32>(handle) == static_cast<i32>(kOwnThread) ? call.thread().object
                                                                    : call.process.objects.number_of(handle);
}

u64 open(ImportContext& call, u64 number, u32 error) {
    const u64 handle = call.process.objects.open(number);
    return call.fail(handle == 0 ? kErrorNotEnoughMemory : error, handle);
}

// The name is the next argument.
u64 create(ImportContext& call, SyncObject object, bool is_wide) {
    if (const Address name = call.word(); name != 0) object.name = call.text_at(name, is_wide);
    if (call.failed()) return 0;
    SyncObjects& objects = call.process.objects;
    const u64 known = objects.find(object.name);
    if (known == 0) return open(call, objects.add(std::move(object)), 0);
    return objects.at(known).kind == object.kind ? open(call, known, kErrorAlreadyExists)
                                                 : call.fail(kErrorInvalidHandle);
}

template <bool kIsWide>
u64 create_event(ImportContext& call) {
    call.word();
    const bool is_manual = call.integer() != 0;
    return create(call, {Kind::Event, call.integer() != 0, !is_manual}, kIsWide);
}

template <bool kIsWide>
u64 create_mutex(ImportContext& call) {
    call.word();
    const bool is_taken = call.integer() != 0;
    return create(call, {Kind::Mutex, is_taken, 0, is_taken ? call.process.selected : 0}, kIsWide);
}

template <bool kIsWide>
u64 create_semaphore(ImportContext& call) {
    call.word();
    const i32 count = call.integer();
    const i32 limit = call.integer();
    if (count < 0 || limit <= 0 || count > limit) return call.fail(kErrorInvalidParameter);
    return create(call, {Kind::Semaphore, static_cast<u32>(count), static_cast<u32>(limit)}, kIsWide);
}

template <Kind kKind, bool kIsWide>
u64 open_by_name(ImportContext& call) {
    call.words<2>();
    const u64 known = call.process.objects.find(call.text(kIsWide));
    if (known == 0 || call.failed()) return call.fail(kErrorFileNotFound);
    return call.process.objects.at(known).kind == kKind ? open(call, known, 0) : call.fail(kErrorInvalidHandle);
}

// Has `change` change the object of the next argument, and wakes those who wait for it.
template <class Change>
u64 signal(ImportContext& call, Kind kind, Change change) {
    const u64 number = number_of(call, call.word());
    if (number == 0 || call.process.objects.at(number).kind != kind) return call.fail(kErrorInvalidHandle);
    const u32 error = change(call.process.objects.at(number));
    call.wake_all(SyncObjects::key_of(number));
    return error == 0 ? 1 : call.fail(error);
}

template <u32 kCount>
u64 set_event(ImportContext& call) {
    return signal(call, Kind::Event, [](SyncObject& event) { return event.count = kCount, 0U; });
}

u64 release_mutex(ImportContext& call) {
    return signal(call, Kind::Mutex, [&](SyncObject& mutex) {
        if (mutex.thread != call.process.selected) return kErrorNotOwner;
        if (--mutex.count == 0) mutex.thread = 0;
        return 0U;
    });
}

u64 release_semaphore(ImportContext& call) {
    return signal(call, Kind::Semaphore, [&](SyncObject& semaphore) {
        const i32 more = call.integer();
        if (more <= 0) return kErrorInvalidParameter;
        if (static_cast<u32>(more) > semaphore.limit - semaphore.count) return kErrorTooManyPosts;
        call.store_if_asked(call.word(), 4, semaphore.count);
        if (!call.failed()) semaphore.count += more;
        return 0U;
    });
}

bool is_ready(const SyncObject& object, ThreadId thread) {
    return object.kind == Kind::Mutex ? object.count == 0 || object.thread == thread : object.count != 0;
}

// True if its last owner ended without releasing it.
bool take(SyncObject& object, ThreadId thread) {
    if (object.kind == Kind::Semaphore || (object.kind == Kind::Event && object.limit != 0)) --object.count;
    if (object.kind == Kind::Mutex) std::tie(object.count, object.thread) = std::pair(object.count + 1, thread);
    return std::exchange(object.is_abandoned, false);
}

std::string describe(const SyncObject& object) {
    if (object.kind == Kind::Mutex) return fmt::format("a mutex, held by thread {}", object.thread);
    if (object.kind == Kind::Thread) return fmt::format("the end of thread {}", object.thread);
    return object.kind == Kind::Event ? "an event" : "a semaphore";
}

u64 wait_for(ImportContext& call, const std::vector<u64>& handles, bool wants_all, u32 time) {
    const ThreadId self = call.process.selected;
    std::vector<SyncObject*> objects;
    std::vector<WaitKey> keys;
    for (const u64 handle : handles) {
        const u64 number = number_of(call, handle);
        if (number == 0) return call.fail(kErrorInvalidHandle, kFailed);
        if (wants_all && std::ranges::count(keys, SyncObjects::key_of(number)) != 0)
            return call.fail(kErrorInvalidParameter, kFailed);
        objects.push_back(&call.process.objects.at(number));
        keys.push_back(SyncObjects::key_of(number));
    }
    const auto ready = std::ranges::find_if(objects, [&](const SyncObject* one) { return is_ready(*one, self); });
    const auto missing = std::ranges::find_if(objects, [&](const SyncObject* one) { return !is_ready(*one, self); });
    if (!wants_all && ready != objects.end()) return (take(**ready, self) ? kAbandoned : 0) + (ready - objects.begin());
    if (missing != objects.end()) {
        call.wait(std::move(keys), time, describe(**missing));
        return kTimedOut;
    }
    u64 result = 0;
    for (SyncObject* object : objects) result |= take(*object, self) ? kAbandoned : 0;
    return result;
}

u64 wait_for_one(ImportContext& call) {
    const u64 handle = call.word();
    return wait_for(call, {handle}, false, call.integer());
}

u64 wait_for_several(ImportContext& call) {
    constexpr u32 kMostObjects = 64;
    const u32 count = call.integer();
    const Address list = call.word();
    const bool wants_all = call.integer() != 0;
    if (count == 0 || count > kMostObjects) return call.fail(kErrorInvalidParameter, kFailed);
    std::vector<u64> handles(count);
    for (u32 i = 0; i < count; ++i) handles[i] = call.load_word(list + u64{i} * call.word_size());
    return call.failed() ? 0 : wait_for(call, handles, wants_all, call.integer());
}

u64 duplicate_handle(ImportContext& call) {
    constexpr u64 kClosesSource = 1;
    const auto [from, handle, to, place, rights, inherits, options] = call.words<7>();
    const u64 number = number_of(call, handle);
    if (number == 0 && handle < SyncObjects::kFirstHandle) call.abort("DuplicateHandle is not emulated for files");
    if (number == 0 || !call.probe(place, call.word_size(), cpu::kWrite)) return call.fail(kErrorInvalidHandle);
    const u64 copy = call.process.objects.open(number);
    call.store_word(place, copy);
    if ((options & kClosesSource) != 0) call.process.objects.close(handle);
    return copy != 0 ? 1 : call.fail(kErrorNotEnoughMemory);
}

constexpr Import kRows[] = {
    {"CreateEventA", create_event<false>, 4},
    {"CreateEventW", create_event<true>, 4},
    {"CreateMutexA", create_mutex<false>, 3},
    {"CreateMutexW", create_mutex<true>, 3},
    {"CreateSemaphoreA", create_semaphore<false>, 4},
    {"CreateSemaphoreW", create_semaphore<true>, 4},
    {"OpenEventA", open_by_name<Kind::Event, false>, 3},
    {"OpenEventW", open_by_name<Kind::Event, true>, 3},
    {"OpenMutexA", open_by_name<Kind::Mutex, false>, 3},
    {"OpenMutexW", open_by_name<Kind::Mutex, true>, 3},
    {"SetEvent", set_event<1>, 1},
    {"ResetEvent", set_event<0>, 1},
    {"ReleaseMutex", release_mutex, 1},
    {"ReleaseSemaphore", release_semaphore, 3},
    {"WaitForSingleObject", wait_for_one, 2},
    {"WaitForSingleObjectEx", wait_for_one, 3},
    {"WaitForMultipleObjects", wait_for_several, 4},
    {"WaitForMultipleObjectsEx", wait_for_several, 5},
    {"DuplicateHandle", duplicate_handle, 7},
};

}  // namespace

SyncObject* take_object(ImportContext& call, Kind kind) {
    const u64 number = number_of(call, call.word());
    if (number != 0 && call.process.objects.at(number).kind == kind) return &call.process.objects.at(number);
    call.fail(kErrorInvalidHandle);
    return nullptr;
}

std::span<const Import> kernel32_waits() { return kRows; }

}  // namespace targets::windows

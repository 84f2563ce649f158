// Threads, and what each keeps for itself.
#include <bit>

#include "targets/windows/error_codes.hpp"
#include "targets/windows/imports/table.hpp"
#include "targets/windows/imports/waits.hpp"
#include "targets/windows/threads.hpp"

namespace targets::windows {
namespace {

constexpr u32 kTlsSlots = 64;
constexpr u64 kFailed = UINT32_MAX;

u64 open_new_thread(ImportContext& call, Address function, u64 argument, u64 stack_size, u64 flags, Address id_place) {
    constexpr u64 kSuspended = 4;
    if (id_place != 0) call.probe(id_place, 4, cpu::kWrite);
    const ThreadId id =
        call.failed() ? 0 : start_thread(call, function, argument, stack_size, (flags & kSuspended) != 0);
    if (id == 0) return call.fail(kErrorNotEnoughMemory);
    call.store_if_asked(id_place, 4, id);
    return call.process.objects.open(call.process.threads.at(id).object);
}

u64 create_thread(ImportContext& call) {
    const auto [security, stack_size, function, argument, flags, id_place] = call.words<6>();
    return open_new_thread(call, function, argument, stack_size, flags, id_place);
}

u64 begin_thread_ex(ImportContext& call) {
    const auto [security, stack_size, function, argument, flags, id_place] = call.words<6>();
    return open_new_thread(call, function, argument, static_cast<u32>(stack_size), flags, id_place);
}

u64 begin_thread(ImportContext& call) {
    const auto [function, stack_size, argument] = call.words<3>();
    const u64 handle = open_new_thread(call, function, argument, static_cast<u32>(stack_size), 0, 0);
    if (handle != 0) call.process.threads.at(call.process.last_thread).own_handle = handle;
    return handle != 0 ? handle : call.fail_errno(files::Error::resource_unavailable_try_again);
}

u64 get_exit_code(ImportContext& call) {
    const SyncObject* object = take_object(call, SyncObject::Kind::Thread);
    if (object != nullptr) call.store(call.word(), 4, object->exit_code);
    return object != nullptr;
}

u64 get_thread_id(ImportContext& call) {
    const SyncObject* object = take_object(call, SyncObject::Kind::Thread);
    return object != nullptr ? object->thread : 0;
}

// Null also for one that has ended.
WindowsThread* take_thread(ImportContext& call) {
    const SyncObject* object = take_object(call, SyncObject::Kind::Thread);
    const auto found = call.process.threads.find(object != nullptr ? object->thread : 0);
    if (found != call.process.threads.end()) return &found->second;
    call.fail(kErrorInvalidHandle);
    return nullptr;
}

u64 suspend_thread(ImportContext& call) {
    WindowsThread* thread = take_thread(call);
    return thread != nullptr ? thread->suspensions++ : kFailed;
}

u64 resume_thread(ImportContext& call) {
    WindowsThread* thread = take_thread(call);
    if (thread == nullptr || thread->suspensions == 0) return thread == nullptr ? kFailed : 0;
    call.wake_all(thread->teb);
    return thread->suspensions--;
}

// All take equal turns, so a priority is only kept.
u64 set_priority(ImportContext& call) {
    WindowsThread* thread = take_thread(call);
    if (thread != nullptr) thread->priority = call.integer();
    return thread != nullptr;
}

u64 get_priority(ImportContext& call) {
    const WindowsThread* thread = take_thread(call);
    return thread != nullptr ? thread->priority : INT32_MAX;
}

u64 switch_to_thread(ImportContext& call) {
    call.machine.scheduler().yield(call.machine.now());
    return call.machine.scheduler().next_switch() <= call.machine.now() + 1;
}

u64 sleep(ImportContext& call) {
    const u32 time = call.integer();
    if (time == 0) switch_to_thread(call);
    if (time != 0) call.wait({}, time, "Sleep");
    return 0;
}

Address tls_slot(const ImportContext& call, const WindowsThread& thread, u32 index) {
    return thread.teb + (call.word_size() == 4 ? 0xe10 : 0x1480) + u64{index} * call.word_size();
}

u64 allocate_tls(ImportContext& call) {
    const auto index = static_cast<u32>(std::countr_one(call.process.tls_slots));
    if (index == kTlsSlots) return call.fail(kErrorNoMoreItems, kFailed);
    call.process.tls_slots |= u64{1} << index;
    for (const auto& [id, thread] : call.process.threads) call.store_word(tls_slot(call, thread, index), 0);
    return index;
}

u64 free_tls(ImportContext& call) {
    const u32 index = call.integer();
    if (index >= kTlsSlots || (call.process.tls_slots >> index & 1) == 0) return call.fail(kErrorInvalidParameter);
    call.process.tls_slots &= ~(u64{1} << index);
    return 1;
}

// There are no fibers, so these differ from thread-local slots only in having destructors. Slot 0 is never given.
u64 allocate_fls(ImportContext& call) {
    u32 index = 1;
    while (call.process.fiber_slots.contains(index)) ++index;
    if (index == kFiberSlots) return call.fail(kErrorNotEnoughMemory, kFailed);
    for (const auto& [id, thread] : call.process.threads) take_fiber_value(call, thread, index);
    call.process.fiber_slots[index] = call.word();
    return index;
}

u64 release_fls(ImportContext& call, u32 index) {
    const auto slot = call.process.fiber_slots.find(index);
    if (slot == call.process.fiber_slots.end()) return call.fail(kErrorInvalidParameter);
    for (auto& [id, thread] : call.process.threads) {
        const u64 value = take_fiber_value(call, thread, index);
        if (value == 0 || slot->second == 0) continue;
        return call.call_back(slot->second, {value},
                              [index](ImportContext& again, u64) { return release_fls(again, index); });
    }
    call.process.fiber_slots.erase(slot);
    return 1;
}

u64 serve_exit(ImportContext& call) { return exit_thread(call, call.integer()); }

constexpr Import kKernelRows[] = {
    {"CreateThread", create_thread, 6},
    {"ExitThread", serve_exit, 1},
    {"GetCurrentThread", returns<kOwnThread>},
    {"GetExitCodeThread", get_exit_code, 2},
    {"GetThreadId", get_thread_id, 1},
    {"SuspendThread", suspend_thread, 1},
    {"ResumeThread", resume_thread, 1},
    {"SetThreadPriority", set_priority, 2},
    {"GetThreadPriority", get_priority, 1},
    {"SwitchToThread", switch_to_thread},
    {"Sleep", sleep, 1},
    {"SleepEx", sleep, 2},
    {"TlsAlloc", allocate_tls},
    {"TlsFree", free_tls, 1},
    {"FlsAlloc", allocate_fls, 1},
    {"FlsFree", [](ImportContext& call) { return release_fls(call, call.integer()); }, 1},
};

constexpr Import kRuntimeRows[] = {
    {"_beginthread", begin_thread},
    {"_beginthreadex", begin_thread_ex},
    {"_endthread", [](ImportContext& call) { return exit_thread(call, 0); }},
    {"_endthreadex", serve_exit},
};

}  // namespace

std::span<const Import> kernel32_threads() { return kKernelRows; }
std::span<const Import> msvcrt_threads() { return kRuntimeRows; }

}  // namespace targets::windows

// What a C runtime that is linked into a program asks of kernel32 all the time: its thread's data, and locks.
#include "targets/windows/dlls/crt/teb.hpp"

// imports/kernel32_locks.cpp has the same layouts, and does all waiting and waking.
struct Section {
    void* debug_info;
    int state, depth;
    size_t owner;
};

extern "C" {
IMPORT void __stdcall emustub_EnterCriticalSection(Section*) PLAIN_NAME(emustub_EnterCriticalSection);
IMPORT void __stdcall emustub_LeaveCriticalSection(Section*) PLAIN_NAME(emustub_LeaveCriticalSection);
IMPORT void __stdcall emustub_AcquireSRWLockExclusive(size_t*) PLAIN_NAME(emustub_AcquireSRWLockExclusive);
IMPORT void __stdcall emustub_ReleaseSRWLockExclusive(size_t*) PLAIN_NAME(emustub_ReleaseSRWLockExclusive);
IMPORT void __stdcall emustub_AcquireSRWLockShared(size_t*) PLAIN_NAME(emustub_AcquireSRWLockShared);
IMPORT void __stdcall emustub_ReleaseSRWLockShared(size_t*) PLAIN_NAME(emustub_ReleaseSRWLockShared);
}

namespace crt {
namespace {

constexpr u32 kTlsSlots = 64, kFiberSlots = 128, kInvalidParameter = 87;
constexpr int kFree = -1, kHeld = -2;
constexpr size_t kWriter = 1, kReader = 4;

template <class T>
INLINE bool change(T* place, T from, T to) {
    return __sync_bool_compare_and_swap(place, from, to);
}

INLINE u32& last_error() { return *in_teb<u32>(kLastError * sizeof(size_t)); }

// Null for an index that no slot has.
INLINE size_t* tls_slot(u32 index) {
    return index < kTlsSlots ? in_teb<size_t>(sizeof(size_t) == 4 ? 0xe10 : 0x1480) + index : nullptr;
}

INLINE size_t* fiber_slot(u32 index) {
    return index != 0 && index < kFiberSlots ? in_teb<size_t>(0x1b00) + index : nullptr;
}

INLINE size_t get_value(const size_t* slot) {
    last_error() = slot != nullptr ? 0 : kInvalidParameter;
    return slot != nullptr ? *slot : 0;
}

INLINE int set_value(size_t* slot, size_t value) {
    return slot != nullptr ? (*slot = value, 1) : (last_error() = kInvalidParameter, 0);
}

// Windows's secret is random. A fixed one keeps runs alike.
INLINE size_t encode(size_t pointer) { return pointer ^ 0x5ec2'e7a1; }

}  // namespace

extern "C" {

STDCALL(u32, GetLastError) { return last_error(); }
STDCALL(void, SetLastError, u32 error) { last_error() = error; }
STDCALL(u32, GetCurrentThreadId) { return teb_field<u32>(kThread); }
STDCALL(size_t, GetProcessHeap) { return teb_field<size_t*>(kPebPointer)[6]; }
STDCALL(size_t, EncodePointer, size_t pointer) { return encode(pointer); }
STDCALL(size_t, DecodePointer, size_t pointer) { return encode(pointer); }
STDCALL(size_t, TlsGetValue, u32 index) { return get_value(tls_slot(index)); }
STDCALL(int, TlsSetValue, u32 index, size_t value) { return set_value(tls_slot(index), value); }
STDCALL(size_t, FlsGetValue, u32 index) { return get_value(fiber_slot(index)); }
STDCALL(int, FlsSetValue, u32 index, size_t value) { return set_value(fiber_slot(index), value); }

STDCALL(u32, InterlockedIncrement, u32* place) { return __sync_add_and_fetch(place, 1); }
STDCALL(u32, InterlockedDecrement, u32* place) { return __sync_sub_and_fetch(place, 1); }
STDCALL(u32, InterlockedExchange, u32* place, u32 value) { return __sync_swap(place, value); }
STDCALL(u32, InterlockedExchangeAdd, u32* place, u32 value) { return __sync_fetch_and_add(place, value); }
STDCALL(u32, InterlockedCompareExchange, u32* place, u32 value, u32 expected) {
    return __sync_val_compare_and_swap(place, expected, value);
}

STDCALL(void, EnterCriticalSection, Section* section) {
    if (change(&section->state, kFree, kHeld)) {
        section->depth = 1;
        __atomic_store_n(&section->owner, teb_field(kThread), __ATOMIC_RELEASE);
        if (__atomic_load_n(&section->state, __ATOMIC_ACQUIRE) == kHeld) return;
        // Another thread has begun to wait for an owner that it could not name, which a report of a deadlock needs.
        emustub_LeaveCriticalSection(section);
    } else if (section->owner == teb_field(kThread)) {
        ++section->depth;
        return;
    }
    emustub_EnterCriticalSection(section);
}

STDCALL(void, LeaveCriticalSection, Section* section) {
    if (section->depth > 1) {
        --section->depth;
        return;
    }
    section->depth = 0;
    section->owner = 0;
    if (!change(&section->state, kHeld, kFree)) emustub_LeaveCriticalSection(section);
}

STDCALL(void, AcquireSRWLockExclusive, size_t* lock) {
    if (!change<size_t>(lock, 0, kWriter)) emustub_AcquireSRWLockExclusive(lock);
}

STDCALL(void, ReleaseSRWLockExclusive, size_t* lock) {
    if (!change<size_t>(lock, kWriter, 0)) emustub_ReleaseSRWLockExclusive(lock);
}

STDCALL(void, AcquireSRWLockShared, size_t* lock) {
    const size_t readers = *lock / kReader * kReader;
    if (!change(lock, readers, readers + kReader)) emustub_AcquireSRWLockShared(lock);
}

STDCALL(void, ReleaseSRWLockShared, size_t* lock) {
    const size_t readers = *lock / kReader * kReader;
    if (readers == 0 || !change(lock, readers, readers - kReader)) emustub_ReleaseSRWLockShared(lock);
}
}

}  // namespace crt

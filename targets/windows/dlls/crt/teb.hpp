#pragma once

#include "targets/windows/dlls/basics.hpp"

// The running thread's environment block. process.hpp has the same places.
namespace crt {

// In words.
enum TebField { kSelf = 6, kThread = 9, kPebPointer = 12, kLastError };

template <class T = size_t>
INLINE T teb_field(TebField field) {
#ifdef _WIN64
    using InTeb = T __attribute__((address_space(256)));  // gs
#else
    using InTeb = T __attribute__((address_space(257)));  // fs
#endif
    return *reinterpret_cast<InTeb*>(field * sizeof(size_t));
}

template <class T>
INLINE T* in_teb(size_t offset) {
    return reinterpret_cast<T*>(teb_field(kSelf) + offset);
}

struct ThreadData {
    int error;
    u32 uncaught_exceptions;
    u32 random_state;  // less 1, which is the first seed
    char* next_token;
};

INLINE ThreadData& thread_data() { return *in_teb<ThreadData>(0x1f00); }

constexpr int kInvalid = 22, kOutOfRange = 34;  // values of errno

}  // namespace crt

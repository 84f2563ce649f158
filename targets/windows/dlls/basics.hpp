#pragma once

// These DLLs are guest code, and are built with no system headers.
using size_t = decltype(sizeof 0);
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

#define EXPORT __declspec(dllexport)
#define IMPORT __declspec(dllimport)
// So that a backtrace shows only the function that the program called.
#define INLINE __attribute__((always_inline)) inline

// The symbol of a stdcall function, without the size of its arguments, as the system's DLLs export it.
#ifdef _WIN64
#define PLAIN_NAME(name) __asm__(#name)
#else
#define PLAIN_NAME(name) __asm__("_" #name)
#endif

// Begins the definition of such a function.
#define STDCALL(Result, name, ...)                              \
    EXPORT Result __stdcall name(__VA_ARGS__) PLAIN_NAME(name); \
    Result __stdcall name(__VA_ARGS__)

// The imports that need no row's function, since dlls/crt/ has all of them.
#include "targets/windows/imports/rows.hpp"

namespace targets::windows {

std::span<const Import> kernel32_guest_code() {
    static const Rows all([](Rows& rows) {
        rows.add("GetCurrentThreadId GetLastError GetProcessHeap", 0, nullptr)
            .add("DecodePointer EncodePointer FlsGetValue SetLastError TlsGetValue", 1, nullptr)
            .add("InterlockedDecrement InterlockedIncrement", 1, nullptr)
            .add("FlsSetValue InterlockedExchange InterlockedExchangeAdd TlsSetValue", 2, nullptr)
            .add("HeapAlloc HeapFree InterlockedCompareExchange", 3, nullptr);
    });
    return all.all();
}

// Those of hooks::libc_functions are rows already.
std::span<const Import> msvcrt_guest_code() {
    static const Rows all([](Rows& rows) {
        for (const std::string_view names : {
                 "_errno _free_dbg _malloc_dbg _wcsdup abs bsearch labs qsort rand srand",
                 "__acrt_iob_func __iob_func _filbuf _flsbuf feof ferror getc getchar putc",
                 "_snprintf fscanf scanf sprintf_s sscanf",
                 "_strcmpi _strdup _stricmp _stricoll _strlwr _strnicmp _strrev _strupr strcoll strtok",
                 "_wcsicmp _wcslwr _wcsnicmp _wcsupr wcscat wcschr wcscmp wcscoll wcscpy wcscspn wcslen",
                 "wcsncat wcsncmp wcsncpy wcsnlen wcspbrk wcsrchr wcsspn wcsstr",
                 "_isctype iswalnum iswalpha iswcntrl iswctype iswdigit iswlower iswpunct iswspace iswupper iswxdigit",
                 "___lc_codepage_func ___mb_cur_max_func __pctype_func localeconv towlower towupper",
                 "_atoi64 _strtoi64 _strtoui64 _wtoi _wtol atoll strtoll strtoull wcstol wcstoul",
                 "_i64toa _itoa _itow _ltoa _ui64toa _ultoa",
                 "_dclass _dsign ceil copysign fabs floor modf round trunc",
                 "ceilf cosf expf floorf fmodf logf powf roundf sinf sqrtf",
                 // Only on i386.
                 "_CIatan _CIatan2 _CIcos _CIexp _CIfmod _CIlog _CIlog10 _CIpow _CIsin _CIsqrt _CItan _ftol",
                 "_libm_sse2_cos_precise _libm_sse2_exp_precise _libm_sse2_log10_precise _libm_sse2_log_precise",
                 "_libm_sse2_pow_precise _libm_sse2_sin_precise _libm_sse2_sqrt_precise _libm_sse2_tan_precise",
             })
            rows.add(names, 0, nullptr);
    });
    return all.all();
}

}  // namespace targets::windows

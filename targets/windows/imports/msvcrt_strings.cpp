// The functions on strings that end in _s, and real numbers in strings.
#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdlib>

#include "targets/windows/imports/table.hpp"
#include "targets/windows/imports/text.hpp"

namespace targets::windows {
namespace {

constexpr u64 kNoLimit = ImportContext::kUnlimited;

// strcpy_s and its kin. A count of _TRUNCATE lets them cut the text.
template <bool kIsWide, bool kAppends, bool kIsBounded>
u64 copy_securely(ImportContext& call) {
    constexpr u64 kTruncated = 80;
    const auto [to, size, from] = call.words<3>();
    const u64 limit = kIsBounded ? call.word() : kNoLimit;
    if (to == 0 || size == 0) return refuse_parameter(call, EINVAL, EINVAL);
    const Units old = kAppends ? read_units(call, to, kIsWide, size) : Units();
    const Units text = from == 0 ? old : old + read_units(call, from, kIsWide, std::min(limit, size));
    const bool may_cut = kIsBounded && limit == cpu::low_bits(8 * call.word_size());
    const int error = (from == 0 && limit != 0) || old.size() == size ? EINVAL
                      : text.size() >= size && !may_cut               ? ERANGE
                                                                      : 0;
    write_units(call, to, text.substr(0, error != 0 ? 0 : size - 1), kIsWide);
    return error != 0 ? refuse_parameter(call, error, error) : text.size() >= size ? kTruncated : 0;
}

u64 copy_memory_securely(ImportContext& call) {
    const auto [to, size, from, count] = call.words<4>();
    const int error = count == 0 ? 0 : to == 0 || from == 0 ? EINVAL : count > size ? ERANGE : 0;
    if (error == 0) return call.copy(to, from, count), 0;
    if (to != 0) call.fill(to, size, 0);
    return refuse_parameter(call, error, error);
}

u64 serve_strxfrm(ImportContext& call) {
    const Address to = call.word();
    const std::string text = call.text();
    call.write(to, (text + '\0').substr(0, call.word()));
    return text.size();
}

// _wtof has no end pointer.
template <bool kIsWide, class Real, bool kTakesEnd = true>
u64 parse(ImportContext& call) {
    const Address start = call.word();
    const Address end_place = kTakesEnd ? call.word() : 0;
    const std::string text = call.text_at(start, kIsWide);
    char* end = nullptr;
    errno = 0;
    const u64 result = sizeof(Real) == 4 ? std::bit_cast<u32>(std::strtof(text.c_str(), &end))
                                         : std::bit_cast<u64>(std::strtod(text.c_str(), &end));
    call.result_type = sizeof(Real) == 4 ? abi::Type::Float : abi::Type::Double;
    if (errno != 0) call.store(call.errno_place(), 4, errno);
    call.store_if_asked(end_place, call.word_size(), start + (end - text.data()) * unit_size(kIsWide));
    return result;
}

constexpr Import kRows[] = {
    {"strcpy_s", copy_securely<false, false, false>},
    {"strncpy_s", copy_securely<false, false, true>},
    {"strcat_s", copy_securely<false, true, false>},
    {"strncat_s", copy_securely<false, true, true>},
    {"wcscpy_s", copy_securely<true, false, false>},
    {"wcsncpy_s", copy_securely<true, false, true>},
    {"wcscat_s", copy_securely<true, true, false>},
    {"wcsncat_s", copy_securely<true, true, true>},
    {"memcpy_s", copy_memory_securely},
    {"strxfrm", serve_strxfrm},
    {"strtod", parse<false, double>},
    {"strtof", parse<false, float>},
    {"wcstod", parse<true, double>},
    {"_wtof", parse<true, double, false>},
};

}  // namespace

std::span<const Import> msvcrt_strings() { return kRows; }

}  // namespace targets::windows

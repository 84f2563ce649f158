// What a C runtime asks about the system as it starts, and atoms.
#include <algorithm>

#include "targets/config/text.hpp"
#include "targets/windows/error_codes.hpp"
#include "targets/windows/imports/table.hpp"
#include "targets/windows/imports/text.hpp"

namespace targets::windows {
namespace {

template <bool kIsWide>
u64 get_version_ex(ImportContext& call) {
    constexpr u64 kSize = 20 + 128 * unit_size(kIsWide), kExtendedSize = kSize + 8;
    Address field = call.word();
    const u64 size = call.load(field, 4);
    if (size != kSize && size != kExtendedSize) return call.fail(kErrorInsufficientBuffer);
    call.fill(field + 4, size - 4, 0);
    if (size == kExtendedSize) call.store(field + size - 2, 1, 1);  // VER_NT_WORKSTATION
    for (const u32 value : kVersion) call.store(field += 4, 4, value);
    return 1;
}

u64 get_system_info(ImportContext& call) {
    const unsigned word = call.word_size();
    const bool is_64 = word == 8;
    const std::pair<unsigned, u64> fields[] = {{4, is_64 ? 9 : 0},
                                               {4, cpu::kPageSize},
                                               {word, 0x1'0000},
                                               {word, is_64 ? 0x7fff'fffe'ffff : 0x7ffe'ffff},
                                               {word, 1},
                                               {4, 1},
                                               {4, is_64 ? 8664 : 586},
                                               {4, 0x1'0000},
                                               {4, 6}};
    Address field = call.word();
    for (const auto& [size, value] : fields) call.store(std::exchange(field, field + size), size, value);
    return 0;
}

// cmpxchg8b, MMX, SSE, rdtsc, SSE2, no-execute pages and __fastfail.
u64 has_feature(ImportContext& call) {
    constexpr i32 kFeatures[] = {2, 3, 6, 8, 10, 12, 23};
    return std::ranges::count(kFeatures, call.integer());
}

u64 initialize_list(ImportContext& call) {
    call.fill(call.word(), u64{2} * call.word_size(), 0);
    return 0;
}

u64 pop_from_list(ImportContext& call, bool takes_all) {
    const Address head = call.word();
    const Address first = call.load_word(head);
    if (first != 0) call.store_word(head, takes_all ? 0 : call.load_word(first));
    return first;
}

u64 push_on_list(ImportContext& call) {
    const auto [head, entry] = call.words<2>();
    const Address first = call.load_word(head);
    call.store_word(entry, first);
    call.store_word(head, entry);
    return first;
}

template <bool kAdds, bool kIsWide = false>
u64 take_atom(ImportContext& call) {
    const Address start = call.word();
    if (start <= kLastAtom) return start != 0 && start < kFirstNamedAtom ? start : call.fail(kErrorInvalidParameter);
    return find_atom(call, call.text_at(start, kIsWide), kAdds);
}

template <bool kIsWide>
u64 get_computer_name(ImportContext& call) {
    return give_name(call, "COMPUTERNAME", "EMUSTUB", kIsWide, false);
}

// It rounds to the nearest, and gives -1 for what does not fit.
u64 multiply_and_divide(ImportContext& call) {
    const i64 first = call.integer(), product = first * call.integer(), divisor = call.integer();
    if (divisor == 0) return ~u64{0};
    const i64 size = (std::abs(product) + std::abs(divisor) / 2) / std::abs(divisor);
    return size > INT32_MAX ? -1 : (product < 0) == (divisor < 0) ? size : -size;
}

u64 get_atom_name(ImportContext& call) {
    const u64 index = static_cast<u16>(call.word()) - kFirstNamedAtom;
    const Address buffer = call.word();
    const i32 size = call.integer();
    if (index >= call.process.atoms->size() || size <= 0) return call.fail(kErrorInvalidHandle);
    const std::string name = (*call.process.atoms)[index].substr(0, size - 1);
    call.write_text(buffer, name);
    return name.size();
}

constexpr Import kRows[] = {
    {"GetVersion", returns<kVersion[2] << 16 | kVersion[1] << 8 | kVersion[0]>},
    {"GetVersionExA", get_version_ex<false>, 1},
    {"GetVersionExW", get_version_ex<true>, 1},
    {"GetSystemInfo", get_system_info, 1},
    {"GetNativeSystemInfo", get_system_info, 1},
    {"IsProcessorFeaturePresent", has_feature, 1},
    {"IsDebuggerPresent", [](ImportContext& call) { return call.load(kPeb + 2, 1); }},
    {"CheckRemoteDebuggerPresent", [](ImportContext& call) -> u64 { return call.store(call.words<2>()[1], 4, 0), 1; },
     2},
    {"SetErrorMode", [](ImportContext& call) -> u64 { return std::exchange(call.process.error_mode, call.integer()); },
     1},
    {"SetHandleCount", [](ImportContext& call) { return call.word(); }, 1},  // as since Windows NT
    {"InitializeSListHead", initialize_list, 1},
    {"InterlockedPushEntrySList", push_on_list, 2},
    {"InterlockedPopEntrySList", [](ImportContext& call) { return pop_from_list(call, false); }, 1},
    {"InterlockedFlushSList", [](ImportContext& call) { return pop_from_list(call, true); }, 1},
    {"AddAtomA", take_atom<true>, 1},
    {"FindAtomA", take_atom<false>, 1},
    {"GlobalAddAtomA", take_atom<true>, 1},
    {"GlobalAddAtomW", take_atom<true, true>, 1},
    {"GlobalFindAtomA", take_atom<false>, 1},
    {"GlobalDeleteAtom", returns<0>, 1},  // which it gives whatever happens; another program may hold the atom too
    {"GetComputerNameA", get_computer_name<false>, 2},
    {"GetComputerNameW", get_computer_name<true>, 2},
    {"MulDiv", multiply_and_divide, 3},
    {"GetAtomNameA", get_atom_name, 3},
};

}  // namespace

std::span<const Import> kernel32_system() { return kRows; }

}  // namespace targets::windows

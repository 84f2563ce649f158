// What hooks::libc_functions lacks of stdlib.h, string.h and locale.h. The locale is "C".
#include <algorithm>

#include "targets/config/text.hpp"
#include "targets/hooks/wide_text.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/imports/table.hpp"
#include "targets/windows/imports/text.hpp"

namespace targets::windows {
namespace {

template <bool kToWide>
u64 convert_text(ImportContext& call) {
    const Address to = call.word();
    const std::string text = call.text(!kToWide);
    const u64 unit = kToWide ? 2 : 1;
    const std::string bytes = kToWide ? hooks::to_utf16(text) : text;
    const u64 capacity = to == 0 ? bytes.size() : std::min<u64>(call.word(), bytes.size() + 1) * unit;
    if (to != 0) call.write(to, (bytes + std::string(unit, '\0')).substr(0, capacity));
    return std::min(capacity, bytes.size()) / unit;
}

// Programs written for a console window use these two commands, which have nothing to do here.
u64 serve_system(ImportContext& call) {
    const Address start = call.word();
    const std::string command = start == 0 ? "" : lower_case(call.read_text(start));
    if (start == 0 || command == "pause" || command == "cls") return 0;
    call.machine.notify("system() runs no commands, and returns -1");
    return call.fail_errno(files::Error::no_such_file_or_directory);
}

u64 note_shortage(ImportContext& call, Address block) {
    return block != 0 ? block : call.fail_errno(files::Error::not_enough_memory, 0);
}

u64 serve_malloc(ImportContext& call) {
    return note_shortage(call, call.runtime.heap.allocate(call.machine.memory(), call.word()));
}

u64 serve_calloc(ImportContext& call) { return note_shortage(call, hooks::find_function("calloc")->serve(call)); }

u64 serve_new(ImportContext& call) {
    const Address block = serve_malloc(call);
    if (block == 0) call.abort("operator new has no memory, and its std::bad_alloc is not emulated");
    return block;
}

u64 serve_delete(ImportContext& call) { return hooks::release(call, call.word()), 0; }

// The user's own locale is "C" too, and there is no other.
template <bool kIsWide>
u64 serve_setlocale(ImportContext& call) {
    const Address start = call.words<2>()[1];
    const std::string name = start == 0 ? "" : call.text_at(start, kIsWide);
    return name.empty() || name == "C" ? call.constant({'C', 0}) : 0;
}

// std::exception's message, and whether it owns that.
u64 copy_exception(ImportContext& call) {
    const auto [from, to] = call.words<2>();
    const Address text = call.load_word(from);
    const bool owns = text != 0 && call.load(from + call.word_size(), 1) != 0;
    call.store_word(to, owns ? call.runtime.heap.store(call.machine.memory(), call.read_text(text)) : text);
    call.store(to + call.word_size(), 1, owns);
    return 0;
}

u64 destroy_exception(ImportContext& call) {
    const Address start = call.word();
    if (call.load(start + call.word_size(), 1) != 0) hooks::release(call, call.load_word(start));
    call.fill(start, call.word_size() + 1, 0);
    return 0;
}

template <bool kIsWide>
u64 full_path(ImportContext& call) {
    const auto [buffer, name, capacity] = call.words<3>();
    const std::string path = full_windows_path(call, name == 0 ? "" : call.text_at(name, kIsWide));
    const Units units = encode(path, kIsWide);
    if (buffer == 0) return call.runtime.heap.store(call.machine.memory(), bytes_of(units, kIsWide));
    if (units.size() >= capacity) return call.store(call.errno_place(), 4, ERANGE), 0;
    return write_units(call, buffer, units, kIsWide), buffer;
}

constexpr Import kRows[] = {
    {"rand_s",
     [](ImportContext& call) -> u64 {
         return call.store(call.word(), 4, cpu::decode_integer(call.machine.journal().random(4), ByteOrder::Little)), 0;
     }},
    {"system", serve_system},
    {"_msize",
     [](ImportContext& call) {
         return call.runtime.heap.size_of(call.machine.memory(), call.word()).value_or(~u64{0});
     }},
    {"_fullpath", full_path<false>},
    {"_wfullpath", full_path<true>},
    {"mbstowcs", convert_text<true>},
    {"wcstombs", convert_text<false>},
    {"strerror", [](ImportContext& call) { return call.constant(describe_errno(call.integer())); }},
    {"setlocale", serve_setlocale<false>},
    {"_wsetlocale", serve_setlocale<true>},
    {"___lc_locale_name_func", [](ImportContext& call) { return call.constant(std::string(48, 0)); }},  // six nulls
    {"_ismbblead", returns<0>},
    {"___lc_collate_cp_func", returns<0>},
    {"_callnewh", returns<0>},  // no handler can be set
    {"malloc", serve_malloc},
    {"_malloc_crt", serve_malloc},
    {"_calloc_crt", serve_calloc},
    // operator new and operator delete, for i386 and for x86-64.
    {"??2@YAPAXI@Z", serve_new},
    {"??2@YAPEAX_K@Z", serve_new},
    {"??3@YAXPAX@Z", serve_delete},
    {"??3@YAXPEAX@Z", serve_delete},
    {"__std_exception_copy", copy_exception},
    {"__std_exception_destroy", destroy_exception},
};

}  // namespace

std::span<const Import> msvcrt_stdlib() { return kRows; }

}  // namespace targets::windows

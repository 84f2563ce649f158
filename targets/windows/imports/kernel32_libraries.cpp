// Finding, loading and unloading modules.
#include <algorithm>

#include "targets/windows/error_codes.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/imports/table.hpp"
#include "targets/windows/imports/text.hpp"
#include "targets/windows/linker.hpp"
#include "targets/windows/notices.hpp"

namespace targets::windows {
namespace {

Linker linker_of(ImportContext& call) { return {call.machine, call.process, call.host()}; }

// Of the module whose handle this is or, with `is_inside`, that holds this address.
std::optional<std::pair<Address, std::string>> find_module(const Process& process, Address address, bool is_inside) {
    for (const LoadedImage& image : *process.images) {
        if (!image.is_empty() && address - image.base < (is_inside ? image.pe->size : 1))
            return std::pair(image.base, image.path);
    }
    for (const auto& [name, base] : *process.libraries) {
        if (base == address) return std::pair(base, std::string(kSystemFolder) + name);
    }
    return std::nullopt;
}

// An unpacker gives up if it cannot find one of the program's imports, so it is treated as the loader is. Its code lies
// with the entry point, in a section that can be written.
bool is_called_by_unpacker(const ImportContext& call) {
    const LoadedImage& program = call.process.images->front();
    const u64 caller = abi::return_address(call.machine.core(), call.convention).value_or(0) - program.base;
    return std::ranges::any_of(program.pe->sections, [&](const image::Pe::Section& section) {
        return (section.access & cpu::kWrite) != 0 && caller - section.start < section.size &&
               program.pe->entry - section.start < section.size;
    });
}

// FreeLibrary counts them down.
void add_reference(Process& process, Address handle, bool is_first, bool pins = false) {
    const auto index = find_image(process, handle);
    if (!index) return;
    u32& references = process.images.edit()[*index].references;
    references = pins || (references == 0 && !is_first) ? 0 : references + 1;
}

template <bool kIsWide>
u64 get_module_handle(ImportContext& call) {
    const Address name = call.word();
    if (name == 0) return call.process.images->front().base;
    const auto handle = linker_of(call).find_handle(library_name(call.text_at(name, kIsWide)));
    return handle ? *handle : call.fail(kErrorModNotFound);
}

template <bool kIsWide>
u64 load_library(ImportContext& call) try {
    const std::string name = library_name(call.text(kIsWide));
    const bool is_first = !linker_of(call).find_handle(name);
    const auto handle = call.failed() ? std::nullopt : linker_of(call).load_library(name);
    if (!handle && !call.failed() && is_called_by_unpacker(call)) return linker_of(call).system_handle(name);
    if (!handle) return call.fail(kErrorModNotFound);
    add_reference(call.process, *handle, is_first);
    return attach_images(call, [handle](ImportContext&, u64) { return *handle; });
} catch (const std::runtime_error& cause) {
    call.machine.notify(cause.what());
    return call.fail(kErrorModNotFound);
}

// A function that emustub lacks is not found, since programs ask in order to do without.
u64 get_procedure_address(ImportContext& call) try {
    constexpr u64 kLastOrdinal = 0xffff;
    const auto [handle, name] = call.words<2>();
    const std::string text = name <= kLastOrdinal ? "#" + std::to_string(name) : call.read_text(name);
    const auto address = linker_of(call).find_served(handle, text);
    const auto module = address || call.failed() ? std::nullopt : find_module(call.process, handle, false);
    if (module && is_called_by_unpacker(call)) return linker_of(call).entry_for(library_name(module->second), text);
    return address ? *address : call.fail(kErrorProcNotFound);
} catch (const std::runtime_error& cause) {
    call.machine.notify(cause.what());
    return call.fail(kErrorProcNotFound);
}

template <bool kIsWide>
u64 get_module_handle_ex(ImportContext& call) {
    constexpr i32 kPins = 1, kKeepsCount = 2, kFromAddress = 4;
    const i32 flags = call.integer();
    u64 handle = 0;
    if ((flags & kFromAddress) == 0) {
        handle = get_module_handle<kIsWide>(call);
    } else if (const auto module = find_module(call.process, call.word(), true)) {
        handle = module->first;
    }
    call.store_word(call.word(), handle);
    if (!call.failed() && (flags & kKeepsCount) == 0) add_reference(call.process, handle, false, (flags & kPins) != 0);
    return handle != 0 ? 1 : call.fail(kErrorModNotFound);
}

template <bool kIsWide>
u64 get_module_file_name(ImportContext& call) {
    const auto [handle, buffer] = call.words<2>();
    const u32 capacity = call.integer();
    const auto module = find_module(call.process, handle != 0 ? handle : call.process.images->front().base, false);
    if (!module) return call.fail(kErrorModNotFound);
    const Units path = encode(to_windows_path(module->second), kIsWide);
    if (capacity != 0) write_units(call, buffer, path.substr(0, capacity - 1), kIsWide);
    return path.size() < capacity ? path.size() : call.fail(kErrorInsufficientBuffer, capacity);
}

u64 free_library(ImportContext& call) {
    const Address handle = call.word();
    if (!find_module(call.process, handle, false)) return call.fail(kErrorModNotFound);
    const auto index = find_image(call.process, handle);
    if (!index) return 1;
    u32& references = call.process.images.edit()[*index].references;
    if (references > 1) return --references, 1;
    if (references == 0) return 1;
    return detach_image(call, *index,
                        [index](ImportContext& again, u64) { return linker_of(again).unload(*index), 1; });
}

constexpr Import kRows[] = {
    {"GetModuleHandleA", get_module_handle<false>, 1},
    {"GetModuleHandleW", get_module_handle<true>, 1},
    {"GetModuleFileNameA", get_module_file_name<false>, 3},
    {"GetModuleFileNameW", get_module_file_name<true>, 3},
    {"LoadLibraryA", load_library<false>, 1},
    {"LoadLibraryW", load_library<true>, 1},
    {"LoadLibraryExA", load_library<false>, 3},
    {"LoadLibraryExW", load_library<true>, 3},
    {"GetProcAddress", get_procedure_address, 2},
    {"DisableThreadLibraryCalls",
     [](ImportContext& call) -> u64 { return call.process.unnotified_images.insert(call.word()), 1; }, 1},
    {"GetModuleHandleExA", get_module_handle_ex<false>, 3},
    {"GetModuleHandleExW", get_module_handle_ex<true>, 3},
    {"FreeLibrary", free_library, 1},
};

}  // namespace

std::span<const Import> kernel32_libraries() { return kRows; }

}  // namespace targets::windows

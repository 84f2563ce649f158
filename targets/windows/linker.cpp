#include "targets/windows/linker.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cpu/memory/host_limit.hpp"
#include "targets/config/text.hpp"
#include "targets/files/host_record.hpp"
#include "targets/image/file.hpp"
#include "targets/windows/embedded.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/imports/table.hpp"
#include "targets/windows/modules.hpp"
#include "targets/windows/threads.hpp"

namespace targets::windows {
namespace {

using cpu::kPageSize;

constexpr u64 kAlignment = 64 << 10;
constexpr Address kLowestBase = 0x1'0000;
constexpr Address kFirstMovedBase = 0x1000'0000;
constexpr unsigned kLongestForwarding = 8;

// Windows never takes these from beside a program.
constexpr std::string_view kKnownLibraries[] = {"advapi32.dll", "comctl32.dll", "comdlg32.dll", "gdi32.dll",
                                                "ole32.dll",    "rpcrt4.dll",   "shell32.dll",  "shlwapi.dll"};

// The C runtime's guest code. It follows the program among the images, but is in none of the PEB's lists.
constexpr std::string_view kCrtPath = "/windows/emustub-crt.dll";
constexpr size_t kCrtIndex = 1;

// A recording brings its own, since another build of emustub may have had another compiler.
image::Pe read_embedded(const Machine& machine, const std::string& name) {
    const std::string path = (machine.traits().word_size() == 4 ? "i686/" : "x86_64/") + name;
    const auto own = [&] {
        const ByteView file = as_bytes(embedded_dll(path));
        return Bytes(file.begin(), file.end());
    };
    return image::read_pe(std::make_shared<const Bytes>(files::host_fact(path, own)), name);
}

// 0 if it has none.
Address find_guest_code(const Process& process, std::string_view name) {
    const LoadedImage& crt = (*process.images)[kCrtIndex];
    const auto found = std::ranges::find(crt.pe->exports, name, &image::Pe::Export::name);
    return found == crt.pe->exports.end() ? 0 : crt.base + found->place;
}

// In order. A recording brings its own, since each new import would change the export tables under its guest.
std::vector<std::string> list_served_names() {
    return files::host_fact("imports", [] {
        std::vector<std::string> names;
        for (const Import& import : all_imports()) names.emplace_back(import.name);
        std::ranges::sort(names);
        return names;
    });
}

// The guest code differs between the CPUs, and a recording's may lack anything.
bool is_served(const Process& process, const Import* import) {
    return import != nullptr && std::ranges::binary_search(*process.served_names, import->name, std::less<>()) &&
           (!import->is_only_guest_code() || find_guest_code(process, import->name) != 0);
}

// Wine's DLLs say so after their DOS header. They need Wine itself.
bool is_from_wine(const Bytes& file) {
    constexpr size_t kOffset = 64;
    return file.size() > kOffset && text_of(ByteView(file).subspan(kOffset)).starts_with("Wine ");
}

// They are not served, but code that looks for them in the export table should stop with their names.
constexpr std::string_view kSoughtInKernel32[] = {"CreateProcessA", "CreateProcessW", "WinExec"};

// An API set is no module, but another name for one.
std::string host_of(const std::string& library) {
    return library.starts_with("api-ms-win-crt-")    ? "ucrtbase.dll"
           : library.starts_with("api-ms-win-core-") ? "kernel32.dll"
                                                     : library;
}

Bytes code_for(std::optional<unsigned> words) {
    if (!words) return {0x0f, 0x0b};  // ud2
    const unsigned size = 4 * *words;
    return size == 0 ? Bytes{0xc3} : Bytes{0xc2, static_cast<u8>(size), 0};
}

}  // namespace

std::string library_name(std::string_view spelling) {
    const std::string name = lower_case(spelling.substr(spelling.find_last_of("/\\") + 1));
    return name.find('.') == std::string::npos ? name + ".dll" : name;
}

std::optional<size_t> find_image(const Process& process, Address base) {
    const auto found = std::ranges::find(*process.images, base, &LoadedImage::base);
    return base == 0 || found == process.images->end() ? std::nullopt
                                                       : std::optional<size_t>(found - process.images->begin());
}

size_t Linker::add_image(image::Pe pe, const std::string& path, std::optional<Address> base) {
    if (pe.model.abi != machine_.traits().model.abi)
        throw std::runtime_error(printable(path) + " is for another CPU than the program");
    std::vector<LoadedImage>& images = process_.images.edit();
    const size_t index = std::ranges::find_if(images, &LoadedImage::is_empty) - images.begin();
    if (index == Process::kMaxImages) {
        throw std::runtime_error(fmt::format("more than {} DLLs are needed", Process::kMaxImages));
    }
    const Address place = choose_base(pe, path, base);
    const LoadedImage image{path, std::make_shared<const image::Pe>(std::move(pe)), place};
    map(image);
    images.resize(std::max(images.size(), index + 1));
    images[index] = image;
    return index;
}

// What it leaves to the rows of the table, it imports as emustub_NAME.
void Linker::load_crt() {
    process_.served_names.edit() = list_served_names();
    add_image(read_embedded(machine_, "crt.dll"), std::string(kCrtPath), {});
    const LoadedImage& crt = (*process_.images)[kCrtIndex];
    for (const image::Pe::Import& import : crt.pe->imports) {
        const auto found =
            std::ranges::find(all_imports(), import.name.substr(import.name.find('_') + 1), &Import::name);
        if (found == all_imports().end() || found->is_only_guest_code())
            throw std::runtime_error(fmt::format("{} needs {}, which is not served", kCrtPath, printable(import.name)));
        const Import& row = *found;
        const bool pops = abi::callees_may_pop(machine_.traits().model.abi);
        put_word(crt.base + import.slot, row.variable
                                             ? address_of(*row.variable)
                                             : add_entry({"", import.name, &row}, code_for(pops ? row.words : 0)));
    }
}

Address Linker::load(image::Pe pe, const std::string& path, std::optional<Address> base) {
    const size_t index = add_image(std::move(pe), path, base);
    if (index == 0) load_crt();
    const LoadedImage image = (*process_.images)[index];
    const Address record = list_module(machine_, process_, path, image.base, image.pe->size,
                                       image.pe->entry == 0 ? 0 : image.base + image.pe->entry);
    process_.images.edit()[index].record = record;
    for (const char* library : {"ntdll.dll", "kernel32.dll"}) system_handle(library);
    set_up_tls(image, index);
    for (const image::Pe::Import& import : image.pe->imports) {
        put_word(image.base + import.slot, resolve(library_name(import.library), import.name, 0));
    }
    if (index != 0) append_module(machine_, record, ModuleOrder::Initialization);
    process_.to_attach.push_back(index);
    return image.base;
}

void Linker::unload(size_t index) {
    const LoadedImage image = std::exchange(process_.images.edit()[index], {});
    if (image.is_empty()) return;
    unlist_module(machine_, image.record);
    process_.unnotified_images.erase(image.base);
    machine_.memory().unmap(image.base, cpu::align_up(image.pe->size, kPageSize));
}

Address Linker::choose_base(const image::Pe& pe, const std::string& path, std::optional<Address> base) const {
    const cpu::Memory& memory = machine_.memory();
    const u64 size = cpu::align_up(pe.size, kPageSize);
    const Address end = u64{1} << (pe.word_size() == 8 ? 47 : 32);
    const auto is_usable = [&](Address start) {
        return start % kAlignment == 0 && start >= kLowestBase && start <= end - size && memory.is_free(start, size);
    };
    if (base.value_or(pe.base) == pe.base && is_usable(pe.base)) return pe.base;
    if (!pe.is_movable) {
        throw std::runtime_error(fmt::format("{} has no relocations, so it can lie only at {:#x}{}", printable(path),
                                             pe.base, base ? "; leave --base out" : ", which is not free"));
    }
    if (base && !is_usable(*base)) {
        throw std::runtime_error(
            fmt::format("--base: {:#x} must be a multiple of 64K, with {:#x} free bytes from there", *base, size));
    }
    if (!base) base = memory.find_free_up(size, kFirstMovedBase, kEntries, kAlignment);
    if (!base) throw std::runtime_error(printable(path) + " does not fit in the address space");
    return *base;
}

void Linker::map(const LoadedImage& image) {
    cpu::Memory& memory = machine_.memory();
    const image::Pe& pe = *image.pe;
    if (!memory.map({image.base, image.base + cpu::align_up(pe.size, kPageSize), cpu::kRead, image.path})) {
        throw std::runtime_error(printable(image.path) + " needs more memory than the host can give" +
                                 cpu::host_memory_limit());
    }
    memory.poke(image.base, pe.headers);
    for (const image::Pe::Section& section : pe.sections) {
        if (section.size == 0) continue;
        const Address start = image.base + section.start;
        const Address page = cpu::align_down(start, kPageSize);
        const cpu::Access access = section.access | (pe.forbids_executing_data ? cpu::kNoAccess : cpu::kExecute);
        memory.protect(page, cpu::align_up(start + section.size, kPageSize) - page, access | memory.find(page)->access);
        if (!section.contents.empty()) memory.poke(start, section.contents);
    }
    for (const u64 place : image.base == pe.base ? std::span<const u64>{} : pe.relocations) {
        put_word(image.base + place,
                 memory.peek_integer(image.base + place, pe.word_size()).value_or(0) + image.base - pe.base);
    }
}

void Linker::set_up_tls(const LoadedImage& image, size_t index) {
    const image::Pe& pe = *image.pe;
    if (!pe.tls) return;
    for (const auto& [id, thread] : process_.threads) {
        if (!give_thread_data(machine_, process_, thread, index))
            throw std::runtime_error(printable(image.path) + " has more thread-local data than there is room for");
    }
    if (pe.tls->index != 0) machine_.memory().poke(image.base + pe.tls->index, Bytes{static_cast<u8>(index), 0, 0, 0});
}

std::optional<Address> Linker::find_handle(const std::string& name) const {
    for (const LoadedImage& image : *process_.images) {
        if (library_name(image.path) == name) return image.base;
    }
    const auto known = process_.libraries->find(host_of(name));
    return known == process_.libraries->end() ? std::nullopt : std::optional(known->second);
}

Address Linker::system_handle(const std::string& library) {
    if (const auto handle = find_handle(library)) return *handle;
    const std::string name = host_of(library);
    std::map<std::string_view, Address> exports;
    for (const Import& import : all_imports()) {
        if (is_export_of(name, import) && !import.name.starts_with('#') && is_served(process_, &import))
            exports[import.name] = make_entry(name, std::string(import.name), false);
    }
    for (const std::string_view sought : kSoughtInKernel32) {
        if (name == "kernel32.dll") exports[sought] = make_entry(name, std::string(sought), false);
    }
    const auto [base, size] = map_system_dll(machine_, name, exports);
    append_module(machine_, list_module(machine_, process_, std::string(kSystemFolder) + name, base, size, 0),
                  ModuleOrder::Initialization);
    return process_.libraries.edit()[name] = base;
}

std::optional<Address> Linker::load_library(const std::string& name) {
    if (const auto handle = find_handle(name)) return handle;
    if (find_library(name) || std::count(std::begin(kKnownLibraries), std::end(kKnownLibraries), name) != 0) {
        return system_handle(name);
    }
    const std::string folder(parent_of(process_.images->front().path));
    const std::string path = process_.names.match_case(process_.view, host_, join(folder, name));
    auto bytes = process_.view.read_file(host_, path, image::kLargestFile);
    if ((!bytes || is_from_wine(*bytes)) && (name == "msvcp140.dll" || name == "msvcp140d.dll"))
        return load(read_embedded(machine_, "msvcp140.dll"), std::string(kSystemFolder) + name);
    if (!bytes) return std::nullopt;
    if (is_from_wine(*bytes)) return system_handle(name);
    return load(image::read_pe(std::make_shared<const Bytes>(std::move(*bytes)), printable(path)), path);
}

std::optional<Address> Linker::find_served(Address handle, const std::string& name, unsigned depth) {
    const auto index = find_image(process_, handle);
    if (!index) {
        for (const auto& [library, base] : *process_.libraries) {
            if (base == handle && is_served(process_, find_import(library, name))) return entry_for(library, name);
        }
        return std::nullopt;
    }
    const auto pe = (*process_.images)[*index].pe;
    for (const image::Pe::Export& entry : pe->exports) {
        if (name.starts_with('#') ? std::to_string(entry.ordinal) != name.substr(1) : entry.name != name) continue;
        if (entry.forward.empty()) return handle + entry.place;
        const size_t dot = entry.forward.rfind('.');
        if (depth == kLongestForwarding) break;
        return resolve(library_name(entry.forward.substr(0, dot)), entry.forward.substr(dot + 1), depth + 1);
    }
    return std::nullopt;
}

// What cannot be found is no failure until it is called.
Address Linker::resolve(const std::string& library, const std::string& name, unsigned depth) {
    const auto handle = load_library(library);
    if (const auto index = find_image(process_, handle.value_or(0))) process_.images.edit()[*index].references = 0;
    if (host_of(library) != library) return entry_for(library, name);
    const auto address = find_served(handle ? *handle : system_handle(library), name, depth);
    return address ? *address : entry_for(library, name);
}

Address Linker::entry_for(const std::string& library, const std::string& name) {
    const std::vector<ImportStub>& entries = *process_.entries;
    const auto known = std::find_if(entries.begin(), entries.end(),
                                    [&](const ImportStub& e) { return e.name == name && e.library == library; });
    if (known == entries.end()) return make_entry(library, name, true);
    const u64 index = known - entries.begin();
    if (!known->is_imported) process_.entries.edit()[index].is_imported = true;
    return address_of((*process_.entries)[index], index);
}

Address Linker::make_entry(const std::string& library, const std::string& name, bool is_imported) {
    const auto family = find_library(library);
    const Import* import = find_import(library, name);
    if (!is_served(process_, import)) import = nullptr;
    if (import != nullptr && import->variable) return address_of(*import->variable);
    const bool pops_nothing = !abi::callees_may_pop(machine_.traits().model.abi) || family == SystemDll::Msvcrt;
    const std::optional<unsigned> words = pops_nothing        ? 0
                                          : import != nullptr ? import->words
                                                              : find_argument_words(name);
    const Address code = import != nullptr ? find_guest_code(process_, name) : 0;
    return add_entry({library, name, import, words.has_value(), is_imported, code}, code_for(words));
}

Address Linker::add_entry(ImportStub entry, ByteView code) {
    constexpr u8 kInt3 = 0xcc;
    if (process_.entries->size() == kMaxEntries / 2) {
        throw std::runtime_error(fmt::format("more than {} functions are imported", kMaxEntries / 2));
    }
    const Address address = address_of(entry, process_.entries->size());
    if (process_.entries.edit().emplace_back(std::move(entry)).code != 0) return address;
    machine_.memory().poke(address, Bytes(kEntrySize, kInt3));
    machine_.memory().poke(address, code);
    machine_.core().intercepts().insert(address);
    return address;
}

void Linker::put_word(Address address, u64 value) {
    Bytes bytes(machine_.traits().word_size());
    cpu::encode_integer(bytes, ByteOrder::Little, value);
    machine_.memory().poke(address, bytes);
}

}  // namespace targets::windows

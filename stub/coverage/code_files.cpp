#include "stub/coverage/code_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "stub/coverage/source_lines.hpp"

namespace stub::coverage {
namespace {

namespace image = targets::image;
using cpu::kPageSize;

constexpr u64 kMemorySize = 256 << 20;

}  // namespace

void CodeFiles::attach(const targets::Machine& machine, std::shared_ptr<const Bytes> symbols) {
    machine_ = &machine;
    modules_.clear();
    mapped_.clear();
    program_ = {};
    const targets::Module program = machine.inspection().modules(machine).at(0);
    if (!machine.inspection().is_linux()) program_ = {{program.start, program.end}, add_module(program), program.bias};
    if (auto dwarf = if_has_dwarf(std::move(symbols))) files_[find(program.start).file].dwarf = std::move(dwarf);
    find(program.start);  // so that it comes first, and is there even if none of it runs
}

// A debugger may start the program again, and the user may have rebuilt it by then.
size_t CodeFiles::add(CodeFile file) {
    const auto known = std::ranges::find_if(files_, [&](const CodeFile& other) {
        return other.path == file.path && other.linked == file.linked &&
               (!other.dwarf || !file.dwarf || *other.dwarf == *file.dwarf);
    });
    if (known != files_.end()) return known - files_.begin();
    files_.push_back(std::move(file));
    return files_.size() - 1;
}

std::shared_ptr<const Bytes> CodeFiles::if_has_dwarf(std::shared_ptr<const Bytes> bytes) const {
    return wants_dwarf_ && bytes && has_source_lines(*bytes) ? std::move(bytes) : nullptr;
}

size_t CodeFiles::add_module(const targets::Module& module) {
    const auto [known, is_new] = modules_.try_emplace(module.path);
    if (!is_new) return known->second;
    const auto bytes = wants_dwarf_ ? machine_->inspection().read_file(*machine_, module.path).bytes : nullptr;
    return known->second = add(
               {module.path, {module.start - module.bias, module.end - module.bias}, module.bias, if_has_dwarf(bytes)});
}

CodeFiles::MappedFile CodeFiles::read_mapped(const cpu::Region& region) try {
    const std::shared_ptr<const Bytes> bytes = machine_->inspection().read_file(*machine_, region.name).bytes;
    if (!bytes) return {};
    image::Elf elf = image::read_elf(bytes, region.name);
    const cpu::AddressRange linked{cpu::align_down(elf.lowest_address(), kPageSize),
                                   cpu::align_up(elf.end_address(), kPageSize)};
    return {add({region.name, linked, 0, if_has_dwarf(bytes)}), std::move(elf.segments)};
} catch (const std::runtime_error&) {
    return {};
}

// The loader runs a library's code before it has listed it, so only the mapping itself tells.
std::optional<CodeFiles::Mapping> CodeFiles::find_in_regions(Address address) {
    const cpu::Region* region = machine_->memory().find(address);
    if (region == nullptr || (!region->name.starts_with('/') && region->name != "[vdso]")) return std::nullopt;
    const auto [known, is_new] = mapped_.try_emplace(region->name);
    if (is_new) known->second = read_mapped(*region);
    const u64 offset = cpu::align_down(region->offset_of(address), kPageSize);
    const image::Segment* best = nullptr;  // two may share a page of the file
    for (const image::Segment& segment : known->second.segments) {
        const bool shows = offset + kPageSize > segment.offset && offset < segment.offset + segment.file_size;
        if (shows && (best == nullptr || (segment.executable && !best->executable))) best = &segment;
    }
    if (best == nullptr) return std::nullopt;
    const Address page = cpu::align_down(address, kPageSize);
    const Address bias = page - (best->address - best->offset + offset);
    if (is_new) files_[known->second.file].first_bias = bias;
    return Mapping{{page, page + kPageSize}, known->second.file, bias};
}

// Code that firmware has copied, or runs through a mirror, counts for the place that it came from.
std::optional<CodeFiles::Mapping> CodeFiles::find_in_modules(Address address) {
    if (program_.range.contains(address)) return program_;
    for (const targets::Module& module : machine_->inspection().modules(*machine_)) {
        if (address < module.start || address >= module.end) continue;
        const u64 shift = module.start - module.copied_from.value_or(module.start);
        if (program_.range.contains(address - shift))
            return Mapping{{module.start, module.end}, program_.file, program_.bias + shift};
        return Mapping{{module.start, module.end}, add_module(module), module.bias};
    }
    return std::nullopt;
}

CodeFiles::Mapping CodeFiles::find(Address address) {
    if (const auto found = machine_->inspection().is_linux() ? find_in_regions(address) : find_in_modules(address))
        return *found;
    const Address start = cpu::align_down(address, kMemorySize);
    const auto [known, is_new] = memories_.try_emplace(start);
    if (is_new) known->second = add({fmt::format("[memory at {:#x}]", start), {start, start + kMemorySize - 1}});
    return {{address, address + 1}, known->second};
}

}  // namespace stub::coverage

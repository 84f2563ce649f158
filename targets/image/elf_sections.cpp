#include "targets/image/elf_sections.hpp"

#include <algorithm>

#include "targets/image/elf_file.hpp"

namespace targets::image {
namespace {

constexpr size_t kMaxSections = 8192;

// Empty unless the whole table is sound.
std::vector<Section> read_sections(const ElfFile& file) {
    size_t count = 0;
    size_t names = 0;
    if (elf_getshdrnum(file.get(), &count) != 0 || elf_getshdrstrndx(file.get(), &names) != 0 || count > kMaxSections)
        return {};
    std::vector<Section> sections;
    for (size_t i = 0; i < count; ++i) {
        GElf_Shdr h;
        if (!gelf_getshdr(elf_getscn(file.get(), i), &h)) return {};
        const char* name = elf_strptr(file.get(), names, h.sh_name);
        const bool has_contents = h.sh_type != SHT_NOBITS && h.sh_size != 0;
        if (!name || (has_contents && file.bytes_at(h.sh_offset, h.sh_size).empty())) return {};
        sections.push_back({name, h.sh_type, h.sh_flags, h.sh_addr, h.sh_offset, h.sh_size, h.sh_link, h.sh_info,
                            h.sh_addralign, h.sh_entsize});
    }
    const auto is_loaded = [](const Section& section) { return (section.flags & SHF_ALLOC) != 0; };
    return std::any_of(sections.begin(), sections.end(), is_loaded) ? sections : std::vector<Section>{};
}

// The search table points to the records, which end with a length of 0.
std::optional<Section> find_eh_frame(const ElfFile& file, ByteOrder order) {
    constexpr u8 kRelativeWord = 0x1b;
    const GElf_Phdr* table = file.find(PT_GNU_EH_FRAME);
    const ByteView header = table ? file.bytes_at(table->p_offset, 8) : ByteView{};
    if (header.empty() || header[1] != kRelativeWord) return std::nullopt;
    const u64 distance = 4 + cpu::sign_extend(cpu::decode_integer(header.subspan(4), order), 32);
    const ByteView records = file.loaded_from(table->p_vaddr + distance);
    u64 size = 0;
    while (size + 4 <= records.size()) {
        const u64 length = cpu::decode_integer(records.subspan(size, 4), order);
        if (length == 0 || size + 4 + length > records.size()) break;
        size += 4 + length;
    }
    return Section{".eh_frame", SHT_PROGBITS, SHF_ALLOC, table->p_vaddr + distance, table->p_offset + distance, size};
}

// The parts that debuggers look for by name, in the order of their addresses.
std::vector<Section> named_parts(const ElfFile& file, ByteOrder order) {
    std::vector<Section> parts;
    for (const auto& [type, name] : {std::pair{PT_INTERP, ".interp"}, {PT_DYNAMIC, ".dynamic"}}) {
        if (const GElf_Phdr* part = file.find(type)) {
            parts.push_back({name, SHT_PROGBITS, SHF_ALLOC, part->p_vaddr, part->p_offset, part->p_filesz});
        }
    }
    if (const auto frames = find_eh_frame(file, order)) parts.push_back(*frames);
    std::sort(parts.begin(), parts.end(), [](const Section& a, const Section& b) { return a.address < b.address; });
    return parts;
}

// Sections must not overlap, so a segment is cut around the named parts. Its largest piece gets the plain name.
void add_segment(std::vector<Section>& sections, const Segment& segment, const std::vector<Section>& parts) {
    const u64 flags = SHF_ALLOC | (segment.writable ? SHF_WRITE : 0) | (segment.executable ? SHF_EXECINSTR : 0);
    const Address end = segment.address + segment.file_size;
    std::vector<Section> pieces;
    Address at = segment.address;
    const auto add_piece = [&](Address to) {
        if (to > at) pieces.push_back({"", SHT_PROGBITS, flags, at, segment.offset + (at - segment.address), to - at});
    };
    for (const Section& part : parts) {
        if (part.address < at || part.address >= end || part.size > end - part.address) continue;
        add_piece(part.address);
        sections.push_back(part);
        at = part.address + part.size;
    }
    add_piece(end);
    std::stable_sort(pieces.begin(), pieces.end(), [](const Section& a, const Section& b) { return a.size > b.size; });
    const auto add = [&](Section section, const std::string& name) {
        section.name = find_section(sections, name) ? name + "." + std::to_string(sections.size()) : name;
        sections.push_back(std::move(section));
    };
    for (const Section& piece : pieces)
        add(piece, segment.executable ? ".text" : segment.writable ? ".data" : ".rodata");
    if (segment.memory_size > segment.file_size) {
        add({"", SHT_NOBITS, SHF_ALLOC | SHF_WRITE, end, segment.offset + segment.file_size,
             segment.memory_size - segment.file_size},
            ".bss");
    }
}

}  // namespace

std::vector<Section> sections_of(const Elf& elf) {
    const ElfFile file(*elf.bytes);
    std::vector<Section> sections = read_sections(file);
    if (!sections.empty()) return sections;
    sections.push_back({.alignment = 0});
    const std::vector<Section> parts = named_parts(file, elf.byte_order);
    for (const Segment& segment : elf.segments) {
        if (sections.size() < kMaxSections) add_segment(sections, segment, parts);
    }
    return sections;
}

const Section* find_section(const std::vector<Section>& sections, std::string_view name) {
    const auto found = std::find_if(sections.begin(), sections.end(), [&](const Section& s) { return s.name == name; });
    return found == sections.end() ? nullptr : &*found;
}

ByteView contents_of(const Elf& elf, const Section* section) {
    const ByteView file = *elf.bytes;
    if (!section || section->type == SHT_NOBITS || section->offset > file.size()) return {};
    return file.subspan(section->offset, std::min(section->size, file.size() - section->offset));
}

}  // namespace targets::image

#include "targets/image/elf_file.hpp"

#include <algorithm>

namespace targets::image {

ElfFile::ElfFile(ByteView bytes) : bytes_(bytes) {
    elf_version(EV_CURRENT);
    // libelf only reads this memory, whatever its signature says.
    elf_.reset(elf_memory(const_cast<char*>(reinterpret_cast<const char*>(bytes.data())), bytes.size()));
    GElf_Ehdr header;
    if (!elf_ || !gelf_getehdr(get(), &header)) return;
    header_ = header;
    const size_t entry_size = gelf_fsize(get(), ELF_T_PHDR, 1, EV_CURRENT);
    if (header.e_phentsize != entry_size || bytes_at(header.e_phoff, header.e_phnum * entry_size).empty()) return;
    GElf_Phdr entry;
    for (int i = 0; i < header.e_phnum && gelf_getphdr(get(), i, &entry); ++i) program_headers_.push_back(entry);
    read_dynamic();
}

void ElfFile::read_dynamic() {
    const GElf_Phdr* segment = find(PT_DYNAMIC);
    Elf_Data* table = segment ? convert(bytes_at(segment->p_offset, segment->p_filesz), ELF_T_DYN) : nullptr;
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(table, i, &entry) && entry.d_tag != DT_NULL; ++i) dynamic_.push_back(entry);
}

const GElf_Phdr* ElfFile::find(GElf_Word type) const {
    for (const GElf_Phdr& entry : program_headers_) {
        if (entry.p_type == type) return &entry;
    }
    return nullptr;
}

ByteView ElfFile::bytes_at(u64 offset, u64 size) const {
    return offset <= bytes_.size() && size <= bytes_.size() - offset ? bytes_.subspan(offset, size) : ByteView{};
}

ByteView ElfFile::loaded_from(Address address) const {
    for (const GElf_Phdr& entry : program_headers_) {
        const u64 skipped = address - entry.p_vaddr;
        if (entry.p_type == PT_LOAD && skipped < entry.p_filesz) {
            return bytes_at(entry.p_offset + skipped, entry.p_filesz - skipped);
        }
    }
    return {};
}

Elf_Data* ElfFile::convert(ByteView part, Elf_Type type) const {
    const size_t size = part.size() - part.size() % gelf_fsize(get(), type, 1, EV_CURRENT);
    return size == 0 ? nullptr : elf_getdata_rawchunk(get(), part.data() - bytes_.data(), size, type);
}

std::optional<u64> ElfFile::dynamic_value(GElf_Sxword tag) const {
    for (const GElf_Dyn& entry : dynamic_) {
        if (entry.d_tag == tag) return entry.d_un.d_val;
    }
    return std::nullopt;
}

std::string ElfFile::dynamic_string(u64 index) const {
    const auto table = dynamic_value(DT_STRTAB);
    return table ? string_at(loaded_from(*table), index) : std::string{};
}

std::string string_at(ByteView table, u64 index) {
    constexpr size_t kMaxLength = 4096;
    if (index >= table.size()) return {};
    const ByteView rest = table.subspan(index, std::min(kMaxLength, table.size() - index));
    return {rest.begin(), std::find(rest.begin(), rest.end(), 0)};
}

}  // namespace targets::image

#include "targets/image/fpxx.hpp"

#include <string_view>

#include "targets/image/elf_file.hpp"

namespace targets::image {
namespace {

// .gnu.attributes opens with 'A', a length, "gnu", Tag_File and another length. Tags ascend, and this one is the
// lowest.
constexpr u64 kFirstTag = 14;
constexpr u8 kFloatAbiTag = 4;

std::optional<GElf_Shdr> find_section(const ElfFile& file, std::string_view wanted) {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.get(), section)) != nullptr;) {
        GElf_Shdr header{};
        if (!gelf_getshdr(section, &header)) continue;
        const char* name = elf_strptr(file.get(), file.header()->e_shstrndx, header.sh_name);
        if (name && name == wanted) return header;
    }
    return std::nullopt;
}

}  // namespace

std::optional<Bytes> relabel_fpxx(ByteView elf) {
    const ElfFile file(elf);
    if (!file.header() || file.header()->e_machine != EM_MIPS) return std::nullopt;
    const auto section = find_section(file, ".gnu.attributes");
    if (!section || !find_section(file, ".note.gnu.build-id")) return std::nullopt;
    const ByteView attributes = file.bytes_at(section->sh_offset, section->sh_size);
    if (attributes.size() < kFirstTag + 2 || attributes[kFirstTag] != kFloatAbiTag ||
        attributes[kFirstTag + 1] != Val_GNU_MIPS_ABI_FP_XX) {
        return std::nullopt;
    }
    Bytes copy(elf.begin(), elf.end());
    copy[section->sh_offset + kFirstTag + 1] = Val_GNU_MIPS_ABI_FP_DOUBLE;
    return copy;
}

}  // namespace targets::image

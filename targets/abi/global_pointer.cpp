#include "targets/abi/global_pointer.hpp"

#include <algorithm>
#include <map>

#include "targets/image/elf_file.hpp"

namespace targets::abi {
namespace {

constexpr u32 kGotBias = 0x7ff0;
// The upper halves of `lui gp`, `addiu gp,gp` and `ori gp,gp`.
constexpr u32 kLui = 0x3c1c, kAddiu = 0x279c, kOri = 0x379c;
constexpr u32 kAddT9 = 0x0399'e021;        // addu gp,gp,t9
constexpr u32 kAddRa = 0x039f'e021;        // addu gp,gp,ra
constexpr u32 kBalOverWord = 0x0411'0002;  // to just past the word after its slot
constexpr u32 kLoadFromRa = 0x8ffc'0000;   // lw gp,0(ra)

std::optional<Address> stated_value(const image::Elf& elf) {
    const image::ElfFile file(*elf.bytes);
    if (const GElf_Phdr* header = file.find(PT_MIPS_REGINFO)) {
        const ByteView field = file.bytes_at(header->p_offset + offsetof(Elf32_RegInfo, ri_gp_value), 4);
        if (const u64 value = cpu::decode_integer(field, elf.byte_order); value != 0) return value;
    }
    for (const image::Symbol& symbol : image::read_symbols(elf)) {
        if (symbol.name == "_gp") return symbol.address;
    }
    const auto table = file.dynamic_value(DT_PLTGOT);
    return table ? std::optional(*table + kGotBias) : std::nullopt;
}

// What the instructions at the start of `code` put in $gp, if they set it.
std::optional<u32> value_set_by(ByteView code, u32 address, ByteOrder order) {
    const auto word = [&](size_t index) -> u32 {
        return 4 * index + 4 <= code.size() ? cpu::decode_integer(code.subspan(4 * index, 4), order) : 0;
    };
    if (word(0) == kBalOverWord && word(3) == kLoadFromRa) return word(2);
    if (word(0) >> 16 != kLui) return std::nullopt;
    constexpr size_t kReach = 4;  // a compiler may schedule other instructions in between
    for (size_t i = 1; i <= kReach; ++i) {
        if (word(i) >> 16 == kOri) return word(0) << 16 | (word(i) & 0xffff);
        if (word(i) >> 16 != kAddiu) continue;
        const bool is_relative = word(i + 1) == kAddT9 || word(i + 1) == kAddRa;
        return (word(0) << 16) + cpu::sign_extend(word(i), 16) + (is_relative ? address : 0);
    }
    return std::nullopt;
}

}  // namespace

std::optional<Address> find_global_pointer(const image::Elf& elf) {
    if (const auto stated = stated_value(elf)) return stated;
    std::map<u32, unsigned> votes;
    for (const image::Segment& segment : elf.segments) {
        const ByteView code = ByteView(*elf.bytes).subspan(segment.offset, segment.file_size);
        for (size_t offset = 0; segment.executable && offset < code.size(); offset += 4) {
            if (const auto value = value_set_by(code.subspan(offset), segment.address + offset, elf.byte_order)) {
                ++votes[*value];
            }
        }
    }
    const auto best = std::max_element(votes.begin(), votes.end(), [](auto a, auto b) { return a.second < b.second; });
    return best == votes.end() ? std::nullopt : std::optional<Address>(best->first);
}

}  // namespace targets::abi

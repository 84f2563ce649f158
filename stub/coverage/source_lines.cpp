#include "stub/coverage/source_lines.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "targets/image/elf_file.hpp"

namespace stub::coverage {
namespace {

class DwarfFile {
public:
    explicit DwarfFile(ByteView bytes)
        : file_(bytes),
          dwarf_(file_.header() ? dwarf_begin_elf(file_.get(), DWARF_C_READ, nullptr) : nullptr, dwarf_end) {}

    std::vector<Dwarf_Die> units() const {
        std::vector<Dwarf_Die> units;
        Dwarf_Die die;
        for (Dwarf_CU* unit = nullptr;
             dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
            if (dwarf_hasattr(&die, DW_AT_stmt_list) != 0) units.push_back(die);
        }
        return units;
    }

    Address without_isa_bit(Address address) const {
        return file_.header()->e_machine == EM_MIPS ? address & ~Address{1} : address;
    }

    // The linker leaves the DWARF of code that it drops, at addresses from 0.
    bool is_code(Address address) const {
        return std::ranges::any_of(file_.program_headers(), [&](const GElf_Phdr& header) {
            const bool is_header = header.p_offset == 0 && address - header.p_vaddr < file_.header()->e_ehsize;
            return header.p_type == PT_LOAD && (header.p_flags & PF_X) != 0 &&
                   address - header.p_vaddr < header.p_memsz && !is_header;
        });
    }

private:
    targets::image::ElfFile file_;
    std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
};

const char* text_of(Dwarf_Die& die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

class UnitReader {
public:
    UnitReader(const DwarfFile& file, Dwarf_Die unit, SourceLines& all) : file_(file), unit_(unit), all_(all) {}

    void read() {
        const auto visit = [](Dwarf_Die* die, void* reader) {
            static_cast<UnitReader*>(reader)->add_function(*die);
            return int{DWARF_CB_OK};
        };
        dwarf_getfuncs(&unit_, visit, this, 0);
        add_lines();
    }

private:
    struct Part {
        Address end;
        Address function;
    };

    // A path may be relative to the folder that the compiler ran in.
    size_t number_of(const char* path) {
        const auto [known, is_new] = paths_.try_emplace(path, all_.paths.size());
        const char* folder = is_new ? text_of(unit_, DW_AT_comp_dir) : nullptr;
        if (is_new)
            all_.paths.push_back((std::filesystem::path(folder != nullptr ? folder : "") / path).lexically_normal());
        return known->second;
    }

    void add_function(Dwarf_Die die) {
        std::optional<Address> entry;  // the first part of one that has several
        Dwarf_Addr base = 0, start = 0, end = 0;
        for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
            start = file_.without_isa_bit(start);
            if (!file_.is_code(start)) continue;
            entry = entry.value_or(start);
            parts_[start] = {file_.without_isa_bit(end), *entry};
        }
        const char* name = text_of(die, DW_AT_linkage_name);
        if (name == nullptr) name = text_of(die, DW_AT_name);
        const char* path = dwarf_decl_file(&die);
        int line = 0;
        if (entry && name != nullptr && path != nullptr && dwarf_decl_line(&die, &line) == 0 && line > 0)
            all_.functions.push_back({{*entry, number_of(path), line, *entry}, name});
    }

    // 0 for none, as in assembly.
    Address function_at(Address address) const {
        const auto after = parts_.upper_bound(address);
        return after != parts_.begin() && address < std::prev(after)->second.end ? std::prev(after)->second.function
                                                                                 : 0;
    }

    // A row that begins no statement is code that the optimiser has moved, unless it goes on with the line before it.
    void add_lines() {
        Dwarf_Lines* rows = nullptr;
        size_t count = 0;
        if (dwarf_getsrclines(&unit_, &rows, &count) != 0) return;
        for (size_t i = 0; i < count; ++i) {
            Dwarf_Line* row = dwarf_onesrcline(rows, i);
            const char* path = dwarf_linesrc(row, nullptr, nullptr);
            Dwarf_Addr address = 0;
            int number = 0;
            bool is_end = true, is_statement = false;
            dwarf_lineaddr(row, &address);
            dwarf_lineno(row, &number);
            dwarf_lineendsequence(row, &is_end);
            dwarf_linebeginstatement(row, &is_statement);
            address = file_.without_isa_bit(address);
            if (is_end || path == nullptr || number <= 0 || !file_.is_code(address)) continue;
            const SourceLines::Line line{address, number_of(path), number, function_at(address)};
            const bool goes_on =
                !all_.lines.empty() && all_.lines.back().path == line.path && all_.lines.back().number == number;
            if (is_statement || goes_on) all_.lines.push_back(line);
        }
    }

    const DwarfFile& file_;
    Dwarf_Die unit_;
    SourceLines& all_;
    std::map<const char*, size_t> paths_;
    std::map<Address, Part> parts_;  // by start
};

}  // namespace

bool has_source_lines(ByteView file) { return !DwarfFile(file).units().empty(); }

SourceLines read_source_lines(ByteView file) {
    const DwarfFile dwarf(file);
    SourceLines all;
    for (const Dwarf_Die& unit : dwarf.units()) UnitReader(dwarf, unit, all).read();
    return all;
}

}  // namespace stub::coverage

#include "stub/explain/code/dwarf.hpp"

#include <elf.h>
#include <fmt/core.h>

namespace stub::explain::dwarf {

std::vector<Dwarf_Die> children_of(Dwarf_Die die) {
    std::vector<Dwarf_Die> children;
    for (int status = dwarf_child(&die, &die); status == 0; status = dwarf_siblingof(&die, &die))
        children.push_back(die);
    return children;
}

// clang writes no table of addresses, so each unit is asked.
std::optional<Dwarf_Die> unit_at(Dwarf* dwarf, Address pc) {
    Dwarf_Die die;
    if (dwarf == nullptr) return std::nullopt;
    if (dwarf_addrdie(dwarf, pc, &die) != nullptr) return die;
    for (Dwarf_CU* unit = nullptr; dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
        if (dwarf_haspc(&die, pc) == 1) return die;
    }
    return std::nullopt;
}

std::optional<Dwarf_Die> function_at(Dwarf* dwarf, Address pc) {
    struct Search {
        Address pc;
        std::optional<Dwarf_Die> found;
    } search{pc};
    const auto visit = [](Dwarf_Die* function, void* argument) -> int {
        auto& wanted = *static_cast<Search*>(argument);
        if (dwarf_haspc(function, wanted.pc) == 1) wanted.found = *function;
        return wanted.found ? DWARF_CB_ABORT : DWARF_CB_OK;
    };
    if (auto unit = unit_at(dwarf, pc)) dwarf_getfuncs(&*unit, visit, &search, 0);
    return search.found;
}

std::optional<Dwarf_Die> type_of(Dwarf_Die die) {
    Dwarf_Attribute attribute;
    if (dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &die) == nullptr) return std::nullopt;
    return dwarf_peel_type(&die, &die) == 0 ? std::optional(die) : std::nullopt;
}

u64 size_of(Dwarf_Die type) {
    Dwarf_Word size = 0;
    return dwarf_aggregate_size(&type, &size) == 0 ? size : 0;
}

std::string name_of(Dwarf_Die die) {
    const char* name = dwarf_diename(&die);
    return name != nullptr ? name : "";
}

std::span<const Dwarf_Op> expression_of(Dwarf_Die die, unsigned name, Address pc) {
    Dwarf_Attribute attribute;
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    const int found = dwarf_getlocation_addr(dwarf_attr(&die, name, &attribute), pc, &operations, &count, 1);
    return {operations, found == 1 ? count : 0};
}

// gcc gives the CFA itself, and for i386 newer versions of clang add a constant.
std::optional<i64> frame_base_from_cfa(const Dwarf_Die& function, Address pc) {
    const auto base = expression_of(function, DW_AT_frame_base, pc);
    if (base.empty() || base[0].atom != DW_OP_call_frame_cfa) return std::nullopt;
    if (base.size() == 1) return 0;
    const bool adds = base.size() == 3 && base[1].atom == DW_OP_consts && base[2].atom == DW_OP_plus;
    return adds ? std::optional(static_cast<i64>(base[1].number)) : std::nullopt;
}

std::optional<Dwarf_Word> number_in(Dwarf_Die die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(&die, name, &attribute), &number) == 0 ? std::optional(number) : std::nullopt;
}

std::string register_named(unsigned machine, u64 number) {
    constexpr std::string_view kI386[] = {"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"};
    constexpr std::string_view kAmd64[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"};
    if (machine == EM_386) return std::string(number < 8 ? kI386[number] : "");
    if (machine == EM_X86_64) {
        if (number < 16) return number < 8 ? std::string(kAmd64[number]) : fmt::format("r{}", number);
        return number >= 17 && number <= 32 ? fmt::format("xmm{}", number - 17) : "";
    }
    return number < 32 ? std::to_string(number) : number < 64 ? fmt::format("f{}", number - 32) : "";
}

}  // namespace stub::explain::dwarf

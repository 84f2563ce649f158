#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cpu/types.hpp"

// Small steps through DWARF's tree of entries, which libdw calls DIEs.
namespace stub::explain::dwarf {

constexpr int kMaxNesting = 32;  // of scopes, which may contain themselves in a damaged file

std::vector<Dwarf_Die> children_of(Dwarf_Die die);
std::optional<Dwarf_Die> unit_at(Dwarf* dwarf, Address pc);
std::optional<Dwarf_Die> function_at(Dwarf* dwarf, Address pc);
std::optional<Dwarf_Die> type_of(Dwarf_Die die);  // without typedefs and qualifiers
u64 size_of(Dwarf_Die type);
std::string name_of(Dwarf_Die die);
std::optional<Dwarf_Word> number_in(Dwarf_Die die, unsigned name);
std::span<const Dwarf_Op> expression_of(Dwarf_Die die, unsigned name, Address pc);
// Where the function's frame base lies from the caller's stack pointer, if it is given that way.
std::optional<i64> frame_base_from_cfa(const Dwarf_Die& function, Address pc);
// As each psABI numbers them. MIPS's general registers have other names in each ABI, and stay numbers. Empty for the
// rest.
std::string register_named(unsigned machine, u64 number);

}  // namespace stub::explain::dwarf

#include <cstdlib>

#include "stub/explain/code/debug_info.hpp"
#include "stub/explain/code/dwarf.hpp"
#include "stub/explain/code/dwarf_variable_types.hpp"
#include "targets/image/elf_file.hpp"

namespace stub::explain {
namespace {

using namespace dwarf;

// DWARF's numbers for the two registers that frames are addressed from.
std::optional<Variable::Base> base_named(unsigned machine, unsigned number) {
    const auto [sp, fp] = machine == EM_386      ? std::pair(4U, 5U)
                          : machine == EM_X86_64 ? std::pair(7U, 6U)
                                                 : std::pair(29U, 30U);
    if (number == sp) return Variable::Base::StackPointer;
    return number == fp ? std::optional(Variable::Base::FramePointer) : std::nullopt;
}

// If the location is a single operation.
std::optional<Dwarf_Op> location_of(const Dwarf_Die& die, unsigned name, Address pc) {
    const auto operations = expression_of(die, name, pc);
    return operations.size() == 1 ? std::optional(operations[0]) : std::nullopt;
}

bool has_location_list(Dwarf_Die die) {
    Dwarf_Attribute attribute;
    Dwarf_Block expression;
    return dwarf_formblock(dwarf_attr(&die, DW_AT_location, &attribute), &expression) != 0;
}

std::optional<Address> end_of_prologue(Dwarf_Die function) {
    Dwarf_Addr* places = nullptr;
    const int count = dwarf_entry_breakpoints(&function, &places);
    const std::unique_ptr<Dwarf_Addr, void (*)(void*)> owned(places, std::free);
    return count > 0 ? std::optional(*places) : std::nullopt;
}

struct VariableSearch {
    unsigned machine;
    Address pc;
    std::optional<Variable::Base> frame_base;
    i64 frame_base_offset = 0;
    std::optional<i64> to_body;
    std::vector<Variable> found;

    void visit(const Dwarf_Die& scope, int nesting) {
        for (Dwarf_Die die : children_of(scope)) {
            const int tag = dwarf_tag(&die);
            if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
                add(die, tag == DW_TAG_formal_parameter && nesting == 0);
            } else if (nesting < kMaxNesting && dwarf_haspc(&die, pc) == 1) {
                visit(die, nesting + 1);
            }
        }
    }

    void add(const Dwarf_Die& die, bool is_parameter) {
        const auto location = location_of(die, DW_AT_location, pc);
        if (!location || name_of(die).empty()) return;
        Variable variable{.name = name_of(die), .base = Variable::Base::None, .is_parameter = is_parameter};
        const unsigned atom = location->atom;
        if (atom == DW_OP_regx || (atom >= DW_OP_reg0 && atom <= DW_OP_reg31)) {
            variable.holder = register_named(machine, atom == DW_OP_regx ? location->number : atom - DW_OP_reg0);
        } else if (const auto base = atom == DW_OP_fbreg ? frame_base : base_named(machine, atom - DW_OP_breg0)) {
            variable.base = *base;
            variable.offset = static_cast<i64>(location->number + (atom == DW_OP_fbreg ? frame_base_offset : 0));
            if (atom == DW_OP_fbreg || !has_location_list(die)) variable.to_body = to_body;
        }
        if (variable.base == Variable::Base::None && variable.holder.empty()) return;
        variable.type = std::make_shared<VariableType>(read_variable_type(die));
        variable.size = variable.type->size;
        if (variable.size != 0) found.push_back(std::move(variable));
    }
};

}  // namespace

std::vector<Variable> DebugInfo::variables_at(Address pc) const {
    const auto [known, is_new] = variables_.try_emplace(pc);
    const auto function = is_new ? function_at(dwarf_, pc) : std::nullopt;
    if (!function) return known->second;
    VariableSearch search{file_->header()->e_machine, pc};
    if (const auto offset = frame_base_from_cfa(*function, pc)) {
        search.frame_base = Variable::Base::CallersStackPointer;
        search.frame_base_offset = *offset;
    } else if (const auto base = location_of(*function, DW_AT_frame_base, pc)) {
        search.frame_base = base_named(search.machine, base->atom - DW_OP_reg0);
        if (const auto body = end_of_prologue(*function)) search.to_body = static_cast<i64>(*body - pc);
    }
    search.visit(*function, 0);
    return known->second = std::move(search.found);
}

}  // namespace stub::explain

#include <algorithm>
#include <bit>

#include "stub/explain/code/debug_info.hpp"
#include "stub/explain/code/dwarf.hpp"
#include "targets/image/elf_file.hpp"

namespace stub::explain {
namespace {

using namespace dwarf;

bool has_location(const Dwarf_Die& die, Address pc) {
    const auto operations = expression_of(die, DW_AT_location, pc);
    return !operations.empty() && operations.back().atom != DW_OP_stack_value;
}

// Nothing for what is computed, or lies partly in memory. Both halves of a MIPS double go by the first.
EntryLocation location_at(const Dwarf_Die& parameter, const Dwarf_Die& function, Address entry, unsigned machine) {
    const auto operations = expression_of(parameter, DW_AT_location, entry);
    const auto base = frame_base_from_cfa(function, entry);
    if (operations.size() == 1 && operations[0].atom == DW_OP_fbreg && base)
        return {.frame_offset = static_cast<i64>(operations[0].number + *base)};
    EntryLocation location;
    for (size_t i = 0; i < operations.size(); ++i) {
        const Dwarf_Op& operation = operations[i];
        if (i % 2 != 0 && operation.atom == DW_OP_piece) continue;
        if (operation.atom != DW_OP_regx && (operation.atom < DW_OP_reg0 || operation.atom > DW_OP_reg31)) return {};
        location.registers.push_back(
            register_named(machine, operation.atom == DW_OP_regx ? operation.number : operation.atom - DW_OP_reg0));
    }
    if (!location.registers.empty() && location.registers[0].starts_with('f')) location.registers.resize(1);
    return location;
}

bool is_reference(Dwarf_Die type) {
    return dwarf_tag(&type) == DW_TAG_reference_type || dwarf_tag(&type) == DW_TAG_rvalue_reference_type;
}

// A destructor, or a constructor that copies or moves, which the source has written out.
bool is_special_member(Dwarf_Die function, Dwarf_Die owner) {
    if (dwarf_hasattr(&function, DW_AT_artificial) != 0 || dwarf_hasattr(&function, DW_AT_deleted) != 0 ||
        number_in(function, DW_AT_defaulted) == DW_DEFAULTED_in_class)
        return false;
    const std::string name = name_of(function), whole = name_of(owner);
    if (name != whole.substr(0, whole.find('<'))) return name.starts_with('~');
    const std::vector<Dwarf_Die> parameters = children_of(function);
    const auto reference = parameters.size() == 2 ? type_of(parameters[1]) : std::nullopt;
    const auto source = reference && is_reference(*reference) ? type_of(*reference) : std::nullopt;
    return source && name_of(*source) == whole;
}

// Reads the types of one prototype.
class TypeReader {
public:
    explicit TypeReader(const GElf_Ehdr& header) : word_size_(header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4) {}

    // Of a function's result, a parameter, a member or an array's elements.
    std::optional<SourceType> read(const Dwarf_Die& owner) {
        constexpr u64 kLargest = 1 << 16;
        std::optional<Dwarf_Die> die = type_of(owner);
        if (!die) return SourceType{};
        SourceType type{.size = size_of(*die), .name = name_of(owner)};
        const int tag = dwarf_tag(&*die);
        if (tag == DW_TAG_pointer_type || is_reference(*die))
            return SourceType{is_reference(*die) ? Kind::Pointer : kind_of_pointer(*die), word_size_, word_size_,
                              type.name};
        if (--budget_ < 0 || type.size == 0 || type.size > kLargest) return std::nullopt;
        const bool is_known = tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type ? read_number(*die, type)
                              : tag == DW_TAG_array_type                                ? read_array(*die, type)
                                                                                        : read_members(*die, type);
        return is_known ? std::optional(std::move(type)) : std::nullopt;
    }

    // The C++ ABI passes and returns such an object by its address: it is "non-trivial for the purposes of calls".
    bool is_passed_by_address(const Dwarf_Die& owner) {
        std::optional<Dwarf_Die> type = type_of(owner);
        const int tag = type ? dwarf_tag(&*type) : 0;
        if (tag == DW_TAG_array_type) return --budget_ > 0 && is_passed_by_address(*type);
        if ((tag != DW_TAG_class_type && tag != DW_TAG_structure_type) || --budget_ < 0) return false;
        if (const auto stated = number_in(*type, DW_AT_calling_convention)) return stated == DW_CC_pass_by_reference;
        return std::ranges::any_of(children_of(*type), [&](Dwarf_Die child) {
            const int kind = dwarf_tag(&child);
            if (dwarf_hasattr(&child, DW_AT_virtuality) != 0) return true;
            if (kind == DW_TAG_subprogram) return is_special_member(child, *type);
            return is_part(child) && is_passed_by_address(child);
        });
    }

    SourceType address_named(std::string name) const {
        return {SourceType::Kind::Pointer, word_size_, word_size_, std::move(name)};
    }

private:
    using Kind = SourceType::Kind;

    static bool is_part(Dwarf_Die child) {
        return dwarf_tag(&child) == DW_TAG_inheritance ||
               (dwarf_tag(&child) == DW_TAG_member && dwarf_hasattr(&child, DW_AT_declaration) == 0);
    }

    // Pointers to void and to unsigned bytes are used for strings as well as for other data.
    static Kind kind_of_pointer(const Dwarf_Die& pointer) {
        std::optional<Dwarf_Die> target = type_of(pointer);
        if (!target) return Kind::Word;
        if (dwarf_tag(&*target) != DW_TAG_base_type || size_of(*target) != 1) return Kind::Pointer;
        return name_of(*target) == "char"            ? Kind::String
               : name_of(*target) == "unsigned char" ? Kind::Word
                                                     : Kind::Pointer;
    }

    bool read_number(const Dwarf_Die& die, SourceType& type) const {
        const Dwarf_Word encoding = number_in(die, DW_AT_encoding).value_or(DW_ATE_signed);
        const bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
        type.kind = encoding == DW_ATE_float ? Kind::Real : is_signed ? Kind::Signed : Kind::Unsigned;
        type.alignment = std::bit_floor(type.size);
        if (type.kind != Kind::Real) return type.size <= sizeof(u64) && encoding != DW_ATE_complex_float;
        return type.size == 4 || type.size == 8 ||
               ((type.size == 12 || type.size == 16) && name_of(die) == "long double");
    }

    bool read_array(Dwarf_Die die, SourceType& type) {
        const std::optional<SourceType> element = read(die);
        if (!element || element->size == 0 || dwarf_hasattr(&die, DW_AT_GNU_vector) != 0) return false;
        type.kind = Kind::Array;
        type.alignment = element->alignment;
        type.members.push_back(*element);
        return true;
    }

    bool read_members(const Dwarf_Die& die, SourceType& type) {
        type.kind = Kind::Structure;
        for (Dwarf_Die child : children_of(die)) {
            if (dwarf_hasattr(&child, DW_AT_bit_size) != 0) return false;
            if (!is_part(child)) continue;
            std::optional<SourceType> member = read(child);
            if (!member || member->size == 0 || member->size > type.size) return false;
            member->offset = number_in(child, DW_AT_data_member_location).value_or(0);
            if (member->offset > type.size - member->size) return false;
            type.alignment = std::max(type.alignment, member->alignment);
            type.members.push_back(std::move(*member));
        }
        return !type.members.empty();
    }

    u64 word_size_;
    int budget_ = 256;  // types, which may contain themselves in a damaged file
};

// With those of a template's pack, and the "..." of a variadic function, which has no type.
std::vector<Dwarf_Die> parameters_of(const Dwarf_Die& function) {
    std::vector<Dwarf_Die> parameters;
    for (Dwarf_Die die : children_of(function)) {
        const int tag = dwarf_tag(&die);
        if (tag == DW_TAG_formal_parameter || tag == DW_TAG_unspecified_parameters) parameters.push_back(die);
        if (tag == DW_TAG_GNU_formal_parameter_pack)
            std::ranges::copy(children_of(die), std::back_inserter(parameters));
    }
    return parameters;
}

// It renames a function whose result it drops.
bool is_from_gcc(Dwarf_Die unit) {
    Dwarf_Attribute attribute;
    const char* producer = dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute));
    return producer != nullptr && std::string_view(producer).starts_with("GNU ");
}

}  // namespace

std::optional<Prototype> DebugInfo::prototype_of(Address entry) const {
    auto function = function_at(dwarf_, entry);
    // An assembler describes functions too, but knows nothing of their parameters.
    if (!function || dwarf_hasattr_integrate(&*function, DW_AT_decl_line) == 0) return std::nullopt;
    Dwarf_Die unit = unit_at(dwarf_, entry).value();
    // Go has conventions of its own, and Rust keeps to C's only for numbers and pointers.
    if (dwarf_srclang(&unit) == DW_LANG_Go) return std::nullopt;
    const auto is_placed = [&](const std::optional<SourceType>& type) {
        return type && !(type->is_aggregate() && dwarf_srclang(&unit) == DW_LANG_Rust);
    };
    const unsigned machine = file_->header()->e_machine;
    TypeReader reader(*file_->header());
    Prototype prototype;
    const bool has_hidden_result = reader.is_passed_by_address(*function);
    const auto result = has_hidden_result ? reader.address_named("") : reader.read(*function);
    if (!is_placed(result)) return std::nullopt;
    prototype.result = *result;
    if (has_hidden_result) {
        prototype.parameters.push_back(reader.address_named("<result>"));
        prototype.locations.emplace_back();
    }
    const bool is_local = dwarf_hasattr_integrate(&*function, DW_AT_external) == 0;
    prototype.is_irregular = number_in(*function, DW_AT_calling_convention) == DW_CC_nocall;
    prototype.may_lack_result = is_local && !is_from_gcc(unit);
    for (Dwarf_Die die : parameters_of(*function)) {
        const auto parameter = reader.is_passed_by_address(die) ? reader.address_named(name_of(die)) : reader.read(die);
        const EntryLocation location = location_at(die, *function, entry, machine);
        prototype.is_irregular |=
            is_local && (!has_location(die, entry) || (machine == EM_386 && !location.registers.empty()));
        // Behaviour must tell the rest, from a type on that cannot be placed.
        prototype.is_variadic |= !is_placed(parameter) || parameter->size == 0;
        if (prototype.is_variadic) break;
        prototype.parameters.push_back(*parameter);
        prototype.locations.push_back(location);
    }
    return prototype;
}

}  // namespace stub::explain

#include "cpu/mips/decoder.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace cpu::mips {
namespace {

constexpr unsigned kOpcodeShift = 26;

// The entries of one encoding.
class Table {
public:
    struct Candidate {
        u32 mask;
        u32 value;
        const Entry* entry;
    };

    Table(std::initializer_list<std::span<const Row>> rows, std::initializer_list<std::span<const Form>> forms = {}) {
        size_t count = 0;
        for (const auto family : forms) count += family.size();
        for (const auto family : rows) count += family.size();
        entries_.reserve(count);
        for (const auto family : forms) {
            for (const Form& form : family) entries_.emplace_back(row_of(form));
        }
        for (const auto family : rows) {
            const bool is_fpu = family.data() == fpu_arithmetic_rows().data() ||
                                family.data() == fpu_transfer_rows().data() ||
                                family.data() == fpu_release6_rows().data();
            for (const Row& row : family)
                entries_.emplace_back(row).sets = static_cast<Sets>(row.sets | (is_fpu ? kFpu : 0));
        }
        for (const Entry& entry : entries_) {
            const auto file_under = [&](auto& lists, unsigned shift) {
                for (u32 field = 0; field < lists.size(); ++field) {
                    if ((((field << shift ^ entry.value) & entry.mask) >> shift) % lists.size() == 0)
                        lists[field].push_back({entry.mask, entry.value, &entry});
                }
            };
            file_under(by_opcode_, kOpcodeShift);
            if (entry.value >> kOpcodeShift == 0) file_under(by_function_, 0);
        }
    }

    std::span<const Entry> entries() const { return entries_; }
    std::span<const Candidate> candidates(u32 bits) const {
        const u32 opcode = bits >> kOpcodeShift;
        return opcode != 0 ? by_opcode_[opcode] : by_function_[bits % by_function_.size()];
    }

private:
    static Row row_of(const Form& form);

    std::vector<Entry> entries_;
    std::array<std::vector<Candidate>, 64> by_opcode_;
    std::array<std::vector<Candidate>, 64> by_function_;  // for opcode 0, which has many of the commonest
};

const Table& table(Encoding encoding) {
    switch (encoding) {
        case Encoding::Classic: {
            static const Table classic({integer_rows(), multiply_rows(), load_store_rows(), branch_rows(),
                                        system_rows(), privileged_rows(), fpu_arithmetic_rows(), fpu_transfer_rows(),
                                        fpu_release6_rows(), dsp_lane_rows(), dsp_accumulator_rows(),
                                        unsupported_rows()});
            return classic;
        }
        case Encoding::Mips16e: {
            static const Table mips16e({mips16e_rows()}, {mips16e_forms()});
            return mips16e;
        }
        case Encoding::MicroMips: {
            static const Table micromips({micromips_rows()}, {micromips_forms(), micromips_dsp_forms()});
            return micromips;
        }
    }
    __builtin_unreachable();
}

// Of the rows with one mnemonic, those of Release 2 come first, and then the one with the fewest needs.
Row Table::row_of(const Form& form) {
    const std::string_view syntax = form.syntax;
    const std::string_view own = syntax.substr(0, syntax.find_first_of(" |["));
    const std::string_view mnemonic = form.operation != nullptr ? form.operation : own;
    const bool uses_accumulator = std::string_view(form.pattern).find('a') != std::string_view::npos && own == syntax;
    const Entry* like = nullptr;
    for (const Entry& entry : table(Encoding::Classic).entries()) {
        if (entry.mnemonic != mnemonic || (like != nullptr && (entry.sets & kR2) == 0)) continue;
        if (like == nullptr || (like->sets & kR2) == 0 || (uses_accumulator && (entry.sets & kDsp) != 0)) like = &entry;
    }
    if (like == nullptr) throw std::logic_error("no MIPS row is named " + std::string(mnemonic));
    const auto sets = static_cast<Sets>(kUntilR2 | (like->sets & ~kAlways));
    const bool borrows_syntax = own == syntax && form.operation == nullptr;
    return {form.pattern, borrows_syntax ? like->syntax.data() : form.syntax, like->lift, like->variant, sets,
            form.transfer};
}

unsigned size_of(Encoding encoding, u32 first_half) {
    constexpr u32 kJal = 0b00011, kExtend = 0b11110;
    switch (encoding) {
        case Encoding::Classic: break;
        case Encoding::Mips16e: return first_half >> 11 == kJal || first_half >> 11 == kExtend ? 4 : 2;
        case Encoding::MicroMips: return (first_half >> 10 & 7) - 1 < 3 ? 2 : 4;
    }
    return 4;
}

// Compressed code is a row of halfwords, whatever the byte order.
void fetch(Decoded& decoded, const Traits& traits, const CodeSource& code, Encoding encoding) {
    std::array<u8, 4> bytes{};
    const size_t count = code.fetch(traits.code_address(decoded.pc), bytes);
    const auto part = [&](size_t at, size_t size) {
        return static_cast<u32>(decode_integer(std::span(bytes).subspan(at, size), traits.byte_order));
    };
    decoded.size = size_of(encoding, part(0, 2));
    decoded.fetched = std::min<unsigned>(count, decoded.size);
    decoded.bits = encoding == Encoding::Classic ? part(0, 4) : part(0, 2) << 16 | (decoded.size == 4 ? part(2, 2) : 0);
}

bool passes_guard(const Entry& entry, u32 bits) {
    if (entry.guard == Entry::Guard::None) return true;
    const u32 s = entry.field('s').of(bits), t = entry.field('t').of(bits);
    return s == t || (entry.guard == Entry::Guard::NotBelow && s > t);
}

// False if one is reserved.
bool read_operands(Decoded& decoded, const Entry& entry, const Traits& traits, Address data_base) {
    const Address next = decoded.pc + decoded.size;
    for (size_t i = 0; i < entry.count; ++i) {
        const OperandSpec& spec = entry.specs[i];
        const i64 value = spec.value(decoded.bits);
        if (value == kReserved) return false;
        const auto place = [&](Address base) {
            return static_cast<i64>((base + value) & low_bits(traits.address_bits));
        };
        const auto region = [&] { return align_down(next, u64{1} * spec.scale << spec.width); };
        Operand& operand = decoded.operands[i] = {spec.kind, value};
        switch (spec.kind) {
            case OperandSpec::kNear: operand.value = place(next); break;
            case OperandSpec::kRegion: operand.value = place(region() | (next & 1)); break;
            case OperandSpec::kOtherRegion: operand.value = place(region() | (~next & 1)); break;
            case OperandSpec::kData: operand.value = place(align_down(data_base, std::max(spec.scale, 4))); break;
            default: break;
        }
    }
    return true;
}

}  // namespace

std::span<const Entry> entries(Encoding encoding) { return table(encoding).entries(); }

std::optional<Encoding> encoding_at(Model model, Address pc) {
    if (pc % 4 == 0) return Encoding::Classic;
    if (pc % 2 != 0 && model.has(kMips16e)) return Encoding::Mips16e;
    if (pc % 2 != 0 && model.has(kMicroMips)) return Encoding::MicroMips;
    return std::nullopt;
}

Decoded decode(const Traits& traits, const CodeSource& code, Address pc, Address tick_pc) {
    const Encoding encoding = encoding_at(traits.model, pc).value_or(Encoding::Classic);
    Decoded decoded{.pc = pc};
    fetch(decoded, traits, code, encoding);
    if (decoded.fetched < decoded.size) return decoded;
    const u8 sets = sets_of(traits.model);
    for (const auto& [mask, value, entry] : table(encoding).candidates(decoded.bits)) {
        if ((decoded.bits & mask) != value || entry->size != decoded.size || !passes_guard(*entry, decoded.bits))
            continue;
        if (!entry->is_in(sets)) {
            if (decoded.foreign == nullptr) decoded.foreign = entry;
        } else if (read_operands(decoded, *entry, traits, encoding == Encoding::Mips16e ? tick_pc : pc)) {
            decoded.entry = entry;
            break;
        }
    }
    return decoded;
}

}  // namespace cpu::mips

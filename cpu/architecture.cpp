#include "cpu/architecture.hpp"

#include "cpu/mips/architecture.hpp"
#include "cpu/x86/architecture.hpp"

namespace cpu {

std::optional<size_t> Architecture::find_register(std::string_view name) const {
    const auto all = registers();
    for (size_t i = 0; i < all.size(); ++i) {
        if (all[i].name == name) return i;
    }
    return std::nullopt;
}

const Architecture& architecture(Isa isa, ByteOrder order) {
    return isa == Isa::Mips ? mips::architecture(order) : x86::architecture(isa == Isa::X86_64);
}

}  // namespace cpu

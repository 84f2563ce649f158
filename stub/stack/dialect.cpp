#include "stub/stack/dialect.hpp"

namespace stub::stack {

void SignalLayout::add(u64 part_size, std::initializer_list<std::string_view> names, std::string_view prefix) {
    for (const std::string_view name : names) {
        parts.push_back({size, std::string(prefix) + std::string(name)});
        size += part_size;
    }
}

Dialect dialect_of(const cpu::Traits& traits) {
    if (traits.isa == cpu::Isa::Mips) return mips_dialect();
    return traits.isa == cpu::Isa::I386 ? i386_dialect() : x86_64_dialect();
}

}  // namespace stub::stack

#include "stub/symbols.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "targets/image/elf.hpp"
#include "targets/numbers.hpp"

namespace stub {
namespace {

using targets::image::Symbol;

std::vector<Symbol> read_table(const targets::FileContents& file, const std::string& path) {
    if (!file.bytes) return {};
    try {
        return targets::image::read_symbols(targets::image::read_elf(file.bytes, path));
    } catch (const std::runtime_error&) {
        return {};  // the guest may have replaced the file, and a report can do without names
    }
}

// Of the names for one address the plainest comes last: `write` after `__libc_write`.
bool comes_before(const Symbol& a, const Symbol& b) {
    const auto rank = [](const Symbol& s) { return std::tuple(s.address, s.size != 0, ~s.name.size()); };
    return rank(a) < rank(b);
}

std::string with_offset(std::string_view name, u64 offset) {
    return offset == 0 ? std::string(name) : fmt::format("{}+{:#x}", name, offset);
}

}  // namespace

const std::vector<Symbol>& Symbols::table_of(const targets::Module& module) {
    const auto [entry, is_new] = tables_.try_emplace(module.path);
    if (is_new) {
        entry->second = read_table(machine_.environment().read_file(machine_, module.path), module.path);
        std::stable_sort(entry->second.begin(), entry->second.end(), comes_before);
    }
    return entry->second;
}

std::optional<std::string> Symbols::describe(Address address) {
    for (const targets::Module& module : machine_.environment().modules(machine_)) {
        if (address < module.start || address >= module.end) continue;
        const Address linked = address - module.bias;
        const std::vector<Symbol>& table = table_of(module);
        const auto after = std::partition_point(table.begin(), table.end(),
                                                [&](const Symbol& symbol) { return symbol.address <= linked; });
        if (after != table.begin()) {
            const Symbol& symbol = after[-1];
            const u64 offset = linked - symbol.address;
            if (symbol.size == 0 || offset < symbol.size) return with_offset(symbol.name, offset);
        }
        return fmt::format("{}:{:#x}", module.path.substr(module.path.rfind('/') + 1), linked);
    }
    return std::nullopt;
}

std::optional<Address> Symbols::find(std::string_view name) {
    for (const targets::Module& module : machine_.environment().modules(machine_)) {
        for (const Symbol& symbol : table_of(module)) {
            if (symbol.name == name) return symbol.address + module.bias;
        }
    }
    return std::nullopt;
}

Address Symbols::resolve(std::string_view text) {
    if (const auto address = find(text)) return *address;
    try {
        return targets::parse_address(text, machine_.traits().address_bits);
    } catch (const std::runtime_error& error) {
        throw std::runtime_error(fmt::format("{}; no loaded symbol has that name either", error.what()));
    }
}

}  // namespace stub

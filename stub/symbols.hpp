#pragma once

#include <map>
#include <optional>
#include <string>

#include "targets/image/symbols.hpp"
#include "targets/machine.hpp"

namespace stub {

// Names for the addresses in a machine's modules. Each file is read when it is first needed.
class Symbols {
public:
    explicit Symbols(const targets::Machine& machine) : machine_(machine) {}

    // "main", "main+0x1c", "libc.so.6:0x2a1ca" where no symbol covers it, or nothing outside every module.
    std::optional<std::string> describe(Address address);
    std::optional<Address> find(std::string_view name);
    // An ADDR as users write it: a symbol's name, or else a hexadecimal number. Throws.
    Address resolve(std::string_view text);

private:
    const std::vector<targets::image::Symbol>& table_of(const targets::Module& module);

    const targets::Machine& machine_;
    std::map<std::string, std::vector<targets::image::Symbol>> tables_;  // by path; each sorted by address
};

}  // namespace stub

#pragma once

#include "targets/machine.hpp"

namespace targets {

// The vDSO, if the address lies in it. It is in no list of modules, since debuggers and hooks take those for files, but
// `Inspection::read_file` gives its bytes.
inline std::optional<Module> vdso_at(const Machine& machine, Address address) {
    const cpu::Region* region = machine.memory().find(address);
    if (!region || region->name != "[vdso]") return std::nullopt;
    return Module{.path = region->name, .bias = region->start, .start = region->start, .end = region->end};
}

}  // namespace targets

#pragma once

#include "targets/machine.hpp"

// What went wrong on a bare machine, and the option or target-file lines that would put it right.
namespace targets::bare {

// For Trap::Unmapped and Trap::Protected.
std::string describe_access(const Machine& machine, const cpu::Stop& stop);
std::string advise_on_access(const Machine& machine, const cpu::Stop& stop);  // begins with a line break

std::string advise_on_polling(const Machine& machine, std::string_view device, Address address, u64 value);

}  // namespace targets::bare

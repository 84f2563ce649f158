#pragma once

#include <string_view>
#include <unordered_map>

#include "cpu/model.hpp"

namespace targets::linux {

// Every call that an ABI has, served or not, by the name that the kernel's headers give it.
using SyscallNumbers = std::unordered_map<std::string_view, int>;
const SyscallNumbers& syscall_numbers(cpu::Abi abi);

}  // namespace targets::linux

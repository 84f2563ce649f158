#pragma once

#include "cpu/architecture.hpp"

namespace cpu::x86 {

const Architecture& architecture(bool long_mode);

}  // namespace cpu::x86

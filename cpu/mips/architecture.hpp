#pragma once

#include "cpu/architecture.hpp"

namespace cpu::mips {

const Architecture& architecture(ByteOrder order);

}  // namespace cpu::mips

#pragma once

#include "targets/symbols.hpp"

namespace stub {

using targets::Symbols;

}  // namespace stub

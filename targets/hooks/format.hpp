#pragma once

#include <functional>

#include "targets/hooks/call.hpp"

namespace targets::hooks {

// Gives the next of a function's variable arguments.
using Varargs = std::function<u64(abi::Type)>;

Varargs rest_of(Call& call);
Varargs from_va_list(Call& call, Address list);

// What printf would print.
std::string format(Call& call, std::string_view pattern, const Varargs& next);

}  // namespace targets::hooks

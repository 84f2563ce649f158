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
// The same, for a call whose next arguments are a pattern and its values, or a va_list of them.
std::string format_rest(Call& call, bool takes_list);

}  // namespace targets::hooks

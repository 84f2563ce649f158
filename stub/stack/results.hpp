#pragma once

#include "stub/stack/arguments.hpp"
#include "stub/stack/origins.hpp"

namespace stub::stack {

// Whether the caller passes the address for it as a hidden first argument.
bool is_returned_in_memory(const Inspector& inspector, const Typed& type, const Behaviour& behaviour,
                           const targets::abi::Convention& convention);

// The machine stands just after the return, for these two.
std::optional<Value> read_result(Inspector& inspector, const Typed& type, const EntryValues& entry,
                                 const Behaviour& behaviour, const targets::abi::Convention& convention);
// From the result registers that the call has written, and those that its caller goes on to read.
std::optional<Value> guess_result(Inspector& inspector, const Origins& origins, const EntryValues& entry);

}  // namespace stub::stack

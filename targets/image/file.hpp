#pragma once

#include <string>

#include "cpu/types.hpp"

namespace targets::image {

constexpr u64 kLargestFile = u64{1} << 30;

// The bytes of a host file that the user named. Throws one message with the name and the cause.
Bytes read_file(const std::string& path, u64 limit = kLargestFile);
// Enough of it to tell its format, or nothing if it cannot be read.
Bytes read_start(const std::string& path);

}  // namespace targets::image

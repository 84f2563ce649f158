#pragma once

#include <string>

#include "cpu/types.hpp"

// Between UTF-8 and the bytes of UTF-16. What is malformed becomes U+FFFD.
namespace targets::hooks {

std::string to_utf16(std::string_view text, ByteOrder order = ByteOrder::Little);
std::string from_utf16(std::string_view bytes, ByteOrder order = ByteOrder::Little);

}  // namespace targets::hooks

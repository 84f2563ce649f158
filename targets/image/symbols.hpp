#pragma once

#include <string>

#include "cpu/types.hpp"

namespace targets::image {

struct Symbol {
    enum class Kind : u8 { Function, Object, Label };

    std::string name;
    Address address = 0;
    u64 size = 0;  // 0 if unknown
    Kind kind = Kind::Label;
    bool is_indirect = false;  // a function that returns the real one
};

}  // namespace targets::image

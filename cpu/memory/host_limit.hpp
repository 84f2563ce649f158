#pragma once

#include <string>

#include "cpu/types.hpp"

namespace cpu {

// For the end of a message about memory that the host refused: names the `ulimit` on it, or is empty if there is none.
std::string host_memory_limit();

// What the host has given this process, in bytes.
struct HostMemory {
    u64 pages = 0;  // resident or swapped; 0 if it cannot be told
    u64 page_tables = 0;
};
HostMemory host_memory();

}  // namespace cpu

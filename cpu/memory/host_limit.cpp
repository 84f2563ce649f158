#include "cpu/memory/host_limit.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <fstream>

namespace cpu {

std::string host_memory_limit() {
    std::string text;
    for (const auto& [resource, option] : {std::pair{RLIMIT_AS, 'v'}, std::pair{RLIMIT_DATA, 'd'}}) {
        if (rlimit limit{}; getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
            text += fmt::format(" {} `ulimit -{} {}`", text.empty() ? "under" : "and", option, limit.rlim_cur >> 10);
    }
    return text;
}

HostMemory host_memory() {
    HostMemory memory;
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word;) {
        u64* total = word == "VmRSS:" || word == "VmSwap:" ? &memory.pages
                     : word == "VmPTE:"                    ? &memory.page_tables
                                                           : nullptr;
        if (u64 kilobytes = 0; total != nullptr && status >> kilobytes) *total += kilobytes << 10;
    }
    return memory;
}

}  // namespace cpu

#include "targets/hooks/libc.hpp"

#include <algorithm>

namespace targets::hooks {

std::span<const Function> libc_functions() {
    static const std::vector<Function> all = [] {
        std::vector<Function> list;
        for (const auto family : {memory_functions(), string_functions(), output_functions()}) {
            list.insert(list.end(), family.begin(), family.end());
        }
        std::sort(list.begin(), list.end(), [](const Function& a, const Function& b) { return a.name < b.name; });
        return list;
    }();
    return all;
}

const Function* find_function(std::string_view name) {
    const auto all = libc_functions();
    const auto found = std::partition_point(all.begin(), all.end(), [&](const Function& f) { return f.name < name; });
    return found != all.end() && found->name == name ? &*found : nullptr;
}

}  // namespace targets::hooks

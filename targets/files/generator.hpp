#pragma once

#include <string>
#include <vector>

#include "targets/files/status.hpp"

namespace targets::files {

// Makes up files as they are looked at, as Linux does in /proc. It is asked only below folders that refuse writes.
class Generator {
public:
    struct File {
        Status status;
        u32 tag = 0;  // as Node's
        std::string link_target;
    };

    virtual ~Generator() = default;
    virtual std::optional<File> find(std::string_view path) const = 0;
    virtual std::vector<std::string> list(std::string_view directory) const = 0;
};

}  // namespace targets::files

#pragma once

#include "stub/coverage/counter.hpp"
#include "targets/config/launch_options.hpp"
#include "targets/files/descriptor.hpp"

namespace stub::coverage {

// What --coverage writes: the code that has run, in all the machines that a command has started.
class Coverage {
public:
    // Throws if the path cannot be written, and otherwise leaves it as it is.
    Coverage(std::string path, const targets::LaunchOptions& launch);

    void attach(targets::Machine& machine);
    bool write();  // all so far; says why if it cannot

private:
    std::string path_;
    bool is_lcov_;
    // Opened at the start, since a guest that can write to the host may change where the path leads.
    targets::files::Descriptor folder_;
    targets::files::Descriptor file_;
    std::shared_ptr<const Bytes> symbols_;
    Counter counter_;
    bool is_attached_ = false;
    std::optional<std::string> written_;
};

}  // namespace stub::coverage

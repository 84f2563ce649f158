#pragma once

#include <set>
#include <string>

#include "targets/machine.hpp"

namespace stub {

// The wait for the program that --follow names.
class Follow {
public:
    explicit Follow(std::string name) : name_(std::move(name)) {}

    // Of the selected thread, which stands at a program's first instruction.
    bool matches(const targets::Machine& machine);
    std::string failure() const;  // for a run that has ended without it

private:
    std::string name_;
    std::set<std::string> seen_;
    bool saw_more_ = false;
};

}  // namespace stub

#pragma once

#include <map>

#include "stub/debugger/registers/profile.hpp"

namespace stub {

// A CPU's registers as a debugger numbers them.
struct RegisterView {
    Profile profile;
    std::vector<size_t> indices;  // the architecture's, by the description's number
};

// One for each CPU that a guest's processes have.
class RegisterViews {
public:
    const RegisterView& of(const cpu::Architecture& architecture, const cpu::State& state);

private:
    std::map<const cpu::Architecture*, RegisterView> views_;
};

}  // namespace stub

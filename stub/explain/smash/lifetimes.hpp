#pragma once

#include "stub/guest.hpp"

namespace stub::explain {

// Says how the guest or one of its processes died, and whether its stack is to blame.
void explain_death(Guest& guest, const targets::Event& death);

// Tells the user what no debugger will: the crashes of processes, and with --log-commands each exec.
class LifetimeReporter {
public:
    explicit LifetimeReporter(Guest& guest) : guest_(guest) {}
    void operator()(const targets::Event& event);

private:
    Guest& guest_;
    unsigned crashes_ = 0;
};

}  // namespace stub::explain

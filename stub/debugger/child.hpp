#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "stub/host_signals.hpp"

namespace stub {

// A program that shares this terminal. From its start Ctrl-C is its alone, and it does not outlive this process.
class Child {
public:
    explicit Child(std::vector<std::string> command);

    // Readable once it has ended.
    int descriptor() const { return ended_.descriptor(); }
    // Gives its exit status as a shell would.
    int wait() const;

private:
    HostSignals ended_;
    pid_t id_ = 0;
};

}  // namespace stub

#include <csignal>

#include "stub/command_line.hpp"

int main(int argc, char** argv) {
    std::signal(SIGPIPE, SIG_IGN);  // a closed pipe is the guest's or a session's business, and no reason to die
    return stub::run_command_line({argv + 1, argv + argc});
}

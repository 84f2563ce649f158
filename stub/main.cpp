#include <malloc.h>

#include <csignal>

#include "stub/command_line.hpp"

int main(int argc, char** argv) {
    std::signal(SIGPIPE, SIG_IGN);  // a closed pipe is the guest's or a session's business, and no reason to die
    // History frees and allocates megabytes at every checkpoint. Handing them back to the kernel costs a fault a page.
    constexpr int kKeptFree = 16 << 20;
    mallopt(M_TRIM_THRESHOLD, kKeptFree);
    mallopt(M_MMAP_THRESHOLD, kKeptFree / 4);
    return stub::run_command_line({argv + 1, argv + argc});
}

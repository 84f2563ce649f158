#include "targets/linux/inheritance.hpp"

#include <sys/resource.h>

#include <csignal>

namespace targets::linux {
namespace {

Inheritance look_at_host() {
    Inheritance found;
    sigset_t mask;
    sigprocmask(SIG_BLOCK, nullptr, &mask);
    for (int signal = 1; signal < NSIG; ++signal) {
        struct sigaction action {};
        if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN) found.ignored |= only(signal);
        if (sigismember(&mask, signal) == 1) found.blocked |= only(signal);
    }
    rlimit file_size{};
    getrlimit(RLIMIT_FSIZE, &file_size);
    found.file_size_limit = file_size.rlim_cur;
    found.hard_file_size_limit = file_size.rlim_max;
    return found;
}

}  // namespace

const Inheritance& inheritance() {
    static const Inheritance kAtStart = look_at_host();
    return kAtStart;
}

}  // namespace targets::linux

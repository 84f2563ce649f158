#include "gdbproto/conform/spawned.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>

namespace gdbproto::conform {
namespace {

void replace_all(std::string& text, std::string_view mark, const std::string& value) {
    for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at + value.size())) {
        text.replace(at, mark.size(), value);
    }
}

// Its input is a pipe that stays empty, so a program that reads it keeps running.
[[noreturn]] void become(const std::string& command, int output) {
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGPIPE, SIG_DFL);
    int input[2];
    if (pipe(input) == 0) dup2(input[0], STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
    _exit(EXIT_FAILURE);
}

}  // namespace

Spawned::Spawned(std::string command, const std::string& socket) : output_(memfd_create("stub", MFD_CLOEXEC)) {
    const bool wants_port = command.find("{port}") != std::string::npos;
    endpoint_ = wants_port ? Listener(Endpoint::parse("0")).endpoint() : Endpoint{.path = socket};
    replace_all(command, "{port}", std::to_string(endpoint_.port));
    replace_all(command, "{socket}", socket);
    id_ = fork();
    if (id_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start the stub");
    if (id_ == 0) become(command, output_);
}

Spawned::~Spawned() {
    kill(-id_, SIGKILL);
    kill(id_, SIGKILL);  // in case it has no group yet
    waitpid(id_, nullptr, 0);
    close(output_);
    if (!endpoint_.path.empty()) unlink(endpoint_.path.c_str());
}

// The process is not reaped, so its id stays ours until the destructor.
bool Spawned::ends_within(int milliseconds) const {
    for (int waited = 0;; ++waited) {
        siginfo_t status{};
        waitid(P_PID, id_, &status, WEXITED | WNOHANG | WNOWAIT);
        if (status.si_pid != 0 || waited >= milliseconds) return status.si_pid != 0;
        usleep(1000);
    }
}

std::string Spawned::output() const {
    std::string text(1000, '\0');
    text.resize(std::max<ssize_t>(pread(output_, text.data(), text.size(), 0), 0));
    return text;
}

}  // namespace gdbproto::conform

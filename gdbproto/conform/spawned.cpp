#include "gdbproto/conform/spawned.hpp"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <sstream>
#include <system_error>

#include "gdbproto/text.hpp"

namespace gdbproto::conform {
namespace {

void replace_all(std::string& text, std::string_view mark, const std::string& value) {
    for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at + value.size())) {
        text.replace(at, mark.size(), value);
    }
}

// Its input is a pipe that stays empty, so a program that reads it keeps running.
[[noreturn]] void become(const std::string& command, int output, const sigset_t& blocked) {
    setsid();
    std::signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
    int input[2];
    if (pipe(input) == 0) dup2(input[0], STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
    _exit(EXIT_FAILURE);
}

// Whether there was any to kill. Only a child can be waited for, and its id stays its own until it is reaped.
bool kill_children() {
    bool any = false;
    DIR* processes = opendir("/proc");
    if (!processes) return false;
    while (const dirent* entry = readdir(processes)) {
        const auto id = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
        siginfo_t status{};
        if (id > 0 && waitid(P_PID, id, &status, WEXITED | WNOHANG | WNOWAIT) == 0) any |= kill(id, SIGKILL) == 0;
    }
    closedir(processes);
    return any;
}

bool has_children() {
    pid_t reaped = 0;
    while ((reaped = waitpid(-1, nullptr, WNOHANG)) > 0) continue;
    return reaped == 0;
}

// A stub's program often leaves its process group, and outlives it. The keeper adopts all such orphans, and kills them
// on any signal, as the checker's death sends it one. It starts with all signals blocked, and ends with its last child.
[[noreturn]] void keep(const std::string& command, int output, const sigset_t& blocked, pid_t checker) {
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    std::signal(SIGCHLD, SIG_DFL);
    if (getppid() == checker && fork() == 0) become(command, output, blocked);
    sigset_t all;
    sigfillset(&all);
    for (int signal = SIGCHLD; signal == SIGCHLD && has_children();) sigwait(&all, &signal);
    while (kill_children()) wait(nullptr);
    _exit(EXIT_SUCCESS);
}

}  // namespace

Spawned::Spawned(std::string command, const std::string& socket) : output_(memfd_create("stub", MFD_CLOEXEC)) {
    const bool wants_port = command.find("{port}") != std::string::npos;
    endpoint_ = wants_port ? Listener(Endpoint::parse("0")).endpoint() : Endpoint{.path = socket};
    replace_all(command, "{port}", std::to_string(endpoint_.port));
    replace_all(command, "{socket}", socket);
    const pid_t checker = getpid();
    sigset_t all;
    sigset_t blocked;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &blocked);
    keeper_ = fork();
    if (keeper_ == 0) keep(command, output_, blocked, checker);
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
    if (keeper_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start the stub");
}

Spawned::~Spawned() {
    kill(keeper_, SIGTERM);
    waitpid(keeper_, nullptr, 0);
    close(output_);
    if (!endpoint_.path.empty()) unlink(endpoint_.path.c_str());
}

// The keeper is not reaped, so its id stays ours until the destructor.
bool Spawned::ends_within(int milliseconds) const {
    for (int waited = 0;; ++waited) {
        siginfo_t status{};
        waitid(P_PID, keeper_, &status, WEXITED | WNOHANG | WNOWAIT);
        if (status.si_pid != 0 || waited >= milliseconds) return status.si_pid != 0;
        usleep(1000);
    }
}

std::vector<std::string> Spawned::new_output() {
    constexpr off_t kMostBytes = 2000;
    constexpr size_t kMostLines = 8;
    struct stat status {};
    fstat(output_, &status);
    const off_t start = std::max(output_seen_, status.st_size - kMostBytes);
    std::string text(kMostBytes, '\0');
    text.resize(std::max<ssize_t>(pread(output_, text.data(), text.size(), start), 0));
    output_seen_ = start + static_cast<off_t>(text.size());
    std::vector<std::string> lines;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);) {
        if (lines.size() == kMostLines) lines.erase(lines.begin());
        lines.push_back(printable(line));
    }
    return lines;
}

}  // namespace gdbproto::conform

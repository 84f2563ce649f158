#include "stub/fuzz/afl.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <system_error>
#include <utility>

namespace stub::fuzz {
namespace {

// From AFL++'s config.h and types.h.
constexpr int kControl = 198, kStatus = 199;
constexpr u32 kHasOptions = 0x8000'0001, kHasMapSize = 0x4000'0000, kSharesTestCases = 0x0100'0000,
              kHasNewComparisonLog = 0x0200'0000;
constexpr u32 kNewVersion = 0x4146'4c01, kNewHasMapSize = 1, kNewSharesTestCases = 2;
// afl-fuzz looks for this in the program's file.
[[gnu::used, gnu::retain]] const char kPersistentMark[] = "##SIG_AFL_PERSISTENT##";

std::span<u8> attach(const char* variable) {
    const char* text = std::getenv(variable);
    if (text == nullptr) return {};
    const auto id = static_cast<int>(std::strtol(text, nullptr, 10));
    shmid_ds status{};
    void* start = shmat(id, nullptr, 0);
    if (reinterpret_cast<intptr_t>(start) == -1 || shmctl(id, IPC_STAT, &status) != 0)
        throw std::system_error(errno, std::generic_category(), std::string("cannot attach ") + variable);
    return {static_cast<u8*>(start), status.shm_segsz};
}

std::optional<u32> receive() {
    u32 word = 0;
    return read(kControl, &word, sizeof(word)) == sizeof(word) ? std::optional(word) : std::nullopt;
}

}  // namespace

std::span<u8> attach_edge_map() { return attach("__AFL_SHM_ID"); }

// Both of afl-fuzz's fork servers are told of the map, and this tells the one that is to fill it.
std::span<u8> attach_comparison_map() {
    return std::getenv("___AFL_EINS_ZWEI_POLIZEI___") != nullptr ? attach("__AFL_CMPLOG_SHM_ID") : std::span<u8>();
}

bool ForkServer::is_wanted() { return fcntl(kControl, F_GETFD) >= 0 && fcntl(kStatus, F_GETFD) >= 0; }

ForkServer::ForkServer() { start_child(); }

ForkServer::~ForkServer() {
    if (child_ != 0 && kill(child_, SIGKILL) == 0) waitpid(child_, nullptr, 0);
}

void ForkServer::start_child() {
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot fork");
    child_ = child;
    if (child != 0) return;
    for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);  // AFL_KILL_SIGNAL may name any
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent) pause();
    _exit(0);
}

// A failure shows at the next `receive`.
void ForkServer::send(std::initializer_list<u32> words) const {
    [[maybe_unused]] const ssize_t count = write(kStatus, words.begin(), words.size() * sizeof(u32));
}

void ForkServer::greet(Greeting greeting, size_t map_size, bool may_share) {
    std::signal(SIGTERM, SIG_DFL);  // which is how it is ended, with nothing to clear up
    if (may_share) test_cases_ = attach("__AFL_SHM_FUZZ_ID");
    if (greeting == Greeting::New) {
        send({kNewVersion});
        receive();
        return send({kNewHasMapSize | (test_cases_.empty() ? 0 : kNewSharesTestCases), static_cast<u32>(map_size),
                     kNewVersion});
    }
    send({kHasOptions | kHasMapSize | static_cast<u32>(map_size - 1) << 1 | kHasNewComparisonLog |
          (test_cases_.empty() ? 0 : kSharesTestCases)});
    if (!test_cases_.empty()) receive();
}

// The time may have run out just as the last run ended.
bool ForkServer::await_run() {
    const std::optional<u32> was_killed = receive();
    if (!was_killed) return false;
    if (*was_killed != 0 && child_ != 0) waitpid(std::exchange(child_, 0), nullptr, 0);
    if (child_ == 0) start_child();
    has_named_child_ = false;
    return true;
}

std::optional<ByteView> ForkServer::test_case() const {
    if (test_cases_.empty()) return std::nullopt;
    u32 size = 0;
    std::memcpy(&size, test_cases_.data(), sizeof(size));
    return test_cases_.subspan(sizeof(size), std::min<size_t>(size, test_cases_.size() - sizeof(size)));
}

bool ForkServer::is_timed_out() {
    if (!std::exchange(has_named_child_, true)) send({static_cast<u32>(child_)});
    if (waitpid(child_, nullptr, WNOHANG) == 0) return false;
    child_ = 0;
    return true;
}

// A short run names its child only now, which saves waking the tool twice.
void ForkServer::report(int wait_status) {
    const auto status = static_cast<u32>(wait_status);
    has_named_child_ ? send({status}) : send({static_cast<u32>(child_), status});
}

}  // namespace stub::fuzz

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>

#include "cpu/memory/host_limit.hpp"
#include "stub/commands/command.hpp"
#include "stub/commands/command_line.hpp"
#include "stub/host/termination.hpp"
#include "stub/report/messages.hpp"
#include "targets/linux/inheritance.hpp"

namespace {

// History and the JIT fill megabytes of fresh heap, and a fault for each small page of it is a tenth of a short run.
// So the heap grows once, untouched, asks for huge pages, and does not shrink again. Under a limit, the guest needs
// that room more.
void prepare_heap() {
    if (!cpu::host_memory_limit().empty()) return;
    constexpr int kSize = 256 << 20, kHugePage = 2 << 20, kLargestPiece = 32 << 20, kUsualMappings = 65536;
    mallopt(M_TRIM_THRESHOLD, 2 * kSize);
    mallopt(M_MMAP_THRESHOLD, kLargestPiece);
    mallopt(M_MMAP_MAX, 0);
    if (void* heap = valloc(kSize)) {
        madvise(heap, kSize, MADV_HUGEPAGE);
        // What lies before the first huge page is kept, and so never used.
        [[maybe_unused]] static void* const volatile unused =
            realloc(heap, kHugePage - reinterpret_cast<uintptr_t>(heap) % kHugePage);
    }
    mallopt(M_MMAP_MAX, kUsualMappings);
}

// So that no file of emustub's own gets the number of a closed stream. Reading or writing these gives EBADF too.
void hold_closed_streams() {
    for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (fcntl(descriptor, F_GETFD) < 0) open("/", O_PATH | O_CLOEXEC);
    }
}

// A closed pipe or a file at its limit makes a write fail, which is the business of whoever wrote.
void prepare_signals() {
    targets::linux::inheritance();
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    stub::Termination::handle_jit_signals();
}

// The limits on recursion in the analyses and parsers assume the usual 8 MiB, whatever `ulimit -s` says.
int run_with_usual_stack(std::vector<std::string> words) {
    constexpr size_t kSize = 8 << 20, kGuardSize = 64 << 10;
    if (rlimit limit{}; getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur >= kSize)
        return stub::run_command_line(std::move(words));
    void* stack = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, kGuardSize, PROT_NONE) != 0) {
        stub::say("out of memory for a stack (see `ulimit -s` and `ulimit -v`)");
        return stub::kOwnFailure;
    }
    static std::vector<std::string> command;
    command = std::move(words);
    ucontext_t context{};
    getcontext(&context);
    context.uc_stack = {.ss_sp = stack, .ss_size = kSize};
    const auto start = [] { std::exit(stub::run_command_line(std::move(command))); };
    makecontext(&context, start, 0);
    return setcontext(&context);
}

}  // namespace

int main(int argc, char** argv) {
    hold_closed_streams();
    prepare_signals();
    prepare_heap();
    return run_with_usual_stack({argv + 1, argv + argc});
}

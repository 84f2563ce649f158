#include "cpu/jit/host_faults.hpp"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

namespace cpu::jit {
namespace {

// Signal handlers and segment bases belong to the process and the thread, not to a machine.
thread_local const GuardedRun* active_run = nullptr;
thread_local const u8* gs_base = nullptr;
std::array<struct sigaction, NSIG> earlier_actions;

void on_fault(int signal, siginfo_t* info, void* context) {
    greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    const bool was_sent = info->si_code <= 0;
    if (const GuardedRun* run = active_run; run != nullptr && !was_sent && registers[REG_RIP] - run->code < run->size) {
        registers[REG_RAX] = static_cast<greg_t>(registers[REG_RIP] - run->code);
        registers[REG_RIP] = static_cast<greg_t>(run->landing);
        return;
    }
    const struct sigaction& earlier = earlier_actions[signal];
    if (was_sent && earlier.sa_handler == SIG_IGN) return;
    if (was_sent && (earlier.sa_flags & SA_SIGINFO)) return earlier.sa_sigaction(signal, info, context);
    // The instruction will fault again, and meet the earlier action.
    sigaction(signal, &earlier, nullptr);
    if (was_sent) raise(signal);
}

bool install_handlers() {
    struct sigaction action {};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
    sigset_t faults;
    sigemptyset(&faults);
    for (const int signal : {SIGSEGV, SIGFPE}) {
        sigaction(signal, &action, &earlier_actions[signal]);
        sigaddset(&faults, signal);
    }
    pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);
    return true;
}

}  // namespace

GuardedRun::GuardedRun(const u8* start, size_t length, const u8* thunk, const u8* window)
    : code(reinterpret_cast<uintptr_t>(start)), size(length), landing(reinterpret_cast<uintptr_t>(thunk)) {
    [[maybe_unused]] static const bool installed = install_handlers();
    static const bool has_instruction = (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0;
    if (gs_base != window && has_instruction) {
        asm volatile("wrgsbase %0" : : "r"(window));
    } else if (gs_base != window && syscall(SYS_arch_prctl, ARCH_SET_GS, window) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot set the base of gs; use --engine interpreter");
    }
    gs_base = window;
    active_run = this;
}

GuardedRun::~GuardedRun() { active_run = nullptr; }

}  // namespace cpu::jit

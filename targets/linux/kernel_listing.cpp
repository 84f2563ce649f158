// The processes and threads, and what each waits for.
#include <fmt/core.h>

#include "targets/linux/futexes.hpp"
#include "targets/linux/kernel.hpp"
#include "targets/linux/syscalls/table.hpp"

namespace targets::linux {
namespace {

// The kernel knows only the owners of priority-inheriting locks. The rest is read from the C library's own words: a
// thread's id is the word that others join it by, and glibc keeps a mutex's owner two words after its lock.
std::string describe_futex(const KernelState& kernel, const Task& task, const cpu::Memory& memory) {
    constexpr u64 kLockedWithWaiters = 2;
    const auto* futexes = kernel.objects.get<Futexes>(kFutexService);
    const Futexes::Waiter* waiter = futexes ? futexes->find(task.id) : nullptr;
    const Address address = task.call->request.arguments[0];
    const u64 word = memory.peek_integer(address, 4).value_or(0);
    for (const ThreadId id : kernel.processes[task.process].tasks) {
        if (kernel.tasks[id].clear_on_exit == address && word == static_cast<u64>(id))
            return fmt::format("thread {} to end", id);
    }
    const u64 owner = waiter && waiter->owner != 0 ? waiter->owner
                      : word & kFutexWaiters       ? word & kFutexOwner
                      : word == kLockedWithWaiters ? memory.peek_integer(address + 8, 4).value_or(0)
                                                   : 0;
    if (owner > INT32_MAX || !kernel.tasks.contains(static_cast<ThreadId>(owner)))
        return fmt::format("the futex at {:#x}", address);
    return fmt::format("the lock at {:#x}, which thread {} holds", address, owner);
}

std::string describe_wait(const KernelState& kernel, const Task& task, const cpu::Memory& memory) {
    if (kernel.processes[task.process].state == Process::State::Stopped) return "SIGCONT";
    if (task.vfork_child != 0) return fmt::format("process {} to exec or exit", task.vfork_child);
    if (!task.call) return {};
    if (find_syscall(task.call->request)->name.starts_with("futex")) return describe_futex(kernel, task, memory);
    const std::string text = describe(task.call->request, memory);
    const OpenFileId file = task.call->progress.file;
    return file == 0 ? text : fmt::format("{} on {}", text, printable(link_text(kernel, kernel.files[file])));
}

}  // namespace

// A machine's only thread never sleeps.
std::vector<ThreadInfo> Kernel::threads(const Machine& machine) const {
    std::vector<ThreadInfo> all;
    state_.tasks.for_each([&](ThreadId id, const Task& one) {
        const bool waits = machine.scheduler().is_asleep(id) || (state_.tasks.size() == 1 && unfinished_stop(machine));
        all.push_back({id, one.process, one.name,
                       waits ? describe_wait(state_, one, machine.core().space(one.space).memory()) : ""});
    });
    return all;
}

std::vector<ProcessInfo> Kernel::processes() const {
    using Shown = ProcessInfo::State;
    std::vector<ProcessInfo> all;
    state_.processes.for_each([&](ProcessId id, const Process& one) {
        const Task* leader = state_.leader_of(one);
        all.push_back({id, one.parent,
                       !leader                                ? Shown::Zombie
                       : one.state == Process::State::Stopped ? Shown::Stopped
                                                              : Shown::Live,
                       leader ? state_.program_of(*leader).arguments : std::vector{one.last_name}, one.started,
                       one.executed, state_.tasks.contains(one.vfork_parent) ? one.vfork_parent : 0});
    });
    return all;
}

}  // namespace targets::linux

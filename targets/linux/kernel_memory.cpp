// The out-of-memory killer.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "cpu/memory/host_limit.hpp"
#include "targets/linux/kernel.hpp"

namespace targets::linux {
namespace {

// The most that the host's page tables could take for it: a word for each page.
u64 most_page_table_bytes(const cpu::Memory& memory) {
    u64 mapped = 0;
    for (const auto& [start, region] : memory.regions()) mapped += region.access != cpu::kNoAccess ? region.size() : 0;
    return mapped / cpu::kPageSize * sizeof(u64);
}

bool is_dying(const Process& process, const Task& leader) {
    const auto has_kill = [](const SignalQueue& queue) {
        return std::any_of(queue.all.begin(), queue.all.end(),
                           [](const auto& info) { return info.number == kSigKill; });
    };
    return process.state == Process::State::Ending || has_kill(process.signals) || has_kill(leader.signals);
}

}  // namespace

// The largest process, as on Linux. One that is dying already counts as gone.
std::optional<std::pair<ThreadId, int>> Kernel::choose_memory_victim(Machine& machine) const {
    if (machine.core().is_clearing_up()) return std::nullopt;
    // Whole granules count as touched, which is far too much where writes are sparse. And reading what was never
    // written takes page tables alone.
    const auto [pages, tables] = cpu::host_memory();
    const u64 touched = machine.core().touched_bytes();
    u64 total = (pages != 0 ? std::min(touched, pages) : touched) + tables, largest = 0;
    if (total <= kMemoryLimit) return std::nullopt;
    const Task* victim = nullptr;
    for (const ProcessId id : state_.processes.ids_where([](const Process& one) { return !one.tasks.empty(); })) {
        const Task& leader = *state_.leader_of(state_.processes[id]);
        const cpu::Memory& memory = machine.core().space(leader.space).memory();
        const u64 its_tables = std::min(tables, most_page_table_bytes(memory));
        // What it has borrowed counts half, since others may hold that too.
        const u64 size = (memory.own_bytes() + memory.touched_bytes()) / 2 + its_tables;
        if (is_dying(state_.processes[id], leader)) {
            total -= std::min(total, memory.own_bytes() + its_tables);
        } else if (size >= largest) {
            largest = size;
            victim = &leader;
        }
    }
    if (total <= kMemoryLimit || victim == nullptr) return std::nullopt;
    if (!std::exchange(has_told_of_memory_, true)) {
        machine.notify(
            fmt::format("the guest has touched more than {} GiB of memory, so its largest process, {} ({}), "
                        "is killed, and the largest will be whenever that recurs",
                        kMemoryLimit >> 30, victim->process, printable(victim->name)));
    }
    return std::pair(victim->id, kSigKill);
}

}  // namespace targets::linux

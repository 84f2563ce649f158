// The out-of-memory killer.
#include <fmt/core.h>

#include <algorithm>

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

bool is_dying(const Process& process) {
    const auto kills = [](const SignalInfo& info) { return info.number == kSigKill; };
    return process.state == Process::State::Ending ||
           std::any_of(process.signals.all.begin(), process.signals.all.end(), kills);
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
        if (is_dying(state_.processes[id])) {
            total -= std::min(total, memory.own_bytes() + its_tables);
        } else if (memory.touched_bytes() + its_tables >= largest) {
            largest = memory.touched_bytes() + its_tables;
            victim = &leader;
        }
    }
    if (total <= kMemoryLimit || victim == nullptr) return std::nullopt;
    machine.notify(
        fmt::format("the guest has touched more than {} GiB of memory, so its largest process, {} ({}), is killed",
                    kMemoryLimit >> 30, victim->process, printable(victim->name)));
    return std::pair(victim->id, kSigKill);
}

}  // namespace targets::linux

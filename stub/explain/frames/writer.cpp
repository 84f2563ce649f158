#include "stub/explain/frames/writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "cpu/supervisor.hpp"
#include "stub/report/crash.hpp"

namespace stub::explain {
namespace {

// Where the selected thread sees a place in shared memory, if it does.
std::optional<Address> address_of(const targets::Machine& machine, cpu::FileId file, u64 offset) {
    for (const auto& [start, region] : machine.memory().regions()) {
        if (region.is_shared() && region.file == file && offset - region.file_offset < region.size())
            return start + (offset - region.file_offset);
    }
    return std::nullopt;
}

WriteWatch watch_shared(const targets::Machine& machine, cpu::FileId file, u64 offset, u64 size) {
    const auto address = [&machine, file, offset] { return address_of(machine, file, offset); };
    const auto watcher = std::make_shared<targets::Observer>();
    const auto focus = [watcher, address, size](const targets::Machine&) -> const targets::Observer& {
        watcher->probes.watches.clear();
        if (const auto start = address()) watcher->probes.watches = {{*start, size, cpu::kWrite}};
        return *watcher;
    };
    return {{.focus = focus}, 0, address};
}

// The same address means other memory in another task, and the same memory may have other addresses.
WriteWatch watch_physical(const cpu::Memory& memory, Address start, u64 size) {
    const Address first = memory.canonical(start);
    std::vector<cpu::Watch> watches;
    for (u64 done = 0, count = 0; done < size; done += count) {
        count = std::min(size - done, cpu::kPageSize - (start + done) % cpu::kPageSize);
        watches.push_back({memory.canonical(start + done), count, cpu::kWrite});
    }
    const bool is_one_piece = std::ranges::all_of(watches, [&, next = first](const cpu::Watch& watch) mutable {
        return watch.start == std::exchange(next, watch.start + watch.size);
    });
    return {{.probes = {.watches = watches}}, 0, [address = is_one_piece ? first : start] { return address; }};
}

// What the CPU does in a tick shows only afterwards.
Writer writer_on_board(Inspector& inspector) {
    const targets::Machine& machine = inspector.machine;
    const Address pc = machine.state().pc;
    Writer writer{machine.now(), pc, Writer::Kind::Instruction, inspector.instruction_at(pc)};
    if (machine.core().intercepts().contains(pc)) writer = {machine.now(), pc, Writer::Kind::Machine, "the BIOS"};
    const Timeline::Place before = inspector.guest.timeline().here();
    inspector.subject.replay_tick();
    const cpu::Tasks::Levels& levels = machine.core().supervisor()->tasks().interrupted();
    if (!levels.empty() && levels.back().by.tick == writer.tick)
        writer = {writer.tick, pc, Writer::Kind::Machine, "the CPU, as it took " + title_of(levels.back().by)};
    inspector.guest.timeline().return_to(before);
    return writer;
}

}  // namespace

std::string Writer::describe(Inspector& inspector) const {
    const std::string place = inspector.names.place(pc);
    const std::string whose = thread.empty() ? "" : ", in " + thread;
    if (kind == Kind::Instruction) return fmt::format("`{}` at {}{}", what, place, whose);
    return fmt::format("{}{} at {}{}", kind == Kind::Syscall ? "the system call " : "", what, place, whose);
}

WriteWatch watch_writes(Inspector& inspector, Address start, u64 size) {
    const targets::Machine& machine = inspector.machine;
    const cpu::Region* region = machine.memory().find(start);
    if (region != nullptr && region->is_shared())
        return watch_shared(machine, region->file, region->offset_of(start), size);
    if (inspector.is_on_board()) return watch_physical(machine.memory(), start, size);
    const Tick since = inspector.subject.since();
    const auto address = [&machine, start, since] {
        return machine.inspection().lineage().back().since <= since ? std::optional(start) : std::nullopt;
    };
    return {inspector.subject.with_its_memory({.watches = {{start, size, cpu::kWrite}}}), since, address};
}

std::optional<Address> go_to_last_write(Inspector& inspector, Address start, u64 size, Tick floor,
                                        const Timeline::ProgressCallback& on_progress) {
    const WriteWatch watch = watch_writes(inspector, start, size);
    if (!inspector.guest.timeline().find_last(watch.observer, std::max(floor, watch.since), on_progress))
        return std::nullopt;
    inspector.machine.select_thread(inspector.machine.scheduler().running());
    return watch.address();
}

Writer writer_of(Inspector& inspector, Address start, u64 size) {
    if (inspector.is_on_board()) return writer_on_board(inspector);
    const targets::Machine& machine = inspector.machine;
    const Effects effects = inspector.decoder.next();
    const auto writer = [&](Writer::Kind kind, std::string what) {
        return Writer{machine.now(), effects.pc, kind, std::move(what), title_if_one_of_many(machine)};
    };
    const bool stores = std::any_of(effects.stores.begin(), effects.stores.end(), [&](const Effects::Access& store) {
        const Address from = machine.memory().canonical(store.address.value_or(start));
        const Address wanted = machine.memory().canonical(start);
        return from - wanted < size || wanted - from < store.size;
    });
    if (!machine.system().pending_signal()) {
        if (stores) return writer(Writer::Kind::Instruction, inspector.instruction_at(effects.pc));
        if (machine.core().intercepts().contains(effects.pc)) return writer(Writer::Kind::Hook, "the hook");
        if (const auto call = inspector.describe_syscall(effects)) return writer(Writer::Kind::Syscall, *call);
    }
    return writer(Writer::Kind::Signal, "the delivery of a signal");
}

}  // namespace stub::explain

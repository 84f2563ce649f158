// All of a kernel's state that its guest could tell, and what a copy of it takes.
#include "cpu/digest.hpp"
#include "targets/linux/executable.hpp"
#include "targets/linux/kernel.hpp"

namespace targets::linux {
namespace {

std::pair<u64, u64> halves(SignalSet set) { return {set, set >> 64}; }

void add_info(cpu::Digest& digest, const SignalInfo& info) {
    digest.add(info.number, info.code, info.address, info.sender, info.user, info.value, info.taker);
}

void add_task(cpu::Digest& digest, const Task& task) {
    const Credentials& who = task.credentials;
    digest.add(task.id, task.process, task.name, task.space, task.descriptors, task.file_system, task.actions);
    for (const Credentials::Ids& ids : {who.user, who.group})
        digest.add(ids.real, ids.effective, ids.saved, ids.for_files);
    digest.add(who.groups, who.effective, who.permitted, who.inheritable, who.keeps_capabilities);
    digest.add(halves(task.mask), task.stack.base, task.stack.size, task.stack.flags);
    for (const SignalInfo& info : task.signals.all) add_info(digest, info);
    add_info(digest, task.latest_signal);
    if (task.call) digest.add(task.call->tick, task.call->progress.transferred, task.call->progress.deadline);
    digest.add(task.next_program != nullptr, task.vfork_child, task.clear_on_exit, task.robust_list, task.personality);
    digest.add(task.scheduling.policy, task.scheduling.priority, task.scheduling.nice, task.has_no_new_privileges);
}

void add_process(cpu::Digest& digest, const Process& process) {
    digest.add(process.id, process.parent, process.group, process.session, process.state, process.exit_signal);
    digest.add(process.death_signal, process.vfork_parent, process.cpu_time, process.cpu_time_of_children);
    digest.add(process.has_executed, process.is_subreaper, process.is_dumpable, process.is_traced);
    if (process.news) digest.add(process.news->code, process.news->status);
    for (const SignalInfo& info : process.signals.all) add_info(digest, info);
    for (const Limit& limit : process.limits) digest.add(limit.soft, limit.hard);
    for (const auto& [id, timer] : process.timers.all) {
        digest.add(id, timer.deadline, timer.interval, timer.clock, timer.thread, timer.overruns);
        add_info(digest, timer.signal);
    }
}

void add_tables(cpu::Digest& digest, const KernelState& kernel) {
    kernel.spaces.for_each([&](cpu::SpaceId id, const AddressSpace& space) {
        digest.add(id, space.heap_end, space.files);
        for (const Advice& one : space.advice) digest.add(one.kind, one.start, one.end);
    });
    kernel.descriptor_tables.for_each([&](TableId, const Descriptors& table) {
        for (const Descriptors::Slot& slot : table.slots) digest.add(slot.file, slot.close_on_exec);
    });
    kernel.file_systems.for_each(
        [&](TableId, const FileSystemContext& one) { digest.add(one.folder, one.umask, one.root); });
    kernel.action_tables.for_each([&](TableId, const SignalActions& actions) {
        for (const SignalAction& one : *actions.table)
            digest.add(one.handler, one.restorer, one.flags, halves(one.mask));
    });
    kernel.files.for_each([&](OpenFileId id, const OpenFile& file) {
        digest.add(id, file.kind, file.flags, file.offset, file.handle.entry.path, file.object, file.uses);
    });
    kernel.objects.for_each([&](ObjectId, const KernelObject& object) { object.add_to(digest); });
}

u64 weigh_file(const OpenFile& file) {
    return file.handle.entry.path.size() + file.handle.entry.host_path.size() + (file.text ? file.text->size() : 0) +
           (file.listing ? file.listing->size() * 2 * sizeof(files::DirectoryEntry) : 0);
}

}  // namespace

void Kernel::add_to(cpu::Digest& digest) const {
    state_.tasks.for_each([&](ThreadId, const Task& one) { add_task(digest, one); });
    state_.processes.for_each([&](ProcessId, const Process& one) { add_process(digest, one); });
    add_tables(digest, state_);
    state_.view.add_to(digest);
    for (const auto& [id, file] : state_.mapped_files.files()) digest.add(id, file.source, file.anonymous_size);
    digest.add(state_.next_id, state_.latest_pid, state_.foreground, state_.date_offset, state_.host_name,
               state_.domain_name);
}

u64 Kernel::bytes_apart_from(const Environment& older) const {
    constexpr u64 kNode = 48;  // of a set or a map, beside its value
    const KernelState& old = static_cast<const Kernel&>(older).state_;
    const auto weigh_task = [](const Task& one) {
        return one.signals.all.size() * sizeof(SignalInfo) +
               (one.next_program ? one.next_program->program.elf.bytes->size() : 0);
    };
    const auto weigh_process = [](const Process& one) {
        return one.signals.all.size() * sizeof(SignalInfo) + one.timers.all.size() * (sizeof(Timer) + kNode) +
               (one.tasks.size() + one.children.size()) * kNode;
    };
    const auto weigh_space = [](const AddressSpace& one) {
        return sizeof(Program) + one.program->variables_start - one.program->arguments_start;
    };
    return sizeof(Kernel) + old.view.bytes_not_in(state_.view) + old.tasks.bytes_not_in(state_.tasks, weigh_task) +
           old.processes.bytes_not_in(state_.processes, weigh_process) +
           old.spaces.bytes_not_in(state_.spaces, weigh_space) +
           old.descriptor_tables.bytes_not_in(
               state_.descriptor_tables,
               [](const Descriptors& one) { return one.slots.size() * sizeof(Descriptors::Slot); }) +
           old.action_tables.bytes_not_in(state_.action_tables,
                                          [](const SignalActions& one) { return sizeof(*one.table); }) +
           old.files.bytes_not_in(state_.files, weigh_file) +
           old.objects.bytes_not_in(state_.objects, [](const KernelObject& one) { return one.bytes(); }) +
           old.listeners.bytes_not_in(state_.listeners, [](const auto&, const bool*) { return 0; });
}

}  // namespace targets::linux

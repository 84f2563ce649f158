#include "targets/linux/open_files.hpp"

#include <fmt/core.h>

#include "targets/linux/file_object.hpp"
#include "targets/linux/ipc/posix_queues.hpp"
#include "targets/linux/syscalls/inotify.hpp"
#include "targets/linux/syscalls/locks.hpp"

namespace targets::linux {
namespace {

void close_file(SyscallContext& call, const OpenFile& file) {
    call.view().close(file.handle);
    if (file.kind == OpenFile::Kind::Object && object_of(call, file).close(call, file))
        call.kernel.objects.erase(file.object);
}

void empty_slot(SyscallContext& call, TableId table, Descriptors::Slot& slot) {
    const OpenFileId file = std::exchange(slot, {}).file;
    release_locks_of_table(call, file, table);
    cancel_notification(call, call.kernel.files[file]);
    release_file(call, file);
}

}  // namespace

Error check_room(SyscallContext& call, int count) {
    if (call.kernel.files.size() + count > kMaxOpenFiles) {
        call.notify_once(fmt::format("the guest was refused more than {} open files", kMaxOpenFiles));
        return Error::too_many_files_open_in_system;
    }
    int last = -1;
    while (count-- > 0) last = call.descriptors().lowest_free(last + 1);
    return static_cast<u64>(last) < call.process.limits[Limit::kDescriptors].soft ? kOk : Error::too_many_files_open;
}

Result<int> install(SyscallContext& call, OpenFileId file, bool close_on_exec, int lowest) {
    Descriptors& table = call.descriptors();
    const int descriptor = table.lowest_free(lowest);
    if (static_cast<u64>(descriptor) >= call.process.limits[Limit::kDescriptors].soft)
        return Error::too_many_files_open;
    if (descriptor >= std::ssize(table.slots)) table.slots.resize(descriptor + 1);
    table.slots[descriptor] = {file, close_on_exec};
    ++call.kernel.files[file].uses;
    return descriptor;
}

Result<int> install(SyscallContext& call, OpenFile file) {
    using namespace open_flag;
    if (const Error error = check_room(call, 1); error != kOk) {
        close_file(call, file);
        return error;
    }
    const bool close_on_exec = file.flags & kCloseOnExec;
    file.flags &= ~(kCreate | kExclusive | kNoTerminal | kTruncate | kCloseOnExec);
    return install(call, add_file(call.kernel, std::move(file)), close_on_exec);
}

OpenFileId add_file(KernelState& kernel, OpenFile file) {
    file.uses = 0;
    kernel.files.add(kernel.next_id, std::move(file));
    return kernel.next_id++;
}

// It has a name just long enough to be opened.
Result<OpenFile> make_nameless(SyscallContext& call, std::string name, u32 permissions, const std::string& folder) {
    const std::string path = join(folder, fmt::format("#{}", call.kernel.next_id));
    const Credentials& who = call.task.credentials;
    call.view().act_as(0, 0);
    auto handle = call.view().open(call.host(), path,
                                   {.write = true, .create = true, .exclusive = true, .permissions = permissions});
    if (handle && !handle->host_file)
        call.view().change(call.host(), handle->entry, {.user = who.user.for_files, .group = who.group.for_files});
    if (handle) call.view().remove(call.host(), path, false);
    call.view().act_as(who.user.for_files, who.group.for_files);
    if (!handle) return handle.error();
    if (!name.empty()) handle->entry.path = std::move(name);
    return OpenFile{
        .flags = open_flag::kReadWrite | open_flag::kLargeFile, .handle = std::move(*handle), .is_deleted = true};
}

void release_file(SyscallContext& call, OpenFileId id) {
    OpenFile& file = call.kernel.files[id];
    if (--file.uses != 0) return;
    release_locks_of_file(call, id);
    notify_watchers(call, file, file.can_write() ? kClosedAfterWriting : kClosedAfterReading);
    close_file(call, file);
    call.kernel.files.erase(id);
    call.wake(closing_key(id));
}

void close_descriptor(SyscallContext& call, int descriptor) {
    empty_slot(call, call.task.descriptors, *call.descriptors().slot(descriptor));
}

TableId copy_descriptors(KernelState& kernel, TableId table) {
    const TableId id = kernel.next_id++;
    const Descriptors& copy = kernel.descriptor_tables.add(id, Descriptors{kernel.descriptor_tables[table].slots});
    for (const Descriptors::Slot& slot : copy.slots) {
        if (slot.file != 0) ++kernel.files[slot.file].uses;
    }
    return id;
}

void unshare_descriptors(SyscallContext& call) {
    if (call.descriptors().users == 1) return;
    --call.descriptors().users;
    call.task.descriptors = copy_descriptors(call.kernel, call.task.descriptors);
}

void release_descriptors(SyscallContext& call, TableId table) {
    Descriptors& descriptors = call.kernel.descriptor_tables[table];
    if (--descriptors.users != 0) return;
    for (Descriptors::Slot& slot : descriptors.slots) {
        if (slot.file != 0) empty_slot(call, table, slot);
    }
    call.kernel.descriptor_tables.erase(table);
}

}  // namespace targets::linux

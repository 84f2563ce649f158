#pragma once

#include "targets/linux/syscalls/call.hpp"

// Giving open files descriptors, and letting go of them.
namespace targets::linux {

Error check_room(SyscallContext& call, int count);  // for so many new files, with their descriptors
Result<int> install(SyscallContext& call, OpenFileId file, bool close_on_exec, int lowest = 0);
Result<int> install(SyscallContext& call, OpenFile file);  // which is closed if there is no room
// `flags` are those of open.
inline Result<int> install_object(SyscallContext& call, ObjectId object, u32 flags) {
    return install(call, {.kind = OpenFile::Kind::Object, .flags = flags, .object = object});
}
OpenFileId add_file(KernelState& kernel, OpenFile file);  // with no use yet
// A new file of the private layer that no path leads to, open to read and write. `name` is what /proc shows.
Result<OpenFile> make_nameless(SyscallContext& call, std::string name, u32 permissions,
                               const std::string& folder = "/dev");

void release_file(SyscallContext& call, OpenFileId id);  // one of its uses
void close_descriptor(SyscallContext& call, int descriptor);

TableId copy_descriptors(KernelState& kernel, TableId table);
void unshare_descriptors(SyscallContext& call);
void release_descriptors(SyscallContext& call, TableId table);  // one of its users

}  // namespace targets::linux

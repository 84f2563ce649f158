#pragma once

#include "targets/linux/syscalls/call.hpp"

// flock, and fcntl's locks on ranges.
namespace targets::linux {

enum class LockAction : u8 { Get, Set, Wait };  // in the order of their commands

// A range belongs to the open file if `is_of_file`, and else to the descriptor table. With `is_wide` offsets have 64
// bits.
Outcome control_lock(SyscallContext& call, int descriptor, LockAction action, bool is_of_file, bool is_wide,
                     Address address);

void release_locks_of_table(SyscallContext& call, OpenFileId file,
                            TableId table);  // when it closes any descriptor of a file
void release_locks_of_file(SyscallContext& call, OpenFileId file);

}  // namespace targets::linux

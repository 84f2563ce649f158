#pragma once

#include "targets/linux/syscalls/call.hpp"

namespace targets::linux {

// For F_SETFL. With O_ASYNC the file's owner gets SIGIO whenever input arrives.
Error change_flags(SyscallContext& call, OpenFileId id, u32 flags);

}  // namespace targets::linux

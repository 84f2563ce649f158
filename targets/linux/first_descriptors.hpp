#pragma once

#include "targets/files/standard_streams.hpp"

namespace targets::linux {

struct SyscallContext;

// Gives a process its first descriptors: the streams, and then the redirections.
void install_streams(SyscallContext& call, const files::StandardStreams& streams, const LaunchOptions& options);

}  // namespace targets::linux

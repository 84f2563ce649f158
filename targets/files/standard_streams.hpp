#pragma once

#include <array>

#include "targets/config/launch_options.hpp"
#include "targets/files/stream.hpp"

namespace targets::files {

// The guest's input, output and errors on the host. Null is like /dev/null.
using StandardStreams = std::array<std::shared_ptr<HostStream>, 3>;

StandardStreams open_streams(const LaunchOptions& options);
StandardStreams open_outputs(const LaunchOptions& options);  // with no input
std::shared_ptr<HostStream> closed_stream();

}  // namespace targets::files

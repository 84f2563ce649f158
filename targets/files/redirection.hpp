#pragma once

#include "targets/config/launch_options.hpp"
#include "targets/files/view.hpp"

// What every kind of guest needs to carry out a Redirection.
namespace targets::files {

// Throws a message that spells the redirection as a shell would.
[[noreturn]] void refuse(const Redirection& redirection, std::string_view cause);
[[noreturn]] void refuse(const Redirection& redirection, Error error);

OpenMode mode_of(const Redirection& redirection);
Handle open_redirection(View& view, const std::string& folder, const Redirection& redirection, u32 permissions = 0644,
                        Host host = Host::unrecorded());

}  // namespace targets::files

#pragma once

#include <string>
#include <vector>

#include "targets/files/view.hpp"

namespace targets::files {

struct ViewRequest {
    std::string sysroot;  // or else `libraries` are mounted
    std::vector<Mount> libraries;
    std::vector<Mount> mounts;  // the user's, which win over the defaults
    std::string program;        // a host path; empty for a built-in program
};

struct DefaultView {
    View view;
    std::string program;  // its path in the guest
    std::string folder;   // where the guest starts
};

// What every guest can reach: its libraries, its program, the current folder and an empty /tmp. /proc and /dev are
// empty, for the guest's system to fill.
DefaultView make_default_view(const ViewRequest& request);

}  // namespace targets::files

#pragma once

#include "targets/linux/signals.hpp"

namespace targets::linux {

// What emustub got from its parent, and a guest would have got in its place.
struct Inheritance {
    SignalSet ignored = 0;
    SignalSet blocked = 0;
    u64 file_size_limit = 0;
    u64 hard_file_size_limit = 0;
};
void fields(auto& codec, Inheritance& all) {
    codec(all.ignored, all.blocked, all.file_size_limit, all.hard_file_size_limit);
}

// As things stood at the first call, which comes before this process changes any of them.
const Inheritance& inheritance();

}  // namespace targets::linux

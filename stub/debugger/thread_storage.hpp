#pragma once

#include <optional>

#include "stub/guest.hpp"

namespace stub {

// Where the thread-local variables of the library with this link map begin, or with 0 the program's. Only glibc's
// layout is known.
std::optional<Address> find_thread_storage(Guest& guest, Address link_map);

}  // namespace stub

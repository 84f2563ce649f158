#pragma once

#include <optional>

#include "stub/guest.hpp"

namespace stub {

// Where the thread-local variables of the module with this link map begin. Only glibc's layout is known.
std::optional<Address> find_thread_storage(Guest& guest, Address link_map);

}  // namespace stub

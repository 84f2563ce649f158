#pragma once

#include <type_traits>
#include <vector>

namespace cpu {

// For the small records that translation adds at every instruction. `push_back` would put one together on the stack,
// field by field, and the host's store buffer stalls when that is copied whole.
template <class Record>
[[gnu::always_inline]] inline void append(std::vector<Record>& records, std::type_identity_t<Record> record) {
    records.emplace_back() = record;
}

}  // namespace cpu

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace gdbproto {

using Byte = std::uint8_t;
using Word = std::uint64_t;
using Address = std::uint64_t;
using Bytes = std::vector<Byte>;
using ByteView = std::span<const Byte>;

struct Range {
    Address start = 0;
    Word length = 0;

    bool contains(Address address) const { return address - start < length; }
};

// What an idle target waits for: any of some host descriptors to become ready, or a time to pass.
struct Wait {
    static constexpr int kForever = -1;

    std::vector<int> readable;
    std::vector<int> writable;
    int timeout_ms = kForever;
};

}  // namespace gdbproto

#pragma once

#include "stub/explain/frames/writer.hpp"
#include "stub/report/report.hpp"

// What `monitor writer` and `monitor writes` share.
namespace stub::monitor {

struct Span {
    Address start = 0;
    u64 size = 0;
};
Span span_in(explain::Inspector& inspector, std::span<const std::string> words);  // ADDR [LEN]; throws if they are none

Bytes contents(const targets::Machine& machine, const Span& span);  // as much as is mapped
std::string show_bytes(const targets::Machine& machine, ByteView bytes);

struct Write {
    Tick tick = 0;
    std::string author;
    std::string change;
    std::optional<Bytes> left;  // nothing if it went to a device
    Json json;
};
// The machine stands before a write to these bytes, and is taken past it. With `only_changes`, of more than eight bytes
// only those are told that have changed.
Write replay_write(explain::Inspector& inspector, const Span& span, bool only_changes);

}  // namespace stub::monitor

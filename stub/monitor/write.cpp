#include "stub/monitor/write.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gdbproto/text.hpp"
#include "stub/monitor/command.hpp"
#include "stub/monitor/operands.hpp"
#include "targets/config/numbers.hpp"

namespace stub::monitor {
namespace {

// A device's register need not read as it was written, so only the store tells its value.
std::optional<Bytes> sent_to_device(explain::Inspector& inspector, Address start) {
    const cpu::Memory& memory = inspector.machine.memory();
    const cpu::Region* region = memory.find(start);
    const explain::Effects effects = inspector.decoder.next();
    if (region == nullptr || region->kind != cpu::Region::Kind::Device || effects.stores.empty() ||
        !effects.stores[0].value.number)
        return std::nullopt;
    Bytes bytes(effects.stores[0].size);
    cpu::encode_integer(bytes, memory.byte_order(), *effects.stores[0].value.number);
    return bytes;
}

// Leaves of each the part from the first byte that differs to the last, and gives its offset.
size_t narrow(Bytes& before, Bytes& after) {
    const size_t size = before.rend() - std::mismatch(before.rbegin(), before.rend(), after.rbegin()).first;
    before.resize(size);
    after.resize(size);
    const auto offset = std::ranges::mismatch(before, after).in1 - before.begin();
    before.erase(before.begin(), before.begin() + offset);
    after.erase(after.begin(), after.begin() + offset);
    return offset;
}

}  // namespace

Span span_in(explain::Inspector& inspector, std::span<const std::string> words) {
    constexpr u64 kLongestWatch = u64{1} << 20;
    const Address start = address_in(inspector, words[0]);
    const u64 size = words.size() > 1 ? targets::parse_number(words[1]) : size_at(inspector, start);
    if (size == 0 || size > kLongestWatch)
        throw std::runtime_error(fmt::format("LEN must be from 1 to {}", kLongestWatch));
    return {start, size};
}

Bytes contents(const targets::Machine& machine, const Span& span) {
    Bytes bytes(span.size);
    bytes.resize(machine.memory().peek(span.start, bytes));
    return bytes;
}

std::string show_bytes(const targets::Machine& machine, ByteView bytes) {
    if (bytes.size() <= sizeof(u64))
        return fmt::format("{:#x}", cpu::decode_integer(bytes, machine.traits().byte_order));
    constexpr size_t kShown = 32;
    return gdbproto::to_hex(bytes.first(std::min(bytes.size(), kShown))) + (bytes.size() > kShown ? "..." : "");
}

Write replay_write(explain::Inspector& inspector, const Span& span, bool only_changes) {
    constexpr std::string_view kKinds[] = {"instruction", "syscall", "signal", "hook", "machine"};
    const targets::Machine& machine = inspector.machine;
    const explain::Writer writer = explain::writer_of(inspector, span.start, span.size);
    Write write{writer.tick, writer.describe(inspector)};
    Bytes before = contents(machine, span);
    const targets::ThreadId thread = machine.thread();
    const std::optional<Bytes> sent = sent_to_device(inspector, span.start);
    inspector.subject.replay_tick();
    if (!sent) write.left = contents(machine, span);
    Bytes after = sent ? *sent : *write.left;
    const bool is_narrowed = only_changes && !sent && span.size > sizeof(u64) && before.size() == after.size();
    const size_t offset = is_narrowed ? narrow(before, after) : 0;
    write.change =
        sent ? fmt::format("it sent {} ({}) to the device", show_bytes(machine, after), explain::quoted(after))
        : is_narrowed && after.empty()
            ? "no change"
            : fmt::format("{}from {} to {}", is_narrowed ? fmt::format("at +{} ", offset) : "",
                          show_bytes(machine, before), show_bytes(machine, after));
    write.json = {{"tick", writer.tick},
                  {"thread", thread},
                  {"pc", Request::json_word(writer.pc)},
                  {"kind", kKinds[static_cast<size_t>(writer.kind)]},
                  {"writer", writer.what},
                  {"before", sent ? Json() : Json(gdbproto::to_hex(before))},
                  {"after", gdbproto::to_hex(after)}};
    if (only_changes) write.json["offset"] = offset;
    return write;
}

}  // namespace stub::monitor

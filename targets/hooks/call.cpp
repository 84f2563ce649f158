#include "targets/hooks/call.hpp"

#include <csignal>

namespace targets::hooks {
namespace {

ByteView bytes_of(std::string_view text) { return {reinterpret_cast<const u8*>(text.data()), text.size()}; }
std::span<u8> storage_of(std::string& text) { return {reinterpret_cast<u8*>(text.data()), text.size()}; }

}  // namespace

bool Call::probe(Address start, u64 size, cpu::Access access) {
    if (failed()) return false;
    const cpu::Memory& memory = machine.memory();
    const u64 good = memory.accessible(start, size, access);
    if (good == size) return true;
    const bool is_mapped = memory.find(memory.canonical(start + good)) != nullptr;
    fault_ = cpu::Stop{.kind = cpu::Stop::Kind::Trap,
                       .trap = is_mapped ? cpu::Trap::Protected : cpu::Trap::Unmapped,
                       .access = access,
                       .address = start + good};
    return false;
}

std::string Call::read(Address start, u64 size) {
    std::string bytes(probe(start, size, cpu::kRead) ? size : 0, '\0');
    if (!bytes.empty()) machine.memory().read(start, storage_of(bytes));
    return bytes;
}

// The end is found first, so that watches see only the string itself.
std::string Call::read_units(Address start, unsigned unit, u64 limit) {
    std::array<u8, 128> part{};
    u64 count = 0;
    for (bool ended = false; !ended && count < limit;) {
        const size_t size = machine.memory().peek(start + count * unit, part);
        ended = size < unit;
        for (size_t i = 0; !ended && i + unit <= size && count < limit; i += unit) {
            ended = part[i] == 0 && part[i + unit - 1] == 0;
            count += ended ? 0 : 1;
        }
    }
    std::string bytes = read(start, (count + (count < limit ? 1 : 0)) * unit);
    bytes.resize(std::min(bytes.size(), count * unit));
    return bytes;
}

std::string Call::read_text(Address start, u64 limit) { return read_units(start, 1, limit); }
std::string Call::read_wide(Address start, u64 limit) { return read_units(start, 2, limit); }

u64 Call::load(Address address, unsigned size) {
    return probe(address, size, cpu::kRead) ? *machine.memory().read_integer(address, size) : 0;
}

void Call::write(Address start, std::string_view bytes) {
    if (!bytes.empty() && probe(start, bytes.size(), cpu::kWrite)) machine.memory().write(start, bytes_of(bytes));
}

void Call::store(Address address, unsigned size, u64 value) {
    if (probe(address, size, cpu::kWrite)) machine.memory().write_integer(address, size, value);
}

bool Call::print(int stream, std::string_view bytes) {
    const linux::Stream* out = runtime.streams[stream].get();
    if (failed() || out == nullptr) return !failed();
    for (u64 done = std::exchange(runtime.printed, 0); done < bytes.size();) {
        const auto count = out->write(machine.journal(), bytes_of(bytes.substr(done)));
        if (count.error() == files::Error::resource_unavailable_try_again) {
            runtime.printed = done;
            interrupt({.kind = Event::Kind::Blocked, .wait = {.writable = {out->descriptor()}}});
        }
        if (count.error() == files::Error::broken_pipe) interrupt({.kind = Event::Kind::Killed, .number = SIGPIPE});
        if (!count) return false;
        done += *count;
    }
    return true;
}

void Call::interrupt(Event event) {
    if (!failed()) event_ = std::move(event);
}

void Call::abort(std::string message) {
    interrupt({.kind = Event::Kind::Stopped, .number = SIGABRT, .message = std::move(message)});
}

std::optional<Event> Call::finish(u64 result, u64 popped) {
    cpu::Core& core = machine.core();
    const auto target = abi::return_address(core, convention);
    if (!target) probe(machine.architecture().stack_pointer(core.state()), convention.word_size, cpu::kRead);
    if (fault_) {
        machine.architecture().note_trap(core.state(), *fault_);
        return machine.environment().handle(machine, *fault_);
    }
    if (event_ || !target) return event_;
    abi::write_result(core, convention, {result_type, result});
    abi::leave(core, convention, *target, popped);
    return std::nullopt;
}

}  // namespace targets::hooks

// The system calls of SPIM (1 to 17) and of MARS.
#include "targets/spim/services.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "cpu/mips/state.hpp"
#include "targets/config/text.hpp"
#include "targets/pause.hpp"
#include "targets/time_units.hpp"

namespace targets::spim {
namespace {

using namespace cpu::mips;
using files::Error;

constexpr unsigned kFloatArgument = 12, kFloatResult = 0;
constexpr u64 kLongestLine = 1 << 20;

// After a fault or a wait, whatever follows does nothing, so a call need not check each step.
struct Call {
    Machine& machine;
    Process& process;
    std::string_view name;
    std::optional<Event> event;

    bool is_mars() const { return process.dialect == Dialect::Mars; }
    u32 word(Gpr gpr) const { return static_cast<u32>(registers(machine.state()).gpr[gpr]); }
    i32 integer(Gpr gpr) const { return static_cast<i32>(word(gpr)); }
    u32 float_bits(unsigned fpr) const { return static_cast<u32>(read_fpr(machine.state(), fpr)); }

    void set(Gpr gpr, i64 value) {
        if (!event) registers(machine.state()).gpr[gpr] = static_cast<u32>(value);
    }
    void set_real(float value) {
        if (!event) write_fpr(machine.state(), kFloatResult, std::bit_cast<u32>(value));
    }
    void set_real(double value) {
        if (event) return;
        write_fpr(machine.state(), kFloatResult, static_cast<u32>(std::bit_cast<u64>(value)));
        write_fpr(machine.state(), kFloatResult + 1, std::bit_cast<u64>(value) >> 32);
    }

    void fail(int signal, std::string_view cause) {
        if (event) return;
        event = {Event::Kind::Signal, signal, fmt::format("system call {} ({}): {}", word(kV0), name, cause)};
    }

    bool reaches(Gpr pointer, u64 size, cpu::Access access) {
        const u64 good = machine.memory().accessible(word(pointer), size, access);
        if (good != size) {
            fail(SIGSEGV, fmt::format("${} leads to {:#x}, which cannot be {}", kGprNames[pointer],
                                      word(pointer) + good, access == cpu::kRead ? "read" : "written"));
        }
        return !event;
    }

    std::string text(Gpr pointer) {
        if (auto whole = machine.memory().read_string(word(pointer), UINT32_MAX)) return std::move(*whole);
        reaches(pointer, UINT32_MAX - word(pointer) + u64{1}, cpu::kRead);
        return {};
    }

    void store(Gpr pointer, std::string_view bytes) {
        if (reaches(pointer, bytes.size(), cpu::kWrite)) machine.memory().write(word(pointer), as_bytes(bytes));
    }

    Error write(int descriptor, std::string_view bytes) {
        while (!event && process.written < bytes.size()) {
            const auto count =
                process.descriptors.write(machine.journal(), descriptor, as_bytes(bytes.substr(process.written)));
            if (count.error() == Error::resource_unavailable_try_again) {
                event = {.kind = Event::Kind::Blocked,
                         .wait = {.writable = {process.descriptors.host_descriptor(descriptor)}}};
            } else if (count.error() == Error::broken_pipe) {
                event = files::lost_output(count.error());
            } else if (!count || *count == 0) {
                return count ? Error::no_space_on_device : count.error();
            }
            process.written += *count;
        }
        return files::kOk;
    }

    // The program cannot learn that this failed, so the run ends. A closed stream is a way of asking for no output.
    void print(std::string_view bytes) {
        const Error error = write(1, bytes);
        if (error != files::kOk && error != Error::bad_file_descriptor) event = files::lost_output(error);
    }

    files::Result<std::string> peek(int descriptor, u64 limit, int delimiter) {
        auto bytes = process.descriptors.peek(machine.journal(), descriptor, limit, delimiter);
        if (bytes.error() == Error::resource_unavailable_try_again)
            event = {.kind = Event::Kind::Blocked,
                     .wait = {.readable = {process.descriptors.host_descriptor(descriptor)}}};
        return bytes;
    }
    std::string peek_line(u64 limit) { return *peek(0, limit, '\n'); }
    void take_input(u64 count, int descriptor = 0) {
        if (!event) process.descriptors.skip(descriptor, count);
    }
};

void print_int(Call& call) { call.print(std::to_string(call.integer(kA0))); }
void print_hex(Call& call) { call.print(fmt::format("0x{:08x}", call.word(kA0))); }
void print_binary(Call& call) { call.print(fmt::format("{:032b}", call.word(kA0))); }
void print_unsigned(Call& call) { call.print(std::to_string(call.word(kA0))); }
void print_char(Call& call) { call.print(std::string(1, static_cast<char>(call.word(kA0)))); }
void print_string(Call& call) { call.print(call.text(kA0)); }

void print_float(Call& call) {
    const auto value = std::bit_cast<float>(call.float_bits(kFloatArgument));
    call.print(call.is_mars() ? java_text(value) : fmt::format("{:.8f}", value));
}

void print_double(Call& call) {
    const auto value =
        std::bit_cast<double>(u64{call.float_bits(kFloatArgument + 1)} << 32 | call.float_bits(kFloatArgument));
    call.print(call.is_mars() ? java_text(value) : fmt::format("{:.18g}", value));
}

// SPIM takes what number a line begins with, or 0. MARS insists on a number and nothing else.
template <class Number>
Number read_number(Call& call) {
    constexpr u64 kSpimLine = 255;
    const std::string line = call.peek_line(call.is_mars() ? kLongestLine : kSpimLine);
    Number value{};
    if (call.is_mars()) {
        std::string_view text = trim(line);
        take_prefix(text, "+");
        const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
        if (line.empty()) call.fail(SIGSYS, "the input has ended");
        if (error != std::errc{} || end != text.end()) {
            call.fail(SIGSYS, fmt::format("the input '{}' is not {}", printable(trim(line).substr(0, kSpimLine)),
                                          std::is_integral_v<Number> ? "an integer of 32 bits" : "a number"));
        }
    } else if constexpr (std::is_integral_v<Number>) {
        value = static_cast<Number>(std::strtoll(line.c_str(), nullptr, 10));
    } else {
        value = static_cast<Number>(std::strtod(line.c_str(), nullptr));
    }
    call.take_input(line.size());
    return value;
}

void read_int(Call& call) { call.set(kV0, read_number<i32>(call)); }
void read_float(Call& call) { call.set_real(read_number<float>(call)); }
void read_double(Call& call) { call.set_real(read_number<double>(call)); }

// SPIM leaves what does not fit for the next call, as fgets does. MARS drops it.
void read_string(Call& call) {
    const u64 room = std::max(call.integer(kA1), 1) - 1;
    const std::string line = call.peek_line(call.is_mars() ? kLongestLine : room);
    std::string text = line;
    if (call.is_mars() && !line.empty()) text = (line.substr(0, line.find_first_of("\r\n")) + '\n').substr(0, room);
    if (call.integer(kA1) > 0) call.store(kA0, text + '\0');
    call.take_input(line.size());
}

// MARS's window takes a key without Enter, so there the Enter after a single character goes with it.
void read_char(Call& call) {
    const std::string line = call.peek_line(call.is_mars() ? 3 : 1);
    const bool is_whole_line =
        !call.process.is_within_line && (line.ends_with("\r\n") || line.size() == 2) && line.ends_with('\n');
    if (line.empty() && call.is_mars()) call.fail(SIGSYS, "the input has ended");
    call.take_input(is_whole_line ? line.size() : 1);
    if (!call.event) call.process.is_within_line = !is_whole_line && !line.starts_with('\n');
    call.set(kV0, line.empty() ? '\n' : static_cast<i8>(line[0]));
}

void sbrk(Call& call) {
    constexpr Address kHeapLimit = kDataSegment + (256 << 20);
    const Address start = call.process.heap_end;
    const Address end = start + cpu::align_up(u64{call.word(kA0)}, 4);
    if (call.integer(kA0) < 0) return call.fail(SIGSYS, "the heap cannot shrink");
    cpu::Memory& memory = call.machine.memory();
    const Address mapped = start + memory.accessible(start, end - start, cpu::kWrite);
    const cpu::Region more{mapped, cpu::align_up(end, kSegmentSize), cpu::kRead | cpu::kWrite, "[heap]"};
    if (end > kHeapLimit || (mapped < end && !(memory.is_free(more.start, more.size()) && memory.map(more))))
        return call.fail(SIGSYS, fmt::format("the heap has no room for {} more bytes", call.word(kA0)));
    call.process.heap_end = end;
    call.set(kV0, static_cast<i64>(start));
}

void exit(Call& call) { call.event = {Event::Kind::Exited}; }
void exit2(Call& call) { call.event = {Event::Kind::Exited, static_cast<u8>(call.word(kA0))}; }

// SPIM hands the flags to Linux. MARS has only 0, and 1 and 9, with which it makes the file.
void open(Call& call) {
    constexpr u32 kAccess = 3, kCreate = 0x40, kExclusive = 0x80, kTruncate = 0x200, kAppend = 0x400;
    constexpr u32 kMarsWrite = 1, kMarsAppend = 9;
    u32 flags = call.word(kA1);
    const u32 permissions = flags & kCreate ? call.word(kA2) & 0777 : 0644;
    if (flags == kMarsWrite || flags == kMarsAppend) flags = 1 | kCreate | (flags == kMarsWrite ? kTruncate : kAppend);
    const files::OpenMode mode{.read = (flags & kAccess) != 1,
                               .write = (flags & kAccess) != 0,
                               .create = (flags & kCreate) != 0,
                               .exclusive = (flags & kExclusive) != 0,
                               .truncate = (flags & kTruncate) != 0,
                               .permissions = permissions};
    const std::string name = call.text(kA0);
    if (call.event) return;
    const auto descriptor = call.process.descriptors.open(call.machine.journal(), name, mode, (flags & kAppend) != 0);
    if (descriptor.error() == files::kStillCopying) call.event = pause_event();
    call.set(kV0, descriptor ? *descriptor : -1);
}

void read(Call& call) {
    if (call.integer(kA2) < 0) return call.set(kV0, -1);
    const u64 room = call.machine.memory().accessible(call.word(kA1), call.word(kA2), cpu::kWrite);
    const auto bytes = call.peek(call.integer(kA0), std::min<u64>(call.word(kA2), room + 1), Descriptors::kNoDelimiter);
    call.store(kA1, *bytes);
    call.take_input(bytes->size(), call.integer(kA0));
    call.set(kV0, bytes ? std::ssize(*bytes) : -1);
}

void write(Call& call) {
    if (call.integer(kA2) < 0) return call.set(kV0, -1);
    Bytes bytes(call.reaches(kA1, call.word(kA2), cpu::kRead) ? call.word(kA2) : 0);
    call.machine.memory().read(call.word(kA1), bytes);
    const Error error = call.write(call.integer(kA0), {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    call.set(kV0, error == files::kOk ? std::ssize(bytes) : -1);
}

// MARS gives no result, and keeps the console open.
void close(Call& call) {
    if (!call.is_mars()) return call.set(kV0, call.process.descriptors.close(call.integer(kA0)) ? 0 : -1);
    if (call.integer(kA0) > 2) call.process.descriptors.close(call.integer(kA0));
}

void time(Call& call) {
    const i64 milliseconds = call.machine.journal().time(CLOCK_REALTIME) / kMillisecond;
    call.set(kA0, milliseconds);
    call.set(kA1, milliseconds >> 32);
}

void sleep(Call& call) {
    const HostTime now = call.machine.journal().time(CLOCK_MONOTONIC);
    const HostTime wake = call.process.wake_time.value_or(now + call.integer(kA0) * kMillisecond);
    if (now >= wake) return;
    call.process.wake_time = wake;
    call.event = {.kind = Event::Kind::Blocked, .wait = {.deadline = wake}};
}

void set_seed(Call& call) {
    call.process.generators.insert_or_assign(call.integer(kA0), JavaRandom(call.integer(kA1)));
}

JavaRandom& generator(Call& call) {
    auto& generators = call.process.generators;
    if (const auto found = generators.find(call.integer(kA0)); found != generators.end()) return found->second;
    const u64 seed = cpu::decode_integer(call.machine.journal().random(sizeof(u64)), ByteOrder::Little);
    return generators.emplace(call.integer(kA0), static_cast<i64>(seed)).first->second;
}

void random_int(Call& call) { call.set(kA0, generator(call).next_int()); }
void random_float(Call& call) { call.set_real(generator(call).next_float()); }
void random_double(Call& call) { call.set_real(generator(call).next_double()); }

void random_int_range(Call& call) {
    if (call.integer(kA1) <= 0) return call.fail(SIGSYS, "the bound in $a1 must be positive");
    call.set(kA0, generator(call).next_int(call.integer(kA1)));
}

void midi(Call& call) { call.fail(SIGSYS, "emustub has no sound"); }
void dialog(Call& call) { call.fail(SIGSYS, "emustub has no windows; print and read with calls 1 to 12"); }
void unknown(Call& call) { call.fail(SIGSYS, "neither SPIM nor MARS has this number; is $v0 set?"); }

struct Service {
    u32 number;
    Signature signature;
    void (*serve)(Call&);
    u32 count = 1;  // of numbers
};
constexpr Service kServices[] = {
    {1, {"print_int", "d"}, print_int},
    {2, {"print_float", "f"}, print_float},
    {3, {"print_double", "g"}, print_double},
    {4, {"print_string", "s"}, print_string},
    {5, {"read_int", "", true}, read_int},
    {6, {"read_float"}, read_float},
    {7, {"read_double"}, read_double},
    {8, {"read_string", "pd"}, read_string},
    {9, {"sbrk", "d", true}, sbrk},
    {10, {"exit"}, exit},
    {11, {"print_char", "c"}, print_char},
    {12, {"read_char", "", true}, read_char},
    {13, {"open", "sx", true}, open},
    {14, {"read", "dpd", true}, read},
    {15, {"write", "dpd", true}, write},
    {16, {"close", "d"}, close},
    {17, {"exit2", "d"}, exit2},
    {30, {"time"}, time},
    {31, {"midi_out"}, midi},
    {32, {"sleep", "d"}, sleep},
    {33, {"midi_out_sync"}, midi},
    {34, {"print_hex", "x"}, print_hex},
    {35, {"print_binary", "x"}, print_binary},
    {36, {"print_unsigned", "u"}, print_unsigned},
    {40, {"set_seed", "dd"}, set_seed},
    {41, {"random_int", "d"}, random_int},
    {42, {"random_int_range", "dd"}, random_int_range},
    {43, {"random_float", "d"}, random_float},
    {44, {"random_double", "d"}, random_double},
    {50, {"dialog"}, dialog, 10},
};
constexpr Service kUnknown{0, {"unknown"}, unknown};

const Service& service_for(u32 number) {
    const auto* found = std::ranges::find_if(
        kServices, [&](const Service& service) { return number - service.number < service.count; });
    return found == std::end(kServices) ? kUnknown : *found;
}

}  // namespace

Signature signature_of(u32 number) { return service_for(number).signature; }

std::optional<Event> serve_call(Machine& machine, Process& process) {
    Call call{machine, process};
    const Service& service = service_for(call.word(kV0));
    call.name = service.signature.name;
    const std::string logged =
        !process.logs_calls ? ""
                            : fmt::format("{} with $a0 = {:#x}, $a1 = {:#x}, $a2 = {:#x}", service.signature.name,
                                          call.word(kA0), call.word(kA1), call.word(kA2));
    service.serve(call);
    if (call.event && call.event->kind == Event::Kind::Blocked) return call.event;
    process.written = 0;
    process.wake_time.reset();
    if (!logged.empty()) machine.notify(fmt::format("{} leaves $v0 = {}", logged, call.integer(kV0)));
    return call.event;
}

}  // namespace targets::spim

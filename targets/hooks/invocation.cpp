#include "targets/hooks/invocation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace targets::hooks {
namespace {

using Form = ResultType::Form;

// Clear of all that a Linux program maps by itself, so that its own addresses stay as they are in a plain run.
constexpr Address kLowestPlace = 0x2000'0000;
constexpr Address kHighestPlace = 0x3800'0000;
constexpr u64 kAlignment = 16;
constexpr u64 kRedZone = 128;
constexpr size_t kLongestText = 1 << 20;

// Zeros follow each, which end a string of any width.
u64 room_for(const Argument& argument) {
    return argument.kind == Argument::Kind::Plain ? 0 : cpu::align_up(argument.bytes.size() + 4, kAlignment);
}

// The return address lies at its start, with the buffers after it.
Address map_room(cpu::Memory& memory, const std::vector<Argument>& arguments) {
    u64 size = kAlignment;
    for (const Argument& argument : arguments) size += room_for(argument);
    return map_for_calls(memory, size, cpu::kRead | cpu::kWrite | cpu::kExecute, "[call]");
}

std::optional<std::string> peek_text(const cpu::Memory& memory, Address start) {
    std::string text(kLongestText, '\0');
    if (memory.peek(start, {reinterpret_cast<u8*>(text.data()), text.size()}) == 0) return std::nullopt;
    return text.substr(0, text.find('\0'));
}

CallResult interpret(const cpu::Memory& memory, const ResultType& type, u64 bits) {
    if (type.form == Form::Nothing) return {.returned = "void"};
    if (type.type == abi::Type::Float) {
        const auto value = std::bit_cast<float>(static_cast<u32>(bits));
        return {.value = double{value}, .returned = fmt::format("{}", value)};
    }
    if (type.type == abi::Type::Double) {
        return {.value = std::bit_cast<double>(bits), .returned = fmt::format("{}", std::bit_cast<double>(bits))};
    }
    if (type.form == Form::Text) {
        const auto text = peek_text(memory, bits);
        if (text) return {.value = *text, .returned = fmt::format("{} ({:#x})", quoted(*text), bits)};
        return {.returned = bits == 0 ? "NULL" : fmt::format("{:#x}, which is not mapped", bits)};
    }
    if (type.bits != 0) bits &= cpu::low_bits(type.bits);
    if (type.form == Form::Unsigned) return {.value = bits, .returned = fmt::format("{0} ({0:#x})", bits)};
    const i64 value = cpu::sign_extend(bits, type.bits);
    return {.value = value, .returned = fmt::format("{} ({:#x})", value, bits)};
}

// In hexadecimal, and as a string too if it holds one.
std::string show_buffer(const Bytes& bytes) {
    const auto end = std::find_if(bytes.rbegin(), bytes.rend(), [](u8 byte) { return byte != 0; }).base();
    const auto is_text = [](u8 c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\r' || c == '\t'; };
    const std::string hex = fmt::format("{:02x}", fmt::join(bytes, ""));
    const bool has_text = end != bytes.begin() && std::all_of(bytes.begin(), end, is_text);
    return has_text ? hex + ' ' + quoted(std::string(bytes.begin(), end)) : hex;
}

// A narrow result is widened as C would.
abi::Scalar as_argument(const ResultType& type, u64 bits, const cpu::Memory& memory) {
    if (type.type != abi::Type::Word || type.bits == 0) return {type.type, bits};
    bits = type.form == Form::Signed ? cpu::sign_extend(bits, type.bits) : bits & cpu::low_bits(type.bits);
    return {type.type, bits & cpu::low_bits(memory.address_bits()), true};
}

// Firmware that has been running has set $gp itself, and may have moved since it was linked.
void set_global_pointer(Machine& machine, const abi::Convention& convention, Address value) {
    const size_t index = *machine.architecture().find_register(convention.global_pointer);
    if (machine.inspection().is_linux() || machine.architecture().read_integer(machine.state(), index) == 0)
        abi::write_word(machine.core(), index, value);
}

}  // namespace

Address map_for_calls(cpu::Memory& memory, u64 size, cpu::Access access, const std::string& name) {
    size = cpu::align_up(size, cpu::kPageSize);
    const auto start = memory.find_free_up(size, kLowestPlace, kHighestPlace, cpu::kGranuleSize);
    if (!start || !memory.map({*start, *start + size, access, name})) {
        throw std::runtime_error(fmt::format("the arguments need {} bytes, and there is no such room in {:#x}-{:#x}",
                                             size, kLowestPlace, kHighestPlace));
    }
    return *start;
}

Bytes Invocation::Buffer::read(const cpu::Memory& memory) const {
    Bytes bytes(size);
    memory.peek(start, bytes);
    return bytes;
}

std::string Invocation::Buffer::describe(const cpu::Memory& memory) const {
    const Bytes bytes = read(memory);
    const std::string shown =
        referent ? interpret(memory, {.type = *referent}, cpu::decode_integer(bytes, memory.byte_order())).returned
                 : show_buffer(bytes);
    return fmt::format("{} at {:#x}: {}\n", name.empty() ? fmt::format("argument {}", position) : name, start, shown);
}

Invocation::Invocation(Machine& machine, const abi::Convention& convention, Address function,
                       const std::vector<Argument>& arguments, ResultType type)
    : convention_(&convention),
      function_(function),
      type_(type),
      return_address_(map_room(machine.memory(), arguments)) {
    using enum Argument::Kind;
    Address next = return_address_ + kAlignment;
    for (const Argument& argument : arguments) {
        values_.push_back(argument.kind == Plain ? argument : Argument{.value = {abi::Type::Word, next}});
        const bool is_output = argument.kind == Output || argument.kind == Reference;
        if (is_output || !argument.name.empty()) {
            buffers_.push_back({argument.name, values_.size(), next, argument.bytes.size(),
                                argument.kind == Reference ? std::optional(argument.value.type) : std::nullopt,
                                is_output});
        }
        if (!argument.bytes.empty()) machine.memory().poke(next, argument.bytes);
        if (argument.is_input_size && argument.kind == Reference) size_places_.push_back(next);
        next += room_for(argument);
    }
}

bool Invocation::enter(Machine& machine, Address stack_pointer, std::span<const CallResult> earlier,
                       u64 input_size) const {
    std::vector<abi::Scalar> values;
    values.reserve(values_.size());
    for (const Argument& one : values_) {
        values.push_back(one.result_of == 0 ? one.value : earlier[one.result_of - 1].scalar);
        if (one.is_input_size) values.back().bits = input_size;
    }
    for (const Address place : size_places_)
        machine.memory().write_integer(place, machine.traits().word_size(), input_size);
    if (global_pointer) set_global_pointer(machine, *convention_, *global_pointer);
    return abi::enter(machine.core(), *convention_, function_, values, return_address_, stack_pointer - kRedZone);
}

CallResult Invocation::result(const Machine& machine) const {
    const cpu::Memory& memory = machine.memory();
    const u64 bits = abi::read_result(machine.core(), *convention_, type_.type);
    CallResult result = interpret(memory, type_, bits);
    result.scalar = as_argument(type_, bits, memory);
    result.text = fmt::format("= {}\n", result.returned);
    for (const Buffer& buffer : buffers_) {
        if (buffer.is_output) result.buffers.push_back(buffer.read(memory));
        if (buffer.name.empty()) result.text += buffer.describe(memory);
    }
    return result;
}

}  // namespace targets::hooks

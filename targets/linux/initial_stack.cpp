#include "targets/linux/initial_stack.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <stdexcept>

namespace targets::linux {
namespace {

constexpr u64 kAlignment = 16;
constexpr u64 kSeedSize = 16;

class StackWriter {
public:
    StackWriter(cpu::Memory& memory, Address top) : memory_(memory), top_(top), pointer_(top) {}

    Address push(ByteView bytes, u64 alignment = 1) {
        pointer_ = cpu::align_down(pointer_ - bytes.size(), alignment);
        if (top_ - pointer_ > kMaxStackContents) {
            throw std::runtime_error(
                fmt::format("the guest's arguments and environment exceed {} MiB", kMaxStackContents >> 20));
        }
        if (!bytes.empty()) memory_.poke(pointer_, bytes);
        return pointer_;
    }

    Address push_string(std::string_view text) { return push(as_bytes(std::string(text) + '\0')); }

    // The first string ends up lowest.
    std::vector<Address> push_strings(const std::vector<std::string>& strings) {
        std::vector<Address> addresses(strings.size());
        for (size_t i = strings.size(); i-- > 0;) addresses[i] = push_string(strings[i]);
        return addresses;
    }

private:
    cpu::Memory& memory_;
    Address top_;
    Address pointer_;
};

}  // namespace

void build_stack(Machine& machine, Program& program, const Executable& contents,
                 const std::vector<std::pair<u64, u64>>& entries) {
    cpu::Memory& memory = machine.memory();
    const Platform& platform = program.platform();
    const unsigned word = platform.abi.word_size;
    StackWriter stack(memory, platform.stack_top - platform.kernel_word_size);
    const Address file_name = stack.push_string(contents.file_name);
    const std::vector<Address> variables = stack.push_strings(contents.variables);
    program.variables_end = file_name;
    program.variables_start = stack.push({});
    const std::vector<Address> arguments = stack.push_strings(contents.arguments);
    program.arguments_start = stack.push({});
    stack.push({}, kAlignment);
    const Address cpu_name = platform.names_platform ? stack.push_string(platform.machine) : 0;
    const Bytes seed = machine.journal().random(kSeedSize);

    Record auxv(memory.byte_order(), word);
    for (const auto& [type, value] : entries) auxv.add_word(type).add_word(value);
    auxv.add_word(AT_RANDOM).add_word(stack.push(seed)).add_word(AT_EXECFN).add_word(file_name);
    if (cpu_name != 0) auxv.add_word(AT_PLATFORM).add_word(cpu_name);
    auxv.add_word(AT_NULL).add_word(0);

    Record table(memory.byte_order(), word);
    table.add_word(arguments.size());
    for (const auto* pointers : {&arguments, &variables}) {
        for (const Address pointer : *pointers) table.add_word(pointer);
        table.add_word(0);
    }
    program.stack_start = stack.push(table.add_bytes(auxv.view()).view(), kAlignment);
    program.auxv.assign(auxv.view().begin(), auxv.view().end());
}

}  // namespace targets::linux

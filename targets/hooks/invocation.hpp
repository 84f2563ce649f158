#pragma once

#include <variant>

#include "targets/hooks/syntax.hpp"
#include "targets/machine.hpp"

namespace targets::hooks {

// What a function gave back.
struct CallResult {
    using Value = std::variant<std::monostate, u64, i64, double, std::string>;

    Value value;
    abi::Scalar scalar;          // as a later call is passed it
    std::vector<Bytes> buffers;  // of the `out` and `ref` arguments
    std::string returned;        // the value, as text
    std::string text;            // all of it but the named buffers, in lines
};

// Maps RAM for calls, clear of what a program maps by itself. Throws if there is no room.
Address map_for_calls(cpu::Memory& memory, u64 size, cpu::Access access, const std::string& name);

// A call that emustub makes of one of the guest's functions.
class Invocation {
public:
    struct Buffer {
        std::string name;
        size_t position;
        Address start;
        u64 size;
        std::optional<abi::Type> referent;
        bool is_output;

        Bytes read(const cpu::Memory& memory) const;
        std::string describe(const cpu::Memory& memory) const;  // as a line
    };

    // Lays out the arguments' buffers, and throws if there is no room for them.
    Invocation(Machine& machine, const abi::Convention& convention, Address function,
               const std::vector<Argument>& arguments, ResultType type = {});

    // Puts the machine at the function's first instruction. False if there is no RAM below the stack pointer.
    bool enter(Machine& machine, Address stack_pointer, std::span<const CallResult> earlier, u64 input_size) const;
    CallResult result(const Machine& machine) const;

    Address function() const { return function_; }
    Address return_address() const { return return_address_; }
    const ResultType& result_type() const { return type_; }
    const std::vector<Buffer>& buffers() const { return buffers_; }  // those that are output, or have names

    std::optional<Address> global_pointer;
    bool takes_input = false;

private:
    const abi::Convention* convention_;
    Address function_;
    ResultType type_;
    Address return_address_;
    std::vector<Argument> values_;  // all plain
    std::vector<Buffer> buffers_;
    std::vector<Address> size_places_;  // of `ref(size)`
};

}  // namespace targets::hooks

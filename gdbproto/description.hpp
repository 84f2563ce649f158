#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gdbproto/types.hpp"

namespace gdbproto {

struct Register {
    std::string name;
    unsigned size = 0;  // in bytes
    std::string type;   // one of GDB's predefined types, or one that the feature defines
    std::string feature;
    std::string group;
    std::string alias;       // lldb's second name for it
    bool expedited = false;  // sent with every stop, which saves the client a round trip
};

struct Feature {
    std::string name;
    std::string types;  // XML
};

// The facts about a CPU that clients ask for (GDB manual, "Target Descriptions").
struct Description {
    std::string architecture;
    std::string osabi;
    std::string triple;  // for lldb, which takes it from its own copy of the program when this is empty
    unsigned pointer_size = 4;
    Address isa_bit = 0;  // of a pc, which a breakpoint's address may have or lack
    bool big_endian = false;
    bool watch_stops_before_access = false;
    std::vector<Feature> features;
    std::vector<Register> registers;     // by number, which is also their order in `g`
    unsigned optional_registers = 0;     // the last of those, which no gdb has in its built-in layout
    unsigned unavailable_registers = 0;  // pointer-sized, numbered after these, that a gdb built without XML asks for

    std::string xml() const;

    // gdb sign-extends the addresses of some 32-bit CPUs. Gives the plain form, if there is one.
    std::optional<Address> address(Word sent) const;
    // The same for a range, which must not wrap.
    std::optional<Range> range(Range sent) const;
    Word decode(ByteView bytes) const;
    void encode(std::span<Byte> bytes, Word value) const;
};

}  // namespace gdbproto

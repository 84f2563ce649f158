#pragma once

#include "gdbproto/triggers.hpp"
#include "targets/machine.hpp"

namespace stub {

// The values of the pc at which a point applies: for either encoding, whatever size the client gave it, and wherever
// its code runs.
inline std::vector<Address> places_of(Address address, const targets::Machine& machine) {
    std::vector<Address> places = machine.inspection().aliases_of(address);
    places.push_back(address);
    for (size_t i = 0, count = places.size(); i < count; ++i) {
        if (const Address other = places[i] | machine.traits().isa_bit; other != places[i]) places.push_back(other);
    }
    return places;
}

// The address under which a client has set a breakpoint for this pc, if it has. It may have left the ISA bit out, or
// have given another address of the same code.
inline std::optional<Address> breakpoint_address(const gdbproto::Points& points, const targets::Machine& machine,
                                                 Address pc) {
    const auto find = [&](Address place) -> std::optional<Address> {
        for (const Address address : {place, machine.traits().code_address(place)}) {
            const auto first = points.breakpoints.lower_bound({address});
            if (first != points.breakpoints.end() && first->first.address == address) return address;
        }
        return std::nullopt;
    };
    if (const auto address = find(pc)) return address;
    for (const Address alias : machine.inspection().aliases_of(pc)) {
        if (const auto address = find(alias)) return address;
    }
    return std::nullopt;
}

inline std::optional<gdbproto::BreakpointKind> breakpoint_hit(const gdbproto::Points& points,
                                                              const targets::Machine& machine, Address pc,
                                                              gdbproto::Target& target) {
    const std::optional<Address> address = breakpoint_address(points, machine, pc);
    return address ? points.breakpoint_hit(*address, target) : std::nullopt;
}

}  // namespace stub

#pragma once

#include "stub/stack/inspector.hpp"

namespace stub::trace {

// Tells the program's own code from its libraries', also where they are linked into one file.
class OwnCode {
public:
    // With `is_all`, libraries count as the program's own.
    OwnCode(stack::Inspector& inspector, bool is_all);

    bool holds(Address pc);
    bool is_called_by(Address entry);  // false for a stub that leads to a library
    const std::vector<Address>& functions() const { return functions_; }
    Address program_entry() const { return entry_; }

private:
    stack::Inspector& inspector_;
    bool is_all_;
    targets::Module program_;
    Address entry_;
    std::vector<std::pair<Address, Address>> ranges_;  // empty unless the C library is linked in
    std::vector<Address> functions_;
    std::unordered_map<Address, bool> known_;
};

}  // namespace stub::trace

#pragma once

#include "stub/stack/arguments.hpp"

namespace stub::stack {

// How a function is called, as told from its latest call.
struct Study {
    Behaviour behaviour;
    std::vector<Fit> fits;
    std::optional<Tick> called_at;  // if history holds a call
    bool has_returned = false;
    bool is_from_code = false;  // in part, since no whole call was watched
    std::vector<Value> arguments;
    std::optional<Value> result;
    std::vector<std::string> problems;
};

// Of the call with this first stack pointer, if one is given. It leaves the machine where it is.
Study study_function(Inspector& inspector, Address entry, std::optional<Address> base,
                     const Timeline::Patience& patience);

}  // namespace stub::stack

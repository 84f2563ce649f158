#pragma once

#include "gdbproto/transport/stream.hpp"

namespace gdbproto {

// Legal but awkward behaviour, for testing clients.
struct Quirks {
    bool split = false;        // replies arrive in pieces
    bool retransmit = false;   // acknowledgements stay on, and sound packets are asked for again
    bool short_reads = false;  // of memory, objects and files
    bool run_lengths = false;  // runs are cut at odd places
    unsigned seed = 1;

    // Takes names with commas between them, `all` and `seed=N`. Throws.
    void add(std::string_view list);
    bool any() const { return split || retransmit || short_reads || run_lengths; }
};

// A stream through which a well-behaved stub shows those quirks. It must not outlive `client`.
std::unique_ptr<Stream> with_quirks(Stream& client, const Quirks& quirks);

}  // namespace gdbproto

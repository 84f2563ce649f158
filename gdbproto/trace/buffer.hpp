#pragma once

#include <deque>
#include <optional>

#include "gdbproto/description.hpp"

namespace gdbproto {

// Where the target was in its history.
struct Moment {
    Word tick = 0;
    Word thread = 0;
};

// One hit of a tracepoint, or one step after it.
struct TraceFrame {
    Word tracepoint = 0;
    Address pc = 0;
    std::optional<Moment> moment;  // none once it belongs to a future that was discarded
    Bytes blocks;                  // what was collected, as in a file (GDB manual, "Trace File Format")
    std::vector<Word> variables;   // all of them, in the run's order, after the actions
    std::vector<Address> cuts;     // the byte after each string that was longer than its action allowed

    void add_memory(const Description& description, Address address, ByteView bytes);
    void add_variable(const Description& description, Word number, Word value);
    std::span<Byte> add_registers(size_t size);  // to be filled in

    size_t cost() const { return sizeof(TraceFrame) + blocks.size() + (variables.size() + cuts.size()) * sizeof(Word); }
};

// A frame's blocks, taken apart.
struct Collected {
    struct Memory {
        Address address = 0;  // as the client would write it
        ByteView bytes;
    };

    Collected(const TraceFrame& frame, const Description& description, size_t register_size);

    ByteView registers;  // as in `g`, or empty
    std::vector<Memory> memory;
    std::vector<std::pair<Word, Word>> variables;  // numbers and values
};

class TraceBuffer {
public:
    static constexpr Word kDefaultCapacity = Word{64} << 20, kMaxCapacity = Word{1} << 30;

    // False if there is no room. A circular buffer makes room by dropping its oldest frames.
    bool add(TraceFrame frame);
    void clear();
    void forget_moments_from(Word tick);

    size_t size() const { return entries_.size(); }
    const TraceFrame& operator[](size_t number) const { return entries_[number].frame; }
    Word created() const { return created_; }
    Word free() const { return capacity - std::min(capacity, used_); }
    // A part of all the frames, as a file has them.
    Bytes read(const Description& description, Range part) const;

    Word capacity = kDefaultCapacity;
    bool is_circular = false;

private:
    struct Entry {
        Word offset = 0;  // in the file, counting the frames that were dropped
        TraceFrame frame;
    };

    std::deque<Entry> entries_;
    Word end_ = 0;
    Word used_ = 0;
    Word created_ = 0;
};

}  // namespace gdbproto

#pragma once

#include "stub/explain/frames/frames.hpp"

namespace stub::explain {

// The tick that the machine stands before, as the author of a write.
struct Writer {
    enum class Kind : u8 { Instruction, Syscall, Signal, Hook, Machine };  // the last is a board's CPU or BIOS

    Tick tick = 0;
    Address pc = 0;
    Kind kind{};
    std::string what;  // the instruction's text, or the call with its arguments

    std::string thread;  // its title, if it is one of many

    std::string describe(Inspector& inspector) const;
};

// Stops for writes to some bytes of the selected thread's memory, whichever thread makes them. It must not outlive its
// inspector.
struct WriteWatch {
    targets::Observer observer;
    Tick since = 0;  // before which there was no such memory
    // Of the bytes, as the thread that is then selected sees them. Nothing once an exec has replaced them.
    std::function<std::optional<Address>()> address;
};
WriteWatch watch_writes(Inspector& inspector, Address start, u64 size);

// Goes back to just before the last write to these bytes of the selected thread's memory, whichever thread made it, and
// selects that. Gives their address as the writer sees them. If it finds none, it leaves the machine anywhere.
std::optional<Address> go_to_last_write(Inspector& inspector, Address start, u64 size, Tick floor,
                                        const Timeline::ProgressCallback& on_progress = {});
Writer writer_of(Inspector& inspector, Address start, u64 size);  // there, with an inspector for that program

}  // namespace stub::explain

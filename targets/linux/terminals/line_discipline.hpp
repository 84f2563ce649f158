#pragma once

#include <deque>

#include "targets/files/stream.hpp"

namespace cpu {
class Digest;
}

namespace targets::linux {

// termios, in the generic numbering.
namespace tty {
enum Word : u8 { kInput, kOutput, kControl, kLocal };
// clang-format off
enum Character : u8 {
    kInterrupt, kQuit, kErase, kKill, kEnd, kTime, kLeast, kStart = 8, kStop, kSuspend, kEndOfLine, kReprint,
    kEraseWord = 14, kLiteral, kEndOfLine2,
};
// clang-format on
constexpr u32 kStrip = 0x20, kNewlineToReturn = 0x40, kIgnoreReturn = 0x80, kReturnToNewline = 0x100,
              kFlowControl = 0x400, kUtf8 = 0x4000;
constexpr u32 kProcessOutput = 0x1, kAddReturn = 0x4, kOutputReturnToNewline = 0x8;
constexpr u32 kSignals = 0x1, kCanonical = 0x2, kEcho = 0x8, kEchoErase = 0x10, kEchoKill = 0x20, kEchoNewline = 0x40,
              kNoFlush = 0x80, kStopWriters = 0x100, kEchoControl = 0x200, kEraseOnKill = 0x800, kExtended = 0x8000;
}  // namespace tty

// What lies between a terminal's two ends: line editing and echo one way, and newlines the other.
class LineDiscipline {
public:
    static constexpr size_t kInputCapacity = 4095, kOutputCapacity = 64 << 10;

    LineDiscipline();

    const files::TerminalMode& mode() const { return mode_; }
    void set_mode(const files::TerminalMode& mode);
    bool has(tty::Word word, u32 flag) const { return mode_.flags[word] & flag; }

    // From the keyboard to the program. `type` gives the signal that the byte stands for, or 0.
    bool takes_input() const {
        return available() + ready_.size() + line_.size() < kInputCapacity || (ready_.empty() && is_canonical());
    }
    int type(u8 byte);
    bool has_input() const { return !ready_.empty(); }
    size_t available() const;
    Bytes read(u64 count);  // at most one line
    void drop_input();

    // From the program to the screen.
    bool takes_output() const { return !is_stopped && output.size() < kOutputCapacity; }
    void write(u8 byte);

    void add_to(cpu::Digest& digest) const;

    Bytes output;
    bool is_stopped = false;

private:
    bool is_canonical() const { return has(tty::kLocal, tty::kCanonical); }
    bool is(u8 byte, tty::Character which) const { return byte != 0 && byte == mode_.characters[which]; }
    void echo(u8 byte);
    void erase_one();
    bool edit(u8 byte);
    void add(u8 byte);

    files::TerminalMode mode_;
    std::deque<Bytes> ready_;  // lines, of which an empty one is an end of file; or else one run of bytes
    Bytes line_;
    bool is_literal_ = false;
};

}  // namespace targets::linux

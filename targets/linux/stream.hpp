#pragma once

#include <memory>
#include <optional>

#include "targets/event.hpp"
#include "targets/files/descriptor.hpp"
#include "targets/files/host.hpp"

namespace targets::linux {

// poll's bits.
constexpr u32 kReadable = 0x1, kWritable = 0x4, kFailed = 0x8, kHungUp = 0x10, kNotOpen = 0x20;

// In the generic layout.
struct TerminalMode {
    std::array<u32, 4> flags{};  // input, output, control, local
    std::array<u8, 19> characters{};
};

// The guest's standard input, output or error on the host. It belongs to the outside world: all copies of a process
// share it, and reach it through the journal. Nothing here blocks; what would gives resource_unavailable_try_again.
class Stream {
public:
    explicit Stream(int descriptor);
    explicit Stream(files::Descriptor owned);
    ~Stream();  // undoes set_mode

    int descriptor() const { return descriptor_; }
    bool is_file() const { return type_ == files::FileType::Regular; }
    bool is_terminal() const { return is_terminal_; }
    u64 first_offset() const { return first_offset_; }

    // A file is read at the guest's own offset, so that going back in history unreads it.
    files::Result<Bytes> read(Journal& journal, u64 offset, u64 count) const;
    files::Result<u64> write(Journal& journal, ByteView bytes) const;
    files::Result<u64> seek_output(Journal& journal, i64 offset, int whence) const;
    u32 ready(Journal& journal, u32 events) const;
    u64 available(Journal& journal) const;

    files::Result<TerminalMode> mode(Journal& journal) const;
    files::Error set_mode(Journal& journal, const TerminalMode& mode, bool drop_input);
    std::array<u16, 4> window_size(Journal& journal) const;

private:
    i64 write_now(ByteView bytes) const;

    files::Descriptor owned_;
    int descriptor_;
    files::FileType type_ = files::FileType::Pipe;
    bool is_terminal_;
    u64 first_offset_ = 0;
    std::optional<TerminalMode> original_mode_;
};

}  // namespace targets::linux

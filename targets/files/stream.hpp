#pragma once

#include <array>
#include <memory>
#include <optional>

#include "targets/event.hpp"
#include "targets/files/descriptor.hpp"
#include "targets/files/host.hpp"
#include "targets/source.hpp"

namespace targets::files {

// poll's bits.
constexpr u32 kReadable = 0x1, kWritable = 0x4, kFailed = 0x8, kHungUp = 0x10, kNotOpen = 0x20;

// In the generic layout.
struct TerminalMode {
    std::array<u32, 4> flags{};  // input, output, control, local
    std::array<u8, 19> characters{};
};
void fields(auto& codec, TerminalMode& mode) { codec(mode.flags, mode.characters); }

// What a stream is, as far as a guest can tell without asking.
struct StreamTraits {
    FileType type = FileType::Pipe;
    bool can_read = false;
    bool can_write = false;
    bool appends = false;
    bool is_terminal = false;
    i64 first_offset = -1;

    bool is_file() const { return type == FileType::Regular; }
};
void fields(auto& codec, StreamTraits& traits) {
    codec(traits.type, traits.can_read, traits.can_write, traits.appends, traits.is_terminal, traits.first_offset);
}

// The guest's standard input, output or error on the host. It belongs to the outside world: all copies of a process
// share it, and reach it through the journal. Nothing here blocks; what would gives resource_unavailable_try_again.
class HostStream {
public:
    enum class Role : bool { Input, Output };

    // A recording knows it by its name. When that is played, the guest is shown the stream that was recorded.
    explicit HostStream(int descriptor, Role role = Role::Output, std::string name = {});
    HostStream(Descriptor owned, Role role, std::string name);
    ~HostStream();  // undoes set_mode

    // While one of these descriptors is readable, no input arrives: a signal that was sent before some input has to
    // reach the guest first.
    static void yield_to(std::vector<int> signals);

    int descriptor() const { return descriptor_; }
    FileType type() const { return shown_.type; }
    bool is_file() const { return shown_.is_file(); }
    bool is_terminal() const { return shown_.is_terminal; }
    bool is_seekable() const { return shown_.first_offset >= 0; }
    bool is_closed() const { return !can_read() && !can_write(); }
    bool can_read() const { return shown_.can_read; }
    bool can_write() const { return shown_.can_write; }
    // A file that was given with `>>`, whose contents the guest cannot destroy.
    bool is_append_only() const { return shown_.appends; }
    u64 first_offset() const { return std::max<i64>(shown_.first_offset, 0); }

    // These use the host's offset, which other processes share. `bookmark` is the guest's record of where they left it,
    // at first `first_offset`. An older one shows that history has gone back, and a file of input is then unread.
    Result<Bytes> read(Journal& journal, u64& bookmark, u64 count);
    Result<u64> seek(Journal& journal, u64& bookmark, i64 offset, int whence);

    Result<u64> write(Journal& journal, ByteView bytes, std::optional<u64> offset = {}, bool appends = false) const;
    Error resize(Journal& journal, u64 size) const;
    u32 ready(Journal& journal, u32 events) const;
    u64 available(Journal& journal) const;

    Result<TerminalMode> mode(Journal& journal) const;
    Error set_mode(Journal& journal, const TerminalMode& mode, bool drop_input);
    std::array<u16, 4> window_size(Journal& journal) const;

private:
    void unread(u64 bookmark) const;
    Answer read_now(Source& source, u64 bookmark, u64 count);
    i64 write_now(ByteView bytes, std::optional<u64> offset, bool appends) const;
    void tap_output(ByteView bytes) const;
    void show_again(ByteView bytes) const;

    Descriptor owned_;
    int descriptor_;
    Role role_;
    std::string name_;
    StreamTraits real_;
    StreamTraits shown_;
    u64 latest_bookmark_;
    std::optional<TerminalMode> original_mode_;
};

// The number of a Stopped event that is emustub's own failure, and stands for no signal.
constexpr int kOutputLost = -1;
// How a run ends when output has failed that the guest knows nothing of, such as a UART's.
Event lost_output(Error error);

}  // namespace targets::files

#include "targets/linux/stream.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <algorithm>
#include <climits>

#include "targets/journal.hpp"

namespace targets::linux {
namespace {

using files::Error;
using files::or_errno;
using files::Result;

constexpr u64 kLargestPipeRead = 64 << 10;

u32 poll_now(int descriptor, u32 events) {
    pollfd request{descriptor, static_cast<short>(events), 0};
    return poll(&request, 1, 0) > 0 ? request.revents : 0;
}

int queued_bytes(int descriptor) {
    int count = 0;
    return ioctl(descriptor, FIONREAD, &count) < 0 ? 0 : count;
}

// A signal to the host process is none of the guest's business: the call is simply made again.
Error error_of(const Answer& answer) { return static_cast<Error>(answer.value == -EINTR ? EAGAIN : -answer.value); }

Result<u64> count_of(const Answer& answer) {
    if (answer.value < 0) return error_of(answer);
    return static_cast<u64>(answer.value);
}

std::optional<TerminalMode> host_mode(int descriptor) {
    termios host{};
    if (tcgetattr(descriptor, &host) < 0) return std::nullopt;
    TerminalMode mode{{host.c_iflag, host.c_oflag, host.c_cflag, host.c_lflag}};
    std::copy_n(host.c_cc, mode.characters.size(), mode.characters.begin());
    return mode;
}

// The control flags stay as they are: a speed of 0 would hang the terminal up.
i64 set_host_mode(int descriptor, const TerminalMode& mode) {
    termios host{};
    if (tcgetattr(descriptor, &host) < 0) return -errno;
    host.c_iflag = mode.flags[0];
    host.c_oflag = mode.flags[1];
    host.c_lflag = mode.flags[3];
    std::copy(mode.characters.begin(), mode.characters.end(), host.c_cc);
    return or_errno(tcsetattr(descriptor, TCSANOW, &host));
}

}  // namespace

Stream::Stream(int descriptor) : descriptor_(descriptor), is_terminal_(isatty(descriptor) != 0) {
    if (const auto status = files::Host::unrecorded().status(descriptor)) type_ = status->type;
    if (is_file()) first_offset_ = std::max<i64>(lseek(descriptor, 0, SEEK_CUR), 0);
}

Stream::Stream(files::Descriptor owned) : Stream(owned.get()) { owned_ = std::move(owned); }

Stream::~Stream() {
    if (original_mode_) set_host_mode(descriptor_, *original_mode_);
}

Result<Bytes> Stream::read(Journal& journal, u64 offset, u64 count) const {
    Answer answer = journal.ask(Question::Read, [&] {
        if (is_file()) return files::read_at(descriptor_, offset, count);
        if (poll_now(descriptor_, kReadable) == 0) return Answer{-EAGAIN};
        Answer got{0, Bytes(std::min(count, kLargestPipeRead))};
        got.value = or_errno(::read(descriptor_, got.data.data(), got.data.size()));
        got.data.resize(std::max<i64>(got.value, 0));
        return got;
    });
    if (answer.value < 0) return error_of(answer);
    return std::move(answer.data);
}

// The descriptor is shared with other processes, so it cannot be made non-blocking. Instead no more is written than
// poll promises room for.
i64 Stream::write_now(ByteView bytes) const {
    const bool may_block = is_terminal_ || type_ == files::FileType::Pipe || type_ == files::FileType::Socket;
    size_t room = bytes.size();
    if (may_block) {
        if (poll_now(descriptor_, kWritable) == 0) return -EAGAIN;
        const bool has_empty_pipe = room > PIPE_BUF && type_ == files::FileType::Pipe && queued_bytes(descriptor_) == 0;
        room = has_empty_pipe ? std::max(fcntl(descriptor_, F_GETPIPE_SZ), PIPE_BUF) : PIPE_BUF;
    }
    return or_errno(::write(descriptor_, bytes.data(), std::min(room, bytes.size())));
}

Result<u64> Stream::write(Journal& journal, ByteView bytes) const {
    return count_of(journal.ask(Question::Write, [&] { return Answer{write_now(bytes)}; }));
}

Result<u64> Stream::seek_output(Journal& journal, i64 offset, int whence) const {
    return count_of(journal.ask(Question::File, [&] { return Answer{or_errno(lseek(descriptor_, offset, whence))}; }));
}

u32 Stream::ready(Journal& journal, u32 events) const {
    return journal.ask(Question::Poll, [&] { return Answer{poll_now(descriptor_, events)}; }).value;
}

u64 Stream::available(Journal& journal) const {
    return journal.ask(Question::Poll, [&] { return Answer{queued_bytes(descriptor_)}; }).value;
}

Result<TerminalMode> Stream::mode(Journal& journal) const {
    const Answer answer = journal.ask(Question::Terminal, [&] {
        const auto current = host_mode(descriptor_);
        return current ? Answer{0, files::bytes_of(*current)} : Answer{-errno};
    });
    if (answer.value < 0) return error_of(answer);
    return files::value_of<TerminalMode>(answer.data);
}

Error Stream::set_mode(Journal& journal, const TerminalMode& mode, bool drop_input) {
    return error_of(journal.ask(Question::Terminal, [&] {
        if (!original_mode_) original_mode_ = host_mode(descriptor_);
        if (drop_input) tcflush(descriptor_, TCIFLUSH);
        return Answer{set_host_mode(descriptor_, mode)};
    }));
}

std::array<u16, 4> Stream::window_size(Journal& journal) const {
    const Answer answer = journal.ask(Question::Terminal, [&] {
        winsize size{};
        ioctl(descriptor_, TIOCGWINSZ, &size);
        return Answer{0, files::bytes_of(size)};
    });
    return files::value_of<std::array<u16, 4>>(answer.data);
}

}  // namespace targets::linux

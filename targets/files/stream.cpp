#include "targets/files/stream.hpp"

#include <fcntl.h>
#include <lzma.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "targets/files/host_record.hpp"
#include "targets/files/shared_terminal.hpp"
#include "targets/files/stream_tap.hpp"
#include "targets/journal.hpp"

namespace targets::files {
namespace {

constexpr u64 kLargestPipeRead = 64 << 10;

std::vector<int> host_signals;

// `run` blocks SIGTTIN and SIGTTOU to pass them on. While one of these exists they stop a background job that uses its
// terminal, as usual.
class JobControl {
public:
    explicit JobControl(bool is_terminal) {
        if (!is_terminal) return;
        sigset_t stops;
        sigemptyset(&stops);
        for (const int signal : {SIGTTIN, SIGTTOU}) sigaddset(&stops, signal);
        sigprocmask(SIG_UNBLOCK, &stops, &mask_.emplace());
    }
    JobControl(const JobControl&) = delete;
    ~JobControl() {
        if (mask_) sigprocmask(SIG_SETMASK, &*mask_, nullptr);
    }

private:
    std::optional<sigset_t> mask_;
};

u32 poll_now(int descriptor, u32 events) {
    pollfd request{descriptor, static_cast<short>(events), 0};
    return poll(&request, 1, 0) > 0 ? request.revents : 0;
}

bool has_host_signal() {
    return std::ranges::any_of(host_signals, [](int descriptor) { return poll_now(descriptor, kReadable) != 0; });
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
    const JobControl job_control(true);
    termios host{};
    if (tcgetattr(descriptor, &host) < 0) return -errno;
    host.c_iflag = mode.flags[0];
    host.c_oflag = mode.flags[1];
    host.c_lflag = mode.flags[3];
    std::copy(mode.characters.begin(), mode.characters.end(), host.c_cc);
    return or_errno(tcsetattr(descriptor, TCSANOW, &host));
}

StreamTraits examine(int descriptor) {
    const int flags = fcntl(descriptor, F_GETFL);
    const auto status = Host::unrecorded().status(descriptor);
    if (flags < 0 || !status) return {};
    return {.type = status->type,
            .can_read = !(flags & O_PATH) && (flags & O_ACCMODE) != O_WRONLY,
            .can_write = (flags & O_ACCMODE) != O_RDONLY,
            .appends = status->type == FileType::Regular && (flags & O_APPEND),
            .is_terminal = isatty(descriptor) != 0,
            .first_offset = lseek(descriptor, 0, SEEK_CUR)};
}

// A recording has this in place of the output itself, so that a replay that has gone astray prints nothing false.
Bytes checksum_of(ByteView output) {
    Bytes sum(sizeof(u32));
    cpu::encode_integer(sum, ByteOrder::Little, lzma_crc32(output.data(), output.size(), 0));
    return sum;
}

struct SharedTerminal {
    bool is_shared = false;
    bool is_guests = false;
    int descriptor = -1;
    std::optional<TerminalMode> guests_mode, debuggers_mode;  // the second while the first holds

    i64 apply() {
        if (!is_guests || !guests_mode) return 0;
        if (!debuggers_mode) debuggers_mode = host_mode(descriptor);
        return set_host_mode(descriptor, *guests_mode);
    }
} shared_terminal;

}  // namespace

void share_terminal() { shared_terminal.is_shared = true; }

void give_terminal_to_guest() {
    if (!std::exchange(shared_terminal.is_guests, true)) shared_terminal.apply();
}

void give_terminal_to_debugger() {
    shared_terminal.is_guests = false;
    if (const auto mode = std::exchange(shared_terminal.debuggers_mode, std::nullopt))
        set_host_mode(shared_terminal.descriptor, *mode);
}

HostStream::HostStream(int descriptor, Role role, std::string name)
    : descriptor_(descriptor),
      role_(role),
      name_(std::move(name)),
      real_(examine(descriptor)),
      shown_(name_.empty() ? real_ : host_fact(name_, [this] { return real_; })),
      latest_bookmark_(first_offset()) {
    require_sound(shown_.type <= FileType::Socket);
}

HostStream::HostStream(Descriptor owned, Role role, std::string name) : HostStream(owned.get(), role, std::move(name)) {
    owned_ = std::move(owned);
}

HostStream::~HostStream() {
    if (original_mode_) set_host_mode(descriptor_, *original_mode_);
    if (descriptor_ != shared_terminal.descriptor) return;
    give_terminal_to_debugger();
    shared_terminal.guests_mode.reset();
}

void HostStream::yield_to(std::vector<int> signals) { host_signals = std::move(signals); }

void HostStream::unread(u64 bookmark) const {
    if (role_ == Role::Input && bookmark != latest_bookmark_ && !HostRecord::is_playing())
        lseek(descriptor_, static_cast<off_t>(bookmark), SEEK_SET);
}

// The answer's value is the new bookmark.
Answer HostStream::read_now(Source& source, u64 bookmark, u64 count) {
    if (descriptor_ < 0) return {static_cast<i64>(bookmark)};
    if (HostRecord::is_writing()) HostRecord::present->note(HostRecord::Topic::Read, name_);
    if (!real_.is_file() && (!source.is_readable(descriptor_) || has_host_signal())) return {-EAGAIN};
    unread(bookmark);
    const JobControl job_control(real_.is_terminal);
    Bytes bytes(real_.is_file() ? count : std::min(count, kLargestPipeRead));
    const i64 size = source.read(descriptor_, bytes);
    if (size < 0) return {size};
    bytes.resize(size);
    StreamTap::pass(StreamTap::Direction::In, bytes);
    if (is_seekable()) latest_bookmark_ = std::max<i64>(lseek(descriptor_, 0, SEEK_CUR), 0);
    return {static_cast<i64>(latest_bookmark_), std::move(bytes)};
}

Result<Bytes> HostStream::read(Journal& journal, u64& bookmark, u64 count) {
    if (!can_read()) return Error::bad_file_descriptor;
    const bool is_played = journal.replaying() && journal.is_news();
    Answer answer = journal.ask(Question::Read, [&] { return read_now(journal.source(), bookmark, count); });
    if (answer.value < 0) return error_of(answer);
    require_sound(answer.data.size() <= count);
    if (is_played) StreamTap::pass(StreamTap::Direction::In, answer.data);
    bookmark = answer.value;
    return std::move(answer.data);
}

Result<u64> HostStream::seek(Journal& journal, u64& bookmark, i64 offset, int whence) {
    const Answer answer = journal.ask(Question::File, [&] {
        unread(bookmark);
        const i64 place = or_errno(lseek(descriptor_, offset, whence));
        latest_bookmark_ = place < 0 ? bookmark : place;
        return Answer{place};
    });
    if (answer.value < 0) return error_of(answer);
    return bookmark = answer.value;
}

// The descriptor is shared with other processes, so it cannot be made non-blocking. Instead no more is written than
// poll promises room for.
i64 HostStream::write_now(ByteView bytes, std::optional<u64> offset, bool appends) const {
    const bool may_block = real_.is_terminal || real_.type == FileType::Pipe || real_.type == FileType::Socket;
    size_t room = bytes.size();
    if (descriptor_ < 0) return std::ssize(bytes);
    if (may_block) {
        if (poll_now(descriptor_, kWritable) == 0) return -EAGAIN;
        const bool has_empty_pipe = room > PIPE_BUF && real_.type == FileType::Pipe && queued_bytes(descriptor_) == 0;
        room = has_empty_pipe ? std::max(fcntl(descriptor_, F_GETPIPE_SZ), PIPE_BUF) : PIPE_BUF;
    }
    const JobControl job_control(real_.is_terminal);
    const iovec piece{const_cast<u8*>(bytes.data()), std::min(room, bytes.size())};
    const int flags = appends && real_.is_file() && !real_.appends ? RWF_APPEND : 0;
    const i64 written = or_errno(pwritev2(descriptor_, &piece, 1, offset ? static_cast<off_t>(*offset) : -1, flags));
    tap_output(bytes.first(std::max<i64>(written, 0)));
    return written;
}

void HostStream::tap_output(ByteView bytes) const {
    StreamTap::pass(descriptor_ == STDERR_FILENO ? StreamTap::Direction::Errors : StreamTap::Direction::Out, bytes);
}

// The recorded guest did not wait here, so it cannot be made to. A signal, or a reader that has gone, ends the showing.
void HostStream::show_again(ByteView bytes) const {
    while (!bytes.empty()) {
        const i64 written = write_now(bytes, {}, false);
        if (written == -EPIPE)
            throw std::system_error(std::make_error_code(Error::broken_pipe), "cannot write the guest's output");
        if (written < 0 && (written != -EAGAIN || has_host_signal())) return;
        if (written < 0) wait_for({.readable = host_signals, .writable = {descriptor_}});
        bytes = bytes.subspan(std::max<i64>(written, 0));
    }
}

Result<u64> HostStream::write(Journal& journal, ByteView bytes, std::optional<u64> offset, bool appends) const {
    if (!can_write()) return Error::bad_file_descriptor;
    if (journal.is_sealed()) return bytes.size();
    const bool is_played = journal.replaying() && journal.is_news();
    const Answer answer = journal.ask(Question::Write, [&] {
        const i64 written = write_now(bytes, offset, appends);
        return Answer{written, written > 0 && journal.is_tapped() ? checksum_of(bytes.first(written)) : Bytes()};
    });
    if (answer.value <= 0 || (!is_played && answer.value <= std::ssize(bytes))) return count_of(answer);
    if (answer.value > std::ssize(bytes) || answer.data != checksum_of(bytes.first(answer.value)))
        throw Divergence("the replay has diverged from the recorded run: it writes other output");
    show_again(bytes.first(answer.value));
    return count_of(answer);
}

Error HostStream::resize(Journal& journal, u64 size) const {
    if (is_append_only()) return Error::operation_not_permitted;
    const auto truncate = [&] {
        return Answer{real_.appends ? -EPERM : or_errno(ftruncate(descriptor_, static_cast<off_t>(size)))};
    };
    return error_of(journal.ask(Question::Write, truncate));
}

u32 HostStream::ready(Journal& journal, u32 events) const {
    return journal.ask(Question::Poll, [&] { return Answer{poll_now(descriptor_, events)}; }).value;
}

u64 HostStream::available(Journal& journal) const {
    return journal.ask(Question::Poll, [&] { return Answer{queued_bytes(descriptor_)}; }).value;
}

Result<TerminalMode> HostStream::mode(Journal& journal) const {
    const Answer answer = journal.ask(Question::Terminal, [&] {
        const auto current = host_mode(descriptor_);
        return current ? Answer{0, encoded(*current)} : Answer{-errno};
    });
    if (answer.value < 0) return error_of(answer);
    return decoded<TerminalMode>(answer.data);
}

Error HostStream::set_mode(Journal& journal, const TerminalMode& mode, bool drop_input) {
    return error_of(journal.ask(Question::Terminal, [&] {
        if (drop_input) tcflush(descriptor_, TCIFLUSH);
        if (shared_terminal.is_shared && tcgetsid(descriptor_) >= 0) {  // only for the controlling terminal
            shared_terminal.descriptor = descriptor_;
            shared_terminal.guests_mode = mode;
            return Answer{shared_terminal.apply()};
        }
        if (!original_mode_) original_mode_ = host_mode(descriptor_);
        return Answer{set_host_mode(descriptor_, mode)};
    }));
}

std::array<u16, 4> HostStream::window_size(Journal& journal) const {
    const Answer answer = journal.ask(Question::Terminal, [&] {
        winsize size{};
        ioctl(descriptor_, TIOCGWINSZ, &size);
        return Answer{0, encoded(std::array{size.ws_row, size.ws_col, size.ws_xpixel, size.ws_ypixel})};
    });
    return decoded<std::array<u16, 4>>(answer.data);
}

Event lost_output(Error error) {
    if (error == Error::broken_pipe) return {.kind = Event::Kind::Killed, .number = SIGPIPE};
    return {.kind = Event::Kind::Stopped,
            .number = kOutputLost,
            .message = "cannot write the guest's output: " + std::make_error_code(error).message()};
}

}  // namespace targets::files

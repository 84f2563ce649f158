#include "targets/linux/terminals/pty.hpp"

#include <fmt/core.h>

#include "cpu/digest.hpp"
#include "targets/linux/file_object.hpp"
#include "targets/linux/open_files.hpp"
#include "targets/linux/pseudo_files.hpp"
#include "targets/linux/signal_routing.hpp"
#include "targets/linux/terminals/job_control.hpp"
#include "targets/linux/terminals/line_discipline.hpp"
#include "targets/linux/terminals/requests.hpp"

namespace targets::linux {
namespace {

constexpr u32 kMaxPtys = 256, kSlaveMajor = 136;
constexpr Error kNotTerminal = Error::inappropriate_io_control_operation;

bool is_master(const OpenFile& file) { return file.handle.entry.tag == kPtyMasterTag; }
std::string path_of(u32 number) { return fmt::format("/dev/pts/{}", number); }

// The ptys whose masters are open, by number.
struct Ptys final : Cloned<Ptys> {
    static constexpr ObjectId kService = kTerminalService;

    void add_to(cpu::Digest& digest) const override { digest.add(all); }
    u64 bytes() const override { return all.size() * 64; }

    std::map<u32, ObjectId> all;
};

class Pty final : public Cloned<Pty, FileObject> {
public:
    explicit Pty(u32 own_number) : number(own_number) {}

    Result<Bytes> read(SyscallContext& call, OpenFile& file, u64 count) override;
    Result<u64> write(SyscallContext& call, OpenFile& file, ByteView bytes) override;
    u32 events(SyscallContext& call, const OpenFile& file) override;
    Outcome control(SyscallContext& call, OpenFile& file, u32 request, Address argument) override;
    bool close(SyscallContext& call, const OpenFile& file) override;
    std::string name(const OpenFile& file) const override { return file.handle.entry.path; }
    void add_to(cpu::Digest& digest) const override {
        digest.add(number, owner.session, owner.foreground, window_, has_master_, is_locked_, slaves_, has_had_slave_);
        line_.add_to(digest);
    }
    u64 bytes() const override { return sizeof(Pty) + line_.output.capacity() + LineDiscipline::kInputCapacity; }

    Error open_slave(SyscallContext& call, OpenFile& file, ObjectId id);
    void hang_up(SyscallContext& call);

    u32 number;
    TerminalOwner owner;

private:
    bool has_enough(SyscallContext& call, const OpenFile& file, u64 count);
    Error take(SyscallContext& call);
    Outcome control_owner(SyscallContext& call, OpenFile& file, u32 request, Address argument);
    Outcome control_master(SyscallContext& call, OpenFile& file, u32 request, Address argument);
    Error set_window(SyscallContext& call, Address argument);
    void signal_foreground(SyscallContext& call, int signal) const {
        if (owner.foreground != 0)
            send_to_group(call, owner.foreground,
                          {.number = signal, .code = kFromKernel, .sender = static_cast<u32>(call.process.id)});
    }

    LineDiscipline line_;
    std::array<u16, 4> window_{};
    HostTime latest_input_ = 0;
    bool has_master_ = true;
    bool is_locked_ = true;
    bool has_had_slave_ = false;
    u32 slaves_ = 0;
};

ObjectId pty_of(const KernelState& kernel, ProcessId session) {
    const Ptys* ptys = kernel.objects.get<Ptys>(kTerminalService);
    if (!ptys) return 0;
    const auto found = std::ranges::find_if(
        ptys->all, [&](const auto& one) { return kernel.objects.get<Pty>(one.second)->owner.session == session; });
    return found == ptys->all.end() ? 0 : found->second;
}

// Without line editing, VMIN and VTIME say when a read returns.
bool Pty::has_enough(SyscallContext& call, const OpenFile& file, u64 count) {
    if (line_.has(tty::kLocal, tty::kCanonical)) return line_.has_input();
    const u64 least = line_.mode().characters[tty::kLeast];
    const i64 time = line_.mode().characters[tty::kTime] * (kSecond / 10);
    const size_t present = line_.available();
    if (present != 0 &&
        (present >= std::min(least, count) || (file.flags & open_flag::kNonBlocking) || call.interrupted))
        return true;
    if (least == 0) call.set_timeout(time);
    if (least == 0 || time == 0 || present == 0) return call.timed_out();
    call.wait_until(latest_input_ + time);
    return call.now() >= latest_input_ + time;
}

Result<Bytes> Pty::read(SyscallContext& call, OpenFile& file, u64 count) {
    Bytes bytes;
    if (is_master(file)) {
        if (line_.output.empty()) return has_had_slave_ && slaves_ == 0 ? Error::io_error : kWouldBlock;
        const auto end = line_.output.begin() + static_cast<i64>(std::min(count, line_.output.size()));
        bytes.assign(line_.output.begin(), end);
        line_.output.erase(line_.output.begin(), end);
    } else if (has_master_) {
        if (const Error error = check_foreground(call, owner, kSigTerminalInput); error != kOk) return error;
        if (!has_enough(call, file, count)) return kWouldBlock;
        bytes = line_.read(count);
    }
    call.wake(file.object);
    return bytes;
}

Result<u64> Pty::write(SyscallContext& call, OpenFile& file, ByteView bytes) {
    if (!has_master_) return Error::io_error;
    const bool is_checked = !is_master(file) && line_.has(tty::kLocal, tty::kStopWriters);
    if (const Error error = is_checked ? check_foreground(call, owner, kSigTerminalOutput) : kOk; error != kOk)
        return error;
    u64 done = 0;
    for (; !is_master(file) && done < bytes.size() && line_.takes_output(); ++done) line_.write(bytes[done]);
    for (; is_master(file) && done < bytes.size() && line_.takes_input(); ++done) {
        if (const int signal = line_.type(bytes[done])) signal_foreground(call, signal);
    }
    if (done == 0) return kWouldBlock;
    if (is_master(file) && line_.mode().characters[tty::kTime] != 0) latest_input_ = call.now();
    call.wake(file.object);
    return done;
}

u32 Pty::events(SyscallContext& /*call*/, const OpenFile& file) {
    if (!has_master_) return kReadable | kWritable | kFailed | kHungUp;
    if (!is_master(file)) return (line_.has_input() ? kReadable : 0) | (line_.takes_output() ? kWritable : 0);
    return (line_.output.empty() ? 0 : kReadable) | (line_.takes_input() ? kWritable : 0) |
           (has_had_slave_ && slaves_ == 0 ? kHungUp : 0);
}

// It becomes the controlling terminal of a session that has none, if its leader asks.
Error Pty::take(SyscallContext& call) {
    const Process& process = call.process;
    if (process.session != process.id) return Error::operation_not_permitted;
    if (owner.session == process.session) return kOk;
    if (owner.session != 0 || pty_of(call.kernel, process.session) != 0) return Error::operation_not_permitted;
    owner = {process.session, process.group};
    return kOk;
}

Error Pty::open_slave(SyscallContext& call, OpenFile& file, ObjectId id) {
    if (is_locked_) return Error::io_error;
    file.kind = OpenFile::Kind::Object;
    file.object = id;
    ++slaves_;
    has_had_slave_ = true;
    if (file.can_read() && !(file.flags & open_flag::kNoTerminal)) take(call);
    return kOk;
}

void Pty::hang_up(SyscallContext& call) {
    for (const int signal : {kSigHangUp, kSigContinue}) signal_foreground(call, signal);
    owner = {};
}

Error Pty::set_window(SyscallContext& call, Address argument) {
    auto record = call.fetch(argument, sizeof(window_));
    if (!record) return Error::bad_address;
    const std::array<u16, 4> old = window_;
    for (u16& value : window_) value = record->next(2);
    if (window_ != old) signal_foreground(call, kSigWindow);
    return kOk;
}

Outcome Pty::control_master(SyscallContext& call, OpenFile& file, u32 request, Address argument) {
    if (!is_master(file)) return kNotTerminal;
    if (request == kGetNumber) return call.store(argument, call.record().add(4, number));
    if (request == kSetLock) {
        const auto value = call.memory().read_integer(argument, 4);
        if (value) is_locked_ = *value != 0;
        return value ? kOk : Error::bad_address;
    }
    auto handle = call.view().open(call.host(), path_of(number), {});
    if (!handle) return handle.error();
    OpenFile slave{.flags = call.abi.open_flags.flags_to_generic(argument), .handle = std::move(*handle)};
    const Error error = open_slave(call, slave, file.object);
    if (error != kOk) call.view().close(slave.handle);
    return error == kOk ? install(call, std::move(slave)) : error;
}

Outcome Pty::control_owner(SyscallContext& call, OpenFile& file, u32 request, Address argument) {
    if (request == kTakeTerminal) return take(call);
    const bool is_own = owner.session == call.process.session;
    if (!is_own && (!is_master(file) || request == kLeaveTerminal || (request == kGetSession && owner.session == 0)))
        return kNotTerminal;
    if (request == kSetGroup) return set_foreground(call, owner.session, owner.foreground, argument);
    if (request != kLeaveTerminal)
        return call.store(argument, call.record().add(4, request == kGetGroup ? owner.foreground : owner.session));
    if (call.process.id != owner.session) return kNotTerminal;  // a terminal is a whole session's here
    hang_up(call);
    return 0;
}

Outcome Pty::control(SyscallContext& call, OpenFile& file, u32 request, Address argument) {
    if (!has_master_) return Error::io_error;
    const Error refusal =
        changes_terminal(request) && !is_master(file) ? check_foreground(call, owner, kSigTerminalOutput) : kOk;
    if (refusal != kOk) return refusal == kWouldBlock ? call.block(Restart::IfAsked) : refusal;
    if (changes_terminal(request)) call.wake(file.object);
    if (sets_mode(request)) {
        const auto mode = fetch_mode(call, argument);
        if (mode && drops_input(request)) line_.drop_input();
        if (mode) line_.set_mode(*mode);
        return mode.error();
    }
    switch (request) {
        case kGetMode:
        case kGetMode2: return store_mode(call, request, line_.mode(), argument);
        case kGetWindow: return store_window(call, window_, argument);
        case kSetWindow: return set_window(call, argument);
        case kCountInputRequest:
            return call.store(argument,
                              call.record().add(4, is_master(file) ? line_.output.size() : line_.available()));
        case kCountOutput: return call.store(argument, call.record().add(4, 0));  // it is at the other end at once
        case kDrain: return 0;
        case kControlFlow:
            if (argument <= 1) line_.is_stopped = argument == 0;
            return argument <= 1 ? kOk : Error::invalid_argument;
        case kFlush:
            if (argument == 0 || argument == 2) is_master(file) ? line_.output.clear() : line_.drop_input();
            return argument <= 2 ? kOk : Error::invalid_argument;
        case kGetNumber:
        case kSetLock:
        case kOpenPeer: return control_master(call, file, request, argument);
        case kTakeTerminal:
        case kLeaveTerminal:
        case kGetGroup:
        case kSetGroup:
        case kGetSession: return control_owner(call, file, request, argument);
        default: return kNotTerminal;
    }
}

bool Pty::close(SyscallContext& call, const OpenFile& file) {
    if (is_master(file)) {
        has_master_ = false;
        for (const int signal : {kSigHangUp, kSigContinue})
            send_to_process(call, owner.session, {.number = signal, .code = kFromKernel});
        hang_up(call);
        call.kernel.objects.service<Ptys>().all.erase(number);
        call.view().erase(path_of(number));
    } else {
        --slaves_;
    }
    call.wake(file.object);
    return !has_master_ && slaves_ == 0;
}

}  // namespace

Error connect_new_pty(SyscallContext& call, OpenFile& file) {
    auto& all = call.kernel.objects.service<Ptys>().all;
    u32 number = 0;
    while (all.contains(number)) ++number;
    if (number == kMaxPtys) call.notify_once(fmt::format("the guest was refused more than {} ptys", kMaxPtys));
    if (number == kMaxPtys || call.view().is_full()) return Error::no_space_on_device;
    const Credentials& who = call.task.credentials;
    const files::Status status{.type = files::FileType::CharacterDevice,
                               .permissions = 0620,
                               .user = who.user.for_files,
                               .group = who.group.for_files,
                               .major = kSlaveMajor,
                               .minor = number};
    try {
        call.view().add_special(path_of(number), status, kPtyTag);
    } catch (const std::runtime_error&) {
        return Error::no_such_device;  // a mount hides /dev/pts
    }
    file.kind = OpenFile::Kind::Object;
    file.object = all[number] = call.kernel.objects.make(Pty(number));
    return kOk;
}

Error connect_pty(SyscallContext& call, OpenFile& file) {
    const auto& all = call.kernel.objects.service<Ptys>().all;
    const auto found = all.find(call.view().status(call.host(), file.handle)->minor);
    return found == all.end() ? Error::io_error
                              : call.kernel.objects.get<Pty>(found->second)->open_slave(call, file, found->second);
}

Error connect_own_pty(SyscallContext& call, OpenFile& file) {
    const ObjectId id = pty_of(call.kernel, call.process.session);
    return id == 0 ? Error::no_such_device_or_address : call.kernel.objects.get<Pty>(id)->open_slave(call, file, id);
}

void release_own_pty(SyscallContext& call) {
    if (const ObjectId id = pty_of(call.kernel, call.process.id)) call.kernel.objects.get<Pty>(id)->hang_up(call);
}

std::pair<u32, ProcessId> terminal_of(const KernelState& kernel, ProcessId session) {
    constexpr u32 kConsoleDevice = 5 << 8;
    if (session == kOutsidePid && kernel.settings->console) return {kConsoleDevice, kernel.foreground};
    const Pty* pty = kernel.objects.get<Pty>(pty_of(kernel, session));
    return pty ? std::pair{kSlaveMajor << 8 | pty->number, pty->owner.foreground} : std::pair{0U, -1};
}

}  // namespace targets::linux

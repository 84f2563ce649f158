#include "targets/linux/syscalls/file_access.hpp"
#include "targets/linux/syscalls/table.hpp"

// ioctl, which is mostly about terminals. No request is passed on to the host.
namespace targets::linux {
namespace {

// clang-format off
enum IoctlRequest : u32 {
    kGetMode = 0x5401, kSetMode, kSetModeAfterOutput, kSetModeAndFlush, kDrain = 0x5409, kFlush = 0x540b,
    kGetGroup = 0x540f, kSetGroup, kGetWindow = 0x5413, kSetNonBlocking = 0x5421,
    kKeepOnExec = 0x5450, kCloseOnExec,
};
// clang-format on

constexpr size_t kLocalFlags = 3;
constexpr size_t kCharactersOffset = 17;  // after the four flag words and the line discipline

Outcome get_mode(SyscallContext& call, const HostStream& terminal, Address address) {
    const TermiosLayout& layout = call.abi.termios;
    auto mode = terminal.mode(call.machine.journal());
    if (!mode) return mode.error();
    mode->flags[kLocalFlags] = layout.local_flags.flags_to_guest(mode->flags[kLocalFlags]);
    Record record = call.record();
    for (const u32 flags : mode->flags) record.add(4, flags);
    for (u32 i = 0; i < mode->characters.size(); ++i) {
        record.set(kCharactersOffset + layout.characters.to_guest(i), 1, mode->characters[i]);
    }
    return call.store(address, record.pad_to(kCharactersOffset + layout.character_count));
}

Outcome set_mode(SyscallContext& call, HostStream& terminal, Address address, bool drop_input) {
    const TermiosLayout& layout = call.abi.termios;
    auto record = call.fetch(address, kCharactersOffset + layout.character_count);
    if (!record) return Error::bad_address;
    TerminalMode mode;
    for (u32& flags : mode.flags) flags = record->next(4);
    mode.flags[kLocalFlags] = layout.local_flags.flags_to_generic(mode.flags[kLocalFlags]);
    for (u32 i = 0; i < mode.characters.size(); ++i) {
        mode.characters[i] = record->get(kCharactersOffset + layout.characters.to_guest(i), 1);
    }
    return terminal.set_mode(call.machine.journal(), mode, drop_input);
}

Outcome set_foreground(SyscallContext& call, Address address) {
    const auto group = call.memory().read_integer(address, 4);
    if (!group) return Error::bad_address;
    if (call.process.session != kOutsidePid) return Error::inappropriate_io_control_operation;
    const auto is_member = [&](const Process& one) {
        return static_cast<u64>(one.group) == *group && one.session == kOutsidePid;
    };
    if (call.kernel.processes.ids_where(is_member).empty()) return Error::operation_not_permitted;
    call.kernel.foreground = static_cast<ProcessId>(*group);
    return 0;
}

Outcome control_terminal(SyscallContext& call, HostStream& terminal, u32 request, Address address) {
    switch (request) {
        case kGetMode: return get_mode(call, terminal, address);
        case kSetMode:
        case kSetModeAfterOutput:
        case kSetModeAndFlush: return set_mode(call, terminal, address, request == kSetModeAndFlush);
        case kGetGroup: return call.store(address, call.record().add(4, call.kernel.foreground));
        case kGetWindow: {
            Record size = call.record();
            for (const u16 value : terminal.window_size(call.machine.journal())) size.add(2, value);
            return call.store(address, size);
        }
        case kDrain:
        case kFlush: return 0;
        case kSetGroup: return set_foreground(call, address);
        default: return Error::inappropriate_io_control_operation;
    }
}

Outcome count_input(SyscallContext& call, OpenFile& file, Address address) {
    u64 count = 0;
    if (file.kind == OpenFile::Kind::Object)
        return object_of(call, file).control(call, file, kCountInputRequest, address);
    if (file.has_offset()) {
        const auto status = status_of(call, file);
        if (status->type != files::FileType::Regular) return Error::inappropriate_io_control_operation;
        count = status->size - *seek_file(call, file, 0, kFromHere);
    } else {
        count = file.stream->available(call.machine.journal());
    }
    return call.store(address, call.record().add(4, count));
}

Outcome sys_ioctl(SyscallContext& call, int descriptor, u32 guest_request, Address address) {
    OpenFile* file = call.file(descriptor);
    if (!file) return Error::bad_file_descriptor;
    const u32 request = call.abi.ioctl_requests.to_generic(guest_request);
    switch (request) {
        case kCountInputRequest: return count_input(call, *file, address);
        case kKeepOnExec:
        case kCloseOnExec: call.descriptors().slot(descriptor)->close_on_exec = request == kCloseOnExec; return 0;
        case kSetNonBlocking: {
            const auto on = call.memory().read_integer(address, 4);
            if (!on) return Error::bad_address;
            file->flags = (file->flags & ~open_flag::kNonBlocking) | (*on != 0 ? open_flag::kNonBlocking : 0);
            return 0;
        }
        default:
            if (file->kind == OpenFile::Kind::Object)
                return object_of(call, *file).control(call, *file, request, address);
            if (!file->stream || !file->stream->is_terminal()) return Error::inappropriate_io_control_operation;
            return control_terminal(call, *file->stream, request, address);
    }
}

constexpr std::array kCalls{
    row<sys_ioctl>("ioctl", {54, 16, 4054}),
};

}  // namespace

Family terminal_calls() { return kCalls; }

}  // namespace targets::linux

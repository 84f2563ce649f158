#include "targets/linux/terminals/requests.hpp"

#include "targets/linux/file_object.hpp"
#include "targets/linux/terminals/job_control.hpp"
#include "targets/linux/terminals/line_discipline.hpp"

namespace targets::linux {
namespace {

constexpr size_t kCharactersOffset = 17;  // after the four flag words and the line discipline

u32 speed_of(const TerminalMode& mode) {
    constexpr std::array<u32, 31> kSpeeds{0,       50,      75,      110,     134,     150,     200,    300,
                                          600,     1200,    1800,    2400,    4800,    9600,    19200,  38400,
                                          57600,   115200,  230400,  460800,  500000,  576000,  921600, 1000000,
                                          1152000, 1500000, 2000000, 2500000, 3000000, 3500000, 4000000};
    const u32 flags = mode.flags[tty::kControl];
    return kSpeeds[(flags & 0xf) + (flags & 0x1000 ? 15 : 0)];
}

}  // namespace

Error store_mode(SyscallContext& call, u32 request, TerminalMode mode, Address address) {
    const TermiosLayout& layout = call.abi.termios;
    mode.flags[tty::kLocal] = layout.local_flags.flags_to_guest(mode.flags[tty::kLocal]);
    Record record = call.record();
    for (const u32 flags : mode.flags) record.add(4, flags);
    for (u32 i = 0; i < mode.characters.size(); ++i)
        record.set(kCharactersOffset + layout.characters.to_guest(i), 1, mode.characters[i]);
    record.pad_to(kCharactersOffset + layout.character_count);
    if (request == kGetMode2) record.add(4, speed_of(mode)).add(4, speed_of(mode));
    return call.store(address, record);
}

Result<TerminalMode> fetch_mode(SyscallContext& call, Address address) {
    const TermiosLayout& layout = call.abi.termios;
    auto record = call.fetch(address, kCharactersOffset + layout.character_count);
    if (!record) return Error::bad_address;
    TerminalMode mode;
    for (u32& flags : mode.flags) flags = record->next(4);
    mode.flags[tty::kLocal] = layout.local_flags.flags_to_generic(mode.flags[tty::kLocal]);
    for (u32 i = 0; i < mode.characters.size(); ++i)
        mode.characters[i] = record->get(kCharactersOffset + layout.characters.to_guest(i), 1);
    return mode;
}

Error store_window(SyscallContext& call, const std::array<u16, 4>& size, Address address) {
    Record record = call.record();
    for (const u16 value : size) record.add(2, value);
    return call.store(address, record);
}

// No request is passed on to the host. Output is the host's as soon as it is written, so there is none to wait for or
// drop.
Outcome control_console(SyscallContext& call, HostStream& console, u32 request, Address address) {
    Journal& journal = call.machine.journal();
    const Error refusal =
        changes_terminal(request) ? check_foreground(call, console_owner(call.kernel), kSigTerminalOutput) : kOk;
    if (refusal != kOk) return refusal == kWouldBlock ? call.block(Restart::IfAsked) : refusal;
    if (sets_mode(request) || (request == kFlush && address != 1)) {
        const auto mode = request == kFlush ? console.mode(journal) : fetch_mode(call, address);
        return mode ? console.set_mode(journal, *mode, request == kFlush || drops_input(request)) : mode.error();
    }
    switch (request) {
        case kGetMode:
        case kGetMode2: {
            const auto mode = console.mode(journal);
            return mode ? store_mode(call, request, *mode, address) : mode.error();
        }
        case kGetGroup:
        case kGetSession:
            if (call.process.session != kOutsidePid) return Error::inappropriate_io_control_operation;
            return call.store(address,
                              call.record().add(4, request == kGetGroup ? call.kernel.foreground : kOutsidePid));
        case kSetGroup: return set_foreground(call, kOutsidePid, call.kernel.foreground, address);
        case kGetWindow: return store_window(call, console.window_size(journal), address);
        case kCountOutput: return call.store(address, call.record().add(4, 0));
        case kTakeTerminal: return Error::operation_not_permitted;
        case kDrain:
        case kFlush: return 0;
        default: return Error::inappropriate_io_control_operation;
    }
}

}  // namespace targets::linux

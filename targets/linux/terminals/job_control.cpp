#include "targets/linux/terminals/job_control.hpp"

#include "targets/linux/exit.hpp"
#include "targets/linux/file_object.hpp"
#include "targets/linux/signal_routing.hpp"

namespace targets::linux {

Error check_foreground(SyscallContext& call, const TerminalOwner& owner, int signal) {
    if (owner.session != call.process.session || owner.foreground == call.process.group) return kOk;
    if ((call.task.mask & only(signal)) || call.actions().is_ignored(signal))
        return signal == kSigTerminalInput ? Error::io_error : kOk;
    if (is_orphaned(call.kernel, call.process.group)) return Error::io_error;
    if (!call.interrupted)
        send_to_group(call, call.process.group,
                      {.number = signal, .code = kFromKernel, .sender = static_cast<u32>(call.process.id)});
    call.wait_for(key_of(Awaited::Continuation, call.process.id));
    return kWouldBlock;
}

Error set_foreground(SyscallContext& call, ProcessId session, ProcessId& foreground, Address argument) {
    const auto given = call.memory().read_integer(argument, 4);
    if (!given) return Error::bad_address;
    const auto group = static_cast<ProcessId>(*given);
    if (group < 0) return Error::invalid_argument;
    if (call.process.session != session) return Error::inappropriate_io_control_operation;
    const auto members = call.kernel.processes.ids_where([&](const Process& one) { return one.group == group; });
    if (members.empty()) return Error::no_such_process;
    if (call.kernel.processes[members[0]].session != session) return Error::operation_not_permitted;
    foreground = group;
    return kOk;
}

}  // namespace targets::linux

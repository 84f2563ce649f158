#include "targets/linux/pidfd.hpp"

#include "cpu/digest.hpp"
#include "targets/linux/open_files.hpp"

namespace targets::linux {

const Process* Pidfd::find(const KernelState& kernel) const {
    const Process* process = kernel.processes.find(id_);
    return process && process->started == started_ ? process : nullptr;
}

Result<ProcessId> Pidfd::process_at(SyscallContext& call, int descriptor) {
    const OpenFile* file = call.file(descriptor);
    const Pidfd* pidfd = file ? call.kernel.objects.get<Pidfd>(file->object) : nullptr;
    if (!pidfd) return Error::bad_file_descriptor;
    return pidfd->find(call.kernel) ? Result<ProcessId>(pidfd->id_) : Error::no_such_process;
}

u32 Pidfd::events(SyscallContext& call, const OpenFile& /*file*/) {
    const Process* process = find(call.kernel);
    return process && process->state != Process::State::Zombie ? 0 : kReadable;
}

void Pidfd::add_to(cpu::Digest& digest) const { digest.add(id_, started_); }

Result<int> open_pidfd(SyscallContext& call, const Process& process, u32 flags) {
    return install_object(call, call.kernel.objects.make(Pidfd(process)),
                          flags | open_flag::kReadWrite | open_flag::kCloseOnExec);
}

}  // namespace targets::linux

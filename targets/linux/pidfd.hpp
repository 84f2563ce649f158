#pragma once

#include "targets/linux/file_object.hpp"

namespace targets::linux {

// A descriptor for a process, which goes on meaning that one when its id is used again.
class Pidfd final : public Cloned<Pidfd, FileObject> {
public:
    explicit Pidfd(const Process& process) : id_(process.id), started_(process.started) {}

    // What a descriptor stands for: EBADF if it is no such file, and ESRCH if the process has been reaped.
    static Result<ProcessId> process_at(SyscallContext& call, int descriptor);

    u32 events(SyscallContext& call, const OpenFile& file) override;
    void wait(SyscallContext& call, const OpenFile& /*file*/, u32 /*wanted*/) override {
        call.wait_for(key_of(Awaited::End, id_));
    }
    std::string name(const OpenFile& /*file*/) const override { return "anon_inode:[pidfd]"; }
    void add_to(cpu::Digest& digest) const override;
    u64 bytes() const override { return sizeof(Pidfd); }

private:
    const Process* find(const KernelState& kernel) const;

    ProcessId id_;
    Tick started_;
};

Result<int> open_pidfd(SyscallContext& call, const Process& process, u32 flags);

}  // namespace targets::linux

#pragma once

#include "targets/linux/syscalls/call.hpp"

namespace targets::linux {

constexpr Error kWouldBlock = Error::resource_unavailable_try_again;
constexpr u32 kCountInputRequest = 0x541b;  // FIONREAD

class Buffers;

// What stands behind an open file of kind Object. Nothing here waits: what would gives kWouldBlock, and the caller then
// asks `wait`. Whatever changes its events must wake the keys that `wait` gives.
class FileObject : public KernelObject {
public:
    virtual Result<Bytes> read(SyscallContext& /*call*/, OpenFile& /*file*/, u64 /*count*/) {
        return Error::invalid_argument;
    }
    virtual Result<u64> write(SyscallContext& /*call*/, OpenFile& /*file*/, ByteView /*bytes*/) {
        return Error::invalid_argument;
    }
    // For an object that serves the whole of a read or a write call itself, waiting included.
    virtual std::optional<Outcome> transfer(SyscallContext& /*call*/, OpenFile& /*file*/, const Buffers& /*buffers*/,
                                            bool /*writes*/) {
        return std::nullopt;
    }
    virtual u32 events(SyscallContext& call, const OpenFile& file) = 0;  // poll's bits, all that hold
    virtual void wait(SyscallContext& call, const OpenFile& file, u32 /*wanted*/) { call.wait_for(file.object); }
    // ioctl, with the request in generic numbering.
    virtual Outcome control(SyscallContext& /*call*/, OpenFile& /*file*/, u32 /*request*/, Address /*argument*/) {
        return Error::inappropriate_io_control_operation;
    }
    // A message from the kernel itself, which only a netlink socket takes.
    virtual void take_from_kernel(SyscallContext& /*call*/, ByteView /*message*/) {}
    // An open file has lost its last use. True if the object is to go too.
    virtual bool close(SyscallContext& /*call*/, const OpenFile& /*file*/) { return true; }

    virtual std::string name(const OpenFile& file) const = 0;  // as /proc/PID/fd shows it
    virtual files::FileType type() const { return files::FileType::Regular; }
};

inline FileObject& object_of(SyscallContext& call, const OpenFile& file) {
    return static_cast<FileObject&>(call.kernel.objects[file.object]);
}

}  // namespace targets::linux

#include "targets/linux/pipe.hpp"

#include <fmt/core.h>

#include "cpu/digest.hpp"
#include "targets/linux/open_files.hpp"

namespace targets::linux {

Result<Bytes> Pipe::read(SyscallContext& call, OpenFile& file, u64 count) {
    if (size() == 0) return writers_ != 0 ? Result<Bytes>(kWouldBlock) : Bytes{};
    const ByteView part = ByteView(held_).subspan(taken_, std::min(count, size()));
    Bytes bytes(part.begin(), part.end());
    taken_ += bytes.size();
    if (taken_ >= size()) held_.erase(held_.begin(), held_.begin() + static_cast<i64>(std::exchange(taken_, 0)));
    call.wake(file.object, kWritable);
    return bytes;
}

Result<u64> Pipe::write(SyscallContext& call, OpenFile& file, ByteView bytes) {
    if (readers_ == 0) return Error::broken_pipe;
    const u64 count = std::min(capacity_ - size(), bytes.size());
    if (count == 0 || (count < bytes.size() && bytes.size() <= kAtomicSize)) return kWouldBlock;
    held_.insert(held_.end(), bytes.begin(), bytes.begin() + static_cast<i64>(count));
    call.wake(file.object, kReadable);
    return count;
}

u32 Pipe::events(SyscallContext& /*call*/, const OpenFile& file) {
    const u32 to_reader = (size() == 0 ? 0 : kReadable) | (writers_ != 0 ? 0 : kHungUp);
    const u32 to_writer = (size() + kAtomicSize <= capacity_ ? kWritable : 0) | (readers_ != 0 ? 0 : kFailed);
    return (file.can_read() ? to_reader : 0) | (file.can_write() ? to_writer : 0);
}

Outcome Pipe::control(SyscallContext& call, OpenFile& /*file*/, u32 request, Address argument) {
    if (request != kCountInputRequest) return Error::inappropriate_io_control_operation;
    return call.store(argument, call.record().add(4, size()));
}

bool Pipe::close(SyscallContext& call, const OpenFile& file) {
    readers_ -= file.can_read();
    writers_ -= file.can_write();
    call.wake(file.object);
    return readers_ == 0 && writers_ == 0;
}

std::string Pipe::name(const OpenFile& file) const { return fmt::format("pipe:[{}]", file.object); }

void Pipe::add_to(cpu::Digest& digest) const {
    digest.add(ByteView(held_).subspan(taken_), capacity_, readers_, writers_);
}

Result<std::pair<int, int>> open_pipe(SyscallContext& call, u32 flags) {
    if (const Error error = check_room(call, 2); error != kOk) return error;
    const ObjectId pipe = call.kernel.objects.make(Pipe{});
    const int reader = *install_object(call, pipe, flags | open_flag::kReadOnly);
    return std::pair{reader, *install_object(call, pipe, flags | open_flag::kWriteOnly)};
}

}  // namespace targets::linux

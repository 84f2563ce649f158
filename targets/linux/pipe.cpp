#include "targets/linux/pipe.hpp"

#include <fmt/core.h>

#include <bit>

#include "cpu/digest.hpp"
#include "targets/linux/open_files.hpp"

namespace targets::linux {
namespace {

constexpr u64 kLargestCapacity = 1 << 20;  // pipe-max-size
constexpr u32 kMostEnlarged = 256;

struct Pipes final : Cloned<Pipes> {
    static constexpr ObjectId kService = kFifoService;

    void add_to(cpu::Digest& digest) const override { digest.add(of_fifos, enlarged); }
    u64 bytes() const override { return of_fifos.size() * 64; }

    std::map<files::NodeId, ObjectId> of_fifos;  // that are open
    u32 enlarged = 0;
};

}  // namespace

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
    const u32 to_reader = (size() == 0 ? 0 : kReadable) | (writers_ != 0 || writers_ever_ == 0 ? 0 : kHungUp);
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
    if (readers_ != 0 || writers_ != 0) return false;
    if (capacity_ > kUsualCapacity) --call.kernel.objects.service<Pipes>().enlarged;
    if (fifo_ != files::kNoNode) call.kernel.objects.service<Pipes>().of_fifos.erase(fifo_);
    return true;
}

void Pipe::open_end(const OpenFile& file) {
    readers_ += file.can_read();
    readers_ever_ += file.can_read();
    writers_ += file.can_write();
    writers_ever_ += file.can_write();
}

Result<u64> Pipe::set_capacity(SyscallContext& call, const OpenFile& file, u64 wanted) {
    u32& enlarged = call.kernel.objects.service<Pipes>().enlarged;
    const bool was_large = capacity_ > kUsualCapacity;
    if (wanted > kLargestCapacity || (wanted > kUsualCapacity && !was_large && enlarged == kMostEnlarged))
        return Error::operation_not_permitted;
    wanted = std::bit_ceil(std::max(wanted, cpu::kPageSize));
    if (wanted < size()) return Error::device_or_resource_busy;
    enlarged += (wanted > kUsualCapacity ? 1 : 0) - (was_large ? 1 : 0);
    call.wake(file.object);
    return capacity_ = wanted;
}

std::string Pipe::name(const OpenFile& file) const {
    return fifo_ != files::kNoNode ? file.handle.entry.path : fmt::format("pipe:[{}]", file.object);
}

void Pipe::add_to(cpu::Digest& digest) const {
    digest.add(contents(), capacity_, readers_, writers_, readers_ever_, writers_ever_);
}

Result<std::pair<int, int>> open_pipe(SyscallContext& call, u32 flags) {
    if (const Error error = check_room(call, 2); error != kOk) return error;
    const ObjectId pipe = call.kernel.objects.make(Pipe{});
    for (const u32 access : {open_flag::kReadOnly, open_flag::kWriteOnly})
        call.kernel.objects.get<Pipe>(pipe)->open_end({.flags = access});
    const int reader = *install_object(call, pipe, flags | open_flag::kReadOnly);
    return std::pair{reader, *install_object(call, pipe, flags | open_flag::kWriteOnly)};
}

Outcome open_fifo(SyscallContext& call, OpenFile file) {
    auto& open = call.kernel.objects.service<Pipes>().of_fifos;
    const files::NodeId node = file.handle.entry.node;
    const bool waits = !(file.flags & open_flag::kNonBlocking);
    if (!waits && !file.can_read() &&
        !(open.contains(node) && call.kernel.objects.get<Pipe>(open[node])->has_partner(file))) {
        call.view().close(file.handle);
        return Error::no_such_device_or_address;
    }
    if (!open.contains(node)) open[node] = call.kernel.objects.make(Pipe(node));
    file.kind = OpenFile::Kind::Object;
    file.object = open[node];
    Pipe& pipe = *call.kernel.objects.get<Pipe>(file.object);
    pipe.open_end(file);
    call.wake(file.object);
    if (!waits || pipe.has_partner(file)) return install(call, std::move(file));
    call.progress.place = pipe.partners(file);
    call.progress.file = add_file(call.kernel, std::move(file));
    ++call.kernel.files[call.progress.file].uses;
    return go_on_opening_fifo(call);
}

// The other end may have been opened and closed again meanwhile.
Outcome go_on_opening_fifo(SyscallContext& call) {
    OpenFile& file = call.kernel.files[call.progress.file];
    if (call.kernel.objects.get<Pipe>(file.object)->partners(file) == call.progress.place) {
        call.wait_for(file.object);
        return call.block(Restart::IfAsked);
    }
    const bool close_on_exec = file.flags & open_flag::kCloseOnExec;
    file.flags &= open_flag::kAccess | open_flag::kAppend | open_flag::kLargeFile;
    return install(call, call.progress.file, close_on_exec);
}

}  // namespace targets::linux

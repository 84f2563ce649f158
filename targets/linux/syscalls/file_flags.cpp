#include "targets/linux/syscalls/file_flags.hpp"

#include "cpu/digest.hpp"
#include "targets/linux/signal_routing.hpp"
#include "targets/linux/syscalls/file_access.hpp"

namespace targets::linux {
namespace {

using namespace open_flag;

// Listens to the keys of the files that have had O_ASYNC, with their ids as cookies.
struct AsyncFiles final : Cloned<AsyncFiles> {
    static constexpr ObjectId kService = kAsyncService;

    void add_to(cpu::Digest& digest) const override { digest.add(keys); }
    u64 bytes() const override { return keys.size() * 128; }
    void notice(SyscallContext& call, u64 cookie, u32 events) override;

    std::map<OpenFileId, std::vector<WaitKey>> keys;
};

void AsyncFiles::notice(SyscallContext& call, u64 cookie, u32 events) {
    OpenFile* file = call.kernel.files.find(cookie);
    if (!file) {
        for (const WaitKey key : keys[cookie]) call.kernel.listeners.erase({key, kService, cookie});
        keys.erase(cookie);
        return;
    }
    if (!(file->flags & kAsync) || file->uses == 0 || file->owner == 0 ||
        !(events & ready_events(call, *file, kReadable)))
        return;
    const SignalInfo info{.number = kSigIo, .code = kFromKernel};
    file->owner > 0 ? send_to_process(call, file->owner, info)
                    : send_to_group(call, static_cast<ProcessId>(-i64{file->owner}), info);
}

Error listen_to(SyscallContext& call, OpenFileId id) {
    wait_on(call, call.kernel.files[id], kReadable);
    if (call.wait.is_for_host()) {
        call.notify_once("O_ASYNC is emulated only for files within the guest, so it returns EINVAL");
        return Error::invalid_argument;
    }
    call.wait.keys.push_back(closing_key(id));
    for (const WaitKey key : call.wait.keys) call.kernel.listeners.edit({key, AsyncFiles::kService, id});
    call.kernel.objects.service<AsyncFiles>().keys[id] = call.wait.keys;
    return kOk;
}

}  // namespace

Error change_flags(SyscallContext& call, OpenFileId id, u32 flags) {
    constexpr u32 kChangeable = kAppend | kNonBlocking | kAsync;
    OpenFile& file = call.kernel.files[id];
    if (file.stream && file.stream->is_append_only() && !(flags & kAppend)) return Error::operation_not_permitted;
    if (const Error error = flags & ~file.flags & kAsync ? listen_to(call, id) : kOk; error != kOk) return error;
    file.flags = (file.flags & ~kChangeable) | (flags & kChangeable);
    return kOk;
}

}  // namespace targets::linux

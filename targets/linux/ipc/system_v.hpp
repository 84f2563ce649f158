#pragma once

#include "targets/linux/syscalls/call.hpp"

// What System V's message queues, semaphores and shared memory have in common.
namespace targets::linux {

enum class IpcKind : u8 { Messages, Semaphores, Memory };
enum IpcCommand : int { kRemove, kSetStatus, kGetStatus };
constexpr u32 kIpcNoWait = 04000;
constexpr int kNewLayout = 0x100;  // IPC_64, beside a command
constexpr u32 kMayRead = 4, kMayWrite = 2;

class IpcObject : public KernelObject {
public:
    void add_to(cpu::Digest& digest) const override;
    virtual void remove(SyscallContext& call);  // for IPC_RMID

    Record permissions(const SyscallContext& call) const;  // struct ipc64_perm, with which each status begins
    bool is_owned(const SyscallContext& call) const;
    Error change_permissions(SyscallContext& call, Address address);  // for IPC_SET

    ObjectId self = 0;
    IpcKind kind{};
    int id = 0;
    int key = 0;
    u32 user = 0, group = 0, creator = 0, creator_group = 0, mode = 0;
    i64 changed = 0;  // in seconds, as all their times
};

i64 ipc_now(SyscallContext& call);

// For the `get` calls: what has the key, or null if one is to be made.
Result<IpcObject*> find_by_key(SyscallContext& call, IpcKind kind, int key, u32 flags);
int register_ipc(SyscallContext& call, ObjectId object, IpcKind kind, int key, u32 flags);
std::vector<ObjectId> ipc_objects(const KernelState& kernel, IpcKind kind);
// EIDRM, and not EINVAL, if the call has waited for it.
Result<IpcObject*> find_ipc(SyscallContext& call, IpcKind kind, int id, u32 access);

template <class Object>
Result<Object*> find_ipc(SyscallContext& call, int id, u32 access) {
    const auto found = find_ipc(call, Object::kKind, id, access);
    return found ? Result<Object*>(static_cast<Object*>(*found)) : found.error();
}

// IPC_RMID, and the common part of IPC_SET.
Error change_ipc(SyscallContext& call, IpcKind kind, int id, int command, Address address);
Error refuse_ipc_command(SyscallContext& call);

// The calls, which i386 and MIPS also have behind the one call `ipc`.
Outcome sys_msgget(SyscallContext& call, int key, u32 flags);
Outcome sys_msgsnd(SyscallContext& call, int id, Address address, i64 size, u32 flags);
Outcome sys_msgrcv(SyscallContext& call, int id, Address address, i64 size, i64 type, u32 flags);
Outcome sys_msgctl(SyscallContext& call, int id, int command, Address address);
Outcome sys_semget(SyscallContext& call, int key, int count, u32 flags);
Outcome sys_semtimedop(SyscallContext& call, int id, Address address, u32 count, Address timeout);
Outcome sys_semctl(SyscallContext& call, int id, int index, int command, u64 argument);
Outcome sys_shmget(SyscallContext& call, int key, u64 size, u32 flags);
Outcome sys_shmat(SyscallContext& call, int id, Address address, u32 flags);
Outcome sys_shmdt(SyscallContext& call, Address address);
Outcome sys_shmctl(SyscallContext& call, int id, int command, Address address);

void undo_semaphores(SyscallContext& call);  // for a process that is ending

}  // namespace targets::linux

#pragma once

#include "targets/event.hpp"
#include "targets/linux/id_table.hpp"

namespace cpu {
class Digest;
}

namespace targets::linux {

struct SyscallContext;

// Never used twice. Whoever waits for an object has its id as the key.
using ObjectId = WaitKey;

// The objects of which a kernel has one each, made when first needed.
enum Service : ObjectId {
    kFutexService = 1,
    kNetworkService,
    kLockService,
    kIpcService,
    kMessageQueueService,
    kTerminalService,
    kNotifyService,
    kFifoService,
    kAsyncService,
    kRouterService,
    kFirstObject = 64
};

// The keys of what is no object.
enum class Awaited : u8 { Thread = 1, Signals, Children, Continuation, End };  // the last four of a process
constexpr WaitKey key_of(Awaited what, ThreadId id) {
    return WaitKey{static_cast<u8>(what)} << 56 | static_cast<u32>(id);
}

// Woken when an open file is gone, and when a descriptor of the host's has been read or written.
constexpr WaitKey closing_key(u64 file) { return WaitKey{0x80} << 56 | file; }
constexpr WaitKey stream_key(int descriptor) { return WaitKey{0x81} << 56 | static_cast<u32>(descriptor); }

// A part of the kernel's state that only its own code knows: a pipe, a socket, the futex queues. A value, so it names
// others by their ids.
class KernelObject {
public:
    virtual ~KernelObject() = default;
    virtual std::shared_ptr<KernelObject> clone() const = 0;
    virtual void add_to(cpu::Digest& digest) const = 0;
    virtual u64 bytes() const = 0;  // of memory, about
    // A key that it listens to has been woken, for the sake of these of poll's bits.
    virtual void notice(SyscallContext& /*call*/, u64 /*cookie*/, u32 /*events*/) {}
};

// Supplies `clone`.
template <class Derived, class Base = KernelObject>
class Cloned : public Base {
public:
    std::shared_ptr<KernelObject> clone() const override {
        return std::make_shared<Derived>(static_cast<const Derived&>(*this));
    }
};

extern template class IdTable<ObjectId, KernelObject>;

class Objects : public IdTable<ObjectId, KernelObject> {
public:
    template <class Object>
    ObjectId make(Object object) {
        add(next_, std::move(object));
        return next_++;
    }
    ObjectId new_key() { return next_++; }

    // Null if it is gone, or of another class.
    template <class Object>
    Object* get(ObjectId id) {
        return dynamic_cast<Object*>(find(id));
    }
    template <class Object>
    const Object* get(ObjectId id) const {
        return dynamic_cast<const Object*>(find(id));
    }

    // For a class with a `kService`.
    template <class Object>
    Object& service() {
        KernelObject* found = find(Object::kService);
        return found != nullptr ? static_cast<Object&>(*found) : add(Object::kService, Object{});
    }

private:
    ObjectId next_ = kFirstObject;
};

}  // namespace targets::linux

// The floating-point control word, and the runtime's locks.
#include "targets/windows/buffers.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/imports/table.hpp"

namespace targets::windows {
namespace {

// Microsoft's word has its own layout, which stands for x87's and for MXCSR.
constexpr u32 kExceptionMasks[] = {0x10, 0x8'0000, 8, 4, 2, 1};  // in the order of the CPU's
constexpr u32 kDenormal = 0x8'0000, kDefault = 0x9'001f, kPrecisions[] = {2, 3, 1, 0};
constexpr unsigned kRounding = 8, kPrecision = 16;

template <class Change>
u32 change_register(ImportContext& call, std::string_view name, Change change) {
    const cpu::Architecture& architecture = call.machine.architecture();
    const size_t index = architecture.find_register(name).value_or(0);
    Bytes bytes = architecture.register_bytes(call.machine.state(), index);
    const u32 value = change(bytes[0] | bytes[1] << 8);
    cpu::encode_integer(bytes, ByteOrder::Little, value);
    if (!call.failed()) architecture.write_register(call.machine.state(), index, bytes);
    return value;
}

u32 control(ImportContext& call, u32 wanted, u32 mask) {
    u32 word = 0;
    const u32 x87 = change_register(call, "fctrl", [&](u32 old) {
        word = (old >> 10 & 3) << kRounding | kPrecisions[old >> 8 & 3] << kPrecision;
        for (unsigned bit = 0; bit < 6; ++bit) word |= (old >> bit & 1) * kExceptionMasks[bit];
        word = (word & ~mask) | (wanted & mask);
        u32 value = (old & 0xf0c0) | (word >> kRounding & 3) << 10;
        for (u32 precision = 0; precision < 4; ++precision)
            value |= kPrecisions[precision] == (word >> kPrecision & 3) ? precision << 8 : 0;
        for (unsigned bit = 0; bit < 6; ++bit) value |= ((word & kExceptionMasks[bit]) != 0) << bit;
        return value;
    });
    if (mask != 0)
        change_register(call, "mxcsr",
                        [&](u32 old) { return (old & 0x807f) | (x87 & 0x3f) << 7 | (x87 >> 10 & 3) << 13; });
    return call.word_size() == 8 ? word & ~(3 << kPrecision) : word;
}

template <u32 kIgnored>
u64 serve_control(ImportContext& call) {
    const auto [wanted, mask] = call.words<2>();
    return control(call, wanted, mask & ~kIgnored);
}

u64 control_securely(ImportContext& call) {
    const Address out = call.word();
    call.store_if_asked(out, 4, serve_control<kDenormal>(call));
    return 0;
}

u64 reset(ImportContext& call) { return control(call, kDefault, 0xb'031f), 0; }

// A lock is named by a small number or by a FILE.
constexpr WaitKey kLocaleLock = 0x100;

u64 lock(ImportContext& call, WaitKey key) {
    auto& [owner, count] = call.process.runtime_locks[key];
    if (count != 0 && owner != call.process.selected)
        return call.wait({key}, ImportContext::kForever, "a lock of the C runtime");
    owner = call.process.selected;
    return ++count;
}

u64 unlock(ImportContext& call, WaitKey key) {
    if (key < kLocaleLock) flush_if_unbuffered(call, key - kFirstStreamLock);
    if (call.failed()) return 0;
    const auto held = call.process.runtime_locks.find(key);
    if (held == call.process.runtime_locks.end() || --held->second.second != 0) return 0;
    call.process.runtime_locks.erase(held);
    call.wake_all(key);
    return 0;
}

constexpr Import kRows[] = {
    {"_control87", serve_control<0>},
    {"_controlfp", serve_control<kDenormal>},
    {"_controlfp_s", control_securely},
    {"_fpreset", reset},
    {"_lock", [](ImportContext& call) { return lock(call, static_cast<u8>(call.word())); }},
    {"_unlock", [](ImportContext& call) { return unlock(call, static_cast<u8>(call.word())); }},
    {"_lock_file", [](ImportContext& call) { return lock(call, lock_of(call, call.word())); }},
    {"_unlock_file", [](ImportContext& call) { return unlock(call, lock_of(call, call.word())); }},
    {"_lock_locales", [](ImportContext& call) { return lock(call, kLocaleLock); }},
    {"_unlock_locales", [](ImportContext& call) { return unlock(call, kLocaleLock); }},
};

}  // namespace

std::span<const Import> msvcrt_control() { return kRows; }

}  // namespace targets::windows

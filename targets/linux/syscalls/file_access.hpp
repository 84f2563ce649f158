#pragma once

#include "targets/linux/syscalls/call.hpp"

// What each kind of open file does. Whatever would have to wait gives kWouldBlock.
namespace targets::linux {

constexpr Error kWouldBlock = Error::resource_unavailable_try_again;
constexpr u64 kPieceSize = 1 << 20;  // the most that moves at once

// Neither moves the file's offset.
Result<Bytes> read_some(Call& call, OpenFile& file, u64 offset, u64 count);
Result<u64> write_some(Call& call, OpenFile& file, u64 offset, ByteView bytes);

Result<files::Status> status_of(Call& call, const OpenFile& file);
u32 ready_events(Call& call, OpenFile& file, u32 wanted);
void wait_on(Call& call, const OpenFile& file, u32 wanted);

}  // namespace targets::linux

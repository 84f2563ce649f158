#pragma once

#include "targets/linux/file_object.hpp"

// What each kind of open file does. Whatever would have to wait gives kWouldBlock.
namespace targets::linux {

constexpr u64 kPieceSize = 1 << 20;  // the most that moves at once
constexpr u32 kSealOfSeals = 1, kSealOfShrinking = 2, kSealOfGrowth = 4, kSealOfWrites = 8, kSealOfFutureWrites = 0x10;

using Position = std::optional<u64>;  // or else the file's own offset, which then moves
enum Whence : int { kFromStart, kFromHere, kFromEnd, kToData, kToHole };

Result<Bytes> read_some(SyscallContext& call, OpenFile& file, Position position, u64 count);
Result<u64> write_some(SyscallContext& call, OpenFile& file, Position position, ByteView bytes);
Result<u64> seek_file(SyscallContext& call, OpenFile& file, i64 offset, int whence);
Error resize_file(SyscallContext& call, OpenFile& file, u64 size);
Error sync_file(SyscallContext& call, const OpenFile& file, files::Sync what);
// Gives the error with which a call fails, and sends SIGXFSZ if it comes of a limit on file size.
Error enforce_size_limit(SyscallContext& call, const OpenFile& file, Error error);

Result<files::Status> status_of(SyscallContext& call, const OpenFile& file);
Result<FileIdentity> identity_of(SyscallContext& call, OpenFile& file);
u32 ready_events(SyscallContext& call, OpenFile& file, u32 wanted);
void wait_on(SyscallContext& call, const OpenFile& file, u32 wanted);

}  // namespace targets::linux

#pragma once

#include "targets/linux/syscalls/call.hpp"

// Keeps a file and its mappings one memory. A page that has been touched through a shared mapping lies in SharedMemory,
// and is newer than the file's own: reads take it from there, and writes go to both.
namespace targets::linux {

// ---- For the calls that map
// The id for a region that maps this open file. Call release_if_unmapped if no such region comes of it.
Result<cpu::FileId> hold_file(SyscallContext& call, OpenFileId source, bool is_shared);
void release_if_unmapped(SyscallContext& call, cpu::FileId id);
void release_mapped_files(SyscallContext& call);  // of a space that is going
// Brings the files that a range maps up to date. False if the call must pause first.
bool save_mappings(SyscallContext& call, Address start, u64 size);
Error sync_mapped_files(SyscallContext& call, Address start, u64 size);  // those that are shared
// Before a part of a region goes: its file gets what was stored there.
void leave_mapping(SyscallContext& call, const cpu::Region& region, Address start, u64 size);

// ---- For the calls that read and write. Each does nothing unless the file is mapped.
cpu::FileId mapping_id_of(SyscallContext& call, OpenFile& file);  // or kNoFile
bool has_writable_mapping(SyscallContext& call, OpenFile& file);  // a shared one
// Does `write`, which puts bytes at this offset and says how many, and has the mappings show them.
Result<u64> write_through_mappings(SyscallContext& call, OpenFile& file, u64 offset, ByteView bytes,
                                   const std::function<Result<u64>()>& write);
// Likewise for a change of its size.
Error resize_through_mappings(SyscallContext& call, OpenFile& file, u64 size, const std::function<Error()>& resize);
// A standard stream's offset is the host's, so its pages all go to the host before it is read or written.
void flush_stream_mappings(SyscallContext& call, OpenFile& file);

}  // namespace targets::linux

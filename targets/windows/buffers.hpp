#pragma once

#include "targets/windows/call.hpp"

// Output through a FILE. stdout is buffered unless it is a console, and a standard stream is while it is locked.
// Such a buffer has two parts: what its file holds, and then what guest code has put in memory that is lent to it.
// A file of the view has only the second part.
namespace targets::windows {

files::Error write_stream(ImportContext& call, OpenFile* file, std::string_view bytes);
files::Error write_stream(ImportContext& call, OpenFile* file, Address start, u64 size);
// Wide characters, given in UTF-8. They stay so, except in a binary file.
files::Error write_wide(ImportContext& call, OpenFile* file, std::string_view text);
files::Error flush(ImportContext& call, OpenFile* file);
void flush_stdout(ImportContext& call);
void flush_if_unbuffered(ImportContext& call, u64 descriptor);
void print_after_stdout(ImportContext& call, std::string_view text);  // as `print` does

void offer_room(ImportContext& call, const OpenFile* file);  // to guest code, if output may wait there
std::string peek_stdout_buffer(const Machine& machine, const Process& process);

// The key of a stream's lock.
constexpr WaitKey kFirstStreamLock = 16;  // msvcrt.dll numbers the locks of its first FILEs from here
WaitKey lock_of(const ImportContext& call, Address stream);

}  // namespace targets::windows

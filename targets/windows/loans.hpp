#pragma once

#include "targets/windows/call.hpp"

// So that most calls of getc, putc and their kin need no row of the table, a FILE is lent a buffer in the guest's
// memory: input that has been read ahead, or room for output. `find_file` takes it back, so no row ever sees a file
// that is lent. The guest's side is dlls/crt/stream.hpp.
namespace targets::windows {

constexpr u64 kBufferSize = 4096;
// The buffers lie among the variables, after the FILEs.
constexpr u64 kFirstBuffer = 48 << 10;

void take_back_buffer(ImportContext& call, int descriptor, OpenFile& file);
void take_back_buffers(ImportContext& call);
// At the end of a call, lends what it has offered, and shows each file's indicators in its FILE.
void update_streams(ImportContext& call);
std::string peek_lent_output(const Machine& machine, int descriptor, const OpenFile& file);
// Writes to a copy of the view what taking the buffers back would: for the files of the private layer, or else for the
// host's. That is no part of history.
files::Error write_lent_output(const Machine& machine, const Process& process, files::View& copy, bool on_host);

}  // namespace targets::windows

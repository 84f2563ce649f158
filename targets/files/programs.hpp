#pragma once

#include <string>

#include "targets/files/view.hpp"

namespace targets::files {

// The host's file that a shell would run, or nothing.
std::string locate_program(const std::string& name);

// Each does nothing unless a recording is being written. A debugger will want all of a file that the guest runs code
// from, and the pages of any mapped file before the tick at which the guest reads them.
void record_program(const View& view, const Handle& file);
void record_pages(const View& view, const Handle& file, u64 offset, u64 size);

}  // namespace targets::files

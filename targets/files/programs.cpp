#include "targets/files/programs.hpp"

#include <unistd.h>

#include <cstdlib>
#include <sstream>
#include <tuple>

#include "targets/config/path.hpp"
#include "targets/files/host_record.hpp"

namespace targets::files {

std::string locate_program(const std::string& name) {
    if (name.find('/') != std::string::npos) return name;
    const char* path = std::getenv("PATH");
    std::istringstream folders(path ? path : "/usr/bin");
    for (std::string folder; std::getline(folders, folder, ':');) {
        if (std::string file = join(folder, name); access(file.c_str(), X_OK) == 0) return file;
    }
    return {};
}

void record_program(const View& view, const Handle& file) {
    constexpr u64 kLargest = u64{1} << 30;
    if (!HostRecord::is_writing() || !file.host_file) return;
    const auto status = view.status(Host::unrecorded(), file);
    if (status && status->size <= kLargest) record_pages(view, file, 0, status->size);
}

void record_pages(const View& view, const Handle& file, u64 offset, u64 size) {
    if (!HostRecord::is_writing() || !file.host_file || HostRecord::present->holds(file.entry.host_path, offset, size))
        return;
    std::ignore = view.read(Host::unrecorded(), file, offset, size);
}

}  // namespace targets::files

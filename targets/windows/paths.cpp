#include <algorithm>

#include "targets/windows/files.hpp"
#include "targets/windows/loans.hpp"

namespace targets::windows {
namespace {

std::string spell_whole(const ImportContext& call, std::string path) {
    std::replace(path.begin(), path.end(), '\\', '/');
    if (path.starts_with("//?/")) path.erase(0, 4);
    if (path.size() >= 2 && path[1] == ':') path.erase(0, 2);
    if (path.empty()) return path;
    return without_dots(path.starts_with('/') ? path : join(call.process.folder, path));
}

}  // namespace

std::string to_windows_path(std::string_view path) {
    std::string out = "C:" + std::string(path);
    std::replace(out.begin(), out.end(), '/', '\\');
    return out;
}

std::string full_windows_path(ImportContext& call, std::string path) {
    const bool is_folder = path.ends_with('\\') || path.ends_with('/');
    path = spell_whole(call, path.empty() ? "." : path);
    return to_windows_path(is_folder && !path.ends_with('/') ? path + '/' : path);
}

std::string to_guest_path(ImportContext& call, std::string path) {
    take_back_buffers(call);
    path = spell_whole(call, std::move(path));
    return path.empty() ? path : call.process.names.match_case(call.process.view, call.host(), path);
}

}  // namespace targets::windows

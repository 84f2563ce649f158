#include "targets/files/homes.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "targets/config/path.hpp"
#include "targets/files/host.hpp"
#include "targets/files/host_record.hpp"

namespace targets::files {
namespace {

// The user's, the usual place of the others', and that of whoever owns `path`.
std::vector<std::string> homes_near(const std::string& path) {
    std::vector<std::string> homes{real_path("/home")};
    if (const char* home = std::getenv("HOME")) homes.push_back(real_path(home));
    for (const u32 user : {getuid(), Host::unrecorded().status(path)->user}) {
        if (const passwd* account = getpwuid(user)) homes.push_back(real_path(account->pw_dir));
    }
    std::erase(homes, "");
    return homes;
}

}  // namespace

bool is_in_home(const std::string& path) {
    return std::ranges::any_of(homes_near(path), [&](const std::string& home) { return is_within(path, home); });
}

bool is_shared_by_default(const std::string& folder) {
    if (folder == "/" || folder == "/dev" || is_within(folder, "/proc")) return false;
    const auto is_inside = [&](const std::string& home) { return is_within(home, folder); };
    return host_fact("is shared: " + folder, [&] { return std::ranges::none_of(homes_near(folder), is_inside); });
}

}  // namespace targets::files

#include "targets/files/default_view.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "targets/files/homes.hpp"
#include "targets/files/sysroot.hpp"

namespace targets::files {
namespace {

// emustub's own may have been removed, which is no reason not to run.
std::string current_folder(const std::string& path) {
    if (path != "." && !is_folder(path)) {
        throw std::runtime_error(fmt::format("cannot start in {}: there is no such folder", printable(path)));
    }
    const std::string folder = real_path(path);
    return folder.empty() || is_within(folder, "/proc") ? "/" : folder;
}

// A folder that the host reaches by a link, as /lib is with a merged /usr, is reached by one in the guest too.
void mount_library(View& view, const Mount& library) {
    const std::string real = real_path(library.host);
    if (real.empty()) return;
    if (library.host != library.guest || real == library.host) return view.mount(library);
    if (!view.find(Host::unrecorded(), real)) view.mount({real, real});
    view.add_link(library.guest, real);
}

// Outer folders first, so that none hides another. The current folder is one of them unless the user's cover it.
std::vector<Mount> ordered_mounts(std::vector<Mount> mounts, const std::string& folder) {
    for (Mount& mount : mounts) mount.guest = without_dots(mount.guest);
    const auto covers = [&](const Mount& mount) { return mount.guest != "/" && is_within(folder, mount.guest); };
    if (is_shared_by_default(folder) && std::none_of(mounts.begin(), mounts.end(), covers)) {
        const auto is_host_root = [](const Mount& mount) { return mount.guest == "/" && real_path(mount.host) == "/"; };
        const auto root = std::find_if(mounts.begin(), mounts.end(), is_host_root);
        mounts.push_back({folder, folder, root != mounts.end() && root->writable});
    }
    std::stable_sort(mounts.begin(), mounts.end(),
                     [](const Mount& a, const Mount& b) { return a.guest.size() < b.guest.size(); });
    return mounts;
}

bool shows(const View& view, const std::string& guest_path, const std::string& host_path) {
    const auto entry = view.find(Host::unrecorded(), guest_path);
    return entry && entry->host_path == host_path;
}

std::string place_program(View& view, const std::string& program, const LaunchOptions& options) {
    if (const std::string inside = path_in_image(options); !inside.empty() && program == options.file)
        return shows(view, inside, std::string(kImageRoot) + inside) ? inside : "";
    const std::string path = real_path(program);
    if (path.empty()) return {};
    if (const std::string root = real_path(options.sysroot); root.size() > 1 && is_within(path, root)) {
        if (std::string inside = path.substr(root.size()); shows(view, inside, path)) return inside;
    }
    if (!shows(view, path, path)) view.mount({path, path});
    return path;
}

}  // namespace

DefaultView make_default_view(const LaunchOptions& options, const std::string& program,
                              const std::vector<Mount>& libraries) {
    const auto [user, group] = host_user_and_group();
    DefaultView result{.folder = current_folder(options.host_folder),
                       .owner = options.user.value_or(Owner{user, group})};
    View& view = result.view;
    view.set_owner(result.owner.user, result.owner.group);
    if (!options.sysroot.empty()) view.mount_sysroot(options.sysroot);
    const std::vector<Mount> mounts = ordered_mounts(options.mounts, result.folder);
    const auto inner = std::find_if(mounts.begin(), mounts.end(), [](const Mount& m) { return m.guest != "/"; });
    std::for_each(mounts.begin(), inner, [&](const Mount& mount) { view.mount(mount); });
    if (options.sysroot.empty() && inner == mounts.begin()) {
        for (const Mount& library : libraries) mount_library(view, library);
    }
    view.overlay_directory("/proc", Writes::Refused, 0555);
    view.overlay_directory("/dev", Writes::Scratch);
    view.overlay_directory("/tmp", Writes::Scratch, 01777);
    std::for_each(inner, mounts.end(), [&](const Mount& mount) {
        // Nobody asked for the current folder to hide the sysroot's of that name, as /tmp would.
        const auto covered = view.find(Host::unrecorded(), mount.guest);
        view.mount(mount);
        if (mount.host == result.folder && mount.guest == result.folder && !mount.writable && covered)
            view.reveal(*covered, mount.guest);
    });
    if (!view.find(Host::unrecorded(), result.folder)) view.add_directory(result.folder, Writes::Private);
    result.program = place_program(view, program, options);
    return result;
}

void show_as_loaded(DefaultView& guest, const LaunchOptions& options, ByteView program) {
    constexpr u64 kMagicSize = 4;
    const Host host = Host::unrecorded();
    const auto entry = guest.view.find(host, guest.program);
    const auto handle = entry ? guest.view.open_to_read(host, *entry) : entry.error();
    const auto start = handle ? guest.view.read(host, *handle, 0, kMagicSize) : handle.error();
    if (options.offset != 0 ||
        (start && !std::ranges::equal(*start, program.first(std::min(kMagicSize, program.size())))))
        guest.view.add_file(guest.program, program, 0755);
}

std::string starting_folder(const DefaultView& guest, const LaunchOptions& options) {
    const std::string& path = options.guest_folder;
    if (path.empty()) return guest.folder;
    const auto entry = guest.view.find(Host::unrecorded(), path.starts_with('/') ? path : join(guest.folder, path));
    if (!entry || entry->type != FileType::Directory) {
        throw std::runtime_error(fmt::format("cannot start in {}: the guest sees no such folder", printable(path)));
    }
    return entry->path;
}

}  // namespace targets::files

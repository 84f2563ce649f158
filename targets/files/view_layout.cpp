#include <fmt/core.h>

#include <stdexcept>
#include <tuple>

#include "targets/files/sysroot.hpp"
#include "targets/files/view.hpp"

namespace targets::files {

void View::set_owner(u32 user, u32 group) {
    user_ = owner_ = user;
    group_ = owner_group_ = group;
    std::tie(host_user_, host_group_) = host_user_and_group();
}

void View::mount_sysroot(const std::string& sysroot) {
    if (!is_folder(sysroot)) return mount_image(open_sysroot_image(sysroot));
    sysroot_ = real_path(sysroot);
    mount({sysroot, "/"});
}

void View::mount_image(std::shared_ptr<container::FileSystem> image) {
    image_ = std::move(image);
    sysroot_ = kImageRoot;
    place_mount("/", {.status = *status_below(Host::unrecorded(), sysroot_), .host_path = sysroot_});
}

Status View::new_status(FileType type, u32 permissions, Time time) const {
    return {.type = type,
            .permissions = permissions,
            .user = user_,
            .group = group_,
            .accessed = time,
            .modified = time,
            .changed = time};
}

NodeId View::install(std::string_view path, Node node) {
    const Host host = Host::unrecorded();
    const auto fail = [&](Error error) {
        return std::runtime_error(fmt::format("cannot put {} among the guest's files: {}", printable(path),
                                              std::make_error_code(error).message()));
    };
    const auto found = walk(host, path, Follow::No);
    if (!found) throw fail(found.error());
    std::vector<std::string> names = found->missing;
    const Entry* existing = &found->entries.back();
    if (names.empty()) {
        if (found->entries.size() == 1) throw fail(Error::is_a_directory);
        names.emplace_back(name_of(existing->path));
        --existing;
    }
    const auto adopted = adopt(host, *existing);
    if (!adopted) throw fail(adopted.error());
    NodeId parent = *adopted;
    for (size_t i = 0; i + 1 < names.size(); ++i) {
        const Writes writes = tree_[parent].writes == Writes::Through ? Writes::Private : tree_[parent].writes;
        const NodeId made = tree_.add({.status = new_status(FileType::Directory, 0755, {}), .writes = writes});
        tree_.bind(parent, names[i], made);
        parent = made;
    }
    const NodeId id = tree_.add(std::move(node));
    tree_.bind(parent, names.back(), id);
    return id;
}

void View::mount(const Mount& mount) {
    const std::string host_path = real_path(mount.host);
    const auto status = status_below(Host::unrecorded(), host_path);
    if (!status) {
        throw std::runtime_error(
            fmt::format("cannot mount {}: {}", printable(mount.host), std::make_error_code(status.error()).message()));
    }
    if (mount.writable) writable_mounts_.edit().push_back(host_path);
    place_mount(
        mount.guest,
        {.status = *status, .writes = mount.writable ? Writes::Through : Writes::Private, .host_path = host_path});
}

void View::place_mount(const std::string& guest_path, Node node) {
    node.has_own_status = false;
    node.is_pinned = true;
    const auto covered = find(Host::unrecorded(), guest_path, Follow::No);
    if (covered && covered->node == Tree::kRoot && node.status.type == FileType::Directory) {
        node.names = 1;
        node.children = tree_[Tree::kRoot].children;
        tree_.edit(Tree::kRoot) = std::move(node);
    } else {
        install(guest_path, std::move(node));
    }
}

void View::add_directory(std::string_view path, Writes writes, u32 permissions) {
    install(path, {.status = new_status(FileType::Directory, permissions, {}), .writes = writes, .is_pinned = true});
}

void View::overlay_directory(std::string_view path, Writes writes, u32 permissions) {
    const Host host = Host::unrecorded();
    // Firmware often has /tmp as a link into /var. /proc must stay where it is put.
    const auto found = walk(host, path, writes == Writes::Refused ? Follow::No : Follow::Yes);
    if (sysroot_.empty() || !found) return add_directory(path, writes, permissions);
    const Entry& last = found->entries.back();
    std::string place = last.path;
    for (const std::string& name : found->missing) place = join(place, name);
    if (last.type != FileType::Directory || place == "/" || place != without_dots(place) ||
        (place != path && last.writes == Writes::Refused))
        return add_directory(path, writes, permissions);
    // Another file system there is the host's own /proc, /dev or /tmp, mounted for a chroot.
    const bool shows = found->missing.empty() && !last.host_path.empty() && is_within(last.host_path, sysroot_) &&
                       below(host).status(last.host_path)->device == below(host).status(sysroot_)->device;
    if (found->missing.empty() && place != path && last.node != kNoNode) return;  // laid out already
    install(place, {.status = new_status(FileType::Directory, permissions, {}),
                    .writes = writes,
                    .host_path = shows ? last.host_path : "",
                    .is_pinned = true});
}

void View::reveal(const Entry& covered, std::string_view path) {
    const Host host = Host::unrecorded();
    if (sysroot_.empty() || !is_within(covered.host_path, sysroot_) || covered.host_path == path) return;
    const auto entries = below(host).list(covered.host_path);
    for (const DirectoryEntry& entry : *entries) {
        const std::string host_path = join(covered.host_path, entry.name);
        if (const auto status = status_below(host, host_path); status && !tree_.is_full())
            install(join(path, entry.name), {.status = *status, .host_path = host_path, .has_own_status = false});
    }
}

void View::add_file(std::string_view path, ByteView bytes, u32 permissions) {
    const NodeId id = install(path, {.status = new_status(FileType::Regular, permissions, {})});
    if (tree_.write(id, 0, bytes) != kOk) throw std::runtime_error(fmt::format("{} is too large", printable(path)));
}

void View::add_link(std::string_view path, std::string target, u32 tag) {
    install(path, {.status = new_status(FileType::Link, 0777, {}), .tag = tag, .link_target = std::move(target)});
}

void View::add_special(std::string_view path, const Status& status, u32 tag) {
    install(path, {.status = status, .writes = Writes::Refused, .tag = tag, .is_pinned = true});
}

void View::erase(std::string_view path) {
    const auto place = locate(Host::unrecorded(), path, Follow::No);
    if (place && place->entry && place->entry->node != kNoNode) tree_.bind(place->directory.node, place->name, kNoNode);
}

}  // namespace targets::files

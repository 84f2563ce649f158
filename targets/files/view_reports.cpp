#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "targets/files/view.hpp"

namespace targets::files {
namespace {

constexpr size_t kMaxRemembered = 256;
constexpr size_t kMaxNamed = 5;

// What the C library looks for in every run, and does well without.
constexpr std::array kProbed{"/proc",
                             "/sys",
                             "/dev",
                             "/etc/ld.so.cache",
                             "/etc/ld.so.preload",
                             "/etc/nsswitch.conf",
                             "/etc/localtime",
                             "/etc/selinux",
                             "/usr/share/locale",
                             "/usr/share/zoneinfo",
                             "/usr/lib",
                             "/lib"};

std::string name_some(const std::set<std::string>& paths) {
    std::vector<std::string> names;
    for (const std::string& path : paths) {
        if (names.size() < kMaxNamed) names.push_back(printable(path));
    }
    const size_t others = paths.size() - names.size();
    return fmt::format("{}{}", fmt::join(names, ", "), others == 0 ? "" : fmt::format(" and {} more", others));
}

// The user pastes this into a shell, and the guest chose some of it.
std::string shell_word(const std::string& text) {
    const auto is_plain = [](unsigned char c) {
        return std::isalnum(c) || std::string_view("/._-+:,@").find(c) != std::string_view::npos;
    };
    if (std::all_of(text.begin(), text.end(), is_plain)) return text;
    std::string quoted = "'";
    for (const char c : printable(text)) quoted += c == '\'' ? "'\\''" : std::string(1, c);
    return quoted + "'";
}

std::string mount_options(const std::set<std::string>& mounts) {
    std::vector<std::string> options;
    for (const std::string& mount : mounts) {
        if (options.size() < kMaxNamed) options.push_back("--mount " + shell_word(mount));
    }
    return fmt::format("{}", fmt::join(options, " "));
}

}  // namespace

void View::note_missing(std::string_view path) {
    const auto covers = [&](const char* probed) { return is_within(path, probed); };
    if (missing_->size() >= kMaxRemembered || std::any_of(kProbed.begin(), kProbed.end(), covers)) return;
    if (std::string text(path); !missing_->contains(text)) missing_.edit().insert(std::move(text));
}

std::string View::report_denied() const {
    const Host host = Host::unrecorded();
    std::set<std::string> denied;
    std::set<std::string> mounts;
    for (const std::string& path : *missing_) {
        const std::string host_path = real_path(path);
        const auto found = walk(host, path, Follow::Yes);
        if (host_path.empty() || !found || found->missing.empty()) continue;
        std::string guest_path = found->entries.back().path;
        for (const std::string& name : found->missing) guest_path = without_dots(join(guest_path, name));
        const bool guest_removed_it = join(found->entries.back().host_path, found->missing.front()) == host_path &&
                                      !found->entries.back().host_path.empty();
        if (guest_removed_it) continue;
        denied.insert(host_path);
        mounts.insert(host_path + ":" + guest_path);
    }
    if (denied.empty()) return {};
    return fmt::format("the guest was denied {}; to allow that, add {}", name_some(denied), mount_options(mounts));
}

std::string View::report_discarded() const {
    struct Visit {
        NodeId id;
        std::string path;
        std::string mount;  // that would keep what is written here
    };
    constexpr size_t kMaxDepthInBytes = 4096;
    std::set<std::string> discarded;
    std::set<std::string> mounts;
    for (std::vector<Visit> pending{{Tree::kRoot, "/", ""}}; !pending.empty();) {
        Visit directory = std::move(pending.back());
        pending.pop_back();
        const Node& node = tree_[directory.id];
        if (!node.host_path.empty()) directory.mount = fmt::format("{}:{}:rw", node.host_path, directory.path);
        for (const auto& [name, id] : node.children) {
            if (id == kNoNode || directory.path.size() > kMaxDepthInBytes) continue;
            const std::string path = join(directory.path, name);
            const Node& file = tree_[id];
            if (!file.children.empty()) {
                pending.push_back({id, path, directory.mount});
            } else if (file.is_changed && node.writes == Writes::Private) {
                discarded.insert(path);
                mounts.insert(directory.mount.empty() ? fmt::format("FOLDER:{}:rw", directory.path) : directory.mount);
            }
        }
    }
    if (discarded.empty()) return {};
    return fmt::format("discarded what the guest wrote to {}; to keep it, add {}", name_some(discarded),
                       mount_options(mounts));
}

std::vector<std::string> View::closing_notes(bool failed) const {
    std::vector<std::string> notes{failed ? report_denied() : "", report_discarded()};
    std::erase(notes, "");
    return notes;
}

}  // namespace targets::files

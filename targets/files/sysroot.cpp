#include "targets/files/sysroot.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cctype>
#include <tuple>

#include "targets/config/numbers.hpp"
#include "targets/container/root.hpp"
#include "targets/files/descriptor.hpp"
#include "targets/files/host_record.hpp"
#include "targets/files/view.hpp"

namespace targets::files {
namespace {

// Follows a host path until it is inside `root` and meets anything but a folder. From there on it is the guest's.
std::optional<std::string> guest_spelling(const std::string& root, const std::string& path) {
    constexpr unsigned kMaxLinks = 40;
    const Host host = Host::unrecorded();
    std::string folder = path.starts_with('/') ? "/" : real_path(".");
    std::string rest = path;
    for (unsigned links = 0; !rest.empty() && links <= kMaxLinks;) {
        const size_t slash = std::min(rest.find('/'), rest.size());
        const std::string next = without_dots(join(folder, rest.substr(0, slash)));
        const auto status = host.status(next);
        if (status && status->type == FileType::Directory) {
            folder = next;
            rest.erase(0, slash + 1);
            continue;
        }
        if (is_within(folder, root)) return join(root == "/" ? folder : folder.substr(root.size()), rest);
        const auto target = host.read_link(next);
        if (!target) break;
        if (target->starts_with('/')) folder.assign(1, '/');
        rest.replace(0, slash, *target);
        ++links;
    }
    return std::nullopt;
}

// The cause is for the image, if that is at fault.
std::runtime_error unreadable(const std::string& sysroot, const std::string& what, Error error) {
    const bool is_damaged = error == Error::io_error && !is_folder(sysroot) && !HostRecord::is_playing();
    return std::runtime_error(fmt::format(
        "cannot read {} in --sysroot {}: {}", what, printable(sysroot),
        is_damaged ? "the image " + open_sysroot_image(sysroot)->damage : std::make_error_code(error).message()));
}

container::Storage storage_of(Descriptor file, u64 size) {
    const auto read = [held = std::make_shared<Descriptor>(std::move(file))](u64 offset, std::span<u8> bytes) {
        return pread(held->get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) == std::ssize(bytes);
    };
    return {read, size};
}

}  // namespace

std::string without_offset(const std::string& sysroot) {
    const size_t at = sysroot.rfind('@');
    const bool has_number = at != std::string::npos && std::isdigit(static_cast<u8>(sysroot[at + 1])) &&
                            sysroot.find('/', at) == std::string::npos;
    return has_number && real_path(sysroot).empty() ? sysroot.substr(0, at) : sysroot;
}

std::shared_ptr<container::FileSystem> open_sysroot_image(const std::string& sysroot) try {
    // A recording has what was read from the files in it, and nothing of the image itself.
    if (HostRecord::is_playing()) return nullptr;
    const HostRecord::Scope host(nullptr);
    // Finding FILE, loading it and each new run all ask. The last image is kept until its file changes.
    static std::tuple<u64, u64, u64, i64, i64, std::optional<u64>> last_key;
    static std::shared_ptr<container::FileSystem> last;
    const std::string path = without_offset(sysroot);
    Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    const auto status = file ? Host::unrecorded().status(file.get()) : static_cast<Error>(errno);
    if (!status)
        throw std::runtime_error(status.error() == Error::no_such_file_or_directory
                                     ? "there is no such folder or image"
                                     : std::make_error_code(status.error()).message());
    if (status->type != FileType::Regular) throw std::runtime_error("it is neither a folder nor a regular file");
    const auto offset = path == sysroot ? std::nullopt : std::optional(parse_number(sysroot.substr(path.size() + 1)));
    if (offset >= status->size) throw std::runtime_error(fmt::format("the file has only {} bytes", status->size));
    const auto key = std::tuple(status->device, status->inode, status->size, status->changed.seconds,
                                status->changed.nanoseconds, offset);
    if (last && key == last_key) return last;
    last = container::open_root(storage_of(std::move(file), status->size).from(offset.value_or(0)), offset.has_value());
    last_key = key;
    return last;
} catch (const container::Unreadable& cause) {
    throw std::runtime_error(fmt::format("--sysroot {} {}", printable(sysroot), cause.what()));
} catch (const std::runtime_error& cause) {
    throw std::runtime_error(fmt::format("--sysroot {}: {}", printable(sysroot), cause.what()));
}

std::string path_in_image(const LaunchOptions& options) {
    const bool is_inside = !options.guest_file.empty() && options.file.starts_with(options.sysroot + '/');
    return is_inside && !is_folder(options.sysroot) ? options.file.substr(options.sysroot.size()) : "";
}

Bytes read_from_image(const std::string& sysroot, const std::string& path, u64 limit) {
    View view;
    view.mount_sysroot(sysroot);
    auto bytes = view.read_file(Host::unrecorded(), path, limit);
    if (!bytes) throw unreadable(sysroot, printable(path), bytes.error());
    return std::move(*bytes);
}

std::optional<SysrootFile> find_in_sysroot(const std::string& sysroot, const std::string& path) {
    const Host host = Host::unrecorded();
    View view;
    view.mount_sysroot(sysroot);
    const bool is_image = !is_folder(sysroot);
    std::optional<std::string> spelled = is_image ? std::nullopt : guest_spelling(real_path(sysroot), path);
    if (is_image && path.starts_with(sysroot + '/')) spelled = path.substr(sysroot.size());
    const std::string rooted = path.starts_with('/') ? path : join("/", path);
    const bool is_guests = path.starts_with('/') && view.find(host, path, Follow::No);
    if (!spelled && !is_guests && !real_path(path).empty()) return std::nullopt;
    const std::string guest = spelled.value_or(rooted);
    const auto entry = view.find(host, guest);
    if (entry) return SysrootFile{is_image ? sysroot + entry->path : entry->host_path, guest};

    const auto link = view.find(host, guest, Follow::No);
    const auto target = link ? view.read_link(host, *link) : link.error();
    throw unreadable(sysroot, printable(guest) + (target ? fmt::format(", a link to {},", printable(*target)) : ""),
                     entry.error());
}

}  // namespace targets::files

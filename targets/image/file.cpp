#include "targets/image/file.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "targets/files/view.hpp"

namespace targets::image {

Bytes read_file(const std::string& path, u64 limit) {
    const auto fail = [&](const std::string& cause) {
        return std::runtime_error(fmt::format("cannot read {}: {}", printable(path), cause));
    };
    const files::Host host = files::Host::unrecorded();
    const auto file = files::Host::open_named(path);
    const auto status = file ? host.status(**file) : file.error();
    if (!status) throw fail(std::make_error_code(status.error()).message());
    if (status->type == files::FileType::Directory) throw fail("it is a folder");
    if (status->type != files::FileType::Regular) throw fail("it is not a regular file");
    if (status->size > limit)
        throw fail(limit >> 30 != 0 ? fmt::format("it is larger than the limit of {} GiB", limit >> 30)
                                    : fmt::format("it is larger than the limit of {} MiB", limit >> 20));
    auto contents = host.read(**file, 0, status->size);
    if (!contents) throw fail(std::make_error_code(contents.error()).message());
    return std::move(*contents);
}

Bytes read_start(const std::string& path) {
    constexpr u64 kSize = 1024;
    const auto file = files::Host::open_named(path);
    return file ? *files::Host::unrecorded().read(**file, 0, kSize) : Bytes{};
}

}  // namespace targets::image

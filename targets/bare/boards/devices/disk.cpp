#include "targets/bare/boards/devices/disk.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cpu/digest.hpp"
#include "targets/config/text.hpp"

namespace targets::board {
namespace {

constexpr u64 kLargestDisk = u64{8} << 30;
constexpr u64 kLeastSectors = 6 * Disk::kHeads * Disk::kSectorsPerTrack;  // more than any floppy has

}  // namespace

Disk::Disk(const std::string& path) {
    const files::Host host = files::Host::unrecorded();
    const auto file = files::Host::open_named(path);
    if (!file)
        throw std::runtime_error(
            fmt::format("cannot read {}: {}", printable(path), std::make_error_code(file.error()).message()));
    auto image = std::make_shared<Image>(Image{std::string(name_of(path)), *file});
    const auto status = host.status(**file);
    if (!status || status->type != files::FileType::Regular)
        throw std::runtime_error(fmt::format("{} is not a regular file, as a disk image must be", printable(path)));
    image->size = status->size;
    if (image->size > kLargestDisk)
        throw std::runtime_error(
            fmt::format("{} is too large: a disk image may have {}G", printable(path), kLargestDisk >> 30));
    if (text_of(*host.read(**file, 0, 4)) == "QFI\xfb")
        throw std::runtime_error(
            fmt::format("{} is in qcow format; convert it with qemu-img convert -O raw", printable(path)));
    image_ = std::move(image);
}

Disk::Disk(const std::string& name, Bytes contents) {
    const u64 size = contents.size();
    image_ = std::make_shared<const Image>(Image{std::string(name_of(name)), nullptr, std::move(contents), size});
}

u64 Disk::sectors() const { return std::max((image_size() + kSectorSize - 1) / kSectorSize, kLeastSectors); }

std::optional<Bytes> Disk::Image::read(files::Host host, u64 offset, u64 count) const {
    const u64 start = std::min(size, offset), there = std::min(count, size - start);
    const auto from_contents = [&] {
        const ByteView part = ByteView(contents).subspan(start, there);
        return Bytes(part.begin(), part.end());
    };
    Bytes bytes = file ? *host.read(*file, start, there) : from_contents();
    if (bytes.size() != there) return std::nullopt;
    bytes.resize(count);
    return bytes;
}

std::optional<Bytes> Disk::read(Journal& journal, u64 first, u64 count) const {
    return read(files::Host(journal), first, count);
}

std::optional<Bytes> Disk::read(files::Host host, u64 first, u64 count) const {
    if (first > sectors() || count > sectors() - first) return std::nullopt;
    std::optional<Bytes> bytes = image_->read(host, first * kSectorSize, count * kSectorSize);
    const Bytes are_written = is_written_.read(first, count);
    for (size_t i = 0; bytes && i < are_written.size(); ++i) {
        if (are_written[i] != 0)
            std::ranges::copy(written_.read((first + i) * kSectorSize, kSectorSize), &(*bytes)[i * kSectorSize]);
    }
    return bytes;
}

bool Disk::write(u64 first, ByteView bytes) {
    const u64 count = bytes.size() / kSectorSize;
    if (first > sectors() || count > sectors() - first ||
        written_.bytes_held() + written_.growth(first * kSectorSize, bytes.size()) > files::kPrivateLayerLimit) {
        return false;
    }
    written_.write(first * kSectorSize, bytes);
    is_written_.write(first, Bytes(count, 1));
    return true;
}

void Disk::show_changes(files::View& view) const {
    constexpr u64 kPart = 1 << 20;
    if (written_.size() == 0) return;
    const files::Host host = files::Host::unrecorded();
    std::string path = join("/disks", image_->name);
    while (view.find(host, path)) path += ".2";
    const auto file = view.open(host, path, {.write = true, .create = true, .permissions = 0644});
    if (!file) throw std::runtime_error(fmt::format("cannot keep what was written to {}", printable(image_->name)));
    const u64 size = std::max(image_size(), written_.size());
    for (u64 offset = 0; offset < size; offset += kPart) {
        const auto part =
            read(host, offset / kSectorSize, (std::min(kPart, size - offset) + kSectorSize - 1) / kSectorSize);
        if (!part)
            throw std::runtime_error(
                fmt::format("cannot read {} to keep what was written to it", printable(image_->name)));
        if (std::ranges::any_of(*part, std::identity())) view.write_beyond_limit(host, *file, offset, *part);
    }
    view.resize(host, *file, size);
}

void Disk::add_to(cpu::Digest& digest) const { digest.add(written_.pieces(), is_written_.pieces()); }

}  // namespace targets::board

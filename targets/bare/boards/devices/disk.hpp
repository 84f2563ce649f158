#pragma once

#include "targets/files/contents.hpp"
#include "targets/files/view.hpp"
#include "targets/journal.hpp"

namespace targets::board {

// A disk image, which is only read, and the sectors that the guest has written over it. A value.
class Disk {
public:
    static constexpr u64 kSectorSize = 512;
    static constexpr u64 kHeads = 16, kSectorsPerTrack = 63;

    explicit Disk(const std::string& path);  // throws if it cannot be one
    Disk(const std::string& name, Bytes contents);

    u64 image_size() const { return image_->size; }
    u64 sectors() const;  // a small image is followed by zeros
    u64 cylinders() const { return std::max<u64>(sectors() / (kHeads * kSectorsPerTrack), 1); }

    // Each fails if a sector is missing, or if the host does.
    std::optional<Bytes> read(Journal& journal, u64 first, u64 count) const;
    bool write(u64 first, ByteView bytes);

    void show_changes(files::View& view) const;  // as a file that the guest has written
    u64 bytes_not_in(const Disk& other) const { return written_.bytes_not_in(other.written_); }
    void add_to(cpu::Digest& digest) const;

private:
    struct Image {
        std::string name;
        std::shared_ptr<files::HostFile> file;
        Bytes contents;  // if there is no file
        u64 size = 0;

        std::optional<Bytes> read(files::Host host, u64 offset, u64 count) const;
    };

    std::optional<Bytes> read(files::Host host, u64 first, u64 count) const;

    std::shared_ptr<const Image> image_;
    files::Contents written_;
    files::Contents is_written_;  // a byte for each sector
};

}  // namespace targets::board

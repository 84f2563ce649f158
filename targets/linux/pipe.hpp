#pragma once

#include "targets/linux/file_object.hpp"

namespace targets::linux {

class Pipe final : public Cloned<Pipe, FileObject> {
public:
    static constexpr size_t kUsualCapacity = 64 << 10;
    static constexpr size_t kAtomicSize = 4096;

    Result<Bytes> read(SyscallContext& call, OpenFile& file, u64 count) override;
    Result<u64> write(SyscallContext& call, OpenFile& file, ByteView bytes) override;
    u32 events(SyscallContext& call, const OpenFile& file) override;
    Outcome control(SyscallContext& call, OpenFile& file, u32 request, Address argument) override;
    bool close(SyscallContext& call, const OpenFile& file) override;
    std::string name(const OpenFile& file) const override;
    files::FileType type() const override { return files::FileType::Pipe; }
    void add_to(cpu::Digest& digest) const override;
    u64 bytes() const override { return held_.capacity(); }

    size_t size() const { return held_.size() - taken_; }
    size_t capacity() const { return capacity_; }
    ByteView contents() const { return ByteView(held_).subspan(taken_); }
    Result<u64> set_capacity(SyscallContext& call, const OpenFile& file, u64 wanted);

    // For a FIFO. `open_end` counts another open file, and `partners` is how many of the other kind there have been.
    explicit Pipe(files::NodeId fifo = files::kNoNode) : fifo_(fifo) {}
    void open_end(const OpenFile& file);
    bool has_partner(const OpenFile& file) const { return (file.can_read() ? writers_ : readers_) != 0; }
    u64 partners(const OpenFile& file) const { return file.can_read() ? writers_ever_ : readers_ever_; }

private:
    files::NodeId fifo_;
    Bytes held_;
    size_t taken_ = 0;  // from its start
    size_t capacity_ = kUsualCapacity;
    u32 readers_ = 0;
    u32 writers_ = 0;
    u64 readers_ever_ = 0;
    u64 writers_ever_ = 0;
};

// Gives the descriptors for reading and for writing.
Result<std::pair<int, int>> open_pipe(SyscallContext& call, u32 flags);

// Opens a FIFO, which may have to wait for its other end. Later tries of the call go to go_on_opening_fifo.
Outcome open_fifo(SyscallContext& call, OpenFile file);
Outcome go_on_opening_fifo(SyscallContext& call);

}  // namespace targets::linux

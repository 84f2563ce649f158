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

    size_t capacity() const { return capacity_; }

private:
    size_t size() const { return held_.size() - taken_; }

    Bytes held_;
    size_t taken_ = 0;  // from its start
    size_t capacity_ = kUsualCapacity;
    u32 readers_ = 1;
    u32 writers_ = 1;
};

// Gives the descriptors for reading and for writing.
Result<std::pair<int, int>> open_pipe(SyscallContext& call, u32 flags);

}  // namespace targets::linux

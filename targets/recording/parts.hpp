#pragma once

#include <zstd.h>

#include <memory>
#include <stdexcept>

#include "cpu/types.hpp"
#include "targets/files/descriptor.hpp"

// The outer form of a recording: a header, and one zstd stream cut into parts that each have a checksum.
namespace targets::recording {

constexpr u32 kVersion = 1;
// Of a recording's records, and of what they take in memory once it is opened.
constexpr u64 kLargestRecording = u64{4} << 30;

bool is_recording(ByteView start);

// Its calls throw std::system_error.
class PartWriter {
public:
    explicit PartWriter(files::Descriptor file);

    void add(ByteView records);
    void end_part();  // and write it
    u64 bytes_written() const { return written_; }

private:
    void start_workers();
    void compress(ByteView bytes, ZSTD_EndDirective directive);
    void write(ByteView bytes);

    files::Descriptor file_;
    std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> stream_{ZSTD_createCCtx(), ZSTD_freeCCtx};
    Bytes part_;
    u32 checksum_ = 0;
    u64 written_ = 0;
};

// Its calls throw a message that is to follow the file's name.
class PartReader {
public:
    explicit PartReader(int file);

    bool next(Bytes& records);  // false after the last whole part
    bool is_at_end_of_file() const { return offset_ == size_; }

private:
    Bytes read(u64 offset, u64 count) const;
    void unpack(ByteView packed, Bytes& records);
    [[noreturn]] void refuse_part() const;

    int file_;
    u64 size_;
    u64 offset_ = 0;
    std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> stream_{ZSTD_createDCtx(), ZSTD_freeDCtx};
    u32 checksum_ = 0;
    u64 unpacked_ = 0;
};

std::runtime_error too_large();

}  // namespace targets::recording

#include "targets/recording/parts.hpp"

#include <fmt/core.h>
#include <lzma.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <system_error>

#include "targets/config/text.hpp"
#include "targets/files/host.hpp"
#include "targets/journal.hpp"

namespace targets::recording {
namespace {

// The line ends show a file that was passed on as text, as in PNG's signature.
constexpr std::string_view kName =
                               "\x89"
                               "emustub",
                           kLineEnds = "\r\n\x1a\n";
constexpr size_t kVersionPlace = kName.size() + kLineEnds.size(), kHeaderSize = kVersionPlace + 4;

// Before each part: its size, the checksum of it and of all before it, and a checksum of those two. That last one tells
// a damaged size from a file that is cut short.
constexpr size_t kChecksumPlace = 8, kOwnChecksumPlace = 12, kPartHeaderSize = 16;

constexpr int kLevel = 1, kWindowBits = 23;

u32 checksum_of(ByteView bytes, u32 earlier = 0) { return lzma_crc32(bytes.data(), bytes.size(), earlier); }

void put(Bytes& bytes, size_t place, size_t size, u64 value) {
    cpu::encode_integer(std::span(bytes).subspan(place, size), ByteOrder::Little, value);
}

u64 get(ByteView bytes, size_t place, size_t size) {
    return cpu::decode_integer(bytes.subspan(place, size), ByteOrder::Little);
}

}  // namespace

bool is_recording(ByteView start) {
    return std::ranges::equal(start.first(std::min(start.size(), kName.size())), as_bytes(kName));
}

std::runtime_error too_large() {
    return std::runtime_error(fmt::format("holds more than the limit of {} GiB", kLargestRecording >> 30));
}

PartWriter::PartWriter(files::Descriptor file) : file_(std::move(file)), part_(kPartHeaderSize) {
    ZSTD_CCtx_setParameter(stream_.get(), ZSTD_c_compressionLevel, kLevel);
    // The guest reads pages of a library soon after all of that has been written.
    ZSTD_CCtx_setParameter(stream_.get(), ZSTD_c_windowLog, kWindowBits);
    ZSTD_CCtx_setParameter(stream_.get(), ZSTD_c_enableLongDistanceMatching, 1);
    start_workers();
    Bytes header(kHeaderSize);
    std::ranges::copy(kLineEnds, std::ranges::copy(kName, header.begin()).out);
    put(header, kVersionPlace, 4, kVersion);
    write(header);
}

// Compressing is most of what a recording costs, so the guest runs on meanwhile. It waits for a part's last job alone.
void PartWriter::start_workers() {
    constexpr int kWorkers = 2, kJobSize = 512 << 10, kNoOverlap = 1;
    ZSTD_CCtx_setParameter(stream_.get(), ZSTD_c_nbWorkers, kWorkers);
    ZSTD_CCtx_setParameter(stream_.get(), ZSTD_c_jobSize, kJobSize);
    ZSTD_CCtx_setParameter(stream_.get(), ZSTD_c_overlapLog, kNoOverlap);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);  // for the new threads, so that signals go to the main one
    ZSTD_outBuffer output{};
    ZSTD_inBuffer input{};
    ZSTD_compressStream2(stream_.get(), &output, &input, ZSTD_e_continue);  // a failure shows again in the next call
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void PartWriter::add(ByteView records) { compress(records, ZSTD_e_continue); }

void PartWriter::compress(ByteView bytes, ZSTD_EndDirective directive) {
    ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
    std::array<u8, 64 << 10> buffer;
    size_t unflushed = 0;
    do {
        ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
        unflushed = ZSTD_compressStream2(stream_.get(), &output, &input, directive);
        if (ZSTD_isError(unflushed)) throw std::system_error(std::make_error_code(std::errc::not_enough_memory));
        part_.insert(part_.end(), buffer.data(), buffer.data() + output.pos);
    } while (input.pos < input.size || (directive == ZSTD_e_flush && unflushed != 0));
}

void PartWriter::end_part() {
    compress({}, ZSTD_e_flush);
    const ByteView packed = ByteView(part_).subspan(kPartHeaderSize);
    checksum_ = checksum_of(packed, checksum_);
    put(part_, 0, 8, packed.size());
    put(part_, kChecksumPlace, 4, checksum_);
    put(part_, kOwnChecksumPlace, 4, checksum_of(ByteView(part_).first(kOwnChecksumPlace)));
    write(part_);
    part_.resize(kPartHeaderSize);
}

void PartWriter::write(ByteView bytes) {
    while (!bytes.empty()) {
        const i64 count = ::write(file_.get(), bytes.data(), bytes.size());
        if (count < 0) throw std::system_error(errno, std::generic_category());
        bytes = bytes.subspan(count);
        written_ += count;
    }
}

PartReader::PartReader(int file) : file_(file), size_(files::Host::unrecorded().status(file)->size) {
    ZSTD_DCtx_setParameter(stream_.get(), ZSTD_d_windowLogMax, kWindowBits);
    if (size_ < kHeaderSize) throw std::runtime_error("is cut short before the run begins");
    const Bytes header = read(0, kHeaderSize);
    if (!text_of(header).substr(kName.size()).starts_with(kLineEnds))
        throw std::runtime_error("is damaged: its line ends were changed, as if it were text");
    if (const u64 version = get(header, kVersionPlace, 4); version != kVersion) {
        throw std::runtime_error(
            fmt::format("is a recording of version {}, and this emustub knows only version {}", version, kVersion));
    }
    offset_ = kHeaderSize;
}

Bytes PartReader::read(u64 offset, u64 count) const {
    constexpr u64 kMostAtOnce = 1 << 30;
    Bytes bytes;
    while (bytes.size() < count) {
        const Answer answer = files::read_at(file_, offset + bytes.size(), std::min(count - bytes.size(), kMostAtOnce));
        if (answer.value <= 0)
            throw std::runtime_error(fmt::format(
                "cannot be read: {}", std::strerror(answer.value < 0 ? static_cast<int>(-answer.value) : EIO)));
        bytes.insert(bytes.end(), answer.data.begin(), answer.data.end());
    }
    return bytes;
}

void PartReader::refuse_part() const {
    throw std::runtime_error(fmt::format(
        "is damaged in the part at byte {0}; its first {0} bytes may open as a file of their own", offset_));
}

bool PartReader::next(Bytes& records) {
    if (size_ - offset_ < kPartHeaderSize) return false;
    const Bytes header = read(offset_, kPartHeaderSize);
    if (get(header, kOwnChecksumPlace, 4) != checksum_of(ByteView(header).first(kOwnChecksumPlace))) refuse_part();
    const u64 size = get(header, 0, 8);
    if (size > size_ - offset_ - kPartHeaderSize) return false;
    if (size > ZSTD_COMPRESSBOUND(kLargestRecording)) throw too_large();
    const Bytes packed = read(offset_ + kPartHeaderSize, size);
    checksum_ = checksum_of(packed, checksum_);
    if (get(header, kChecksumPlace, 4) != checksum_) refuse_part();
    unpack(packed, records);
    offset_ += kPartHeaderSize + size;
    return true;
}

void PartReader::unpack(ByteView packed, Bytes& records) {
    ZSTD_inBuffer input{packed.data(), packed.size(), 0};
    std::array<u8, 128 << 10> buffer;
    records.clear();
    for (bool is_full = true; is_full || input.pos < input.size;) {
        ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
        if (ZSTD_isError(ZSTD_decompressStream(stream_.get(), &output, &input))) refuse_part();
        if ((unpacked_ += output.pos) > kLargestRecording) throw too_large();
        records.insert(records.end(), buffer.data(), buffer.data() + output.pos);
        is_full = output.pos == output.size;
    }
}

}  // namespace targets::recording

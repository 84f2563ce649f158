#include "gdbproto/trace/buffer.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

namespace gdbproto {
namespace {

constexpr size_t kHeaderSize = 6;  // the tracepoint's number, and the size of the blocks

std::span<Byte> extend(Bytes& bytes, size_t size) {
    bytes.resize(bytes.size() + size);
    return std::span(bytes).last(size);
}

}  // namespace

void TraceFrame::add_memory(const Description& description, Address address, ByteView bytes) {
    blocks.push_back('M');
    description.encode(extend(blocks, 8), address);
    description.encode(extend(blocks, 2), bytes.size());
    blocks.insert(blocks.end(), bytes.begin(), bytes.end());
}

void TraceFrame::add_variable(const Description& description, Word number, Word value) {
    blocks.push_back('V');
    description.encode(extend(blocks, 4), number);
    description.encode(extend(blocks, 8), value);
}

std::span<Byte> TraceFrame::add_registers(size_t size) {
    blocks.push_back('R');
    return extend(blocks, size);
}

Collected::Collected(const TraceFrame& frame, const Description& description, size_t register_size) {
    ByteView rest = frame.blocks;
    const auto take = [&](size_t size) { return std::exchange(rest, rest.subspan(size)).first(size); };
    while (!rest.empty()) {
        const Byte kind = take(1)[0];
        if (kind == 'R') {
            registers = take(register_size);
        } else if (kind == 'M') {
            const Address address = description.decode(take(8));
            memory.push_back({address, take(description.decode(take(2)))});
        } else {
            const Word number = description.decode(take(4));
            variables.emplace_back(number, description.decode(take(8)));
        }
    }
}

bool TraceBuffer::add(TraceFrame frame) {
    const Word cost = frame.cost();
    if (cost > (is_circular ? capacity : free())) return false;
    for (; cost > free(); entries_.pop_front()) used_ -= entries_.front().frame.cost();
    used_ += cost;
    ++created_;
    const Word offset = std::exchange(end_, end_ + kHeaderSize + frame.blocks.size());
    entries_.push_back({offset, std::move(frame)});
    return true;
}

void TraceBuffer::clear() {
    entries_.clear();
    end_ = used_ = created_ = 0;
}

// The frames that have a moment are in the order of their ticks.
void TraceBuffer::forget_moments_from(Word tick) {
    for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
        std::optional<Moment>& moment = entry->frame.moment;
        if (moment && moment->tick < tick) return;
        moment.reset();
    }
}

Bytes TraceBuffer::read(const Description& description, Range part) const {
    if (entries_.empty() || part.start >= end_ - entries_.front().offset) return {};
    Word offset = entries_.front().offset + part.start;
    auto entry = std::prev(std::ranges::upper_bound(entries_, offset, {}, &Entry::offset));
    Bytes out;
    for (offset -= entry->offset; entry != entries_.end() && out.size() < part.length; ++entry) {
        std::array<Byte, kHeaderSize> header{};
        description.encode(std::span(header).first(2), entry->frame.tracepoint);
        description.encode(std::span(header).last(4), entry->frame.blocks.size());
        for (ByteView piece : {ByteView(header), ByteView(entry->frame.blocks)}) {
            const size_t skipped = std::min<Word>(offset, piece.size());
            offset -= skipped;
            piece = piece.subspan(skipped, std::min<Word>(piece.size() - skipped, part.length - out.size()));
            out.insert(out.end(), piece.begin(), piece.end());
        }
    }
    return out;
}

}  // namespace gdbproto

#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <string_view>
#include <utility>

#include "cpu/types.hpp"
#include "targets/config/text.hpp"

namespace targets::linux {

// A structure as the guest lays it out: filled or read field by field in order, or at known offsets.
class Record {
public:
    Record(ByteOrder order, unsigned word_size, Bytes bytes = {});

    Record& add(unsigned size, u64 value) { return set(size_, size, value); }
    Record& add_word(u64 value) { return add(word_size_, value); }
    Record& add_bytes(ByteView bytes);
    Record& pad_to(size_t size) {
        if (size <= size_) return *this;
        if (size > small_.size()) grow(size);
        size_ = size;
        return *this;
    }
    Record& set(size_t offset, unsigned size, u64 value) {
        const std::span<u8> field = pad_to(offset + size).edit().subspan(offset, size);
        if (size == 8) {
            put(field, is_swapped() ? __builtin_bswap64(value) : value);
        } else if (size == 4) {
            put(field, is_swapped() ? __builtin_bswap32(value) : static_cast<u32>(value));
        } else {
            cpu::encode_integer(field, order_, value);
        }
        return *this;
    }

    u64 get(size_t offset, unsigned size) const { return cpu::decode_integer(view().subspan(offset, size), order_); }
    u64 next(unsigned size) { return get((cursor_ += size) - size, size); }
    u64 next_word() { return next(word_size_); }
    i64 next_signed(unsigned size) { return cpu::sign_extend(next(size), 8 * size); }
    Record& seek(size_t offset) {
        cursor_ = offset;
        return *this;
    }

    unsigned word_size() const { return word_size_; }
    size_t size() const { return size_; }
    ByteView view() const { return {is_large() ? large_.data() : small_.data(), size_}; }
    std::span<u8> edit() { return {is_large() ? large_.data() : small_.data(), size_}; }

private:
    bool is_large() const { return size_ > small_.size(); }
    bool is_swapped() const { return (order_ == ByteOrder::Big) != (std::endian::native == std::endian::big); }
    static void put(std::span<u8> field, auto value) { std::memcpy(field.data(), &value, sizeof(value)); }
    void grow(size_t size);

    ByteOrder order_;
    unsigned word_size_;
    size_t size_;
    std::array<u8, 160> small_{};  // so that most need no allocation; `struct stat` fits
    Bytes large_;                  // in its place, once that is too small
    size_t cursor_ = 0;
};

}  // namespace targets::linux

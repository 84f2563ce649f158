#include "targets/linux/record.hpp"

#include <algorithm>

namespace targets::linux {

Record::Record(ByteOrder order, unsigned word_size, Bytes bytes)
    : order_(order), word_size_(word_size), size_(bytes.size()), large_(std::move(bytes)) {
    if (!is_large()) std::copy(large_.begin(), large_.end(), small_.begin());
}

Record& Record::add_bytes(ByteView bytes) {
    pad_to(size_ + bytes.size());
    std::copy(bytes.begin(), bytes.end(), edit().last(bytes.size()).begin());
    return *this;
}

void Record::grow(size_t size) {
    if (!is_large()) large_.assign(small_.begin(), small_.begin() + size_);
    large_.resize(size);
}

}  // namespace targets::linux

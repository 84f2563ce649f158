#pragma once

#include "cpu/types.hpp"

namespace stub::fuzz {

// AFL++'s CmpLog map: for each place in the code, the operands of its latest comparisons.
class ComparisonLog {
public:
    static constexpr size_t kLongestText = 31;

    explicit ComparisonLog(std::span<u8> map);  // throws if it is of a version that this does not know

    bool is_since_4_20() const;  // of AFL++'s versions
    void add_integers(u16 place, unsigned size, u64 a, u64 b);
    void add_texts(u16 place, ByteView a, ByteView b);  // of one length

private:
    struct Layout;

    u8* next_entry(u16 place, bool is_text, size_t size);  // null if the place is taken by the other kind

    std::span<u8> map_;
    const Layout* layout_ = nullptr;
};

}  // namespace stub::fuzz

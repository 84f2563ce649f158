#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gdbproto/types.hpp"

namespace gdbproto {

// Reads a packet's arguments from left to right. The first mistake sticks and later reads give zeros, so a handler
// reads every field and then asks `complete()` once, before it acts.
class Parser {
public:
    explicit Parser(std::string_view text) : rest_(text) {}

    bool ok() const { return ok_; }
    bool more() const { return ok_ && !rest_.empty(); }
    bool complete() const { return ok_ && rest_.empty(); }
    void require(bool condition) { ok_ = ok_ && condition; }

    bool skip(std::string_view prefix);
    Parser& expect(std::string_view prefix);

    Word number();  // hexadecimal
    Word number_up_to(Word limit);
    Range range();                     // start,length
    std::string_view until(char end);  // leaves `end` unread; takes everything if there is none
    std::string_view rest();
    std::string_view hex_digits();
    Bytes hex_bytes();  // as many pairs of digits as there are
    std::string hex_text();
    Bytes binary();  // the rest, unescaped

private:
    Bytes take(std::optional<Bytes> decoded);

    std::string_view rest_;
    bool ok_ = true;
};

}  // namespace gdbproto

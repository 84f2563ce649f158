#pragma once

#include <array>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "targets/journal.hpp"

// Values as the bytes that journals and recordings hold, which are the same on every host: docs/recordings.md has the
// rules. A structure takes part through a function `fields(codec, value)` beside it, which calls `codec` with its
// members, and so serves both ways.
namespace targets {

// Only a recording that was tampered with can hold such bytes.
struct Malformed : Divergence {
    Malformed() : Divergence("the recording is damaged: it holds a value that emustub cannot have written") {}
};

inline void require_sound(bool is_well_formed) {
    if (!is_well_formed) throw Malformed();
}

class Encoder {
public:
    template <class... Values>
    void operator()(const Values&... values) {
        (put(values), ...);
    }

    Bytes bytes;

private:
    template <class Value>
    void put(const Value& value) {
        if constexpr (std::is_signed_v<Value>) {
            put(static_cast<u64>(value) << 1 ^ static_cast<u64>(i64{value} >> 63));
        } else if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
            auto number = static_cast<u64>(value);
            for (; number >= 0x80; number >>= 7) bytes.push_back(static_cast<u8>(number | 0x80));
            bytes.push_back(static_cast<u8>(number));
        } else if constexpr (std::is_convertible_v<Value, ByteView> || std::is_convertible_v<Value, std::string_view>) {
            put(value.size());
            bytes.insert(bytes.end(), value.begin(), value.end());
        } else if constexpr (requires { value.has_value(); }) {
            value ? (*this)(true, *value) : put(false);
        } else if constexpr (requires { value.second; }) {
            (*this)(value.first, value.second);
        } else if constexpr (requires { value.begin(); }) {
            put(value.size());
            for (const auto& item : value) put(item);
        } else {
            fields(*this, const_cast<Value&>(value));
        }
    }
    void put(u128 number) { (*this)(static_cast<u64>(number), static_cast<u64>(number >> 64)); }
};

// Throws Malformed.
class Decoder {
public:
    explicit Decoder(ByteView bytes) : rest_(bytes) {}

    template <class... Values>
    void operator()(Values&... values) {
        (get(values), ...);
    }
    template <class Value>
    Value next() {
        Value value{};
        get(value);
        return value;
    }
    ByteView take(u64 count) {
        require_sound(count <= rest_.size());
        return std::exchange(rest_, rest_.subspan(count)).first(count);
    }
    bool is_done() const { return rest_.empty(); }

private:
    static constexpr unsigned kDeepest = 300;  // TOML nests to 256

    template <class Value>
    void get(Value& value) {
        if constexpr (std::is_enum_v<Value>) {
            value = static_cast<Value>(next<std::make_unsigned_t<std::underlying_type_t<Value>>>());
        } else if constexpr (std::is_signed_v<Value>) {
            const u64 number = next<std::make_unsigned_t<Value>>();
            value = static_cast<Value>(number >> 1 ^ -(number & 1));
        } else if constexpr (std::is_integral_v<Value>) {
            u64 number = 0;
            for (unsigned shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
                require_sound(shift < 64);
                byte = take(1)[0];
                number |= u64{byte & 0x7f} << shift;
            }
            require_sound(number <= std::numeric_limits<Value>::max());
            value = static_cast<Value>(number);
        } else {
            require_sound(++depth_ <= kDeepest);
            fields(*this, value);
            --depth_;
        }
    }
    void get(u128& number) {
        number = next<u64>();
        number |= u128{next<u64>()} << 64;
    }
    void get(ByteView& bytes) { bytes = take(next<u64>()); }
    void get(Bytes& bytes) { bytes = copy<Bytes>(); }
    void get(std::string& text) { text = copy<std::string>(); }
    template <class Item>
    void get(std::optional<Item>& value) {
        value = next<bool>() ? std::optional(next<Item>()) : std::nullopt;
    }
    template <class First, class Second>
    void get(std::pair<First, Second>& pair) {
        (*this)(pair.first, pair.second);
    }
    template <class Item>
    void get(std::vector<Item>& items) {
        items.clear();
        for (auto count = next<u64>(); count != 0; --count) get(items.emplace_back());
    }
    template <class Key, class Item>
    void get(std::map<Key, Item>& map) {
        const auto pairs = next<std::vector<std::pair<Key, Item>>>();
        map = {pairs.begin(), pairs.end()};
    }
    template <class Item, size_t kSize>
    void get(std::array<Item, kSize>& items) {
        require_sound(next<u64>() == kSize);
        for (Item& item : items) item = std::is_same_v<Item, u8> ? take(1)[0] : next<Item>();
    }
    template <class Sequence>
    Sequence copy() {
        const auto bytes = next<ByteView>();
        return {bytes.begin(), bytes.end()};
    }

    ByteView rest_;
    unsigned depth_ = 0;
};

template <class Value>
Bytes encoded(const Value& value) {
    constexpr size_t kUsualSize = 64;
    Encoder encoder;
    encoder.bytes.reserve(kUsualSize);
    encoder(value);
    return std::move(encoder.bytes);
}

template <class Value>
Value decoded(ByteView bytes) {
    return Decoder(bytes).next<Value>();
}

}  // namespace targets

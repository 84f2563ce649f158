#pragma once

#include <system_error>
#include <utility>

namespace targets::files {

// Each guest system numbers these in its own way.
using Error = std::errc;
inline constexpr Error kOk{};

// A value, or the reason why there is none; the value is then T{}.
template <class T>
class [[nodiscard]] Result {
public:
    Result(T value) : value_(std::move(value)) {}
    Result(Error error) : error_(error) {}

    explicit operator bool() const { return error_ == kOk; }
    Error error() const { return error_; }
    T& operator*() { return value_; }
    const T& operator*() const { return value_; }
    T* operator->() { return &value_; }
    const T* operator->() const { return &value_; }

private:
    T value_{};
    Error error_ = kOk;
};

}  // namespace targets::files

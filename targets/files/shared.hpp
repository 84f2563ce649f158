#pragma once

#include <memory>

namespace targets::files {

// A value whose copies share their storage until one of them is edited, which keeps checkpoints cheap.
template <class T>
class Shared {
public:
    const T& operator*() const { return *value_; }
    const T* operator->() const { return value_.get(); }

    T& edit() {
        if (value_.use_count() != 1) value_ = std::make_shared<T>(*value_);
        return *value_;
    }

    bool is_shared_with(const Shared& other) const { return value_ == other.value_; }

private:
    std::shared_ptr<T> value_ = std::make_shared<T>();
};

}  // namespace targets::files

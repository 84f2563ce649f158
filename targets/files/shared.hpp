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
        if (!is_unique()) value_ = std::make_shared<T>(*value_);
        return *value_;
    }

    bool is_unique() const { return value_.use_count() == 1; }

private:
    std::shared_ptr<T> value_ = std::make_shared<T>();
};

}  // namespace targets::files

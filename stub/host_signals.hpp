#pragma once

#include <initializer_list>
#include <optional>

namespace stub {

// Turns signals to this process into something to wait for and read. They stay blocked afterwards.
class HostSignals {
public:
    explicit HostSignals(std::initializer_list<int> signals);
    HostSignals(const HostSignals&) = delete;
    ~HostSignals();

    int descriptor() const { return descriptor_; }
    std::optional<int> take() const;  // does not block

private:
    int descriptor_;
};

}  // namespace stub

#pragma once

#include <set>

#include "targets/files/shared.hpp"
#include "targets/files/shared_map.hpp"
#include "targets/hooks/libc.hpp"
#include "targets/machine.hpp"

namespace targets::hooks {

// A router's settings, which all its processes share. A value.
class Nvram {
public:
    static constexpr u64 kCapacity = 1 << 20;  // of all entries, each as KEY=VALUE and a NUL

    bool contains(const std::string& key) const;
    std::optional<std::string> get(const std::string& key);      // remembers a miss
    bool set(const std::string& key, const std::string& value);  // false if there is no room
    void unset(const std::string& key);
    void clear();

    // As many whole entries as fit in `room` bytes, each with `end` after it.
    std::string entries(u64 room = kCapacity, char end = '\0') const;
    u64 size() const { return size_; }
    const std::set<std::string>& misses() const { return *misses_; }
    void add_to(cpu::Digest& digest) const;

private:
    files::SharedMap<std::string, std::string> values_;
    files::Shared<std::set<std::string>> misses_;
    u64 size_ = 0;
};

// A system that may have NVRAM.
class NvramHolder {
public:
    virtual ~NvramHolder() = default;
    virtual Nvram* nvram() = 0;
};

Nvram* nvram_of(Machine& machine);  // null if it has none

// Those of vendors' libraries, for a machine that has NVRAM (nvram_functions.cpp).
std::span<const LibcFunction> nvram_functions();
const LibcFunction* find_nvram_function(std::string_view name);

}  // namespace targets::hooks

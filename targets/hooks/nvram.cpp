#include "targets/hooks/nvram.hpp"

#include "cpu/digest.hpp"

namespace targets::hooks {
namespace {

constexpr size_t kMaxMisses = 256, kLongestMiss = 128;

u64 size_of(const std::string& key, const std::string& value) { return key.size() + value.size() + 2; }

}  // namespace

bool Nvram::contains(const std::string& key) const { return values_.contains(key); }

std::optional<std::string> Nvram::get(const std::string& key) {
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
    const std::string miss = key.substr(0, kLongestMiss);
    if (misses_->size() < kMaxMisses && !misses_->contains(miss)) misses_.edit().insert(miss);
    return std::nullopt;
}

bool Nvram::set(const std::string& key, const std::string& value) {
    const auto old = values_.find(key);
    const u64 size = size_ + size_of(key, value) - (old == values_.end() ? 0 : size_of(key, old->second));
    if (size > kCapacity) return false;
    values_.edit(key) = value;
    size_ = size;
    return true;
}

void Nvram::unset(const std::string& key) {
    const auto old = values_.find(key);
    if (old == values_.end()) return;
    size_ -= size_of(key, old->second);
    values_.erase(key);
}

void Nvram::clear() {
    values_ = {};
    size_ = 0;
}

std::string Nvram::entries(u64 room, char end) const {
    std::string text;
    for (const auto& [key, value] : values_) {
        if (text.size() + size_of(key, value) > room) break;
        text += key + '=' + value + end;
    }
    return text;
}

void Nvram::add_to(cpu::Digest& digest) const { digest.add(entries(), *misses_); }

Nvram* nvram_of(Machine& machine) {
    auto* holder = dynamic_cast<NvramHolder*>(&machine.system());
    return holder != nullptr ? holder->nvram() : nullptr;
}

}  // namespace targets::hooks

#pragma once

#include "targets/files/shared_map.hpp"

namespace targets::linux {

// One of the kernel's tables. Copies share each entry until it is changed, so a checkpoint costs what changed. Asking a
// table that is not const for an entry counts as changing it; the reference is good until that entry is erased.
template <class Id, class Value>
class IdTable {
public:
    size_t size() const { return entries_.size(); }
    bool contains(Id id) const { return entries_.contains(id); }

    const Value* find(Id id) const {
        const auto place = entries_.find(id);
        return place == entries_.end() ? nullptr : place->second.get();
    }
    Value* find(Id id) { return contains(id) ? &(*this)[id] : nullptr; }

    // It must be there.
    const Value& operator[](Id id) const { return *entries_.find(id)->second; }
    Value& operator[](Id id) {
        std::shared_ptr<Value>& entry = entries_.edit(id);
        if (entry.use_count() == 1) return *entry;
        if constexpr (std::is_abstract_v<Value>) {
            entry = entry->clone();
        } else {
            entry = std::make_shared<Value>(*entry);
        }
        return *entry;
    }

    Value& add(Id id, std::shared_ptr<Value> value) { return *(entries_.edit(id) = std::move(value)); }
    template <class Made>
    Made& add(Id id, Made value) {
        return static_cast<Made&>(add(id, std::shared_ptr<Value>(std::make_shared<Made>(std::move(value)))));
    }
    void erase(Id id) { entries_.erase(id); }

    // Calls visit(id, const Value&), which must not change the table.
    void for_each(const auto& visit) const {
        for (const auto& [id, value] : entries_) visit(id, std::as_const(*value));
    }
    std::vector<Id> ids_where(const auto& holds) const {
        std::vector<Id> ids;
        for (const auto& [id, value] : entries_) {
            if (holds(std::as_const(*value))) ids.push_back(id);
        }
        return ids;
    }

    // The memory that this copy keeps alive and the other does not, given what a value points to.
    u64 bytes_not_in(const IdTable& other, const auto& weigh) const {
        return entries_.bytes_not_in(other.entries_, [&](const auto& entry, const std::shared_ptr<Value>* twin) {
            return twin != nullptr && *twin == entry.second ? 0 : sizeof(Value) + weigh(*entry.second);
        });
    }

private:
    files::SharedMap<Id, std::shared_ptr<Value>> entries_;
};

}  // namespace targets::linux

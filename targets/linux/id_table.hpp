#pragma once

#include <array>
#include <memory>
#include <utility>

#include "targets/files/shared_map.hpp"

namespace targets::linux {

// One of the kernel's tables. Copies share each entry until it is changed, so a checkpoint costs what changed. Asking a
// table that is not const for an entry counts as changing it; the reference is good until that entry is erased.
template <class Id, class Value>
class IdTable {
public:
    size_t size() const { return entries_.size(); }
    bool contains(Id id) const { return find(id) != nullptr; }

    const Value* find(Id id) const {
        const auto& known = shortcuts_.of(id);
        return known.value != nullptr && known.id == id ? known.value : search(id);
    }
    Value* find(Id id) { return contains(id) ? &(*this)[id] : nullptr; }

    // It must be there.
    const Value& operator[](Id id) const { return *find(id); }
    Value& operator[](Id id) {
        const auto& known = shortcuts_.of(id);
        return known.is_own && known.id == id ? *known.value : own(id);
    }

    Value& add(Id id, std::shared_ptr<Value> value);
    template <class Made>
    Made& add(Id id, Made value) {
        return static_cast<Made&>(add(id, std::shared_ptr<Value>(std::make_shared<Made>(std::move(value)))));
    }
    void erase(Id id);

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
    // To the entries last asked for, since each system call asks for the same few many times. Copying a table ends
    // those of both sides, whose entries are shared from then on.
    class Shortcuts {
    public:
        struct Slot {
            Value* value = nullptr;
            Id id{};
            bool is_own = false;
        };

        Shortcuts() = default;
        Shortcuts(const Shortcuts& other) { other.slots_ = {}; }
        Shortcuts& operator=(const Shortcuts& other) {
            slots_ = other.slots_ = {};
            return *this;
        }

        Slot& of(Id id) const { return slots_[static_cast<size_t>(id) % slots_.size()]; }

    private:
        mutable std::array<Slot, 4> slots_{};
    };

    [[gnu::noinline]] const Value* search(Id id) const;
    [[gnu::noinline]] Value& own(Id id);

    files::SharedMap<Id, std::shared_ptr<Value>> entries_;
    Shortcuts shortcuts_;
};

// These are not inline, so that `extern template` keeps them out of the many files that use the kernel's tables.

template <class Id, class Value>
Value& IdTable<Id, Value>::add(Id id, std::shared_ptr<Value> value) {
    shortcuts_.of(id) = {};
    return *(entries_.edit(id) = std::move(value));
}

template <class Id, class Value>
void IdTable<Id, Value>::erase(Id id) {
    shortcuts_.of(id) = {};
    entries_.erase(id);
}

template <class Id, class Value>
const Value* IdTable<Id, Value>::search(Id id) const {
    const auto place = entries_.find(id);
    if (place == entries_.end()) return nullptr;
    shortcuts_.of(id) = {place->second.get(), id, false};
    return place->second.get();
}

template <class Id, class Value>
Value& IdTable<Id, Value>::own(Id id) {
    std::shared_ptr<Value>& entry = entries_.edit(id);
    if (entry.use_count() != 1) {
        if constexpr (std::is_abstract_v<Value>) {
            entry = entry->clone();
        } else {
            entry = std::make_shared<Value>(*entry);
        }
    }
    shortcuts_.of(id) = {entry.get(), id, true};
    return *entry;
}

}  // namespace targets::linux

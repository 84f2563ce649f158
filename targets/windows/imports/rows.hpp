#pragma once

#include <deque>

#include "targets/windows/imports/table.hpp"

namespace targets::windows {

// Rows in the making, for families in which many names share a function. `names` are apart by spaces.
class Rows {
public:
    using Serve = u64 (*)(ImportContext&);

    explicit Rows(void (*fill)(Rows&)) { fill(*this); }

    Rows& add(std::string_view names, unsigned words, Serve serve, std::string_view suffix = "");

    // The A and the W form of each.
    Rows& add_both(std::string_view names, unsigned words, Serve serve) {
        return add(names, words, serve, "A").add(names, words, serve, "W");
    }
    template <u64 (*kServe)(ImportContext&, bool is_wide)>
    Rows& add_both(std::string_view names, unsigned words) {
        add(
            names, words, [](ImportContext& call) { return kServe(call, false); }, "A");
        return add(
            names, words, [](ImportContext& call) { return kServe(call, true); }, "W");
    }

    std::span<const Import> all() const { return rows_; }

private:
    std::deque<std::string> names_;  // which stay where they are
    std::vector<Import> rows_;
};

// For what is never looked into, such as a brush or a cursor.
constexpr u64 kDummyHandle = 0x1'0010;

}  // namespace targets::windows

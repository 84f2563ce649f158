#include "targets/windows/imports/rows.hpp"

namespace targets::windows {

Rows& Rows::add(std::string_view names, unsigned words, Serve serve, std::string_view suffix) {
    for (size_t start = 0, end = 0; start < names.size(); start = end + 1) {
        end = std::min(names.find(' ', start), names.size());
        rows_.push_back({names_.emplace_back(names.substr(start, end - start)).append(suffix), serve, words});
    }
    return *this;
}

}  // namespace targets::windows

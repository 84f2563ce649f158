#include "targets/files/host_record.hpp"

#include <algorithm>
#include <cerrno>

#include "targets/files/status.hpp"

namespace targets::files {

void HostRecord::add(Topic topic, const std::string& name, i64 value, std::shared_ptr<const Bytes> data) {
    constexpr i64 kLowestError = -4095, kLargestOffset = i64{1} << 62;
    require_sound(topic <= Topic::Read && value >= (topic < Topic::Contents ? kLowestError : 0) &&
                  value <= kLargestOffset);
    if (topic != Topic::Contents) return void(items_.try_emplace({topic, name}, Item{value, std::move(data)}));
    const u64 size = data->size();
    add_piece(name, value, {size, std::move(data)});
}

void HostRecord::add_piece(const std::string& path, u64 offset, Piece piece) {
    const u64 end = offset + piece.size;
    if (visit_pieces(path, offset, end, nullptr) == end) return;
    auto& pieces = files_[path];
    auto next = pieces.lower_bound(offset);
    while (next != pieces.end() && next->first + next->second.size <= end) next = pieces.erase(next);
    pieces.emplace(offset, std::move(piece));
}

// Gives how far the pieces reach from `start` with no gap, up to `end`.
u64 HostRecord::visit_pieces(const std::string& path, u64 start, u64 end, Bytes* copy) const {
    const auto file = files_.find(path);
    while (file != files_.end() && start < end) {
        const auto after = file->second.upper_bound(start);
        if (after == file->second.begin()) break;
        const auto& [offset, piece] = *std::prev(after);
        const u64 reach = std::min(end, offset + piece.size);
        if (reach <= start) break;
        const ByteView part = copy ? ByteView(*piece.data).subspan(start - offset, reach - start) : ByteView();
        if (copy) copy->insert(copy->end(), part.begin(), part.end());
        start = reach;
    }
    return start;
}

u64 HostRecord::end_of_read(const std::string& path, u64 offset, u64 count) const {
    const auto size = items_.find({Topic::End, path});
    const u64 end = offset + std::min(count, ~offset);
    return size == items_.end() ? end : std::clamp<u64>(size->second.value, offset, end);
}

bool HostRecord::holds(const std::string& path, u64 offset, u64 count) const {
    const u64 end = end_of_read(path, offset, count);
    return visit_pieces(path, offset, end, nullptr) == end;
}

void HostRecord::note(Topic topic, const std::string& name, const Answer& answer) {
    const auto [item, is_new] = items_.try_emplace({topic, name}, Item{answer.value});
    if (!is_new) return;
    if (topic == Topic::Fact) item->second.data = std::make_shared<const Bytes>(answer.data);
    listener_(topic, name, answer.value, answer.data);
}

Answer HostRecord::ask(Topic topic, const std::string& name, const Live& live) {
    const auto item = items_.find({topic, name});
    if (item != items_.end() && item->second.data) return {item->second.value, *item->second.data};
    if (!listener_) return {-ENOENT};
    Answer answer = live();
    note(topic, name, answer);
    if (topic == Topic::OpenStatus && answer.value == 0)
        note(Topic::End, name, {static_cast<i64>(decoded<Status>(answer.data).size)});
    return answer;
}

Answer HostRecord::read(const std::string& path, u64 offset, u64 count, const Live& live) {
    if (!listener_) {
        Bytes bytes;
        const u64 end = end_of_read(path, offset, count);
        if (visit_pieces(path, offset, end, &bytes) != end) return {-EIO};
        return {std::ssize(bytes), std::move(bytes)};
    }
    Answer answer = live();
    if (answer.value < 0) return answer;
    const u64 size = answer.data.size();
    if (size < count && (size != 0 || offset == 0)) note(Topic::End, path, {static_cast<i64>(offset + size)});
    if (holds(path, offset, size)) return answer;
    add_piece(path, offset, {size});
    listener_(Topic::Contents, path, static_cast<i64>(offset), answer.data);
    return answer;
}

std::vector<HostRecord::Holding> HostRecord::holdings() const {
    std::map<std::string, Holding> by_path;
    for (const auto& [key, item] : items_) {
        if (key.first == Topic::Read || (key.first == Topic::List && item.value >= 0))
            by_path[key.second] = {.path = key.second, .is_listing = key.first == Topic::List};
    }
    for (const auto& [path, pieces] : files_) {
        Holding& holding = by_path[path] = {.path = path, .is_whole = holds(path, 0, ~u64{0})};
        u64 end = 0;
        for (const auto& [offset, piece] : pieces) {
            holding.bytes += offset + piece.size - std::max(offset, end);
            end = offset + piece.size;
        }
    }
    std::vector<Holding> all;
    for (auto& [path, holding] : by_path) all.push_back(std::move(holding));
    return all;
}

}  // namespace targets::files

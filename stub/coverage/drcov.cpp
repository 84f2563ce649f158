// Version 2 of DynamoRIO's format, which is the one that all its readers take.
#include <fmt/core.h>

#include <algorithm>

#include "stub/coverage/formats.hpp"
#include "targets/config/path.hpp"

namespace stub::coverage {
namespace {

constexpr u64 kLongestBlock = 0x7ff0;  // readers in Java take the size as signed

// Each byte that ran lies in one block, which ends after a branch. So the blocks do not show how the code was
// translated.
std::vector<Stretch> basic_blocks(std::span<const Stretch> stretches) {
    std::vector<Stretch> joined;
    std::vector<std::pair<size_t, Address>> cuts;
    for (const Stretch& stretch : stretches) {
        if (stretch.ends_in_branch) cuts.emplace_back(stretch.file, stretch.range.end);
        if (joined.empty() || joined.back().file != stretch.file || joined.back().range.end < stretch.range.start)
            joined.push_back(stretch);
        joined.back().range.end = std::max(joined.back().range.end, stretch.range.end);
    }
    std::sort(cuts.begin(), cuts.end());
    std::vector<Stretch> blocks;
    for (const Stretch& whole : joined) {
        for (Address start = whole.range.start, end = 0; start < whole.range.end; start = end) {
            end = start + std::min(whole.range.end - start, kLongestBlock);
            const auto cut = std::upper_bound(cuts.begin(), cuts.end(), std::pair(whole.file, start));
            if (cut != cuts.end() && cut->first == whole.file) end = std::min(end, cut->second);
            blocks.push_back({whole.file, {start, end}});
        }
    }
    return blocks;
}

// Readers split the line at its commas.
std::string as_column(const std::string& path) {
    std::string text = targets::printable(path);
    std::ranges::replace(text, ',', '_');
    return text;
}

void append(std::string& text, u64 value, unsigned size) {
    for (unsigned i = 0; i < size; ++i) text += static_cast<char>(value >> 8 * i);
}

}  // namespace

// The first file is listed in any case, and the others if they have run.
std::string format_drcov(const std::deque<CodeFile>& files, std::span<const Stretch> stretches) {
    std::vector<size_t> listed{0};
    std::string blocks;
    for (const Stretch& block : basic_blocks(stretches)) {
        if (block.file != listed.back()) listed.push_back(block.file);
        const u64 offset = block.range.start - files[block.file].linked.start;
        if (offset > UINT32_MAX || listed.size() > UINT16_MAX) continue;
        append(blocks, offset, 4);
        append(blocks, block.range.size(), 2);
        append(blocks, listed.size() - 1, 2);
    }
    std::string text = fmt::format(
        "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count {}\nColumns: id, base, end, entry, "
        "path\n",
        listed.size());
    for (size_t id = 0; id < listed.size(); ++id) {
        const CodeFile& file = files[listed[id]];
        text += fmt::format("{:3}, {:#018x}, {:#018x}, {:#018x}, {}\n", id, file.linked.start + file.first_bias,
                            file.linked.end + file.first_bias, 0, as_column(file.path));
    }
    return text + fmt::format("BB Table: {} bbs\n", blocks.size() / 8) + blocks;
}

}  // namespace stub::coverage

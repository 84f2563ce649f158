#include "stub/explain/code/source_files.hpp"

#include "stub/sources.hpp"
#include "targets/image/text_file.hpp"

namespace stub::explain {
namespace {

// Compilers end a line at CR, LF or both.
std::vector<std::string> split_lines(std::string_view text) {
    constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    std::vector<std::string> lines;
    while (!text.empty()) {
        text.remove_prefix(lines.emplace_back(text.substr(0, text.find_first_of("\r\n"))).size());
        text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
    }
    return lines;
}

}  // namespace

const std::vector<std::string>& SourceFiles::lines_of(const std::string& path) {
    const auto [entry, is_new] = files_.try_emplace(path);
    if (!is_new) return entry->second;
    const auto file = read_source(guest_.machine(), guest_.options().launch, path);
    const Bytes bytes = file ? targets::image::from_utf16(*file).value_or(*file) : Bytes();
    return entry->second = split_lines(std::string(bytes.begin(), bytes.end()));
}

std::string_view SourceFiles::text_of(const SourceLine& line) {
    const std::vector<std::string>& lines = lines_of(line.path);
    const auto index = static_cast<size_t>(line.number) - 1;
    return index < lines.size() ? lines[index] : std::string_view();
}

}  // namespace stub::explain

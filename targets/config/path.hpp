#pragma once

#include <string>
#include <string_view>
#include <vector>

// Paths as text.
namespace targets {

std::string join(std::string_view directory, std::string_view name);
std::string_view trimmed(std::string_view path);  // of the slashes at its end
std::string_view parent_of(std::string_view path);
std::string_view name_of(std::string_view path);
bool is_within(std::string_view path, std::string_view directory);  // or is that directory
std::string without_dots(std::string_view path);                    // absolute, and blind to links
std::string printable(std::string_view text);                       // with C escapes for control characters
std::string command_line(const std::vector<std::string>& words);    // printable, and quoted as for a shell
std::string name_some(const std::vector<std::string>& paths);       // the first few, and how many more

}  // namespace targets

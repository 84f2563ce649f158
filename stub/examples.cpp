#include "stub/examples.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <string>

namespace stub {
namespace {

std::string_view line_after(std::string_view text, std::string_view label) {
    text.remove_prefix(text.find(label) + label.size());
    return text.substr(0, text.find('\n'));
}

}  // namespace

std::string_view Example::lesson() const { return line_after(source, "# "); }

std::string_view Example::cpu_name() const { return line_after(source, "# arch: "); }

Bytes Example::program(std::string_view source_folder) const {
    const std::string placeholder = "/" + std::string(255, '?');  // as examples/CMakeLists.txt writes it
    std::string folder(source_folder);
    folder.resize(placeholder.size());
    Bytes bytes(elf.begin(), elf.end());
    for (size_t at = elf.find(placeholder); at != std::string_view::npos; at = elf.find(placeholder, at + 1)) {
        std::copy(folder.begin(), folder.end(), &bytes[at]);
    }
    return bytes;
}

const Example& find_example(std::string_view name) {
    std::string names;
    for (const Example& example : examples()) {
        if (example.name == name) return example;
        names += fmt::format("{}{}", names.empty() ? "" : ", ", example.name);
    }
    throw std::runtime_error(fmt::format("there is no example:{}; the examples are {}", name, names));
}

}  // namespace stub

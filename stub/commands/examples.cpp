#include "stub/examples.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "stub/commands/command.hpp"

namespace stub {

int examples_command(CommandLine& line) {
    const std::vector<std::string> words = line.parse({});
    if (words.size() > 1) throw std::runtime_error("name one example to see its source, or none for the list");
    if (words.size() == 1) {
        fmt::print("{}", find_example(words[0].substr(words[0].find(':') + 1)).source);
        return 0;
    }
    for (const Example& example : examples()) {
        fmt::print("example:{:15}{:8}{}\n", example.name, example.cpu_name(), example.lesson());
    }
    return 0;
}

}  // namespace stub

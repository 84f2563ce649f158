#pragma once

#include <functional>
#include <string>
#include <vector>

#include "stub/host/exit_status.hpp"

// A subcommand is a function declared here, in a file of its own, and a row in command_line.cpp. It describes its
// options as data, which keeps CLI11 in that one file.
namespace stub {

struct Option {
    std::string names;  // "-x,--execute"
    std::string value;  // its name in the help; empty for a flag
    std::string help;
    std::function<void(const std::string&)> take;  // at each use; throws std::runtime_error to refuse
};

Option flag(std::string names, std::string help, bool& is_set);

class CommandLine {
public:
    virtual ~CommandLine() = default;
    // Applies the options, and gives the first word that is not one with all the words after it. Does not return after
    // --help or a mistake.
    virtual std::vector<std::string> parse(const std::vector<Option>& options) = 0;
};

// Each gives the exit status.
int serve_command(CommandLine& line);
int debug_command(CommandLine& line);
int run_command(CommandLine& line);
int trace_command(CommandLine& line);
int fuzz_command(CommandLine& line);
int inspect_command(CommandLine& line);
int conform_command(CommandLine& line);
int examples_command(CommandLine& line);
int imports_command(CommandLine& line);

}  // namespace stub

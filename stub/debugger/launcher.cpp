#include "stub/debugger/launcher.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include "stub/debugger/run_words.hpp"

namespace stub {
namespace {

using targets::files::Descriptor;

bool is_same_file(const Descriptor& one, const Descriptor& other) {
    struct stat first {};
    struct stat second {};
    return fstat(one.get(), &first) == 0 && fstat(other.get(), &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

}  // namespace

targets::LaunchOptions Launcher::options_for(const gdbproto::Launch& launch) const {
    targets::LaunchOptions options = guest_.options().launch;
    options.variables.insert(options.variables.end(), launch.variables.begin(), launch.variables.end());
    return options;
}

gdbproto::Launch Launcher::with_first_arguments(gdbproto::Launch launch) const {
    if (launch.words.empty()) launch.words = guest_.options().launch.arguments;
    if (launch.words == guest_.options().launch.arguments) launch.syntax = gdbproto::Launch::Syntax::Literal;
    return launch;
}

void Launcher::start_in_view(const gdbproto::Launch& launch) {
    RunWords words = RunWords::parse(with_first_arguments(launch));
    targets::LaunchOptions options = options_for(launch);
    options.arguments = std::move(words.arguments);
    options.redirections = std::move(words.redirections);
    if (!launch.folder.empty()) options.guest_folder = launch.folder;
    guest_.restart(options);
}

void Launcher::start_on_host_files(const gdbproto::Launch& launch, const std::optional<std::string>& line) {
    if (guest_.is_recording_played()) return guest_.restart();
    targets::LaunchOptions options = options_for(launch);
    if (!launch.folder.empty()) options.host_folder = launch.folder;
    // It stands in for --stdin, to tell whether the line names another input.
    const Descriptor placeholder(options.input_file.empty() ? -1 : memfd_create("input", MFD_CLOEXEC));
    Expansion expansion =
        expand({.line = line ? *line : RunWords::parse(with_first_arguments(launch)).to_shell(),
                .folder = options.host_folder,
                .variables = launch.variables,
                .streams = {placeholder ? placeholder.get() : options.input, options.output, options.errors}});
    if (!is_same_file(placeholder, expansion.streams[0])) options.input_file.clear();
    options.arguments = expansion.arguments;
    options.input = expansion.streams[0].get();
    options.output = expansion.streams[1].get();
    options.errors = expansion.streams[2].get();
    guest_.restart(options);
    expansion_ = std::move(expansion);
}

}  // namespace stub

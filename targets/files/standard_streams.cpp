#include "targets/files/standard_streams.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "targets/config/path.hpp"
#include "targets/files/host_record.hpp"

namespace targets::files {
namespace {

using Role = HostStream::Role;

std::shared_ptr<HostStream> open_stream(int descriptor, Role role, const std::string& name) {
    const bool is_null =
        host_fact(name + " is null", [&] { return descriptor < 0 && descriptor != LaunchOptions::kClosed; });
    return is_null ? nullptr : std::make_shared<HostStream>(descriptor, role, name);
}

std::shared_ptr<HostStream> open_input(const LaunchOptions& options) {
    if (options.input_file.empty()) return open_stream(options.input, Role::Input, "standard input");
    const std::string name = "--stdin " + options.input_file;
    if (HostRecord::is_playing()) return std::make_shared<HostStream>(-1, Role::Input, name);
    Descriptor file(open(options.input_file.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    const auto status = file ? Host::unrecorded().status(file.get()) : static_cast<Error>(errno);
    if (!status || status->type == FileType::Directory) {
        const Error error = status ? Error::is_a_directory : status.error();
        throw std::runtime_error(fmt::format("{}: {}", printable(name), std::make_error_code(error).message()));
    }
    return std::make_shared<HostStream>(std::move(file), Role::Input, name);
}

}  // namespace

StandardStreams open_streams(const LaunchOptions& options) {
    StandardStreams streams = open_outputs(options);
    streams[0] = open_input(options);
    return streams;
}

StandardStreams open_outputs(const LaunchOptions& options) {
    return {nullptr, open_stream(options.output, Role::Output, "standard output"),
            open_stream(options.errors, Role::Output, "standard error")};
}

std::shared_ptr<HostStream> closed_stream() { return std::make_shared<HostStream>(LaunchOptions::kClosed); }

}  // namespace targets::files

#include <fcntl.h>
#include <termios.h>

#include "targets/bare/devices/device.hpp"
#include "targets/files/default_view.hpp"
#include "targets/files/host_record.hpp"
#include "targets/files/redirection.hpp"
#include "targets/files/standard_streams.hpp"

namespace targets::bare {
namespace {

using files::HostStream;

std::shared_ptr<HostStream> open_host_file(const Redirection& redirection, const LaunchOptions& options) {
    if (redirection.path == "/dev/null") return nullptr;
    files::DefaultView guest = files::make_default_view(options, "");
    const files::Entry entry =
        files::open_redirection(guest.view, files::starting_folder(guest, options), redirection).entry;
    const files::OpenMode mode = files::mode_of(redirection);
    if (entry.type == files::FileType::Directory) files::refuse(redirection, files::Error::is_a_directory);
    if (!entry.host_path.starts_with('/') || (mode.write && entry.writes != files::Writes::Through))
        files::refuse(redirection, "a UART needs a file of the host, and can write only to a --mount with :rw");
    const auto role = mode.read ? HostStream::Role::Input : HostStream::Role::Output;
    if (files::HostRecord::is_playing()) return std::make_shared<HostStream>(-1, role, entry.host_path);
    const int access = !mode.write ? O_RDONLY : mode.read ? O_RDWR : O_WRONLY;
    const int appends = redirection.kind == Redirection::Kind::Append ? O_APPEND : 0;
    files::Descriptor file(open(entry.host_path.c_str(), access | appends | O_NOFOLLOW | O_CLOEXEC));
    if (!file) files::refuse(redirection, static_cast<files::Error>(errno));
    return std::make_shared<HostStream>(std::move(file), role, entry.host_path);
}

}  // namespace

void pass_keys_on(HostStream& input, Journal& journal) {
    if (!input.is_terminal()) return;
    if (auto mode = input.mode(journal)) {
        mode->flags[3] &= ~(ICANON | ECHO);
        mode->characters[VMIN] = 1;
        input.set_mode(journal, *mode, false);
    }
}

Terminal open_terminal(const LaunchOptions& options) {
    const files::StandardStreams standard = files::open_streams(options);
    std::map<int, std::shared_ptr<HostStream>> streams{{0, standard[0]}, {1, standard[1]}, {2, standard[2]}};
    for (const Redirection& redirection : options.redirections) {
        // A Duplicate of what is not open is refused later, by the kernel that stands by.
        auto& stream = streams[redirection.descriptor];
        switch (redirection.kind) {
            case Redirection::Kind::Duplicate: stream = streams[redirection.source]; break;
            case Redirection::Kind::Close: stream = files::closed_stream(); break;
            default: stream = open_host_file(redirection, options);
        }
    }
    return {streams[0], streams[1]};
}

}  // namespace targets::bare

#include "targets/linux/first_descriptors.hpp"

#include "targets/files/redirection.hpp"
#include "targets/linux/open_files.hpp"
#include "targets/linux/pseudo_files.hpp"

namespace targets::linux {
namespace {

using namespace open_flag;

u32 access_flags(bool reads, bool writes) { return !writes ? kReadOnly : reads ? kReadWrite : kWriteOnly; }

OpenFile inherit(const KernelSettings& settings, const std::shared_ptr<HostStream>& stream, bool is_input) {
    if (!stream) return {.kind = OpenFile::Kind::Null, .flags = access_flags(is_input, !is_input)};
    // A guest whose input comes from elsewhere does not get to read what the user types.
    const bool reads = stream->can_read() && (is_input || !stream->is_terminal() || settings.console);
    return {.kind = OpenFile::Kind::Stream,
            .flags = access_flags(reads, stream->can_write()) | (stream->is_append_only() ? kAppend : 0),
            .offset = stream->first_offset(),
            .stream = stream};
}

OpenFileId file_at(SyscallContext& call, int descriptor, const Redirection& redirection) {
    const auto* slot = call.descriptors().slot(descriptor);
    if (!slot) files::refuse(redirection, Error::bad_file_descriptor);
    return slot->file;
}

OpenFileId open_target(SyscallContext& call, const Redirection& redirection) {
    if (redirection.kind == Redirection::Kind::Duplicate) return file_at(call, redirection.source, redirection);
    const files::OpenMode mode = files::mode_of(redirection);
    const u32 appends = redirection.kind == Redirection::Kind::Append ? kAppend : 0;
    const FileSystemContext& context = call.file_system();
    const std::string path =
        redirection.path.starts_with('/') ? redirection.path : join(context.folder, redirection.path);
    if (const auto entry = call.view().find(call.host(), path); entry->tag == kOpenFileTag)
        return call.proc_files().open_file_at(entry->path);
    OpenFile file{.flags = access_flags(mode.read, mode.write) | appends | kLargeFile,
                  .handle = files::open_redirection(call.view(), context.folder, redirection, 0666 & ~context.umask,
                                                    call.host())};
    const u32 tag = file.handle.entry.tag;
    if (const Error error = connect_device(call, file); error != kOk) files::refuse(redirection, error);
    if (tag != kUntagged && file.kind == OpenFile::Kind::File)
        files::refuse(redirection, "it exists only once the guest runs");
    return add_file(call.kernel, std::move(file));
}

void redirect(SyscallContext& call, const Redirection& redirection) {
    const int descriptor = redirection.descriptor;
    if (static_cast<u64>(descriptor) >= call.process.limits[Limit::kDescriptors].soft)
        files::refuse(redirection, Error::bad_file_descriptor);
    const bool closes = redirection.kind == Redirection::Kind::Close;
    const OpenFileId file = closes ? 0 : open_target(call, redirection);
    const auto* old = call.descriptors().slot(descriptor);
    if (old && old->file == file) return;
    if (old) close_descriptor(call, descriptor);
    if (!closes) static_cast<void>(install(call, file, false, descriptor));
}

}  // namespace

void install_streams(SyscallContext& call, const files::StandardStreams& streams, const LaunchOptions& options) {
    for (int descriptor = 0; descriptor < std::ssize(streams); ++descriptor) {
        const auto& stream = streams[descriptor];
        if (stream && stream->is_closed()) continue;
        const OpenFileId file = add_file(call.kernel, inherit(*call.kernel.settings, stream, descriptor == 0));
        static_cast<void>(install(call, file, false, descriptor));
    }
    for (const Redirection& redirection : options.redirections) redirect(call, redirection);
}

}  // namespace targets::linux

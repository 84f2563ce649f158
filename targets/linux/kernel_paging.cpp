// The kernel as the source of mapped files' pages, and as their way back.
#include <fmt/core.h>

#include "targets/files/programs.hpp"
#include "targets/linux/kernel.hpp"
#include "targets/linux/mappings.hpp"
#include "targets/linux/router/layout.hpp"

namespace targets::linux {

// A file that cannot be read seems to end there, which is SIGBUS, as on Linux.
Bytes Kernel::read(Journal* journal, cpu::FileId id, u64 offset, u64 size) const {
    const MappedFile& file = state_.mapped_files[id];
    if (!file.identity) return Bytes(std::min(size, file.anonymous_size - std::min(offset, file.anonymous_size)));
    const files::Host host = journal != nullptr ? files::Host(*journal) : files::Host::unrecorded();
    const OpenFile& source = state_.files[file.source];
    if (journal != nullptr) files::record_pages(state_.view, source.handle, offset, size);
    return std::move(source.stream ? *host.read(source.stream->descriptor(), offset, size)
                                   : *state_.view.read(host, source.handle, offset, size));
}

// Stores past the end of a file, in its last page, do not make it grow.
std::string Kernel::write_back(cpu::FileId id, u64 offset, ByteView bytes) const {
    const OpenFile& source = state_.files[state_.mapped_files[id].source];
    const int descriptor = source.stream ? source.stream->descriptor() : files::descriptor_of(*source.handle.host_file);
    const Error error = files::overwrite(descriptor, offset, bytes);
    if (error == kOk) return {};
    return fmt::format("what the guest stored in its mapping of {} did not reach the host: {}",
                       source.stream ? "a standard stream" : printable(source.handle.entry.path),
                       std::make_error_code(error).message());
}

files::View Kernel::view(const Machine& machine) const {
    KernelState kernel = state_;
    state_.spaces.for_each([&](cpu::SpaceId id, const AddressSpace&) {
        for (const auto& [start, region] : machine.core().space(id).memory().regions())
            save_stores(kernel, machine.core().shared_memory(), files::Host::unrecorded(), region, start,
                        region.size());
    });
    show_changed_devices(kernel);
    return kernel.view;
}

}  // namespace targets::linux

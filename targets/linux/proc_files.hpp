#pragma once

#include "targets/files/generator.hpp"
#include "targets/linux/kernel_state.hpp"

namespace targets::linux {

// The files of /proc that change, as one thread sees them.
class ProcFiles final : public files::Generator {
public:
    ProcFiles(const KernelState& kernel, ThreadId self) : kernel_(kernel), self_(self) {}

    std::optional<File> find(std::string_view path) const override;
    std::vector<std::string> list(std::string_view directory) const override;

    // For a path that was found, by its tag.
    std::string text_at(std::string_view path, const Machine& machine, files::Host host, HostTime now) const;
    OpenFileId open_file_at(std::string_view path) const;  // or 0
    ThreadId task_at(std::string_view path) const;         // or 0, for a zombie

private:
    const KernelState& kernel_;
    ThreadId self_;
};

// What a descriptor's link in /proc says.
std::string link_text(const KernelState& kernel, const OpenFile& file);

}  // namespace targets::linux

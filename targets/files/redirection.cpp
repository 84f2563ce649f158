#include "targets/files/redirection.hpp"

#include <fmt/core.h>

namespace targets::files {
namespace {

using Kind = Redirection::Kind;

std::string spell(const Redirection& redirection) {
    constexpr std::array kOperators{"< ", "> ", ">> ", "<> ", ">&", ">&-"};
    const bool is_input = redirection.kind == Kind::Read || redirection.kind == Kind::ReadWrite;
    return fmt::format(
        "{}{}{}", redirection.descriptor == (is_input ? 0 : 1) ? "" : std::to_string(redirection.descriptor),
        kOperators.at(static_cast<size_t>(redirection.kind)),
        redirection.kind == Kind::Duplicate ? std::to_string(redirection.source) : printable(redirection.path));
}

}  // namespace

void refuse(const Redirection& redirection, std::string_view cause) {
    throw std::runtime_error(fmt::format("cannot redirect `{}`: {}", spell(redirection), cause));
}

void refuse(const Redirection& redirection, Error error) { refuse(redirection, std::make_error_code(error).message()); }

OpenMode mode_of(const Redirection& redirection) {
    const Kind kind = redirection.kind;
    return {.read = kind == Kind::Read || kind == Kind::ReadWrite,
            .write = kind != Kind::Read,
            .create = kind != Kind::Read,
            .truncate = kind == Kind::Write};
}

Handle open_redirection(View& view, const std::string& folder, const Redirection& redirection, u32 permissions,
                        Host host) {
    const std::string& name = redirection.path;
    const std::string path = name.empty() || name.starts_with('/') ? name : join(folder, name);
    OpenMode mode = mode_of(redirection);
    mode.permissions = permissions;
    while (true) {
        auto handle = view.open(host, path, mode);
        if (handle) return std::move(*handle);
        if (handle.error() == Error::no_such_file_or_directory)
            refuse(redirection, "No such file or directory in the guest's view");
        if (handle.error() != kStillCopying) refuse(redirection, handle.error());
    }
}

}  // namespace targets::files

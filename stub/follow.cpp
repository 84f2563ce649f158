#include "stub/follow.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <array>

#include "targets/config/path.hpp"
#include "targets/config/text.hpp"

namespace stub {
namespace {

// The path as it was given to exec, which is that of a script or a link where the program's is not.
std::string executed_path(const targets::Machine& machine) {
    const Bytes auxv = machine.inspection().auxv();
    const size_t size = machine.traits().word_size();
    const auto word = [&](size_t index) {
        return cpu::decode_integer(ByteView(auxv).subspan(index * size, size), machine.traits().byte_order);
    };
    std::array<u8, 4096> text{};
    for (size_t i = 0; i + 1 < auxv.size() / size; i += 2) {
        if (word(i) == AT_EXECFN) machine.memory().peek(word(i + 1), std::span(text).first(text.size() - 1));
    }
    return reinterpret_cast<const char*>(text.data());
}

}  // namespace

bool Follow::matches(const targets::Machine& machine) {
    constexpr size_t kMostNamed = 20;
    const std::string given = executed_path(machine);
    const std::string program = machine.inspection().modules(machine).at(0).path;
    const auto is_named = [&](const std::string& path) { return path == name_ || path.ends_with('/' + name_); };
    if (is_named(given) || is_named(program)) return true;
    const std::string name(targets::name_of(given.empty() ? program : given));
    if (seen_.size() < kMostNamed) seen_.insert(name);
    saw_more_ |= !seen_.contains(name);
    return false;
}

std::string Follow::failure() const {
    std::string names;
    for (const std::string& name : seen_) names += (names.empty() ? "" : ", ") + targets::printable(name);
    return fmt::format("--follow: the run ended, and no process had executed {}; there were {}{}", name_, names,
                       saw_more_ ? " and more" : "");
}

}  // namespace stub

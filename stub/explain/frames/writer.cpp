#include "stub/explain/frames/writer.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace stub::explain {

std::string Writer::describe(Inspector& inspector) const {
    const std::string place = inspector.names.place(pc);
    if (kind == Kind::Instruction) return fmt::format("`{}` at {}", what, place);
    return fmt::format("{}{} at {}", kind == Kind::Syscall ? "the system call " : "", what, place);
}

std::optional<Writer> go_to_last_write(Inspector& inspector, Address start, u64 size, Tick floor,
                                       const Timeline::ProgressCallback& on_progress) {
    if (!inspector.guest.timeline().find_last({.probes = {.watches = {{start, size, cpu::kWrite}}}}, floor,
                                              on_progress))
        return std::nullopt;
    const targets::Machine& machine = inspector.machine;
    const Effects effects = inspector.decoder.next();
    const auto writer = [&](Writer::Kind kind, std::string what) {
        return Writer{machine.now(), effects.pc, kind, std::move(what)};
    };
    const bool stores = std::any_of(effects.stores.begin(), effects.stores.end(), [&](const Effects::Access& store) {
        const Address from = machine.memory().canonical(store.address.value_or(start));
        const Address wanted = machine.memory().canonical(start);
        return from - wanted < size || wanted - from < store.size;
    });
    if (!machine.system().pending_signal()) {
        if (stores) return writer(Writer::Kind::Instruction, inspector.instruction_at(effects.pc));
        if (machine.core().intercepts().contains(effects.pc)) return writer(Writer::Kind::Hook, "the hook");
        if (const auto call = inspector.describe_syscall(effects)) return writer(Writer::Kind::Syscall, *call);
    }
    return writer(Writer::Kind::Signal, "the delivery of a signal");
}

}  // namespace stub::explain

#include "stub/debugger/registers/register_view.hpp"

namespace stub {

const RegisterView& RegisterViews::of(const cpu::Architecture& architecture, const cpu::State& state) {
    if (const auto known = views_.find(&architecture); known != views_.end()) return known->second;
    RegisterView view{profile_of(architecture)};
    if (view.profile.add_system_registers) view.profile.add_system_registers(view.profile, state);
    for (const gdbproto::Register& reg : view.profile.description.registers)
        view.indices.push_back(architecture.find_register(reg.alias.empty() ? reg.name : reg.alias).value());
    return views_.emplace(&architecture, std::move(view)).first->second;
}

}  // namespace stub

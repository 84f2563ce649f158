// Making and removing spaces and threads, and the hooks that go with them.
#include "targets/machine.hpp"

namespace targets {
namespace {

constexpr cpu::SpaceId kGone = 0;

}  // namespace

void Machine::set_hooks(std::unique_ptr<Interceptor> hooks) { hooks_ = {{core_.space_id(), std::move(hooks)}}; }

const Interceptor* Machine::hooks() const {
    const auto found = hooks_.find(core_.space_id());
    return found == hooks_.end() ? nullptr : found->second.get();
}

Interceptor* Machine::edit_hooks(cpu::SpaceId id) {
    const auto found = hooks_.find(id);
    if (found == hooks_.end()) return nullptr;
    if (found->second.use_count() != 1) found->second = found->second->clone();
    return found->second.get();
}

std::vector<std::string> Machine::notes_of_hooks() const {
    const std::unique_ptr<Interceptor> all = hooks_.begin()->second->clone();
    for (const auto& [id, hooks] : hooks_) all->add_notes_of(*hooks);
    return all->closing_notes();
}

void Machine::select_thread(ThreadId thread) {
    if (thread == scheduler_.selected()) return;
    scheduler_.select(core_, thread);
    environment_->select_thread(thread);
}

void Machine::end_thread() {
    scheduler_.end_thread(core_);
    environment_->select_thread(thread());
}

std::optional<cpu::SpaceId> Machine::fork_space() {
    const auto id = core_.fork_space();
    if (const Interceptor* own = std::as_const(*this).hooks(); id && own) hooks_[*id] = own->clone();
    return id;
}

void Machine::enter_new_space(const cpu::Architecture& architecture) {
    const cpu::SpaceId id = core_.add_space(architecture);
    if (const Interceptor* own = std::as_const(*this).hooks()) hooks_[id] = own->clone();
    const Tick tick = now();
    core_.enter(id);
    state() = architecture.initial_state();
    state().tick = tick;
    core_.calls() = {};
}

void Machine::begin_program() {
    if (Interceptor* own = hooks()) own->begin_program(*this);
}

void Machine::remove_space(cpu::SpaceId id) {
    core_.remove_space(id);
    auto node = hooks_.extract(id);
    if (!node) return;
    leaving_hooks_ = std::move(node.mapped());
    if (!hooks_.contains(kGone)) hooks_[kGone] = leaving_hooks_->clone();
    edit_hooks(kGone)->add_notes_of(*leaving_hooks_);
}

}  // namespace targets

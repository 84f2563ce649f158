#include "stub/debugger/inferiors.hpp"

#include <algorithm>
#include <utility>

#include "stub/explain/frames/threads.hpp"
#include "targets/config/path.hpp"

namespace stub {
namespace {

Tick birth_of(const targets::ProcessInfo& process) { return std::max(process.started, process.executed); }

}  // namespace

const Inferiors::Inferior& Inferiors::youngest() const {
    const auto is_older = [](const auto& a, const auto& b) { return a.second.birth < b.second.birth; };
    return empty() ? removed_ : std::max_element(inferiors_.begin(), inferiors_.end(), is_older)->second;
}

const Inferiors::Inferior& Inferiors::latest(ProcessId preferred) const {
    return contains(preferred) ? inferiors_.at(preferred) : youngest();
}

bool Inferiors::are_as_added() const {
    const auto is_unchanged = [&](const targets::ProcessInfo& process) {
        return contains(process.id) && inferiors_.at(process.id).birth == birth_of(process) && thread_of(process.id);
    };
    const std::vector<targets::ProcessInfo> processes = guest_.machine().inspection().processes();
    return std::count_if(processes.begin(), processes.end(), is_unchanged) == std::ssize(inferiors_);
}

std::optional<ThreadId> Inferiors::thread_of(ProcessId process) const {
    const targets::Machine& machine = guest_.machine();
    if (machine.inspection().pid() == process) return machine.thread();
    if (machine.scheduler().has_thread(process) && std::cmp_equal(id_of(process).process, process)) return process;
    for (const targets::ThreadInfo& thread : machine.inspection().threads(machine)) {
        if (thread.process == process && machine.scheduler().has_thread(thread.id)) return thread.id;
    }
    return std::nullopt;
}

bool Inferiors::add(ProcessId process) {
    const std::optional<ThreadId> thread = thread_of(process);
    if (!thread) return false;
    targets::Machine& machine = guest_.machine();
    const explain::KeptThread kept(machine);
    machine.select_thread(*thread);
    Inferior& inferior = inferiors_[process] = {process};
    inferior.program = machine.inspection().modules(machine).at(0).path;
    for (const targets::ProcessInfo& info : machine.inspection().processes()) {
        if (info.id != process) continue;
        inferior.birth = birth_of(info);
        inferior.has_executed = info.executed > info.started;
    }
    return true;
}

void Inferiors::remove(ProcessId process) {
    if (auto node = inferiors_.extract(process)) removed_ = std::move(node.mapped());
}

void Inferiors::clear() {
    removed_ = latest(guest_.machine().inspection().pid());
    inferiors_.clear();
}

gdbproto::ThreadId Inferiors::selected() const {
    const targets::Machine& machine = guest_.machine();
    return {static_cast<u64>(machine.inspection().pid()), static_cast<u64>(machine.thread())};
}

gdbproto::ThreadId Inferiors::id_of(ThreadId thread) const {
    const explain::KeptThread kept(guest_.machine());
    guest_.machine().select_thread(thread);
    return selected();
}

std::optional<gdbproto::ThreadId> Inferiors::find(const gdbproto::ThreadId& wanted) const {
    const auto checked = [&](const gdbproto::ThreadId& id) {
        return contains(static_cast<ProcessId>(id.process)) && wanted.covers(id) ? std::optional(id) : std::nullopt;
    };
    if (const auto id = checked(selected())) return id;
    if (wanted.thread != 0) {
        const auto thread = static_cast<ThreadId>(wanted.thread);
        return guest_.machine().scheduler().has_thread(thread) ? checked(id_of(thread)) : std::nullopt;
    }
    for (const auto& [process, inferior] : inferiors_) {
        if (wanted.process != 0 && !std::cmp_equal(wanted.process, process)) continue;
        if (const auto thread = thread_of(process)) return id_of(*thread);
    }
    return std::nullopt;
}

std::vector<gdbproto::Thread> Inferiors::threads() const {
    const targets::Machine& machine = guest_.machine();
    std::vector<gdbproto::Thread> list;
    for (targets::ThreadInfo& thread : machine.inspection().threads(machine)) {
        if (!contains(thread.process) || !machine.scheduler().has_thread(thread.id)) continue;
        if (thread.name.empty()) thread.name = targets::name_of(inferiors_.at(thread.process).program);
        if (!thread.activity.empty()) thread.activity.insert(0, "waits for ");
        list.push_back({{static_cast<u64>(thread.process), static_cast<u64>(thread.id)},
                        std::move(thread.name),
                        std::move(thread.activity)});
    }
    return list;
}

}  // namespace stub

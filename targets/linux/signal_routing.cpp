#include "targets/linux/signal_routing.hpp"

namespace targets::linux {
namespace {

using State = Process::State;

void wake_thread(SyscallContext& call, ThreadId id) { call.machine.scheduler().wake(id, call.machine.now()); }

// The main thread if it can, as on Linux.
ThreadId choose_taker(const KernelState& kernel, const Process& process, int signal) {
    const auto can_take = [&](ThreadId id) { return !(kernel.tasks[id].mask & only(signal)); };
    if (process.tasks.contains(process.id) && can_take(process.id)) return process.id;
    const auto found = std::find_if(process.tasks.begin(), process.tasks.end(), can_take);
    return found == process.tasks.end() ? 0 : *found;
}

void discard(SyscallContext& call, Process& process, SignalSet signals) {
    process.signals.discard(signals);
    for (const ThreadId id : process.tasks) {
        if (std::as_const(call.kernel).tasks[id].signals.pending() & signals)
            call.kernel.tasks[id].signals.discard(signals);
    }
}

// What a signal does by being sent, whether or not it is ever delivered.
void prepare(SyscallContext& call, Process& process, int signal) {
    if (stops_by_default(signal)) discard(call, process, only(kSigContinue));
    if (signal == kSigContinue) discard(call, process, kStopSignals);
    if (signal == kSigContinue && process.state == State::Stopped && !process.is_traced) {
        process.state = State::Live;
        process.news = {kChildContinued, kSigContinue};
        tell_parent(call, process);
        call.wake(key_of(Awaited::Continuation, process.id));
    }
}

// A thread that cannot run its own code can still be killed.
SignalSet deliverable_set(const Task& task, const Process& process) {
    if (process.state >= State::Ending || task.next_program) return 0;
    return process.state == State::Stopped || task.vfork_child != 0 ? only(kSigKill) : ~task.mask;
}

}  // namespace

Error send_to_thread(SyscallContext& call, ThreadId id, SignalInfo info) {
    Task* task = call.kernel.tasks.find(id);
    if (!task) return Error::no_such_process;
    const int signal = info.number;
    prepare(call, call.kernel.processes[task->process], signal);
    if (!task->signals.add(std::move(info))) return Error::resource_unavailable_try_again;
    if (!(task->mask & only(signal))) wake_thread(call, id);
    call.wake(key_of(Awaited::Signals, task->process));
    return kOk;
}

Error send_to_process(SyscallContext& call, ProcessId id, SignalInfo info) {
    Process* process = call.kernel.processes.find(id);
    if (!process) return Error::no_such_process;
    if (process->state >= State::Ending) return kOk;
    prepare(call, *process, info.number);
    const ThreadId taker = info.taker = choose_taker(call.kernel, *process, info.number);
    if (!process->signals.add(std::move(info))) return Error::resource_unavailable_try_again;
    if (taker != 0) wake_thread(call, taker);
    call.wake(key_of(Awaited::Signals, id));
    return kOk;
}

Error send_to_group(SyscallContext& call, ProcessId group, const SignalInfo& info) {
    const auto members = call.kernel.processes.ids_where([&](const Process& one) { return one.group == group; });
    for (const ProcessId id : members) send_to_process(call, id, info);
    return members.empty() ? Error::no_such_process : kOk;
}

void force_signal(SyscallContext& call, SignalInfo info) {
    if ((call.task.mask & only(info.number)) || call.actions().is_ignored(info.number)) {
        call.kernel.action_tables[call.task.actions].table.edit()[info.number].handler = SignalAction::kDefault;
        call.task.mask &= ~only(info.number);
    }
    call.task.signals.discard(only(info.number));
    info.is_fault = true;
    call.task.signals.add(std::move(info));
}

void set_signal_mask(SyscallContext& call, SignalSet mask) {
    call.task.mask = mask & ~kUnblockable;
    for (SignalInfo& info : call.process.signals.all) {
        if (!(call.task.mask & only(info.number)) && info.taker == 0) info.taker = call.task.id;
    }
    pass_on_signals(call, call.task.id);
}

void pass_on_signals(SyscallContext& call, ThreadId from) {
    for (SignalInfo& info : call.process.signals.all) {
        if (info.taker != from) continue;
        if (call.process.tasks.contains(from) && !(call.kernel.tasks[from].mask & only(info.number))) continue;
        info.taker = choose_taker(call.kernel, call.process, info.number);
        if (info.taker != 0) wake_thread(call, info.taker);
    }
}

void set_signal_action(SyscallContext& call, int signal, const SignalAction& action) {
    call.kernel.action_tables[call.task.actions].table.edit()[signal] = action;
    if (call.actions().is_ignored(signal)) discard(call, call.process, only(signal));
}

std::optional<SignalInfo> take_signal(SyscallContext& call, SignalSet among) {
    auto info = call.task.signals.take(among & ~kUnblockable);
    return info ? info : call.process.signals.take(among & ~kUnblockable);
}

const SignalInfo* deliverable_signal(const Task& task, const Process& process) {
    if (task.signals.all.empty() && process.signals.all.empty()) return nullptr;
    const SignalSet among = deliverable_set(task, process);
    if (const SignalInfo* fatal = process.signals.next(among & only(kSigKill))) return fatal;
    const SignalInfo* own = task.signals.next(among);
    return own ? own : process.signals.next(among, task.id);
}

std::optional<SignalInfo> take_deliverable_signal(SyscallContext& call) {
    const SignalSet among = deliverable_set(call.task, call.process);
    auto info = call.process.signals.take(among & only(kSigKill));
    if (!info) info = call.task.signals.take(among);
    return info ? info : call.process.signals.take(among, call.task.id);
}

SignalInfo news_as_signal(const KernelState& kernel, const Process& process) {
    const Task* leader = kernel.leader_of(process);
    return {.number = kSigChild,
            .code = process.news->code,
            .sender = static_cast<u32>(process.id),
            .user = leader ? leader->credentials.user.real : process.last_user,
            .value = static_cast<u64>(process.news->status)};
}

void tell_parent(SyscallContext& call, Process& process) {
    const Process* parent = std::as_const(call.kernel).processes.find(process.parent);
    if (!parent || parent->tasks.empty()) return;
    const SignalAction& action =
        std::as_const(call.kernel).action_tables[call.kernel.leader_of(*parent)->actions][kSigChild];
    const bool has_ended = process.state == State::Zombie;
    SignalInfo info = news_as_signal(call.kernel, process);
    if (has_ended) info.number = process.exit_signal;
    const bool is_unwanted = info.number == kSigChild && (action.handler == SignalAction::kIgnore ||
                                                          (!has_ended && (action.flags & SignalAction::kNoChildStop)));
    if (info.number != 0 && !is_unwanted) send_to_process(call, process.parent, std::move(info));
    call.wake(key_of(Awaited::Children, process.parent));
}

}  // namespace targets::linux

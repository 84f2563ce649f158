// Faults, timers and the delivery of signals.
#include "targets/linux/exit.hpp"
#include "targets/linux/kernel.hpp"
#include "targets/linux/signal_routing.hpp"

namespace targets::linux {
namespace {

// What a terminal sends to all of its foreground group.
constexpr SignalSet kFromTerminal = only(kSigHangUp) | only(kSigInterrupt) | only(kSigQuit) | only(kSigContinue) |
                                    only(kSigWindow) | (kStopSignals & ~only(kSigStop));

// Whether an address lies in the gap that an overflowing stack runs into, or in the guard below a thread's.
bool is_below_stack(const Machine& machine, const Platform& platform, Address address) {
    constexpr u64 kRedZone = 64 << 10;
    const cpu::Region* stack = machine.memory().find(platform.stack_top - 1);
    const Address stack_pointer = machine.architecture().stack_pointer(machine.state());
    if (const cpu::Region* guard = machine.memory().find(address))
        return guard->access == cpu::kNoAccess && address - stack_pointer + kRedZone < 2 * kRedZone &&
               machine.memory().find(guard->end);
    return stack && address < stack->start && address >= platform.mapping_top && address + kRedZone >= stack_pointer;
}

// The first process stands for emustub among the host's jobs, so stopping it stops everything.
std::optional<Event> stop_process(SyscallContext& call, const SignalInfo& info) {
    if (info.number != kSigStop && is_orphaned(call.kernel, call.process.group)) return std::nullopt;
    const bool is_from_outside = !call.kernel.processes.contains(static_cast<ProcessId>(info.sender));
    if (call.process.id == kFirstPid && (is_from_outside || call.kernel.live_processes == 1))
        return Event{.kind = Event::Kind::Blocked, .number = info.number, .wait = pause_event().wait};
    call.process.state = Process::State::Stopped;
    call.process.news = {kChildStopped, info.number};
    tell_parent(call, call.process);
    return std::nullopt;
}

// A signal to emustub is for the first process, or for all once that has ended.
std::vector<ProcessId> addressees(const KernelState& kernel, int signal) {
    const auto is_chosen = [&](const Process& one) {
        return one.state < Process::State::Ending &&
               (kFromTerminal & only(signal) ? one.group == kernel.foreground : one.id == kFirstPid);
    };
    std::vector<ProcessId> chosen = kernel.processes.ids_where(is_chosen);
    if (chosen.empty() && !kernel.first_process_end) return {kFirstPid};
    return chosen.empty()
               ? kernel.processes.ids_where([](const Process& one) { return one.state < Process::State::Ending; })
               : chosen;
}

}  // namespace

void Kernel::take_fault(Machine& machine, const cpu::Stop& stop) {
    SyscallProgress none;
    SyscallContext call(machine, state_, none);
    Fault fault = port().fault(machine, stop);
    if ((stop.is(cpu::Trap::Unmapped) || stop.is(cpu::Trap::Protected)) && stop.access != cpu::kExecute &&
        is_below_stack(machine, port().platform(), stop.address)) {
        fault.signal.message = "stack overflow: " + fault.signal.message;
    }
    if (fault.record.address == 0 && !stop.is(cpu::Trap::Unmapped))
        fault.record.address = call.task.latest_trap.address;
    call.task.latest_trap = fault.record;
    if (fault.after_instruction) machine.core().retire(stop.next_pc);
    force_signal(call, std::move(fault.signal));
}

std::optional<Event> Kernel::pending_signal() const {
    const Task& own = task();
    const SignalInfo* info = deliverable_signal(own, state_.processes[own.process]);
    if (!info) return std::nullopt;
    return Event{.kind = Event::Kind::Signal, .number = info->number, .message = info->message};
}

bool Kernel::has_signal_for_anyone() const {
    const auto has_one = [&](const Task& one) {
        return deliverable_signal(one, state_.processes[one.process]) != nullptr;
    };
    return !state_.tasks.ids_where(has_one).empty();
}

std::optional<HostTime> Kernel::next_timer(bool is_idle) const {
    std::optional<HostTime> first;
    for (const auto& looks : std::span(state_.timer_looks).first(is_idle ? 1 : 2)) {
        if (!looks.empty()) first = std::min(looks.begin()->first.first, first.value_or(INT64_MAX));
    }
    return first;
}

void Kernel::fire_timers(Machine& machine, HostTime now) {
    SyscallProgress none;
    SyscallContext call(machine, state_, none);
    fire_due_timers(call, now);
}

// The sender has no process id in the guest's world.
void Kernel::raise(Machine& machine, int signal, ThreadId thread) {
    SyscallProgress none;
    SyscallContext call(machine, state_, none);
    if (signal <= 0 || signal > port().platform().abi.signal_count) return;
    const SignalInfo info{.number = signal, .user = call.task.credentials.user.real};
    if (thread != 0) {
        // One that is killed goes first, so that its memory is free before the others take more.
        constexpr int kAboveAll = 100;
        if (send_to_thread(call, thread, info) == kOk && signal == kSigKill)
            machine.scheduler().set_priority(thread, {.level = kAboveAll}, machine.now());
        return;
    }
    const KernelState& kernel = state_;
    for (const ProcessId id : addressees(kernel, signal)) {
        const Task& leader = *kernel.leader_of(kernel.processes[id]);
        const bool is_dropped =
            kernel.action_tables[leader.actions].is_ignored(signal) && !(leader.mask & only(signal));
        if (!is_dropped || kernel.processes[id].state == Process::State::Stopped) send_to_process(call, id, info);
    }
}

std::optional<Event> Kernel::deliver(Machine& machine, int signal) {
    SyscallProgress none;
    SyscallContext call(machine, state_, none);
    const auto taken = take_deliverable_signal(call);
    if (taken) call.task.latest_signal = *taken;
    if (signal <= 0 || signal > port().platform().abi.signal_count || call.process.state == Process::State::Ending)
        return std::nullopt;
    if (!taken || taken->number != signal)
        call.task.latest_signal = {.number = signal, .sender = kOutsidePid, .user = call.task.credentials.user.real};
    const SignalInfo info = call.task.latest_signal;
    const bool is_busy =
        call.process.state == Process::State::Stopped || call.task.vfork_child != 0 || call.task.next_program;
    if ((call.task.mask & only(signal)) || (is_busy && signal != kSigKill)) {
        send_to_thread(call, thread_, info);
    } else if (call.process.is_traced && !info.has_passed_tracer && signal != kSigKill &&
               state_.processes.contains(call.process.parent)) {
        call.process.state = Process::State::Stopped;
        call.process.news = {kChildTrapped, signal};
        tell_parent(call, call.process);
    } else if (call.actions().is_handled(signal)) {
        enter_handler(call, info);
    } else if (!call.actions().is_ignored(signal)) {
        return stops_by_default(signal) ? stop_process(call, info)
                                        : begin_exit(call, {kChildKilled, signal}, info.message);
    }
    return std::nullopt;
}

// It gets one more try. One that is to restart is simply left with the pc at its instruction.
void Kernel::interrupt_call(Machine& machine, const SignalAction& action) {
    UnfinishedCall& unfinished = *state_.tasks[thread_].call;
    SyscallContext call(machine, state_, unfinished.progress, unfinished.request.abi);
    call.interrupted = true;
    const Outcome outcome = try_call(call);
    const bool restarts = call.restart == Restart::Always ||
                          (call.restart == Restart::IfAsked && (action.flags & SignalAction::kRestart));
    if (outcome.kind == Outcome::Kind::Unserved || (outcome.kind == Outcome::Kind::Returned && !restarts))
        return_from_call(call, outcome);
}

void Kernel::enter_handler(SyscallContext& call, const SignalInfo& info) {
    Task& own = call.task;
    const SignalAction action = call.actions()[info.number];
    const SignalSet handler_mask =
        own.mask | action.mask | (action.flags & SignalAction::kNoDefer ? 0 : only(info.number));
    if (is_waiting(call.machine)) interrupt_call(call.machine, action);
    end_call(call);
    if (action.flags & SignalAction::kReset)
        set_signal_action(call, info.number, {.flags = action.flags, .mask = action.mask});
    const auto frame =
        port().enter_handler(call.machine, {info, action, own.mask, own.stack, own.latest_trap, program().signal_page});
    if (!frame) {
        if (info.number == kSigSegv) set_signal_action(call, kSigSegv, {});
        const std::string cause = info.message.empty() ? "" : info.message + "; then ";
        force_signal(call, {.number = kSigSegv,
                            .code = kFromKernel,
                            .message = cause + "the signal handler's frame could not be built"});
        return;
    }
    if (own.stack.flags & AlternateStack::kDisarms) own.stack = {};
    set_signal_mask(call, handler_mask);
    call.machine.core().calls().push(*frame);
    call.machine.core().retire(action.handler);
}

}  // namespace targets::linux

#include "stub/debugger/deliveries.hpp"

#include <csignal>

#include "stub/report/signal_numbers.hpp"

namespace stub {

void Deliveries::resume(const gdbproto::Resume& resume) {
    const auto action_for = [&](ThreadId thread) {
        const auto id = inferiors_.find({.thread = static_cast<u64>(thread)});
        return id ? resume.action_for(*id) : nullptr;
    };
    std::map<ThreadId, int> sent;
    for (const gdbproto::Action& action : resume.actions) {
        if (action.signal != gdbproto::kNoSignal)
            sent[static_cast<ThreadId>(action.threads.thread)] = from_gdb_signal(action.signal);
    }
    std::erase_if(stale_, [&](const auto& entry) {
        if (sent.contains(entry.first) && sent.at(entry.first) == entry.second) sent.erase(entry.first);
        return action_for(entry.first) != nullptr;
    });
    std::erase_if(told_, [&](const auto& entry) {
        if (action_for(entry.first) == nullptr) return false;
        const auto choice = sent.extract(entry.first);
        decisions_[entry] = choice ? choice.mapped() : 0;
        return true;
    });
    guest_.timeline().forget_signal();
    guest_.timeline().resume_with(0);
    for (const auto& [thread, signal] : sent) send(thread, signal);
}

void Deliveries::send(ThreadId thread, int signal) {
    if (signal == 0) return;
    if (thread == guest_.machine().scheduler().running()) return guest_.timeline().resume_with(signal);
    guest_.machine().raise(signal, thread);
    decisions_[{thread, signal}] = signal;
}

void Deliveries::note_detach(ProcessId process) {
    std::erase_if(told_, [&](const auto& entry) {
        if (!inferiors_.find({static_cast<u64>(process), static_cast<u64>(entry.first)})) return false;
        if (entry.second == SIGTRAP || entry.second == SIGINT) decisions_[entry] = 0;
        return true;
    });
}

void Deliveries::note_move(ThreadId exception) {
    for (const auto& [thread, signal] : told_) {
        if (signal != SIGTRAP) stale_[thread] = signal;
    }
    stale_.erase(exception);
    told_.clear();
    decisions_.clear();
}

void Deliveries::forget_stops(ThreadId exception) {
    std::erase_if(told_, [&](const auto& entry) { return entry.first != exception; });
    stale_.clear();
}

void Deliveries::clear() {
    note_move();
    stale_.clear();
}

std::bitset<targets::kSignalCount> Deliveries::decided(ThreadId thread) const {
    std::bitset<targets::kSignalCount> signals;
    for (auto next = decisions_.lower_bound({thread, 0}); next != decisions_.end() && next->first.first == thread;
         ++next)
        signals.set(next->first.second);
    return signals;
}

bool Deliveries::settle(int signal) {
    const auto decision = decisions_.extract({guest_.machine().scheduler().running(), signal});
    if (decision) guest_.timeline().resume_with(decision.mapped());
    return !decision.empty();
}

}  // namespace stub

#pragma once

#include <bitset>
#include <map>

#include "stub/debugger/inferiors.hpp"

namespace stub {

// What becomes of the signals that a debugger stops for or sends. It decides when it resumes their threads, and the
// machine can deliver only once it is their turn.
class Deliveries {
public:
    Deliveries(Guest& guest, const Inferiors& inferiors) : guest_(guest), inferiors_(inferiors) {}

    void note_stop(int signal) { told_[guest_.machine().scheduler().running()] = signal; }
    void resume(const gdbproto::Resume& resume);
    // As after PTRACE_DETACH, a process gets the signal that it stopped for, unless that may be the debugger's own.
    void note_detach(ProcessId process);
    // The debugger still holds the signals of the stops before a move in history, save that of `exception`.
    void note_move(ThreadId exception = 0);
    void forget_stops(ThreadId exception);  // for a new client, which is to hear of those signals itself
    void clear();

    std::bitset<targets::kSignalCount> decided(ThreadId thread) const;
    // Has the machine deliver what was decided for this pending signal of the running thread. False if nothing was.
    bool settle(int signal);

private:
    void send(ThreadId thread, int signal);

    Guest& guest_;
    const Inferiors& inferiors_;
    std::map<ThreadId, int> told_;
    std::map<ThreadId, int> stale_;
    std::map<std::pair<ThreadId, int>, int> decisions_;  // what is to replace a thread's signal, 0 being nothing
};

}  // namespace stub

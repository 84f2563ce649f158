#pragma once

#include <map>

#include "gdbproto/target.hpp"
#include "stub/guest.hpp"

namespace stub {

using targets::ProcessId;
using targets::ThreadId;

// The processes that the debugger holds.
class Inferiors {
public:
    struct Inferior {
        ProcessId id = 0;
        Tick birth = 0;  // its fork or latest exec, which a debugger cannot undo
        bool has_executed = false;
        std::string program;
    };

    explicit Inferiors(Guest& guest) : guest_(guest) {}

    bool empty() const { return inferiors_.empty(); }
    size_t size() const { return inferiors_.size(); }
    bool contains(ProcessId process) const { return inferiors_.contains(process); }
    const Inferior& youngest() const;
    // One that is, or else the one that was removed last.
    const Inferior& latest(ProcessId preferred) const;
    bool are_as_added() const;  // which a move in history may have ended

    bool add(ProcessId process);  // again after an exec; false if it has no thread
    void remove(ProcessId process);
    void clear();

    gdbproto::ThreadId selected() const;
    std::optional<gdbproto::ThreadId> find(const gdbproto::ThreadId& wanted) const;
    std::vector<gdbproto::Thread> threads() const;

private:
    gdbproto::ThreadId id_of(ThreadId thread) const;
    std::optional<ThreadId> thread_of(ProcessId process) const;

    Guest& guest_;
    std::map<ProcessId, Inferior> inferiors_;
    Inferior removed_;
};

}  // namespace stub

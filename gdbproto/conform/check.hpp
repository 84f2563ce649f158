#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace gdbproto::conform {

class Probe;

enum Level : unsigned char {
    kRequired,    // by the manual, of any stub that has the packet
    kPractice,    // gdb or lldb goes wrong without it
    kRobustness,  // bad input does no harm
};

enum Effect : unsigned char {
    kReads,
    kChanges,  // writes or resumes, or might if the stub is faulty
    kEnds,     // may leave no program or no stub
};

struct Check {
    std::string_view name;
    Level level;
    Effect effect;
    std::string_view section;  // of the GDB manual, or "LLDB" for lldb's "GDB Remote Protocol Extensions"
    void (*run)(Probe&);       // throws Failure or Skip
};

// Each is a table in checks/.
std::span<const Check> framing_checks();
std::span<const Check> query_checks();
std::span<const Check> register_checks();
std::span<const Check> memory_checks();
std::span<const Check> object_checks();
std::span<const Check> lldb_checks();
std::span<const Check> breakpoint_checks();
std::span<const Check> execution_checks();
std::span<const Check> session_checks();

std::vector<Check> all_checks();
std::string_view name_of(Level level);

}  // namespace gdbproto::conform

#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace gdbproto::conform {

class Probe;

// What the checker says of itself in `qSupported`.
constexpr std::string_view kGdbOffers = "multiprocess+;swbreak+;hwbreak+;vContSupported+;xmlRegisters=i386";
constexpr std::string_view kEventOffers =
    "multiprocess+;swbreak+;hwbreak+;vContSupported+;xmlRegisters=i386;fork-events+;vfork-events+;exec-events+;"
    "no-resumed+";
constexpr std::string_view kOldGdbOffers = "xmlRegisters=i386";

enum Level : unsigned char {
    kRequired,    // the manual demands or defines it, for any stub that has the packet
    kPractice,    // the manual only advises it, or gdb or lldb goes wrong without it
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
    std::string_view section;  // a node of the GDB manual, or "lldb: " and a packet in lldb's lldb-gdb-remote
    void (*run)(Probe&);       // throws Failure or Skip
    std::string_view offers = kGdbOffers;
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
std::span<const Check> thread_checks();
std::span<const Check> process_checks();
std::span<const Check> tracepoint_checks();
std::span<const Check> exit_checks();
std::span<const Check> session_checks();

std::vector<Check> all_checks();
std::string_view name_of(Level level);

}  // namespace gdbproto::conform

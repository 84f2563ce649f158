#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/probe.hpp"
#include "gdbproto/text.hpp"

namespace gdbproto::conform {
namespace {

std::map<std::string, std::string> region_at(Probe& p, Address address) {
    auto region = fields(p.ask_optional("qMemoryRegionInfo:{:x}", address));
    require(address - number(region["start"]) < number(region["size"]), "the region does not hold the address");
    return region;
}

Address allocate(Probe& p) {
    const std::string reply = p.ask_optional("_M100,rw");
    skip_unless(!is_error(reply), "256 bytes were refused");
    return number(reply);
}

constexpr Check kChecks[] = {
    {"lldb/host-info", kPractice, kReads, "lldb: qHostInfo",
     [](Probe& p) {
         require(matches(fields(p.ask_optional("qHostInfo"))["endian"], "(little|big|pdp)?"), "not a byte order");
     }},
    {"lldb/process-info", kPractice, kReads, "lldb: qProcessInfo",
     [](Probe& p) { require(number(fields(p.ask_optional("qProcessInfo"))["pid"]) != 0, "expected a pid"); }},
    {"lldb/pointer-size", kPractice, kReads, "lldb: qProcessInfo",
     [](Probe& p) {
         const std::string size = fields(p.ask_optional("qProcessInfo"))["ptrsize"];
         skip_unless(!size.empty(), "no ptrsize is given");
         require(size == std::to_string(p.word_size()), "ptrsize is not the size of the pc");
     }},
    {"lldb/code-region", kPractice, kReads, "lldb: qMemoryRegionInfo",
     [](Probe& p) { require(matches(region_at(p, p.pc())["permissions"], ".*x.*"), "the pc is not in code"); }},
    {"lldb/unmapped-region", kPractice, kReads, "lldb: qMemoryRegionInfo",
     [](Probe& p) { require(region_at(p, p.unmapped())["permissions"].empty(), "a gap has permissions"); }},
    {"lldb/watchpoint-count", kPractice, kReads, "lldb: qWatchpointSupportInfo",
     [](Probe& p) {
         require(matches(p.ask_optional("qWatchpointSupportInfo:"), "num:[0-9]+;|E.."), "expected num:COUNT;");
     }},
    {"lldb/binary-read-probe", kPractice, kReads, "lldb: x",
     [](Probe& p) {
         if (p.ask("x0,0") != "OK") return;
         const std::string byte = unescaped(p.ask("x{:x},1", p.pc()));
         require(byte == p.read(p.pc(), 1), "after OK to x0,0, lldb 14 expects data with no 'b' before it");
     }},
    {"lldb/allocate", kPractice, kChanges, "lldb: _M",
     [](Probe& p) {
         const Address at = allocate(p);
         p.write(at + 0xfc, "last");
         require(p.read(at + 0xfc, 4) == "last", "the memory does not keep what is written");
     }},
    {"lldb/deallocate", kPractice, kChanges, "lldb: _m",
     [](Probe& p) { require(p.ask("_m{:x}", allocate(p)) == "OK", "expected OK"); }},
};

}  // namespace

std::span<const Check> lldb_checks() { return kChecks; }

}  // namespace gdbproto::conform

#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/probe.hpp"
#include "gdbproto/text.hpp"

namespace gdbproto::conform {
namespace {

void step_with(Probe& p, const std::string& packet) {
    const Address next = p.path(1)[0];
    const std::string stop = p.ask("{}", packet);
    skip_unless(!stop.empty() || packet != "s", "the packet is not supported");
    require(is_trap(stop), "expected SIGTRAP");
    require(p.pc() == next, "it did not go where the same step went before");
}

std::string interrupt(Probe& p) {
    p.let_run();
    return p.interrupt();
}

void step_back(Probe& p) { require(is_trap(p.ask("bs")), "expected SIGTRAP"); }

constexpr Check kChecks[] = {
    {"step/moves", kRequired, kChanges, "Packets",
     [](Probe& p) {
         const Address start = p.pc();
         p.step();
         require(p.pc() != start, "the pc did not move");
     }},
    {"step/many", kRequired, kChanges, "Packets",
     [](Probe& p) {
         for (int i = 0; i < 20; ++i) p.step();
     }},
    {"step/reports-new-pc", kRequired, kChanges, "Stop Reply Packets",
     [](Probe& p) {
         for (const auto& [key, value] : stop_fields(p.step())) {
             if (!matches(key, fmt::format("0*{:x}", p.pc_slot().number))) continue;
             require(value == p.get(p.pc_slot()), "the stop reply holds a stale pc");
             return;
         }
         throw Skip{"the stop reply holds no pc"};
     }},
    {"step/plain", kRequired, kChanges, "Packets", [](Probe& p) { step_with(p, "s"); }},
    {"step/vcont", kRequired, kChanges, "Packets",
     [](Probe& p) {
         p.need_action('s');
         step_with(p, "vCont;s:" + p.thread());
     }},
    {"step/vcont-leftmost-action", kRequired, kChanges, "Packets",
     [](Probe& p) {
         p.need_action('s');
         step_with(p, "vCont;s:" + p.thread() + ";c");
     }},
    {"step/empty-range", kRequired, kChanges, "Packets",
     [](Probe& p) {
         p.need_action('r');
         step_with(p, fmt::format("vCont;r{0:x},{0:x}:{1}", p.pc(), p.thread()));
     }},
    {"step/vcont-unknown-action", kRobustness, kChanges, "Packets",
     [](Probe& p) {
         p.need_action('c');
         require(matches(p.ask("vCont;y"), "(E.*)?"), "expected an error");
     }},

    {"reverse/step", kRequired, kChanges, "Packets",
     [](Probe& p) {
         p.need("ReverseStep");
         p.step();
         const std::string before = p.ask("g");
         p.step();
         step_back(p);
         require(p.ask("g") == before, "a step back did not restore the registers");
     }},
    {"reverse/restores-memory", kRequired, kChanges, "Reverse Execution",
     [](Probe& p) {
         constexpr int kSteps = 24;
         p.need("ReverseStep");
         p.step();
         const Address bottom = p.stack() - 0x80;
         const std::string before = p.read(bottom, 0x80);
         for (int i = 0; i < kSteps; ++i) p.step();
         for (int i = 0; i < kSteps; ++i) step_back(p);
         require(p.read(bottom, 0x80) == before, "steps back did not restore the stack");
     }},
    {"reverse/to-breakpoint", kRequired, kChanges, "Packets",
     [](Probe& p) {
         p.need("ReverseContinue");
         p.step();
         const Address earlier = p.pc();
         for (int i = 0; i < 3; ++i) p.step();
         p.ask_optional("Z0,{:x},{:x}", earlier, p.breakpoint_kind());
         const bool arrived = is_trap(p.ask("bc")) && p.pc() == earlier;
         p.ask("z0,{:x},{:x}", earlier, p.breakpoint_kind());
         require(arrived, "it did not stop at the breakpoint");
     }},
    {"reverse/start-of-history", kPractice, kChanges, "Stop Reply Packets",
     [](Probe& p) {
         p.need("ReverseContinue");
         p.step();
         require(stop_fields(p.ask("bc"))["replaylog"] == "begin", "expected replaylog:begin");
     }},

    {"interrupt/stops", kPractice, kChanges, "Interrupts", [](Probe& p) { interrupt(p); }},
    {"interrupt/is-sigint", kPractice, kChanges, "Interrupts",
     [](Probe& p) { require(interrupt(p).substr(1, 2) == "02", "gdb's users expect SIGINT"); }},
    {"interrupt/twice", kPractice, kChanges, "Interrupts",
     [](Probe& p) {
         interrupt(p);
         interrupt(p);
         require(from_hex(p.ask("g").substr(0, 2)).has_value(), "replies are out of step after two interrupts");
     }},
    {"interrupt/while-stopped", kRobustness, kEnds, "Interrupts",
     [](Probe& p) {
         const std::string expected = p.ask("g");
         p.wire().write("\x03");
         require(p.ask("g") == expected, "an interrupt of a stopped target got a reply of its own");
     }},

    {"signal/bad-pc", kPractice, kEnds, "Stop Reply Packets",
     [](Probe& p) {
         require(p.set(p.pc_slot(), p.to_value(p.unmapped())), "the pc cannot be written");
         require(matches(p.ask("c"), "[ST]0[bB].*"), "expected a stop by SIGSEGV");
     }},
    {"signal/catch-syscall", kRequired, kEnds, "General Query Packets",
     [](Probe& p) {
         p.need("QCatchSyscalls");
         p.unmapped();
         p.ask("QCatchSyscalls:1");
         auto reasons = stop_fields(p.ask("c"));
         require(reasons.contains("syscall_entry") || reasons.contains("syscall_return"), "expected a system call");
     }},
};

}  // namespace

std::span<const Check> execution_checks() { return kChecks; }

}  // namespace gdbproto::conform

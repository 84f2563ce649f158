#include <array>

#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/probe.hpp"

namespace gdbproto::conform {
namespace {

using Pair = std::array<std::string, 2>;

constexpr const char* kStopReplies = "Stop Reply Packets";
constexpr int kMostRuns = 50;

std::string registers_of(Probe& p, const std::string& thread) {
    require(p.ask_optional("Hg{}", thread) == "OK", "a listed thread cannot be selected");
    return p.ask("g");
}

// Interrupts are optional, and have checks of their own.
void run_a_while(Probe& p, const std::string& packet) {
    p.let_run(packet);
    try {
        p.interrupt();
    } catch (const Failure&) {
        throw Skip{"the stub cannot be interrupted"};
    }
}

// Has the program start its second thread. The first of the pair is the one that the stub has selected.
Pair start_thread(Probe& p) {
    p.jump_to("conform_thread");
    std::vector<std::string> ids;
    for (int runs = 0; runs < kMostRuns && ids.size() < 2; ++runs) {
        run_a_while(p, "c");
        ids = p.threads();
    }
    require(ids.size() == 2, "expected two threads in the list");
    registers_of(p, ids[0]);
    return {ids[0], ids[1]};
}

// Both are then past their system calls, out of which a step may lead nowhere.
Pair start_for_vcont(Probe& p, char action) {
    p.need_action(action);
    const Pair pair = start_thread(p);
    run_a_while(p, "c");
    registers_of(p, pair[0]);
    return pair;
}

void require_trap_in(const std::string& stop, const std::string& thread) {
    require(is_trap(stop), "expected SIGTRAP");
    const std::string named = stop_fields(stop)["thread"];
    require(!named.empty() && is_same_thread(named, thread),
            "the stop reply does not name the thread that was stepped");
}

// A busy host may not get round to a thread at once.
void require_progress(Probe& p, const std::string& packet, const std::string& thread) {
    const std::string before = registers_of(p, thread);
    for (int runs = 0; registers_of(p, thread) == before; ++runs) {
        require(runs < kMostRuns, "a thread that was resumed did not run");
        run_a_while(p, packet);
    }
}

constexpr Check kChecks[] = {
    {"multithread/listed", kRequired, kEnds, "General Query Packets", [](Probe& p) { start_thread(p); }},
    {"multithread/xml-agrees", kRequired, kEnds, "Thread List Format",
     [](Probe& p) {
         p.need("qXfer:threads:read");
         const Pair pair = start_thread(p);
         const std::string xml = p.object("threads");
         for (const std::string& id : pair)
             require(matches(xml, ".*<thread [^>]*id=[\"']" + id + "[\"'].*"), "the XML lacks a listed thread");
     }},
    {"multithread/own-registers", kRequired, kEnds, "Packets",
     [](Probe& p) {
         const auto [one, other] = start_thread(p);
         require(registers_of(p, one) != registers_of(p, other), "two threads show the same registers");
     }},
    {"multithread/write-one", kRequired, kEnds, "Packets",
     [](Probe& p) {
         const auto [one, other] = start_thread(p);
         const std::string before = registers_of(p, one);
         registers_of(p, other);
         const Address moved = p.sp() - 0x40;
         skip_unless(p.set(p.sp_slot(), p.to_value(moved)), "the stack pointer cannot be written");
         require(registers_of(p, one) == before, "a write reached a thread that was not selected");
         registers_of(p, other);
         require(p.sp() == moved, "the write was lost when another thread was selected");
     }},
    {"multithread/step-names-thread", kRequired, kEnds, kStopReplies,
     [](Probe& p) {
         for (const std::string& thread : start_for_vcont(p, 's')) require_trap_in(p.ask("vCont;s:{}", thread), thread);
     }},
    {"multithread/stop-selects-thread", kPractice, kEnds, kStopReplies,
     [](Probe& p) {
         const std::string other = start_for_vcont(p, 's')[1];
         p.ask("vCont;s:{}", other);
         const std::string shown = p.ask("g");
         require(shown == registers_of(p, other), "gdb takes the thread that stopped to be selected, and sends no Hg");
     }},
    {"multithread/step-alone", kRequired, kEnds, "Packets",
     [](Probe& p) {
         const auto [one, other] = start_for_vcont(p, 's');
         const Pair before{registers_of(p, one), registers_of(p, other)};
         p.ask("vCont;s:{}", other);
         require(registers_of(p, other) != before[1], "the thread did not move");
         require(registers_of(p, one) == before[0], "a thread with no action ran");
     }},
    {"multithread/continue-alone", kRequired, kEnds, "Packets",
     [](Probe& p) {
         const auto [one, other] = start_for_vcont(p, 'c');
         const std::string before = registers_of(p, one);
         for (int i = 0; i < 3; ++i) require_progress(p, "vCont;c:" + other, other);
         require(registers_of(p, one) == before, "a thread with no action ran");
     }},
    {"multithread/none-resumed", kRequired, kEnds, kStopReplies,
     [](Probe& p) {
         p.need("no-resumed");
         const std::string other = start_for_vcont(p, 'c')[1];
         skip_unless(p.entries.contains("conform_thread_exit"), "needs --program with a static conform_thread_exit");
         registers_of(p, other);
         p.set(p.pc_slot(), p.to_value(p.entries.at("conform_thread_exit")));
         require(p.ask("vCont;c:{}", other) == "N", "expected N, since the only thread that was resumed has ended");
     },
     kEventOffers},

    {"vcont/step-among-others", kRequired, kEnds, "Packets",
     [](Probe& p) {
         for (const std::string& thread : start_for_vcont(p, 's'))
             require_trap_in(p.ask("vCont;s:{};c", thread), thread);
     }},
    {"vcont/leftmost-for-thread", kRequired, kEnds, "Packets",
     [](Probe& p) {
         const std::string other = start_for_vcont(p, 's')[1];
         require_trap_in(p.ask("vCont;s:{0};C09:{0}", other), other);
     }},
    {"vcont/continue-several", kRequired, kEnds, "Packets",
     [](Probe& p) {
         const Pair pair = start_for_vcont(p, 'c');
         for (const std::string& thread : pair)
             require_progress(p, fmt::format("vCont;c:{};c:{}", pair[0], pair[1]), thread);
     }},
    {"vcont/signal-in-later-action", kRequired, kEnds, "Packets",
     [](Probe& p) {
         const auto [one, other] = start_for_vcont(p, 'C');
         require(matches(p.ask("vCont;c:{};C09:{}", one, other), "X0?9(;.*)?"), "expected X09, the end by SIGKILL");
     }},
};

}  // namespace

std::span<const Check> thread_checks() { return kChecks; }

}  // namespace gdbproto::conform

#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/probe.hpp"

namespace gdbproto::conform {
namespace {

constexpr const char* kStopReplies = "Stop Reply Packets";

struct Family {
    std::string parent;  // thread ids
    std::string child;
};

std::string process_of(const std::string& thread) { return thread.substr(1, thread.find('.') - 1); }

// `kind` is fork or vfork.
Family run_to_fork(Probe& p, const std::string& kind) {
    p.need("multiprocess");
    p.need(kind + "-events");
    const std::string parent = p.thread();
    p.jump_to("conform_" + kind);
    auto reasons = stop_fields(p.ask("c"));
    const std::string child = reasons[kind];
    require(matches(child, "p[0-9a-fA-F]+\\.[0-9a-fA-F]+"), "expected " + kind + " and the child's thread");
    require(number(process_of(child)) != number(process_of(parent)), "the child has its parent's id");
    require(is_same_thread(reasons["thread"], parent), "the stop must be the parent's");
    return {parent, child};
}

void select(Probe& p, const std::string& thread) {
    require(p.ask("Hg{}", thread) == "OK", "the parent or the child cannot be selected");
}

void require_parent_alone(Probe& p, const Family& family) {
    require(p.ask("T{}", family.parent) == "OK", "the parent has gone with its child");
    require(is_error(p.ask("T{}", family.child)), "the child is still there");
}

// The program may rightly stop for something else, such as SIGCHLD, or end, or keep running.
void require_no_event(Probe& p, const std::string& kind) {
    constexpr int kWhileMs = 200;
    p.jump_to("conform_" + kind);
    p.wire().send("c");
    std::string reply;
    try {
        reply = p.wire().speaks_within(kWhileMs) ? p.reply() : p.interrupt();
    } catch (const Failure&) {
        throw Skip{"the stub loses its program at this call"};
    }
    require(!is_stop(reply) || !stop_fields(reply).contains(kind), "the client did not offer " + kind + "-events");
}

void run_to_exec(Probe& p) {
    const std::string path = stop_fields(p.ask("c"))["exec"];
    require(matches(path, "([0-9a-fA-F]{2})+"), "expected exec and a path in hexadecimal");
}

constexpr Check kChecks[] = {
    {"fork/event", kRequired, kEnds, kStopReplies, [](Probe& p) { run_to_fork(p, "fork"); }, kEventOffers},
    {"fork/not-offered", kRequired, kEnds, kStopReplies, [](Probe& p) { require_no_event(p, "fork"); }},
    {"fork/child-is-stopped", kPractice, kEnds, kStopReplies,
     [](Probe& p) {
         const Family family = run_to_fork(p, "fork");
         const Address pc = p.pc();
         select(p, family.child);
         require(p.pc() == pc, "the child has run before gdb could take its breakpoints out");
     },
     kEventOffers},
    {"fork/own-memory", kRequired, kEnds, "Packets",
     [](Probe& p) {
         const Family family = run_to_fork(p, "fork");
         const Address place = p.scratch();
         p.write(place, "parent");
         select(p, family.child);
         p.write(place, "child.");
         select(p, family.parent);
         require(p.read(place, 6) == "parent", "a write to the child reached the parent");
     },
     kEventOffers},
    {"fork/detach-child", kRequired, kEnds, "Packets",
     [](Probe& p) {
         const Family family = run_to_fork(p, "fork");
         require(p.ask("D;{}", process_of(family.child)) == "OK", "expected OK");
         require_parent_alone(p, family);
     },
     kEventOffers},
    {"fork/kill-child", kRequired, kEnds, "Packets",
     [](Probe& p) {
         const Family family = run_to_fork(p, "fork");
         require(p.ask_optional("vKill;{}", process_of(family.child)) == "OK", "expected OK");
         require_parent_alone(p, family);
     },
     kEventOffers},
    {"fork/exit-names-child", kRequired, kEnds, kStopReplies,
     [](Probe& p) {
         p.need_action('c');
         const std::string child = process_of(run_to_fork(p, "fork").child);
         const std::string reply = p.ask("vCont;c:p{}.-1", child);
         require(matches(reply, "W[0-9a-fA-F]+;process:[0-9a-fA-F]+"), "expected W and the process");
         require(number(reply.substr(reply.find(':') + 1)) == number(child), "another process is said to end");
     },
     kEventOffers},
    {"fork/vfork-event", kRequired, kEnds, kStopReplies, [](Probe& p) { run_to_fork(p, "vfork"); }, kEventOffers},
    {"fork/vfork-done", kRequired, kEnds, kStopReplies,
     [](Probe& p) {
         p.need_action('c');
         const Family family = run_to_fork(p, "vfork");
         p.ask("D;{}", process_of(family.child));
         require(stop_fields(p.ask("vCont;c:{}", family.parent)).contains("vforkdone"),
                 "expected vforkdone, without which gdb keeps its breakpoints out");
     },
     kEventOffers},

    {"exec/event", kRequired, kEnds, kStopReplies,
     [](Probe& p) {
         p.need("exec-events");
         p.jump_to("conform_exec");
         run_to_exec(p);
     },
     kEventOffers},
    {"exec/not-offered", kRequired, kEnds, kStopReplies, [](Probe& p) { require_no_event(p, "exec"); }},
    {"exec/drops-breakpoints", kPractice, kEnds, kStopReplies,
     [](Probe& p) {
         p.need("exec-events");
         const Address ahead = p.path(3)[2];
         p.jump_to("conform_exec");
         p.ask_optional("Z0,{:x},{:x}", ahead, p.breakpoint_kind());
         run_to_exec(p);
         p.wire().send("c");
         const std::string stop = p.wire().speaks_within(200) ? p.reply() : p.interrupt();
         require(!is_trap(stop) || p.pc() != ahead, "gdb takes the old program's breakpoints to have gone with it");
     },
     kEventOffers},
};

}  // namespace

std::span<const Check> process_checks() { return kChecks; }

}  // namespace gdbproto::conform

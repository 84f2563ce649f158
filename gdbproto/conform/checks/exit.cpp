#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/probe.hpp"

namespace gdbproto::conform {
namespace {

constexpr const char* kStopReplies = "Stop Reply Packets";
constexpr std::string_view kProcessKey = ";process:";

// The status is whatever lay in the argument's place, as the checker knows no calling convention.
std::string run_to_exit(Probe& p) {
    p.jump_to("_exit");
    std::string reply = p.ask("c");
    skip_unless(!is_stop(reply), "the program stopped before its end");
    require(matches(reply, "W[0-9a-fA-F]+(;process:[0-9a-fA-F]+)?"), "expected W and the exit status");
    return reply;
}

std::string kill_with(Probe& p, const std::string& packet) {
    skip_unless(p.offers("qXfer:auxv:read"), "only a process is known to end by a signal");
    p.step();
    std::string reply = p.ask("{}", packet);
    skip_unless(!reply.empty() || packet.starts_with('v'), "the packet is not supported");
    require(matches(reply, "X0?9(;process:[0-9a-fA-F]+)?"), "expected X09, the end of the process by SIGKILL");
    return reply;
}

void require_plain(const std::string& reply) {
    require(reply.find(kProcessKey) == std::string::npos,
            "the reply names a process, though the client did not offer multiprocess");
}

constexpr Check kChecks[] = {
    {"exit/status", kRequired, kEnds, kStopReplies, [](Probe& p) { run_to_exit(p); }},
    {"exit/names-process", kRequired, kEnds, kStopReplies,
     [](Probe& p) {
         const std::string process = p.process();
         const std::string reply = run_to_exit(p);
         const size_t at = reply.find(kProcessKey);
         skip_unless(!process.empty() && at != std::string::npos, "the reply names no process");
         require(number(reply.substr(at + kProcessKey.size())) == number(process), "another process is said to end");
     }},
    {"exit/plain-status", kRequired, kEnds, kStopReplies, [](Probe& p) { require_plain(run_to_exit(p)); },
     kOldGdbOffers},
    {"exit/by-signal", kRequired, kEnds, kStopReplies, [](Probe& p) { kill_with(p, "C09"); }},
    {"exit/by-signal-from-vcont", kRequired, kEnds, "Packets",
     [](Probe& p) {
         p.need_action('C');
         kill_with(p, "vCont;C09:" + p.thread());
     }},
    {"exit/plain-signal", kRequired, kEnds, kStopReplies, [](Probe& p) { require_plain(kill_with(p, "C09")); },
     kOldGdbOffers},
    {"exit/in-extended-mode", kRequired, kEnds, "Packets",
     [](Probe& p) {
         skip_unless(p.ask_optional("!") == "OK", "only in extended mode must the stub outlive its program");
         const std::string thread = p.thread();
         run_to_exit(p);
         require(p.ask_optional("T{}", thread) != "OK", "a thread of the ended program is said to be alive");
     }},
};

}  // namespace

std::span<const Check> exit_checks() { return kChecks; }

}  // namespace gdbproto::conform

#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/probe.hpp"
#include "gdbproto/text.hpp"

namespace gdbproto::conform {
namespace {

void start_no_ack(Probe& p) {
    p.need("QStartNoAckMode");
    require(p.stop_acknowledging(), "it is advertised, but refused");
}

std::string process(Probe& p) {
    p.need("multiprocess");
    std::string id = p.process();
    skip_unless(!id.empty(), "thread ids name no process");
    return id;
}

constexpr Check kChecks[] = {
    {"no-ack/starts", kRequired, kReads, "Packet Acknowledgment",
     [](Probe& p) {
         start_no_ack(p);
         p.require_alive();
     }},
    {"no-ack/sends-none", kRequired, kReads, "Packet Acknowledgment",
     [](Probe& p) {
         start_no_ack(p);
         p.wire().send("g");
         require(p.wire().next().kind == '$', "the stub still acknowledges");
     }},
    {"no-ack/joined-packets", kRobustness, kReads, "Packet Acknowledgment",
     [](Probe& p) {
         start_no_ack(p);
         const std::string expected = p.ask("g");
         p.wire().write(frame("g") + frame("?"));
         require(p.reply() == expected && is_stop(p.reply()), "two packets in one write did not get their replies");
     }},

    {"reconnect/keeps-state", kPractice, kEnds, "Connecting",
     [](Probe& p) {
         p.step();
         const Address pc = p.pc();
         p.reconnect();
         require(p.pc() == pc, "the program moved between two connections");
     }},
    {"reconnect/acknowledges-again", kRequired, kEnds, "Packet Acknowledgment",
     [](Probe& p) {
         start_no_ack(p);
         p.reconnect();
         p.wire().send("g");
         require(p.wire().next().kind == '+', "a new connection must begin with acknowledgements");
     }},
    {"reconnect/after-half-a-packet", kRobustness, kEnds, "Connecting",
     [](Probe& p) {
         p.reconnect();
         p.wire().write("$m10");
         require(p.connect(), "the stub takes no further connection");
         p.greet();
         require(is_stop(p.first_stop), "the last client's bytes spoiled the new connection");
     }},

    {"process/extended-mode", kRequired, kEnds, "Packets",
     [](Probe& p) { require(matches(p.ask_optional("!"), "OK|E.+"), "expected OK or an error"); }},
    {"process/detach", kRequired, kEnds, "Packets",
     [](Probe& p) {
         const std::string suffix = p.offers("multiprocess") ? ";" + process(p) : "";
         require(p.ask_optional("D{}", suffix) == "OK", "expected OK");
     }},
    {"process/kill", kPractice, kEnds, "Packets",
     [](Probe& p) { require(p.ask("vKill;{}", process(p)) == "OK", "with multiprocess, gdb kills by vKill"); }},
    {"process/kill-absent", kRobustness, kEnds, "Packets",
     [](Probe& p) {
         process(p);
         require(is_error(p.ask_optional("vKill;7ffffff0")), "expected an error");
         p.require_alive();
     }},
};

}  // namespace

std::span<const Check> session_checks() { return kChecks; }

}  // namespace gdbproto::conform

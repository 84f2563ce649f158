#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/probe.hpp"
#include "gdbproto/text.hpp"

namespace gdbproto::conform {
namespace {

constexpr const char* kThreadId = "(p[0-9a-fA-F]+\\.)?[0-9a-fA-F]+";

void require_ok(const std::string& reply) { require(reply == "OK", "expected OK"); }

std::string absent_thread(Probe& p) {
    const std::string id = p.thread();
    return id.substr(0, id.find('.') + 1) + "7ffffff0";
}

// All the threads, with a comma before and after each.
std::string list_threads(Probe& p) {
    std::string list = ",";
    std::string reply = p.ask_optional("qfThreadInfo");
    for (int parts = 0; reply != "l"; ++parts, reply = p.ask("qsThreadInfo")) {
        require(matches(reply, fmt::format("m{0}(,{0})*", kThreadId)), "expected 'm' and thread ids, or 'l'");
        require(parts < 1000, "the list has no end");
        list += reply.substr(1) + ",";
    }
    return list;
}

// Ids may be padded with zeros, and may leave out the process.
bool is_listed(Probe& p, const std::string& id) {
    const auto thread_of = [](const std::string& text) { return number(text.substr(text.find('.') + 1)); };
    return matches(list_threads(p), fmt::format(".*[,.]0*{:x},.*", thread_of(id)));
}

constexpr Check kChecks[] = {
    {"query/supported-syntax", kRequired, kReads, "General Query Packets",
     [](Probe& p) {
         require(matches(p.features, "([^;=]+([-+?]|=[^;]*)(;|$))*"), "each feature must end in + - ? or =VALUE");
     }},
    {"query/supported-unknown-feature", kRequired, kReads, "General Query Packets",
     [](Probe& p) {
         skip_unless(!p.features.empty(), "qSupported is not supported");
         const std::string reply = p.ask("qSupported:multiprocess+;emustub.unknown+;emustub.value=1");
         require(!reply.empty() && !is_error(reply), "unknown features must be ignored");
     }},
    {"query/packet-size", kPractice, kReads, "General Query Packets",
     [](Probe& p) { require(p.packet_size() >= 20, "gdb needs packets of at least 20 bytes"); }},
    {"query/attached", kRequired, kReads, "General Query Packets",
     [](Probe& p) {
         const std::string id = p.thread();
         const std::string process = id.starts_with('p') ? ":" + id.substr(1, id.find('.') - 1) : "";
         require(matches(p.ask_optional("qAttached{}", process), "0|1|E.."), "expected 0 or 1");
     }},
    {"query/offsets", kRequired, kReads, "General Query Packets",
     [](Probe& p) {
         const auto form = fmt::format("Text={0};Data={0}(;Bss={0})?|TextSeg={0}(;DataSeg={0})?", "[0-9a-fA-F]+");
         require(matches(p.ask_optional("qOffsets"), form), "expected Text= and Data=, or TextSeg=");
     }},
    {"query/symbol", kRequired, kChanges, "General Query Packets",
     [](Probe& p) {
         require(matches(p.ask_optional("qSymbol::"), "OK|qSymbol:[0-9a-fA-F]+"), "expected OK or a symbol's name");
     }},
    {"query/monitor", kRequired, kChanges, "General Query Packets",
     [](Probe& p) {
         const std::string reply = p.ask_optional("qRcmd,{}", to_hex("help"));
         require(reply == "OK" || is_error(reply) || from_hex(reply), "expected OK, an error or text in hexadecimal");
     }},
    {"query/pass-signals", kRequired, kChanges, "General Query Packets",
     [](Probe& p) {
         p.need("QPassSignals");
         require_ok(p.ask("QPassSignals:e;14"));
     }},
    {"query/catch-syscalls", kRequired, kChanges, "General Query Packets",
     [](Probe& p) {
         p.need("QCatchSyscalls");
         require_ok(p.ask("QCatchSyscalls:0"));
     }},
    {"query/resume-actions", kRequired, kReads, "Packets",
     [](Probe& p) {
         require(matches(p.ask_optional("vCont?"), "vCont(;[a-zA-Z])*"), "expected vCont and a list of actions");
     }},
    {"query/resume-actions-suffice", kPractice, kReads, "Packets",
     [](Probe& p) {
         const std::string actions = p.ask_optional("vCont?");
         require(matches(actions, ".*;c(;.*)?") && matches(actions, ".*;C(;.*)?"),
                 "gdb ignores a vCont without c and C");
     }},

    {"stop/syntax", kRequired, kReads, "Stop Reply Packets",
     [](Probe& p) {
         require(matches(p.first_stop, "S[0-9a-fA-F]{2}|T[0-9a-fA-F]{2}([^:;]+:[^;]*;)*"), "a malformed stop reply");
     }},
    {"stop/repeats", kPractice, kReads, "Packets",
     [](Probe& p) {
         require(p.ask("?").substr(0, 3) == p.first_stop.substr(0, 3), "a second `?` gave another reason");
     }},
    {"stop/registers-agree", kRequired, kReads, "Stop Reply Packets",
     [](Probe& p) {
         bool any = false;
         for (const auto& [key, value] : stop_fields(p.first_stop)) {
             if (!matches(key, "[0-9a-fA-F]+")) continue;
             for (const Slot& slot : p.layout().registers) {
                 if (slot.number == number(key)) require(p.get(slot) == value, "it misreports " + slot.name);
             }
             any = true;
         }
         skip_unless(any, "the stop reply holds no registers");
     }},
    {"stop/thread-is-listed", kRequired, kReads, "Stop Reply Packets",
     [](Probe& p) {
         const std::string id = stop_fields(p.first_stop)["thread"];
         skip_unless(!id.empty(), "the stop reply names no thread");
         require(is_listed(p, id), "the thread that stopped is not in the list");
     }},

    {"threads/list", kRequired, kReads, "General Query Packets",
     [](Probe& p) { require(list_threads(p) != ",", "no thread is listed"); }},
    {"threads/list-restarts", kRequired, kReads, "General Query Packets",
     [](Probe& p) {
         const std::string first = list_threads(p);
         require(list_threads(p) == first, "a second listing differs");
     }},
    {"threads/current-is-listed", kRequired, kReads, "General Query Packets",
     [](Probe& p) {
         const std::string reply = p.ask_optional("qC");
         require(reply.starts_with("QC") && is_listed(p, reply.substr(2)), "expected QC and a listed thread");
     }},
    {"threads/multiprocess-ids", kRequired, kReads, "Packets",
     [](Probe& p) {
         p.need("multiprocess");
         require(p.thread().starts_with('p'), "multiprocess was agreed, but an id names no process");
     }},
    {"threads/plain-ids", kRequired, kEnds, "Packets",
     [](Probe& p) {
         p.reconnect("swbreak+");
         require(!p.thread().starts_with('p'), "an id names a process, though the client did not offer multiprocess");
     }},
    {"threads/alive", kRequired, kReads, "Packets", [](Probe& p) { require_ok(p.ask_optional("T{}", p.thread())); }},
    {"threads/absent-is-dead", kRequired, kReads, "Packets",
     [](Probe& p) { require(is_error(p.ask_optional("T{}", absent_thread(p))), "expected an error"); }},
    {"threads/select", kRequired, kReads, "Packets", [](Probe& p) { require_ok(p.ask_optional("Hg{}", p.thread())); }},
    {"threads/select-any", kRequired, kReads, "Packets", [](Probe& p) { require_ok(p.ask_optional("Hg0")); }},
    {"threads/select-absent", kRobustness, kChanges, "Packets",
     [](Probe& p) { require(is_error(p.ask_optional("Hg{}", absent_thread(p))), "expected an error"); }},
};

}  // namespace

std::span<const Check> query_checks() { return kChecks; }

}  // namespace gdbproto::conform

#include <algorithm>

#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/probe.hpp"
#include "gdbproto/text.hpp"

namespace gdbproto::conform {
namespace {

void require_ok(const std::string& reply) { require(reply == "OK", "expected OK"); }

std::string absent_thread(Probe& p) {
    const std::string id = p.thread();
    return id.substr(0, id.find('.') + 1) + "7ffffff0";
}

bool is_listed(Probe& p, const std::string& id) {
    const std::vector<std::string> ids = p.threads();
    return std::any_of(ids.begin(), ids.end(), [&](const std::string& one) { return is_same_thread(one, id); });
}

// Any packet may get an error.
void require_form(const std::string& reply, const std::string& pattern, std::string_view otherwise) {
    require(is_error(reply) || matches(reply, pattern), otherwise);
}

// For each feature that no other check tries, a request that changes nothing in a new session.
constexpr std::pair<const char*, const char*> kAdvertised[] = {
    {"QProgramSignals", "QProgramSignals:e;14"},
    {"QNonStop", "QNonStop:0"},
    {"QThreadEvents", "QThreadEvents:0"},
    {"QAgent", "QAgent:0"},
    {"QDisableRandomization", "QDisableRandomization:1"},
    {"QStartupWithShell", "QStartupWithShell:1"},
    {"QEnvironmentReset", "QEnvironmentReset"},
    {"QSetWorkingDir", "QSetWorkingDir:"},
    {"vContSupported", "vCont?"},
    {"multiprocess", "vCont?"},
};

void try_advertised(Probe& p) {
    bool any = false;
    p.ask("!");  // some are for extended mode only
    for (const auto& [feature, request] : kAdvertised) {
        if (!p.offers(feature)) continue;
        require(!p.ask("{}", request).empty(), fmt::format("{} is advertised, but {} is unknown", feature, request));
        any = true;
    }
    skip_unless(any, "none of these features is advertised");
}

constexpr Check kChecks[] = {
    {"query/supported-syntax", kRequired, kReads, "General Query Packets",
     [](Probe& p) {
         require(matches(p.features, "([^;=]+([-+?]|=[^;]*)(;|$))*"), "each feature must end in + - ? or =VALUE");
     }},
    {"query/supported-unknown-feature", kPractice, kReads, "General Query Packets",
     [](Probe& p) {
         skip_unless(!p.features.empty(), "qSupported is not supported");
         const std::string reply = p.ask("qSupported:multiprocess+;emustub.unknown+;emustub.value=1");
         require(!reply.empty() && !is_error(reply), "unknown features must be ignored");
     }},
    {"query/packet-size", kPractice, kReads, "General Query Packets",
     [](Probe& p) { require(p.packet_size() >= 20, "gdb needs packets of at least 20 bytes"); }},
    {"query/attached", kRequired, kReads, "General Query Packets",
     [](Probe& p) {
         const std::string process = p.process();
         require_form(p.ask_optional("qAttached{}{}", process.empty() ? "" : ":", process), "0|1", "expected 0 or 1");
     }},
    {"query/offsets", kRequired, kReads, "General Query Packets",
     [](Probe& p) {
         const auto form = fmt::format("Text={0};Data={0}(;Bss={0})?|TextSeg={0}(;DataSeg={0})?", "[0-9a-fA-F]+");
         require_form(p.ask_optional("qOffsets"), form, "expected Text= and Data=, or TextSeg=");
     }},
    {"query/symbol", kRequired, kChanges, "General Query Packets",
     [](Probe& p) {
         require_form(p.ask_optional("qSymbol::"), "OK|qSymbol:[0-9a-fA-F]+", "expected OK or a symbol's name");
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
    {"query/advertised", kRequired, kEnds, "General Query Packets", try_advertised},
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
         skip_unless(!matches(p.first_stop, "[WX][0-9a-fA-F]+(;process:.+)?"), "the program has ended");
         require(matches(p.first_stop, "S[0-9a-fA-F]{2}|T[0-9a-fA-F]{2}([^:;]+:[^;]*;)*"),
                 "expected S and a signal, or T, a signal and key:value; pairs");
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
     [](Probe& p) { require(!p.threads().empty(), "no thread is listed"); }},
    {"threads/list-restarts", kRequired, kReads, "General Query Packets",
     [](Probe& p) {
         const std::vector<std::string> first = p.threads();
         require(p.threads() == first, "a second listing differs");
     }},
    {"threads/current-is-listed", kRequired, kReads, "General Query Packets",
     [](Probe& p) {
         const std::string reply = p.ask_optional("qC");
         skip_unless(reply.starts_with("QC"), "the reply names no thread");
         require(is_listed(p, reply.substr(2)), "the current thread is not in the list");
     }},
    {"threads/multiprocess-ids", kPractice, kReads, "Packets",
     [](Probe& p) {
         p.need("multiprocess");
         require(p.thread().starts_with('p'), "multiprocess was agreed, but an id names no process");
     }},
    {"threads/plain-ids", kRequired, kEnds, "Packets",
     [](Probe& p) {
         require(!p.thread().starts_with('p'), "an id names a process, though the client did not offer multiprocess");
     },
     kOldGdbOffers},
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

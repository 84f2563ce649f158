#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/probe.hpp"
#include "gdbproto/text.hpp"

namespace gdbproto::conform {
namespace {

constexpr std::string_view kSection = "Tracepoint Packets";
constexpr std::string_view kMark{"mark\0", 5};

// A trace run over the program's next four instructions. Tracepoint N lies at `path[N - 1]`.
class Experiment {
public:
    explicit Experiment(Probe& probe) : p(probe) {
        require(p.ask_optional("QTinit") == "OK", "expected OK");
        path = p.path(4);
    }

    template <class... Args>
    void tell(fmt::format_string<Args...> format, Args&&... args) {
        require(p.ask_optional(format, std::forward<Args>(args)...) == "OK", "expected OK");
    }

    // `settings` is what follows the address.
    void define(int number, std::string_view actions = "", std::string_view settings = "E:0:0") {
        tell("QTDP:{:x}:{:x}:{}{}", number, path[number - 1], settings, actions.empty() ? "" : "-");
        if (!actions.empty()) tell("QTDP:-{:x}:{:x}:{}", number, path[number - 1], actions);
    }

    void run_through() {
        tell("Z0,{:x},{:x}", path[3], p.breakpoint_kind());
        require(is_trap(p.ask("c")), "expected SIGTRAP");
        require(p.pc() - path[3] <= (p.offers("swbreak") ? 0 : p.breakpoint_kind()),
                "a tracepoint stopped the program");
        tell("z0,{:x},{:x}", path[3], p.breakpoint_kind());
    }

    void run() {
        tell("QTStart");
        run_through();
        tell("QTStop");
    }

    // Bytecode that applies an opcode to the address and size of a mark, which is gone by the end of `run_with_mark`.
    std::string on_mark(std::string_view opcode, Word size) {
        mark = p.scratch();
        return fmt::format("Xd,25{:016x}22{:02x}{}27", mark, size, opcode);
    }
    void run_with_mark() {
        p.write(mark, kMark);
        run();
        p.write(mark, "gone!");
        find("0", 0, 1);
    }

    // Each of three tracepoints is hit once.
    void run_three() {
        for (const int number : {1, 2, 3}) define(number);
        run();
    }

    void find(const std::string& what, int frame, int tracepoint) {
        require(matches(p.ask_optional("QTFrame:{}", what), fmt::format("F0*{:x}T0*{:x}(OK)?", frame, tracepoint)),
                fmt::format("expected frame {} of tracepoint {}", frame, tracepoint));
    }
    bool has_frame(int number) { return !p.ask_optional("QTFrame:{:x}", number).starts_with("F-1"); }
    void leave_frame() { require(!is_error(p.ask("QTFrame:ffffffff")), "the frame cannot be left"); }

    Probe& p;
    std::vector<Address> path;
    Address mark = 0;
};

// A live stub is left with no frame selected and no tracepoint.
template <auto kCheck>
void traced(Probe& p) {
    Experiment experiment(p);
    kCheck(experiment);
    for (const char* packet : {"QTFrame:ffffffff", "QTStop", "QTinit"}) p.ask("{}", packet);
}

bool has_value(const std::string& reply, Word value) {
    return matches(reply, "V[0-9a-fA-F]+") && number(reply.substr(1)) == value;
}

void conditional(Experiment& e, bool holds) {
    e.p.need("ConditionalTracepoints");
    e.define(1, "", fmt::format("E:0:0:X9,2202220302220{}1327", holds ? 5 : 6));  // 2 + 3 == N
    e.run();
    require(e.has_frame(0) == holds, holds ? "a condition that holds gave no frame" : "a false condition gave a frame");
}

// Variable 2 begins as 5, and both tracepoints add 1 to it and collect it.
void count_hits(Experiment& e) {
    e.p.need("TraceStateVariables");
    e.tell("QTDV:2:5:0:{}", to_hex("hits"));
    for (const int number : {1, 2}) e.define(number, "Xe,2c00022201022d00022e00022927");
    e.run();
}

constexpr Check kChecks[] = {
    {"trace/status", kRequired, kReads, kSection,
     [](Probe& p) {
         require(matches(p.ask_optional("qTStatus"), "T[01](;[^;:]+:[^;]*)*;?"), "expected T0 or T1, and fields");
     }},
    {"trace/start", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.define(1);
         e.tell("QTStart");
         require(e.p.ask_optional("qTStatus").starts_with("T1"), "the status is not that of a running trace");
     }>},
    {"trace/stop", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.define(1);
         e.tell("QTStart");
         e.tell("QTStop");
         e.run_through();
         require(!e.has_frame(0), "a frame was collected after QTStop");
     }>},
    {"trace/hit", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.define(2);
         e.run();
         e.find("0", 0, 2);
     }>},
    {"trace/counts-frames", kPractice, kChanges, kSection, traced<[](Experiment& e) {
         e.run_three();
         const std::string count = fields(e.p.ask_optional("qTStatus").erase(0, 3))["tframes"];
         skip_unless(!count.empty(), "the status has no tframes");
         require(number(count) == 3, "expected tframes:3");
     }>},
    {"trace/init-clears", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.define(1);
         e.tell("QTinit");
         e.define(2);
         e.run();
         e.find("0", 0, 2);
     }>},
    {"trace/absent-frame", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.run_three();
         require(e.p.ask("QTFrame:3") == "F-1", "expected F-1");
     }>},
    {"trace/find-pc", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.run_three();
         e.find(fmt::format("pc:{:x}", e.path[1]), 1, 2);
     }>},
    {"trace/find-tracepoint", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.run_three();
         e.find("tdp:3", 2, 3);
     }>},
    {"trace/find-range", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.run_three();
         e.find(fmt::format("range:{0:x}:{0:x}", e.path[2]), 2, 3);
     }>},
    {"trace/find-outside", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.run_three();
         e.find(fmt::format("outside:{0:x}:{0:x}", e.path[0]), 1, 2);
     }>},
    {"trace/find-goes-on", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.run_three();
         e.find("1", 1, 2);
         e.find("outside:0:0", 2, 3);
     }>},
    {"trace/registers", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.define(1, "R" + std::string(2 * (e.p.layout().registers.size() / 8), 'f'));
         e.run();
         e.find("0", 0, 1);
         require(e.p.pc() == e.path[0], "the frame's pc is not the tracepoint's address");
     }>},
    {"trace/leave-frame", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.run_three();
         const std::string present = e.p.ask("g");
         e.find("0", 0, 1);
         e.leave_frame();
         require(e.p.ask("g") == present, "the registers are not those of the present");
     }>},
    {"trace/memory", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.mark = e.p.scratch();
         e.define(1, fmt::format("M-1,{:x},{:x}", e.mark, kMark.size()));
         e.run_with_mark();
         require(e.p.read(e.mark, kMark.size()) == kMark, "the frame does not have the memory as it was");
     }>},
    {"trace/expression", kRequired, kChanges, "Bytecode Descriptions", traced<[](Experiment& e) {
         e.define(1, e.on_mark("0c", kMark.size()));
         e.run_with_mark();
         require(e.p.read(e.mark, kMark.size()) == kMark, "the frame does not have the memory as it was");
     }>},
    {"trace/string", kRequired, kChanges, "Bytecode Descriptions", traced<[](Experiment& e) {
         e.p.need("tracenz");
         e.define(1, e.on_mark("2f", 64));
         e.run_with_mark();
         require(e.p.read(e.mark, 4) == "mark", "the frame does not have the string as it was");
     }>},
    {"trace/frame-info", kRequired, kChanges, "Traceframe Info Format", traced<[](Experiment& e) {
         e.p.need("qXfer:traceframe-info:read");
         e.define(1, e.on_mark("0c", kMark.size()));
         e.run_with_mark();
         require(matches(e.p.object("traceframe-info"), ".*<traceframe-info>.*<memory .*</traceframe-info>.*"),
                 "expected a list of the frame's memory");
     }>},
    {"trace/buffer", kRequired, kChanges, "Trace File Format", traced<[](Experiment& e) {
         e.define(1, e.on_mark("0c", kMark.size()));
         e.run_with_mark();
         std::string bytes;
         for (std::string part; (part = e.p.ask_optional("qTBuffer:{:x},100", bytes.size())) != "l";) {
             require(!is_error(part) && bytes.size() < 0x10000, "expected the buffer, and then 'l'");
             bytes += decoded(part);
         }
         require(bytes.find(kMark) != std::string::npos, "the buffer lacks what was collected");
     }>},
    {"trace/true-condition", kRequired, kChanges, kSection, traced<[](Experiment& e) { conditional(e, true); }>},
    {"trace/false-condition", kRequired, kChanges, kSection, traced<[](Experiment& e) { conditional(e, false); }>},
    {"trace/pass-count", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.define(1, "", "E:0:1");
         e.define(3);
         e.run();
         require(e.has_frame(0) && !e.has_frame(1), "the pass count did not end the trace");
     }>},
    {"trace/defined-disabled", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.define(1, "", "D:0:0");
         e.define(2);
         e.run();
         e.find("0", 0, 2);
     }>},
    {"trace/disable", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.p.need("EnableDisableTracepoints");
         for (const int number : {1, 2}) e.define(number);
         e.tell("QTStart");
         e.tell("QTDisable:1:{:x}", e.path[0]);
         e.run_through();
         e.tell("QTStop");
         e.find("0", 0, 2);
     }>},
    {"trace/while-stepping", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.define(1, "SR" + std::string(2 * (e.p.layout().registers.size() / 8), 'f'), "E:1:0");
         e.run();
         e.find("1", 1, 1);
         require(e.p.pc() == e.path[1], "the second frame is not one step after the first");
     }>},
    {"trace/variable", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         count_hits(e);
         require(has_value(e.p.ask("qTV:2"), 7), "expected V7");
     }>},
    {"trace/variable-in-frame", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         count_hits(e);
         e.find("0", 0, 1);
         require(has_value(e.p.ask("qTV:2"), 6), "expected V6, the value in that frame");
     }>},
    {"trace/upload", kRequired, kChanges, kSection, traced<[](Experiment& e) {
         e.define(2);
         require(matches(e.p.ask_optional("qTfP"), fmt::format("T0*2:0*{:x}:E:0+:0+", e.path[1])),
                 "expected the tracepoint's definition");
     }>},
};

}  // namespace

std::span<const Check> tracepoint_checks() { return kChecks; }

}  // namespace gdbproto::conform

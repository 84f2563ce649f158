#include <doctest/doctest.h>

#include "tests/gdbproto/fake_target.hpp"

using namespace gdbproto;
using namespace gdbproto::testing;

TEST_CASE("registers are read and written in the description's order") {
    FakeTarget target;
    CHECK(ask(target, {"g"}) == "fffffffe80001000");
    CHECK(ask(target, {"P0=01020304", "p0"}) == "01020304");
    CHECK(ask(target, {"G0a0b0c0d11223344", "p1"}) == "11223344");
}

TEST_CASE("memory takes plain and sign-extended addresses, and reads short at an edge") {
    FakeTarget target;
    CHECK(ask(target, {"M80001ffe,2:aBcD", "mffffffff80001ffe,10"}) == "abcd");
    CHECK(ask(target, {"X80001000,4:}]}\x03*\x03", "m80001000,4"}) == "7d232a03");
    CHECK(ask(target, {"x80001000,4"}) == "b}]}\x03}\x0a\x03");
    CHECK(ask(target, {"X0,0:"}) == "OK");
    CHECK(ask(target, {"x0,0"}).empty());
}

TEST_CASE("a malformed or out-of-range packet gets an error and changes nothing") {
    for (const char* request : {"m",
                                "m80001000",
                                "m80001000,",
                                "m80001000,4x",
                                "m0,4",
                                "m180001000,4",
                                "mffffffff,2",
                                "m80001000,ffffffff",
                                "m10000000080001000,4",
                                "m-1,4",
                                "M80001000,2:ff",
                                "M80001000,1:ffff",
                                "M80001000,1:fg",
                                "M80001fff,2:ffff",
                                "X80001000,1:}",
                                "X80001000,2:a",
                                "G00",
                                "G000000000000000000",
                                "p2",
                                "P2=00000000",
                                "P0=00",
                                "Z0,80001000",
                                "Z0,180001000,4",
                                "Z0,80001000,4;X1,01",
                                "Z0,80001000,4;X2,27",
                                "Z2,80001000,0",
                                "Z2,ffffffff,2",
                                "Zx",
                                "vCont",
                                "vCont;",
                                "vCont;q",
                                "vCont;c:99",
                                "vCont;C100",
                                "vCont;r8,4",
                                "vCont;cc",
                                "C",
                                "bsx",
                                "Hg99",
                                "T99",
                                "QPassSignals:100",
                                "QPassSignals:e;x",
                                "QCatchSyscalls:2",
                                "D;99",
                                "qRcmd,6",
                                "vRun;2f62696e2f7368",
                                "QStartupWithShell:2",
                                "QEnvironmentHexEncoded:3d61",
                                "QEnvironmentUnset:",
                                "QSetWorkingDir:6100",
                                "qXfer:features:read:other.xml:0,10",
                                "qXfer:auxv:read::0",
                                "_M0,rw"}) {
        CAPTURE(request);
        FakeTarget target;
        CHECK(ask(target, {request}).starts_with('E'));
        CHECK(target.resumes.empty());
        CHECK(ask(target, {request, "c"}).starts_with("T05"));
        CHECK(target.memory == FakeTarget().memory);
        CHECK(target.registers == FakeTarget().registers);
        CHECK((target.points().breakpoints.empty() && target.points().watchpoints.empty() &&
               target.triggers.passed_signals.none() && !target.triggers.syscalls));
    }
}

TEST_CASE("an unknown packet gets the empty reply, even if it begins like a known one") {
    FakeTarget target;
    for (const char* request : {"", "vMustReplyEmpty", "qCRC:0,1", "Z5,0,1", "qXfer:memory-map:read::0,10", "b9600"}) {
        CHECK(ask(target, {request}).empty());
    }
}

TEST_CASE("reverse execution is advertised only where it works") {
    FakeTarget target;
    CHECK(ask(target, {"qSupported"}).find(";ReverseStep+;ReverseContinue+") != std::string::npos);
    target.next_stop.kind = Stop::Kind::HistoryBegin;
    CHECK(ask(target, {"bc"}).starts_with("T05replaylog:begin;"));
    CHECK(target.resumes.at(0).backwards);
    target.reversible = false;
    CHECK(ask(target, {"qSupported"}).find("Reverse") == std::string::npos);
    CHECK(ask(target, {"bs"}).empty());
}

TEST_CASE("stop replies use only what the client offered") {
    FakeTarget target;
    target.next_stop.kind = Stop::Kind::SoftwareBreakpoint;
    CHECK(ask(target, {"c"}) == "T0501:80001000;thread:2a;");
    CHECK(ask(target, {"qSupported:multiprocess+;swbreak+", "c"}) == "T05swbreak:;01:80001000;thread:p2a.2a;");
    target.next_stop = {.kind = Stop::Kind::Exited, .value = 7, .thread = {0x2a}};
    CHECK(ask(target, {"qSupported:multiprocess+", "c"}) == "W07;process:2a");
    CHECK(ask(target, {"g"}) == "E03");
    CHECK(ask(target, {"qfThreadInfo"}) == "l");
    CHECK(ask(target, {"!", "vRun;"}).starts_with("T05"));
}

TEST_CASE("the leftmost vCont action for the thread applies") {
    FakeTarget target;
    ask(target, {"vCont;c:99;S0b:p2a.-1;c", "vCont;r80001000,80001010:2a;c"});
    const Action* first = target.resumes.at(0).action_for({0x2a, 0x2a});
    const Action* second = target.resumes.at(1).action_for({0x2a, 0x2a});
    CHECK((first->step && first->signal == 11));
    CHECK(second->step_range.contains(0x8000'100f));
    CHECK(!second->step_range.contains(0x8000'1010));
}

TEST_CASE("a detached target runs on, with none of the client's breakpoints") {
    FakeTarget target;
    CHECK(ask(target, {"Z0,10,4", "D"}) == "OK");
    CHECK(target.resumes.size() == 1);
    CHECK(target.points().breakpoints.empty());
}

TEST_CASE("breakpoints are idempotent, and leave with their client") {
    FakeTarget target;
    ask(target, {"Z0,80001000,4", "Z0,80001000,4", "Z1,80001004,4", "zz", "z0,ffffffff80001000,4", "Z3,10,1000", "c"});
    CHECK(!target.points().breakpoint_hit(0x8000'1000, target));
    CHECK(target.points().breakpoint_hit(0x8000'1004, target) == BreakpointKind::Hardware);
    CHECK(target.points().watchpoints.contains({0x10, 0x1000, WatchKind::Read}));
    ask(target, {"c"});
    CHECK(target.points().breakpoints.empty());
}

TEST_CASE("a breakpoint stops if any condition holds or fails") {
    FakeTarget target;
    ask(target, {"Z0,10,4;X3,220027", "Z0,20,4;X3,220027X3,220127", "Z0,30,4;X4,22001927", "c"});
    CHECK(!target.points().breakpoint_hit(0x10, target));
    CHECK(target.points().breakpoint_hit(0x20, target));
    CHECK(target.points().breakpoint_hit(0x30, target));
}

TEST_CASE("objects come in parts, escaped") {
    FakeTarget target;
    CHECK(ask(target, {"qXfer:auxv:read::0,2"}) == "m}]}\x0a");
    CHECK(ask(target, {"qXfer:auxv:read::2,ffffffffffffffff"}) == "l\x01\x02");
    CHECK(ask(target, {"qXfer:auxv:read::ffffffffffffffff,2"}) == "l");
    CHECK(ask(target, {"qXfer:exec-file:read:2a:0,ff"}) == "ltarget:/bin/<fake>");
    CHECK(ask(target, {"qXfer:threads:read::0,ff"}).find("name=\"&lt;fake&gt;\"") != std::string::npos);
    CHECK(ask(target, {"qXfer:libraries-svr4:read::0,ff"}).find("\"/lib/a&quot;&amp;.so\"") != std::string::npos);
}

TEST_CASE("files can be read and nothing more") {
    FakeTarget target;
    const std::string open = "vFile:open:" + to_hex("/note");
    CHECK(ask(target, {open + ",0,0", open + ",0,0"}) == "F2");
    CHECK(ask(target, {open + ",0,0", "vFile:pread:1,2,1"}) ==
          "F2;}\x03"
          "b");
    CHECK(ask(target, {open + ",0,0", "vFile:fstat:1"}).starts_with("F40;"));
    CHECK(ask(target, {open + ",0,0", "vFile:close:1", "vFile:pread:1,2,1"}) == "F-1,9");
    CHECK(ask(target, {open + ",601,1b6"}) == "F-1,1e");
    CHECK(ask(target, {open + "00,0,0"}) == "F-1,16");
    CHECK(ask(target, {"vFile:open:" + to_hex("just probing") + ",0,1c0"}) == "F-1,2");
    CHECK(ask(target, {"vFile:unlink:" + to_hex("/note")}) == "F-1,1e");
}

TEST_CASE("a monitor command prints, and then succeeds or fails") {
    FakeTarget target;
    CHECK(converse(target, {packet("qRcmd,6869")}).back() == packet("O6869") + packet("OK"));
    CHECK(converse(target, {packet("qRcmd,6e6f")}).back() == packet("O6e6f") + packet("E01"));
}

TEST_CASE("lldb can walk the whole address space") {
    FakeTarget target;
    CHECK(ask(target, {"qMemoryRegionInfo:0"}) == "start:0;size:80001000;");
    CHECK(ask(target, {"qMemoryRegionInfo:80001234"}) == "start:80001000;size:1000;permissions:rw;name:72616d;");
    CHECK(ask(target, {"qMemoryRegionInfo:80002000"}) == "start:80002000;size:ffffffff7fffdfff;");
}

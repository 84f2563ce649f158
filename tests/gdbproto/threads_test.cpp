#include <doctest/doctest.h>

#include "tests/gdbproto/fake_target.hpp"

using namespace gdbproto;
using namespace gdbproto::testing;

namespace {

constexpr ThreadId kFirst{0x2a, 0x2a}, kSecond{0x2a, 0x2b}, kOther{0x30, 0x30};
const std::string kGdb = "qSupported:multiprocess+;fork-events+;vfork-events+;exec-events+;no-resumed+";

FakeTarget with_threads() {
    FakeTarget target;
    target.all_threads = {{kFirst, "main"}, {kSecond, "a<b", "read(0) & \x01"}, {kOther, "other"}};
    return target;
}

}  // namespace

TEST_CASE("threads are listed with their names and what they wait for") {
    FakeTarget target = with_threads();
    CHECK(ask(target, {kGdb, "qfThreadInfo"}) == "mp2a.2a,p2a.2b,p30.30");
    CHECK(ask(target, {"qfThreadInfo"}) == "m2a,2b,30");
    CHECK(ask(target, {kGdb, "qXfer:threads:read::0,fff"})
              .find(R"(<thread id="p2a.2b" name="a&lt;b">read(0) &amp; \x01</thread>)") != std::string::npos);
    CHECK(ask(target, {"qThreadExtraInfo,30"}) == to_hex("other"));
    CHECK(ask(target, {"Tp30.2b"}) == "E03");
}

TEST_CASE("only Hg and a stop change the selected thread") {
    FakeTarget target = with_threads();
    CHECK(ask(target, {kGdb, "Hgp2a.2b", "Hcp30.30", "Tp30.30", "qGetTLSAddr:p2a.2a,0,0", "qThreadStopInfo2a",
                       "qXfer:exec-file:read:30:0,ff", "vFile:setfs:30", "Hgp2a.0", "qC"}) == "QCp2a.2b");
    CHECK(ask(target, {kGdb, "Hgp30.30", "c", "qC"}) == "QCp2a.2a");
}

TEST_CASE("each thread takes the leftmost action that covers it, and stands still with none") {
    FakeTarget target = with_threads();
    ask(target, {"vCont;s:p2a.2b;C0b:p2a.2a;S02:p2a.2b;c:p2a.-1"});
    const Resume& resume = target.resumes.at(0);
    CHECK((resume.action_for(kSecond)->step && resume.action_for(kSecond)->signal == kNoSignal));
    CHECK((!resume.action_for(kFirst)->step && resume.action_for(kFirst)->signal == 11));
    CHECK(resume.action_for({0x2a, 0x2c}) != nullptr);
    CHECK(resume.action_for(kOther) == nullptr);
}

TEST_CASE("a packet that names no thread steps the selected one, and Hc keeps the others still") {
    FakeTarget target = with_threads();
    ask(target, {"Hg2b", "s", "Hc30", "c"});
    CHECK((target.resumes.at(0).action_for(kSecond)->step && !target.resumes.at(0).action_for(kFirst)->step));
    CHECK((target.resumes.at(1).action_for(kOther) != nullptr && target.resumes.at(1).action_for(kFirst) == nullptr));
}

TEST_CASE("points are copied by a fork, shared by a vfork, and dropped by an exec") {
    for (const Stop::Kind kind : {Stop::Kind::Fork, Stop::Kind::Vfork}) {
        FakeTarget target;
        target.next_stop = {.kind = kind, .value = 0x30, .thread = kFirst};
        ask(target, {kGdb, "Z0,10,4", "Z0,20,4", "c", "Hgp30.30", "z0,10,4", "c"});
        CHECK(target.points(0x30).breakpoints.size() == 1);
        CHECK(target.points(0x2a).breakpoints.size() == (kind == Stop::Kind::Fork ? 2 : 1));
    }
    FakeTarget target = with_threads();
    target.next_stop = {.kind = Stop::Kind::Exec, .thread = kOther};
    ask(target, {kGdb, "Z0,10,4", "Hgp30.30", "Z0,10,4", "c", "c"});
    CHECK((target.points(0x30).breakpoints.empty() && !target.points(0x2a).breakpoints.empty()));
}

TEST_CASE("a client hears only of the events that it offered") {
    FakeTarget target = with_threads();
    ask(target, {"qSupported:fork-events+;vfork-events+", "c"});
    CHECK((!target.resumes.at(0).events.fork && !target.resumes.at(0).events.vfork));
    target.next_stop = {.kind = Stop::Kind::NoneResumed, .signal = kNoSignal, .thread = kSecond};
    CHECK(ask(target, {kGdb, "c"}) == "N");
    CHECK(ask(target, {"c"}) == "T0001:80001000;thread:2b;");
    target.next_stop = {.kind = Stop::Kind::Exec, .thread = kFirst};
    CHECK(ask(target, {kGdb, "c"}) == "T05exec:" + to_hex("target:/bin/<fake>") + ";thread:p2a.2a;");
    CHECK(ask(target, {"c"}) == "T05thread:2a;");
}

TEST_CASE("one inferior of two can be killed or detached, and the other stays stopped") {
    for (const char* request : {"vKill;30", "D;30"}) {
        FakeTarget target = with_threads();
        CHECK(ask(target, {kGdb, request, "qfThreadInfo"}) == "mp2a.2a,p2a.2b");
        CHECK(target.resumes.empty());
    }
}

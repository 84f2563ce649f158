#include <doctest/doctest.h>

#include "tests/gdbproto/fake_target.hpp"

using namespace gdbproto;
using namespace gdbproto::testing;
using Writes = std::vector<std::string>;

namespace {

std::string framed(std::string_view payload) {
    std::string out;
    append_frame(out, payload);
    return out;
}

}  // namespace

TEST_CASE("runs are encoded as the manual's examples show") {
    CHECK(framed("000") == packet("000"));
    CHECK(framed("0000") == packet("0* "));
    CHECK(framed("00000000") == packet("0*\"00"));  // counts of '#' and '$' are not allowed
    CHECK(framed("0000000") == packet("0*\"0"));
    CHECK(framed(std::string(99, 'a')) == packet("a*~a"));
    CHECK(framed("}]]]]]") == packet("}]]* "));
}

TEST_CASE("an acknowledgement and its reply leave in one write, however the request was split") {
    FakeTarget target;
    CHECK(converse(target, {"+$qC#b4"}) == Writes{"+" + packet("QC2a")});
    CHECK(converse(target, {"$", "q", "C#", "B", "4"}) == Writes{"+" + packet("QC2a")});
    CHECK(converse(target, {"$qC#b4$qC#b4"}) == Writes{"+" + packet("QC2a") + "+" + packet("QC2a")});
    CHECK(converse(target, {"noise$m12$qC#b4"}) == Writes{"+" + packet("QC2a")});
}

TEST_CASE("damage is retransmitted in both directions") {
    FakeTarget target;
    CHECK(converse(target, {"$c#00"}) == Writes{"-"});
    CHECK(target.resumes.empty());
    CHECK(converse(target, {"$qC#b4", "-", "-", "+", "-"}) ==
          Writes{"+" + packet("QC2a"), packet("QC2a"), packet("QC2a")});
}

TEST_CASE("without acknowledgements a bad checksum gets an error") {
    FakeTarget target;
    CHECK(converse(target, {packet("QStartNoAckMode"), "+$qC#b4", "-", "$c#00"}) ==
          Writes{"+$OK#9a", packet("QC2a"), packet("E16")});
}

TEST_CASE("an oversized packet gets an error, and the session lives") {
    FakeTarget target;
    CHECK(converse(target, {packet(std::string(kMaxPacketSize, 'j'))}) == Writes{"+$#00"});
    CHECK(converse(target, {packet(std::string(kMaxPacketSize + 1, 'j')), "$qC#b4"}) ==
          Writes{"+" + packet("E07"), "+" + packet("QC2a")});
}

TEST_CASE("a connection that opens like HTTP is closed unread") {
    FakeTarget target;
    CHECK(converse(target, {"POST / HTTP/1.1\r\n\r\n$c#63"}).empty());
    CHECK(converse(target, {"G", "ET", " /$c#63 HTTP/1.1\r\n"}).empty());
    CHECK(target.resumes.empty());
}

TEST_CASE("an interrupt stops a run once, whenever it arrives") {
    FakeTarget target;
    target.slices_to_stop = 1000;
    for (const auto& reads : {std::deque<std::string>{"$c#63", "+", "\x03"}, {"$c#63\x03"}, {"\x03", "$c#63"}}) {
        CHECK(converse(target, reads).back().find("$T02") != std::string::npos);
    }
    target.slices_to_stop = 1;
    CHECK(converse(target, {"\x03", "$c#63", "$c#63"}).back().starts_with("+$T05"));
}

TEST_CASE("an interrupt of lldb's that comes too late is dropped") {
    FakeTarget target;
    CHECK(converse(target, {packet("qHostInfo"), "\x03", "$c#63"}).back().starts_with("+$T05"));
}

TEST_CASE("a client that vanishes leaves the target stopped") {
    FakeTarget target;
    target.slices_to_stop = 1000;
    converse(target, {"$c#63"});
    CHECK(target.stop.signal == kSigInt);
    CHECK(target.slices_to_stop == 999);
}

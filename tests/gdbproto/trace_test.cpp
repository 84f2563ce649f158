#include <doctest/doctest.h>

#include "gdbproto/trace/run.hpp"
#include "tests/gdbproto/fake_target.hpp"

using namespace gdbproto;

namespace {

struct Fixture {
    Fixture() {
        std::copy_n("ab\0cd", 5, target.memory.begin());
        run.variables.push_back({.number = 2, .initial = 5});
        run.pc_register = 1;
        run.start(target.cpu, 2);
    }

    // The whole buffer after one more hit with this action.
    std::string hit(std::string hex) {
        std::erase(hex, ' ');
        Tracepoint tracepoint{.number = 7, .place = testing::FakeTarget::kBase};
        tracepoint.at_hit.expressions = {Expression::parse(from_hex(hex).value()).value()};
        run.hit(tracepoint, target, {});
        return to_hex(run.buffer.read(target.cpu, {0, 0x100}));
    }

    testing::FakeTarget target;
    TraceRun run;
};

}  // namespace

TEST_CASE("the collecting opcodes give the blocks of the manual's file format") {
    const std::string memory = "4d0000000080001000";
    CHECK(Fixture().hit("2480001000 2202 0c 27") == "00070000000d" + memory + "00026162");
    CHECK(Fixture().hit("2480001000 0d01 27") == "00070000000c" + memory + "000161");
    CHECK(Fixture().hit("2480001000 300001 27") == "00070000000c" + memory + "000161");
    CHECK(Fixture().hit("2480001000 2240 2f 27") == "00070000000e" + memory + "0003616200");
    CHECK(Fixture().hit("2c0002 2201 02 2d0002 2e0002 27") == "00070000000d56000000020000000000000006");
}

TEST_CASE_FIXTURE(Fixture, "a request for all of memory takes what can be read") {
    CHECK(hit("2480001ffe 2410000000 0c 27") == "00070000000d4d0000000080001ffe00020000");
    CHECK(run.is_running());
}

TEST_CASE_FIXTURE(Fixture, "an expression that never ends stops the trace") {
    hit("210000");
    CHECK(run.state == TraceRun::State::Error);
}

TEST_CASE_FIXTURE(Fixture, "a circular buffer is read from its oldest frame, at any offset") {
    hit("2480001000 0d01 27");
    run.buffer.capacity = 2 * run.buffer[0].cost();
    run.buffer.is_circular = true;
    hit("2480001003 0d01 27");
    const std::string all = hit("2480001004 0d01 27");
    CHECK(all == "00070000000c4d000000008000100300016300070000000c4d0000000080001004000164");
    for (Word offset = 0; offset <= all.size() / 2; ++offset)
        CHECK(to_hex(run.buffer.read(target.cpu, {offset, 5})) == all.substr(2 * offset, 10));
}

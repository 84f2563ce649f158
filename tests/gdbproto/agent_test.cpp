#include <doctest/doctest.h>

#include "tests/gdbproto/fake_target.hpp"

using namespace gdbproto;

namespace {

std::optional<Expression> parse(std::string hex) {
    std::erase(hex, ' ');
    return Expression::parse(from_hex(hex).value());
}

std::optional<Word> evaluate(const std::string& hex) {
    testing::FakeTarget target;
    std::copy_n("\x01\x02\x03\x04\x05\x06\x07\x08", 8, target.memory.begin());
    return parse(hex).value().evaluate(target);
}

}  // namespace

TEST_CASE("each opcode computes what the manual says") {
    const std::string minus_seven = "22f9 1608 ";
    const std::string lowest = "258000000000000000 ";
    const std::pair<std::string, std::int64_t> cases[] = {
        {"2207 2202 02", 9},
        {"2202 2207 03", -5},
        {"2207 230100 04", 0x700},
        {minus_seven + "2202 05", -3},
        {minus_seven + "2202 06", 0x7fff'ffff'ffff'fffc},
        {minus_seven + "2202 07", -1},
        {minus_seven + "2202 08", 1},
        {lowest + "22ff 1608 05", INT64_MIN},
        {lowest + "22ff 1608 07", 0},
        {"2201 2204 09", 16},
        {"2201 2240 09", 0},
        {minus_seven + "2201 0a", -4},
        {minus_seven + "223c 0b", 15},
        {"2200 0e", 1},
        {"220c 220a 0f", 8},
        {"220c 220a 10", 14},
        {"220c 220a 11", 6},
        {"2200 12", -1},
        {"2205 2205 13", 1},
        {minus_seven + "2200 14", 1},
        {minus_seven + "2200 15", 0},
        {minus_seven + "2a08", 0xf9},
        {"2480001000 17", 1},
        {"2480001000 18", 0x0102},
        {"2480001000 1620 19", 0x0102'0304},
        {"2480001000 1a", 0x0102'0304'0506'0708},
        {"260000", 0xffff'fffe},
        {"2209 2201 200009 2208", 9},
        {"2209 2200 200009 2208", 8},
        {"2203 28 04", 9},
        {"2203 2204 29", 3},
        {"2203 2204 2b 03", 1},
        {"2201 2202 2203 3202", 1},
        {"2201 2202 2203 33", 2},
        {"2201 2202 2203 33 29 29", 3},
    };
    for (const auto& item : cases) {
        CAPTURE(item.first);
        CHECK(evaluate(item.first + "27") == static_cast<Word>(item.second));
    }
}

TEST_CASE("an evaluation that goes wrong, or on for ever, gives nothing") {
    for (const char* code : {"27", "02 27", "2201 2200 05 27", "2201 2200 08 27", "2200 17 27", "2480001ffe 19 27",
                             "260002 27", "2201 2b 27", "2201 3201 27", "210000", "2201 210000"}) {
        CAPTURE(code);
        CHECK(!evaluate(code));
    }
}

TEST_CASE("unsound bytecode is refused at once") {
    for (const char* code : {"", "22", "2201", "2400 27", "01 27", "34 27", "ff 27", "210001 27", "210009 27"}) {
        CAPTURE(code);
        CHECK(!parse(code));
    }
}

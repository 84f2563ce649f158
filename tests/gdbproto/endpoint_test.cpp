#include <doctest/doctest.h>

#include <stdexcept>

#include "gdbproto/transport/listener.hpp"

using gdbproto::Endpoint;

TEST_CASE("an endpoint with no host is on loopback") {
    CHECK(Endpoint::parse("1234").to_string() == "127.0.0.1:1234");
    CHECK(Endpoint::parse(":1234").to_string() == "127.0.0.1:1234");
    CHECK(Endpoint::parse("localhost:0").to_string() == "localhost:0");
    CHECK(Endpoint::parse("[::1]:80").host == "::1");
    CHECK(Endpoint::parse("unix:/tmp/a:b").path == "/tmp/a:b");
    for (const char* text : {"", "host", "host:", "65536", "-1", "12x", "unix:", "/tmp/socket"}) {
        CAPTURE(text);
        CHECK_THROWS_AS(Endpoint::parse(text), std::runtime_error);
    }
}

#include <doctest/doctest.h>

#include "stub/debugger/debuggee.hpp"

using gdbproto::FileView;

TEST_CASE("a client that may be anyone gets the program and its entries in /proc, and no other file") {
    stub::Guest guest({.launch = {.file = "example:callme"}}, false);
    stub::Debuggee debuggee(guest);
    const auto opens = [&](const std::string& path, FileView view) {
        return !std::holds_alternative<gdbproto::FileError>(debuggee.open(path, view));
    };
    const std::string process = "/proc/" + std::to_string(debuggee.selected().process);

    CHECK(opens(debuggee.executable(), FileView::ProgramOnly));
    CHECK(opens(process + "/maps", FileView::ProgramOnly));
    for (const std::string& path : {std::string("/etc/passwd"), process + "/../../etc/passwd"}) {
        CHECK(opens(path, FileView::Guest));
        CHECK(!opens(path, FileView::ProgramOnly));
    }
}

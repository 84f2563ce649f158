#pragma once

#include <string>
#include <vector>

#include "gdbproto/target.hpp"
#include "stub/guest.hpp"
#include "stub/report/report.hpp"

// A monitor command is a function declared here, in a file of its own, and a row in monitor.cpp. To fail, it throws
// std::runtime_error with a message for the user.
namespace stub::monitor {

struct Request {
    Guest& guest;
    std::string_view text;           // what follows the name, less `--json`
    std::vector<std::string> words;  // the same, split at spaces
    gdbproto::Console& console;      // for progress, in a long command

    // An address or machine word in JSON, where a number could not hold 64 bits.
    static std::string json_word(u64 value);
    Timeline& recorded_timeline() const;  // throws if history is off
    // For a long move in history: reports its progress, and throws if the user interrupts it.
    Timeline::ProgressCallback on_progress() const;
};

Report call(const Request& request);
Report hook(const Request& request);
Report convention(const Request& request);
Report draw_stack(const Request& request);
Report disas(const Request& request);
Report map(const Request& request);
Report ps(const Request& request);

// board.cpp
Report translate(const Request& request);
Report tables(const Request& request);
Report physical(const Request& request);
Report screen(const Request& request);

// crash.cpp
Report crash(const Request& request);
Report origin(const Request& request);

// frames.cpp
Report frames(const Request& request);
Report writer(const Request& request);
Report checks(const Request& request);

// lists.cpp
Report writes(const Request& request);
Report calls(const Request& request);

// moves.cpp
Tick tick_named(Timeline& timeline, const std::string& word);  // as `goto` takes it
Report now(const Request& request);
Report digest(const Request& request);
Report go_to(const Request& request);
Report mark(const Request& request);
Report restart(const Request& request);
Report hints(const Request& request);

}  // namespace stub::monitor

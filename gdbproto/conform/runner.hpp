#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gdbproto/conform/check.hpp"
#include "gdbproto/transport/listener.hpp"

namespace gdbproto::conform {

class Spawned;
class Wire;

struct Plan {
    std::string command;  // starts a fresh stub for each check; if empty, `endpoint` is a live one
    std::string socket;   // a free path, for the command's {socket}
    Endpoint endpoint;
    std::string cpu;  // for a stub that describes none
    bool allow_changes = false;
    int timeout_ms = 2000;
};

enum class Result : unsigned char { Pass, Fail, Skip };

struct Outcome {
    Check check;
    Result result = Result::Pass;
    std::string reason;
    std::vector<std::string> exchange;  // printable ASCII
};

class Runner {
public:
    explicit Runner(Plan plan);
    ~Runner();

    // Throws std::runtime_error if the stub has never been reached.
    Outcome run(const Check& check);

private:
    std::unique_ptr<Wire> dial();
    void open();
    void end_spawned();

    Plan plan_;
    std::vector<std::string> transcript_;
    std::unique_ptr<Spawned> spawned_;
    std::unique_ptr<Probe> probe_;
    bool ever_reached_ = false;
    int patience_ms_ = 0;
};

}  // namespace gdbproto::conform

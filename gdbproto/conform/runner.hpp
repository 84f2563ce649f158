#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gdbproto/conform/check.hpp"
#include "gdbproto/transport/listener.hpp"
#include "gdbproto/types.hpp"

namespace gdbproto::conform {

class Spawned;
class Wire;
struct Failure;

struct CheckPlan {
    std::string command;  // starts a fresh stub for each check; if empty, `endpoint` is a live one
    std::string socket;   // a free path, for the command's {socket}
    Endpoint endpoint;
    std::string cpu;                         // for a stub that describes none
    std::map<std::string, Address> entries;  // the program's symbols that checks may jump to
    bool allow_changes = false;
    int timeout_ms = 2000;
};

enum class CheckResult : unsigned char { Pass, Fail, Skip };

struct Outcome {
    Check check;
    CheckResult result = CheckResult::Pass;
    std::string reason;
    std::vector<std::string> exchange;  // printable ASCII
    std::vector<std::string> output;    // the same: the end of what a spawned stub printed in a check that failed
};

class CheckRunner {
public:
    explicit CheckRunner(CheckPlan plan);
    ~CheckRunner();

    // Throws std::runtime_error if the stub has never got through the opening packets.
    Outcome run(const Check& check);

private:
    std::unique_ptr<Wire> dial();
    bool greets_again();
    void start(const Check& check);
    void open(const Check& check);
    [[noreturn]] void give_up(const Failure& failure);
    std::vector<std::string> last_words();
    void end_spawned();

    CheckPlan plan_;
    std::vector<std::string> transcript_;
    std::unique_ptr<Spawned> spawned_;
    std::unique_ptr<Probe> probe_;
    bool ever_opened_ = false;
    int failed_openings_ = 0;  // in a row
    int connect_error_ = 0;
    int timeout_ms_ = 0;
};

}  // namespace gdbproto::conform

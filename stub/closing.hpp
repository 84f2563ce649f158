#pragma once

#include <set>

#include "targets/machine.hpp"

namespace targets {
struct LaunchOptions;
}
namespace targets::files {
struct Changes;
}

namespace stub {

namespace coverage {
class Coverage;
}

// Where the files that the guest wrote are put. With neither, in a new folder in the temporary directory.
struct KeepOptions {
    std::string folder;
    bool discards = false;
};

// What is left to do when a run is over.
class Closing {
public:
    explicit Closing(KeepOptions options);  // throws if its folder cannot take files
    ~Closing();

    void add_coverage(const std::string& path, const targets::LaunchOptions& launch);  // throws likewise
    void begin_run(targets::Machine& machine);
    // Call however a run ends. A repeat does and says only what is new.
    void close_run(targets::Machine& machine, bool failed);
    void save_files(targets::Machine& machine);  // the part of that for a run that has failed to begin

    // Whether a file could not be kept as asked. That fails the command, but ends no debugger's session.
    static bool has_failed() { return any_failure; }
    static void note_failure() { any_failure = true; }

private:
    void say_once(const std::string& line);
    void name_unkept_changes(const targets::files::Changes& changes);

    static inline bool any_failure = false;
    KeepOptions options_;
    std::unique_ptr<coverage::Coverage> coverage_;
    // The files at the furthest tick that the run has reached. Going back does not undo what the guest did on the host,
    // where it may have removed the only other copy.
    std::unique_ptr<targets::files::View> furthest_;
    std::set<std::string> said_;
    std::set<u64> kept_;  // a digest for each time
};

}  // namespace stub

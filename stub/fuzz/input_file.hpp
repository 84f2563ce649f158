#pragma once

#include <sys/types.h>

#include <climits>

#include "targets/config/launch_options.hpp"
#include "targets/files/descriptor.hpp"

namespace stub::fuzz {

// Mounts the file that an AFL++ tool has put in place of `@@`, and gives its path. Empty if there is none.
std::string show_input_path(targets::LaunchOptions& launch);

// The host's file that a program reads each test case from: that of `@@`, or else one that stands for its stdin.
class InputFile {
public:
    explicit InputFile(targets::LaunchOptions& launch);
    InputFile(const InputFile&) = delete;
    ~InputFile() { remove_placeholder(); }

    // Once the guest is loaded. It throws if `run_there` has read from stdin, which every run would then miss,
    // unless it `may_read`.
    void await_first_run(bool may_read, const std::function<void()>& run_there);

    bool is_named() const { return !path_.empty(); }
    bool is_in_use() const;  // not if the tool writes a file of the user's choice, as with afl-fuzz -f
    void fill(ByteView bytes);

private:
    void remove_placeholder();

    std::string path_;
    bool has_placeholder_ = false;
    targets::files::Descriptor file_;
    targets::files::Descriptor stdin_;
    ssize_t size_ = SSIZE_MAX;
};

}  // namespace stub::fuzz

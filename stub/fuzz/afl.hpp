#pragma once

#include <sys/types.h>

#include <optional>

#include "cpu/types.hpp"

// The target's side of AFL++: its shared memory, and its fork server protocol.
namespace stub::fuzz {

// Each is empty where the tool that started this process has not given one.
std::span<u8> attach_edge_map();
std::span<u8> attach_comparison_map();

// Runs take place in this process, which keeps their translated code. The child that AFL++ is told of only waits to be
// killed, which is how a time limit is enforced.
class ForkServer {
public:
    // Every version takes the old one, except that from 4.20 on a server that logs comparisons must use the new.
    enum class Greeting { Old, New };

    static bool is_wanted();

    ForkServer();  // best made before the guest, whose memory a fork would make slow to write
    ForkServer(const ForkServer&) = delete;
    ~ForkServer();

    // Says that it is ready. It takes test cases in shared memory if it `may_share`, and the tool can.
    void greet(Greeting greeting, size_t map_size, bool may_share);
    bool await_run();                           // false when the tool has gone
    std::optional<ByteView> test_case() const;  // if it is in shared memory
    bool is_timed_out();                        // to be asked now and then during a long run
    void report(int wait_status);

private:
    void start_child();
    void send(std::initializer_list<u32> words) const;

    pid_t child_ = 0;
    bool has_named_child_ = false;
    std::span<u8> test_cases_;
};

}  // namespace stub::fuzz

#pragma once

#include <string>
#include <string_view>
#include <vector>

// The checker's own framing. It shares none with the stub in this folder's parent, so one mistake cannot hide another.
namespace gdbproto::conform {

// These end a check early, as a failed assertion ends a test.
struct Failure {
    std::string reason;
};
struct Skip {
    std::string reason;
};

std::string frame(std::string_view payload);
std::string escaped(std::string_view bytes);
std::string unescaped(std::string_view data);

struct Token {
    char kind;            // '+', '-' or '$'
    std::string payload;  // with runs expanded
};

// A connection that keeps a transcript. Silence, a hang-up or a malformed frame throws Failure.
class Wire {
public:
    Wire(int socket, int timeout_ms, std::vector<std::string>& transcript)
        : socket_(socket), timeout_ms_(timeout_ms), transcript_(transcript) {}
    Wire(const Wire&) = delete;
    ~Wire();

    void write(std::string_view bytes);
    Token next();
    // Whether anything but acknowledgements, or a hang-up, comes within that time.
    bool speaks_within(int milliseconds);
    void discard_input();

    void send(std::string_view payload);
    // The next packet, which it acknowledges. Sends the last packet again if the stub asks.
    std::string receive();

    // From now on, a reply may take this long.
    void allow(int timeout_ms) { timeout_ms_ = timeout_ms; }
    bool has_hung_up() const { return has_hung_up_; }

    bool acknowledging = true;

private:
    bool readable(int milliseconds) const;
    bool fill();
    char peek();
    char take();
    std::string take_packet();
    void record_taken();
    [[noreturn]] void give_up(std::string reason);

    int socket_;
    int timeout_ms_;
    std::vector<std::string>& transcript_;
    std::string input_;
    size_t position_ = 0;
    std::string taken_;  // not yet in the transcript
    bool has_hung_up_ = false;
    size_t taken_since_write_ = 0;
    long long deadline_ms_ = 0;
    std::string last_sent_;
};

}  // namespace gdbproto::conform

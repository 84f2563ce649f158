#include "gdbproto/conform/wire.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "gdbproto/text.hpp"

namespace gdbproto::conform {
namespace {

constexpr size_t kLongestAnswer = 1 << 20;

long long now_ms() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1); }

unsigned checksum(std::string_view text) {
    unsigned sum = 0;
    for (const unsigned char byte : text) sum += byte;
    return sum % 256;
}

std::string abridged(std::string_view text) {
    constexpr size_t kShown = 160;
    if (text.size() <= kShown) return printable(text);
    return fmt::format("{}... ({} bytes)", printable(text.substr(0, kShown)), text.size());
}

std::string expand_runs(std::string_view raw) {
    constexpr int kBias = 29;
    std::string payload;
    for (size_t i = 0; i < raw.size(); ++i) {
        if (raw[i] != '*') {
            payload += raw[i];
            continue;
        }
        const unsigned char count = ++i < raw.size() ? raw[i] : 0;
        if (payload.empty() || count < ' ' || count > '~') throw Failure{"a '*' that is no run-length encoding"};
        payload.append(count - kBias, payload.back());
    }
    return payload;
}

}  // namespace

std::string frame(std::string_view payload) { return fmt::format("${}#{:02x}", payload, checksum(payload)); }

std::string escaped(std::string_view bytes) {
    std::string out;
    for (const char byte : bytes) {
        const bool special = byte == '#' || byte == '$' || byte == '}' || byte == '*';
        out += special ? std::string{'}', static_cast<char>(byte ^ 0x20)} : std::string{byte};
    }
    return out;
}

std::string unescaped(std::string_view data) {
    std::string out;
    for (size_t i = 0; i < data.size(); ++i) {
        if (data[i] == '}' && i + 1 == data.size()) throw Failure{"binary data ends inside an escape"};
        out += data[i] == '}' ? static_cast<char>(data[++i] ^ 0x20) : data[i];
    }
    return out;
}

Wire::~Wire() { close(socket_); }

void Wire::write(std::string_view bytes) {
    transcript_.push_back("-> " + abridged(bytes));
    if (bytes != "+") {  // so that endless console output is a hang too
        deadline_ms_ = now_ms() + timeout_ms_;
        taken_since_write_ = 0;
    }
    while (!bytes.empty()) {
        pollfd room{socket_, POLLOUT, 0};
        if (poll(&room, 1, timeout_ms_) <= 0) throw Failure{"the stub stopped reading"};
        const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0) return;  // the next read reports the hang-up, after what the stub said last
        bytes.remove_prefix(sent);
    }
}

bool Wire::readable(int milliseconds) const {
    pollfd input{socket_, POLLIN, 0};
    return poll(&input, 1, std::max(milliseconds, 0)) > 0;
}

bool Wire::fill() {
    std::array<char, 0x4000> buffer;
    const ssize_t size = read(socket_, buffer.data(), buffer.size());
    input_.assign(buffer.data(), std::max<ssize_t>(size, 0));
    position_ = 0;
    return size > 0;
}

void Wire::record_taken() {
    if (!taken_.empty()) transcript_.push_back("<- " + abridged(std::exchange(taken_, "")));
}

void Wire::give_up(std::string reason) {
    if (taken_.starts_with('$')) {
        reason += ", after a packet that lacks its '#' or checksum";
    } else if (!taken_.empty()) {
        reason += ", after bytes that are no packet";
    }
    record_taken();
    throw Failure{std::move(reason)};
}

char Wire::peek() {
    if (taken_since_write_ > kLongestAnswer) give_up("the stub sent over 1 MiB in answer to one packet");
    if (position_ == input_.size()) {
        if (!readable(static_cast<int>(deadline_ms_ - now_ms()))) {
            give_up(fmt::format("no answer within {} ms", timeout_ms_));
        }
        has_hung_up_ = !fill();
        if (has_hung_up_) give_up("the stub hung up");
    }
    return input_[position_];
}

char Wire::take() {
    taken_ += peek();
    ++position_;
    ++taken_since_write_;
    return taken_.back();
}

std::string Wire::take_packet() {
    std::string raw;
    for (char byte = take(); byte != '#'; byte = take()) raw += byte;
    const std::string digits{take(), take()};
    record_taken();
    if (from_hex(digits) != Bytes{static_cast<Byte>(checksum(raw))}) {
        throw Failure{fmt::format("a reply has a wrong checksum: it should be {:02x}", checksum(raw))};
    }
    if (raw.find('$') != std::string::npos) throw Failure{"a reply holds a '$' that is not escaped"};
    return expand_runs(raw);
}

Token Wire::next() {
    while (std::string_view("$+-").find(peek()) == std::string_view::npos) take();
    record_taken();
    const char kind = take();
    if (kind == '$') return {kind, take_packet()};
    record_taken();
    return {kind, ""};
}

bool Wire::speaks_within(int milliseconds) {
    const long long end = now_ms() + milliseconds;
    while (input_.find_first_not_of('+', position_) == std::string::npos) {
        if (now_ms() > end || !readable(static_cast<int>(end - now_ms()))) return false;
        if (!fill()) break;
    }
    return true;
}

void Wire::discard_input() {
    if (readable(0)) fill();
    position_ = input_.size();
}

void Wire::send(std::string_view payload) { write(last_sent_ = frame(payload)); }

std::string Wire::receive() {
    constexpr int kMostRepeats = 3;
    for (int repeats = 0; repeats <= kMostRepeats;) {
        Token token = next();
        if (token.kind == '-') {
            write(last_sent_);
            ++repeats;
        } else if (token.kind == '$') {
            if (acknowledging) write("+");
            return std::move(token.payload);
        }
    }
    throw Failure{"the stub keeps refusing a sound packet"};
}

}  // namespace gdbproto::conform

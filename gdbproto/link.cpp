#include "gdbproto/link.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "gdbproto/reply.hpp"

namespace gdbproto {
namespace {

constexpr size_t kMaxBacklog = 4 * kMaxPacketSize;

}  // namespace

std::optional<std::string> Link::receive() {
    while (!frames_.empty() || !closed_) {
        if (frames_.empty()) {
            flush();
            read_frames();
            continue;
        }
        Frame frame = std::move(frames_.front());
        frames_.pop_front();
        if (auto payload = handle(std::move(frame))) return payload;
        if (output_.size() > kMaxBacklog) flush();
    }
    return std::nullopt;
}

std::optional<std::string> Link::handle(Frame frame) {
    switch (frame.kind) {
        case Frame::Kind::Packet:
            acknowledge('+');
            log("<-", frame.payload);
            return std::move(frame.payload);
        case Frame::Kind::BadChecksum:
            acknowledge('-');
            if (!acknowledging_) send(*Reply(Error::Malformed).payload());
            break;
        case Frame::Kind::Oversized:
            acknowledge('+');
            send(*Reply(Error::TooBig).payload());
            break;
        case Frame::Kind::Ack: unacknowledged_.clear(); break;
        case Frame::Kind::Nak: output_ += unacknowledged_; break;
        case Frame::Kind::Interrupt: interrupted_ = true; break;
        case Frame::Kind::Http:
            frames_.clear();
            closed_ = true;
            break;
    }
    return std::nullopt;
}

void Link::acknowledge(char mark) {
    if (acknowledging_) output_ += mark;
    if (mark == '+') unacknowledged_.clear();
}

void Link::send(std::string_view payload) {
    log("->", payload);
    const size_t start = output_.size();
    append_frame(output_, payload);
    if (acknowledging_) unacknowledged_.assign(output_, start);
    if (output_.size() > kMaxBacklog) flush();
}

void Link::notify(std::string_view payload) {
    const size_t start = output_.size();
    append_frame(output_, payload);
    output_[start] = '%';
}

void Link::flush() {
    if (!output_.empty() && !closed_) closed_ = !stream_.write(output_);
    output_.clear();
}

void Link::poll(const Wait& wait) {
    flush();
    if (closed_ || !stream_.wait_readable(wait)) return;
    read_frames();
    while (!frames_.empty() && (frames_[0].kind == Frame::Kind::Ack || frames_[0].kind == Frame::Kind::Nak)) {
        handle(frames_.front());
        frames_.pop_front();
    }
    if (backlog_ > kMaxBacklog) {  // no debugger sends this much to a running target
        frames_.clear();
        closed_ = true;
    }
}

bool Link::take_interrupt() {
    if (std::exchange(interrupted_, false)) return true;
    const auto found = std::find_if(frames_.begin(), frames_.end(),
                                    [](const Frame& frame) { return frame.kind == Frame::Kind::Interrupt; });
    if (found == frames_.end()) return false;
    frames_.erase(found);
    return true;
}

void Link::read_frames() {
    std::array<char, 0x4000> buffer;
    const size_t size = closed_ ? 0 : stream_.read(buffer);
    closed_ = size == 0;
    backlog_ = size + (frames_.empty() ? 0 : backlog_);
    for (const char byte : std::span(buffer.data(), size)) {
        if (auto frame = deframer_.feed(byte)) frames_.push_back(std::move(*frame));
    }
}

void Link::log(std::string_view direction, std::string_view payload) {
    if (log_) std::fputs(fmt::format("{} {}\n", direction, printable(payload)).c_str(), log_);
}

}  // namespace gdbproto

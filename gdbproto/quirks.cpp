#include "gdbproto/quirks.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <random>
#include <stdexcept>
#include <utility>

#include "gdbproto/framing.hpp"
#include "gdbproto/parser.hpp"
#include "gdbproto/text.hpp"

namespace gdbproto {
namespace {

constexpr std::pair<std::string_view, bool Quirks::*> kNames[] = {{"split", &Quirks::split},
                                                                  {"retransmit", &Quirks::retransmit},
                                                                  {"short-reads", &Quirks::short_reads},
                                                                  {"run-lengths", &Quirks::run_lengths}};

constexpr std::string_view kNoAck = "QStartNoAckMode";
constexpr size_t kCountBias = 29;
// The least and the greatest counts, those beside '#' and '$', and those that look like framing.
constexpr std::string_view kOddCounts = " \"%*+-}~";

std::string framed(std::string_view text) {
    return fmt::format("${}#{:02x}", text, std::accumulate(text.begin(), text.end(), 0U) % 256);
}

std::string expanded(std::string_view text) {
    std::string out;
    for (size_t i = 0; i < text.size(); ++i) {
        if (text[i] == '*') {
            out.append(text[++i] - kCountBias, out.back());
        } else {
            out += text[i];
        }
    }
    return out;
}

class QuirkyStream final : public Stream {
public:
    QuirkyStream(Stream& client, const Quirks& quirks) : client_(client), quirks_(quirks), random_(quirks.seed) {}

    size_t read(std::span<char> buffer) override {
        if (input_.empty()) {
            const size_t size = client_.read(buffer);
            if (size == 0) return 0;
            input_ = "\n";  // means nothing between packets, and spares a wait for the rest of one
            for (const char byte : buffer.first(size)) {
                const auto frame = deframer_.feed(byte);
                if (frame && frame->kind == Frame::Kind::Http) return 0;
                if (frame) input_ += pass_on(*frame);
            }
        }
        const size_t size = input_.copy(buffer.data(), buffer.size());
        input_.erase(0, size);
        return size;
    }

    // The link writes whole packets.
    bool write(std::string_view bytes) override {
        std::string out;
        for (size_t start = bytes.find('$'); start != std::string_view::npos; start = bytes.find('$')) {
            const size_t end = bytes.find('#', start);
            out += bytes.substr(0, start);
            out += framed(rewrite(std::string(bytes.substr(start + 1, end - start - 1))));
            bytes.remove_prefix(end + 3);
        }
        out += bytes;
        return quirks_.split ? write_in_pieces(out) : client_.write(out);
    }

    bool wait_readable(const Wait& other) override { return !input_.empty() || client_.wait_readable(other); }

private:
    size_t pick(size_t most) { return 1 + random_() % most; }

    std::string pass_on(const Frame& frame) {
        switch (frame.kind) {
            case Frame::Kind::Packet: return pass_packet(frame.payload);
            case Frame::Kind::Oversized: return framed(std::string(kMaxPacketSize + 1, '0'));
            case Frame::Kind::Ack: return "+";
            case Frame::Kind::Nak: return "-";
            case Frame::Kind::Interrupt: return "\x03";
            default: return "$#ff";
        }
    }

    // Clients give up after a few refusals, so no packet gets two.
    std::string pass_packet(const std::string& payload) {
        refused_ = quirks_.retransmit && !refused_ && pick(4) == 1;
        if (refused_) return "$#ff";
        negotiating_ = payload.starts_with("qSupported");
        if (quirks_.retransmit && payload == kNoAck) return framed("vMustReplyEmpty");
        return framed(quirks_.short_reads ? shortened(payload) : payload);
    }

    std::string shortened(std::string payload) {
        const bool is_file = payload.starts_with("vFile:pread:");
        if (!is_file && !payload.starts_with('m') && !payload.starts_with('x') && !payload.starts_with("qXfer:")) {
            return payload;
        }
        const size_t start = (is_file ? payload.find(',') : payload.rfind(',')) + 1;
        Parser rest(std::string_view(payload).substr(start));
        const std::string_view digits = rest.until(',');
        const Word length = Parser(digits).number();
        if (start == 0 || length == 0 || length > kMaxPacketSize) return payload;
        return payload.replace(start, digits.size(), fmt::format("{:x}", pick(length)));
    }

    std::string rewrite(std::string encoded) {
        if (quirks_.retransmit && negotiating_) {
            if (const size_t at = encoded.find(kNoAck); at != std::string::npos) encoded[at + kNoAck.size()] = '-';
        }
        return quirks_.run_lengths ? with_odd_runs(expanded(encoded)) : encoded;
    }

    std::string with_odd_runs(std::string_view text) {
        std::string out;
        for (size_t i = 0; i < text.size(); ++i) {
            out += text[i];
            if (i > 0 && text[i - 1] == '}') continue;  // as in append_frame
            size_t fitting = 0;
            const size_t repeats = std::min(text.substr(i, 100).find_first_not_of(text[i]), text.size() - i) - 1;
            while (fitting < kOddCounts.size() && kOddCounts[fitting] - kCountBias <= repeats) ++fitting;
            if (fitting == 0) continue;
            const char count = kOddCounts[pick(fitting) - 1];
            out += {'*', count};
            i += count - kCountBias;
        }
        return out;
    }

    // One cut is anywhere, and one is within the checksum.
    bool write_in_pieces(std::string_view bytes) {
        constexpr int kPauseUs = 200;
        const size_t last = bytes.size() - std::min(bytes.size(), pick(3));
        const size_t first = pick(last + 1) - 1;
        for (const std::string_view piece : {bytes.substr(0, first), bytes.substr(first, last - first)}) {
            if (!piece.empty() && !client_.write(piece)) return false;
            usleep(kPauseUs);
        }
        return client_.write(bytes.substr(last));
    }

    Stream& client_;
    Quirks quirks_;
    std::mt19937 random_;
    Deframer deframer_;
    std::string input_;
    bool refused_ = false;
    bool negotiating_ = false;
};

}  // namespace

void Quirks::add(std::string_view list) {
    constexpr std::string_view kSeed = "seed=";
    for (size_t at = list.find_first_not_of(", "); at != std::string_view::npos;
         at = list.find_first_not_of(", ", at)) {
        const std::string_view word = list.substr(at, list.find_first_of(", ", at) - at);
        at += word.size();
        bool known = false;
        if (word.starts_with(kSeed)) {
            const auto [end, error] = std::from_chars(word.begin() + kSeed.size(), word.end(), seed);
            known = error == std::errc{} && end == word.end();
        }
        for (const auto& [name, member] : kNames) {
            if (word == name || word == "all") known = this->*member = true;
        }
        if (known) continue;
        throw std::runtime_error(fmt::format(
            "'{}' is not one of split, retransmit, short-reads, run-lengths, all and seed=N", printable(word)));
    }
}

std::unique_ptr<Stream> with_quirks(Stream& client, const Quirks& quirks) {
    return std::make_unique<QuirkyStream>(client, quirks);
}

}  // namespace gdbproto

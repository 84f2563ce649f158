#include <unistd.h>

#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/probe.hpp"
#include "gdbproto/text.hpp"

namespace gdbproto::conform {
namespace {

constexpr size_t kLongestSent = 0x20000;

// Sends `g` as these pieces, with a pause between them, and expects its usual reply.
void ask_in_pieces(Probe& p, std::initializer_list<std::string_view> pieces) {
    const std::string expected = p.ask("g");
    for (const std::string_view piece : pieces) {
        p.wire().write(piece);
        usleep(5000);
    }
    require(p.reply() == expected, "the reply differs from that to a plain `g`");
}

void require_refusal(Probe& p, std::string_view bytes) {
    skip_unless(p.wire().acknowledging, "acknowledgements are off");
    p.wire().write(bytes);
    require(p.wire().next().kind == '-', "expected '-'");
}

void ask_again(Probe& p, int times) {
    skip_unless(p.wire().acknowledging, "acknowledgements are off");
    const std::string expected = p.ask("g");
    p.wire().send("g");
    while (p.wire().next().kind != '$') continue;
    for (int i = 0; i < times; ++i) {
        p.wire().write("-");
        require(p.wire().next().payload == expected, "'-' did not bring the same reply again");
    }
    p.wire().write("+");
}

// Whatever the stub makes of these bytes, it must answer a later packet.
void survive(Probe& p, const std::string& bytes) {
    constexpr int kMostReplies = 4;
    constexpr int kQuietMs = 300;
    p.wire().write(bytes);
    while (p.wire().speaks_within(kQuietMs)) {
        if (p.wire().next().kind != '$') continue;
        p.wire().write("+");
        break;
    }
    p.wire().send("?");
    for (int i = 0; i < kMostReplies; ++i) {
        if (is_stop(p.reply())) return;
    }
    throw Failure{"the next packet, `?`, got no stop reply"};
}

void require_empty(const std::string& reply) { require(reply.empty(), "an unknown packet must get the empty reply"); }

constexpr Check kChecks[] = {
    {"framing/acknowledges", kRequired, kReads, "Overview",
     [](Probe& p) {
         p.wire().send("g");
         require(p.wire().next().kind == '+', "expected '+' before the reply");
         p.reply();
     }},
    {"framing/checksums-replies", kRequired, kReads, "Overview", [](Probe& p) { p.ask("g"); }},
    {"framing/refuses-bad-checksum", kRequired, kReads, "Overview", [](Probe& p) { require_refusal(p, "$g#00"); }},
    {"framing/ignores-refused-packet", kRequired, kReads, "Overview",
     [](Probe& p) {
         require_refusal(p, "$g#01");
         p.require_alive();
     }},
    {"framing/retransmits", kRequired, kReads, "Packet Acknowledgment", [](Probe& p) { ask_again(p, 1); }},
    {"framing/retransmits-twice", kRequired, kReads, "Packet Acknowledgment", [](Probe& p) { ask_again(p, 2); }},
    {"framing/upper-case-checksum", kRobustness, kReads, "Overview",
     [](Probe& p) {
         p.wire().write("$?#3F");
         require(p.wire().next().kind != '-' && is_stop(p.reply()), "a checksum in capitals was refused");
     }},
    {"framing/split-payload", kRequired, kReads, "Overview",
     [](Probe& p) {
         ask_in_pieces(p, {"$", "g", "#67"});
     }},
    {"framing/split-checksum", kRequired, kReads, "Overview",
     [](Probe& p) {
         ask_in_pieces(p, {"$g#", "6", "7"});
     }},
    {"framing/joined-acknowledgement", kRequired, kReads, "Overview",
     [](Probe& p) {
         p.wire().send("g");
         while (p.wire().next().kind != '$') continue;
         p.wire().write("+" + frame("?"));
         require(is_stop(p.reply()), "a packet in one write with '+' was not answered");
     }},
    {"framing/spare-acknowledgements", kPractice, kReads, "Packet Acknowledgment",
     [](Probe& p) { ask_in_pieces(p, {"+++$g#67"}); }},
    {"framing/noise-between-packets", kRobustness, kReads, "Overview",
     [](Probe& p) {
         ask_in_pieces(p, {"\r\n \r\n", "$g#67"});
     }},
    {"framing/unknown-packet", kRequired, kReads, "Standard Replies",
     [](Probe& p) { require_empty(p.ask("~unknown")); }},
    {"framing/unknown-query", kRequired, kReads, "Standard Replies",
     [](Probe& p) { require_empty(p.ask("qemustub.unknown")); }},
    {"framing/longer-name", kRequired, kReads, "General Query Packets",
     [](Probe& p) {
         for (const char* name : {"qSupportedNot", "qAttachedNot", "qfThreadInfoNot"}) {
             require(p.ask("{}", name).empty(), "a packet was taken for one with a shorter name");
         }
     }},
    {"framing/unknown-v-packet", kRequired, kReads, "Packets",
     [](Probe& p) { require_empty(p.ask("vMustReplyEmpty")); }},
    {"framing/full-packet", kRequired, kChanges, "General Query Packets",
     [](Probe& p) {
         // The frame is counted too, as older manuals did. No other sound packet can be made as long as one likes.
         std::string packet = fmt::format("qSupported:{};emustub.padding=", kGdbOffers);
         const size_t size = std::min(p.packet_size(), kLongestSent);
         skip_unless(size >= packet.size() + 4, "PacketSize is too small to try");
         packet.resize(size - 4, 'z');
         require(p.ask("{}", packet) == p.features, "a packet within PacketSize did not get its usual reply");
     }},
    {"framing/empty-packet", kRobustness, kChanges, "Overview", [](Probe& p) { survive(p, frame("")); }},
    {"framing/cut-packet", kRobustness, kChanges, "Overview", [](Probe& p) { survive(p, "$qSupp" + frame("qC")); }},
    {"framing/high-bytes", kRobustness, kChanges, "Overview", [](Probe& p) { survive(p, frame("q\xff\x80\xfe")); }},
    {"framing/oversized-packet", kRobustness, kEnds, "General Query Packets",
     [](Probe& p) { survive(p, frame("q" + std::string(std::min<size_t>(p.packet_size(), 1 << 24) + 0x100, 'z'))); }},
};

}  // namespace

std::span<const Check> framing_checks() { return kChecks; }

}  // namespace gdbproto::conform

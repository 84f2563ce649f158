#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/probe.hpp"
#include "gdbproto/text.hpp"

namespace gdbproto::conform {
namespace {

constexpr Address kPage = 0x1000;

std::string every_byte() {
    std::string bytes;
    for (int value = 0; value < 0x100; ++value) bytes += static_cast<char>(value);
    return bytes;
}

// Skips the check unless the stub has `X`, which it asks as gdb does.
void write_binary(Probe& p, const std::string& data, const std::string& bytes) {
    const Address at = p.scratch();
    p.write(at, std::string(bytes.size(), '.'));
    p.ask_optional("X{:x},0:", at);
    require(p.ask("X{:x},{:x}:{}", at, bytes.size(), data) == "OK", "expected OK");
    require(p.read(at, bytes.size()) == bytes, "other bytes were written");
}

std::string read_binary(Probe& p, Address address, size_t size) {
    p.need("binary-upload");
    std::string bytes;
    while (bytes.size() < size) {
        const std::string reply = p.ask("x{:x},{:x}", address + bytes.size(), size - bytes.size());
        require(reply.size() > 1 && reply[0] == 'b', "expected 'b' and data");
        bytes += unescaped(reply.substr(1));
    }
    return bytes;
}

// The first address above the stack that cannot be read.
Address edge(Probe& p) {
    p.unmapped();
    const Address start = p.sp() & ~(kPage - 1);
    for (Address page = start + kPage; page < start + 64 * kPage; page += kPage) {
        if (is_error(p.ask("m{:x},1", page))) return page;
    }
    throw Skip{"no end of memory was found above the stack"};
}

void require_harmless(Probe& p, char command, std::string_view rest) {
    const Address at = p.scratch();
    p.write(at, "intact..");
    const std::string reply = p.ask_optional("{}{:x}{}", command, at, rest);
    require(p.read(at, 8) == "intact..", "a malformed write changed memory");
    require(is_error(reply), "expected an error");
}

void require_error(const std::string& reply) { require(is_error(reply), "expected an error"); }

constexpr Check kChecks[] = {
    {"memory/read-code", kRequired, kReads, "Packets",
     [](Probe& p) {
         require(matches(p.ask("m{:x},4", p.pc()), "([0-9a-fA-F]{2}){1,4}"), "expected one to four bytes");
     }},
    {"memory/read-unaligned", kRequired, kReads, "Packets",
     [](Probe& p) {
         const Address at = p.pc();
         require(p.read(at + 1, 3) == p.read(at, 8).substr(1, 3), "two reads of the same bytes differ");
     }},
    {"memory/read-padded-numbers", kRobustness, kReads, "Overview",
     [](Probe& p) {
         const Address at = p.pc();
         require(decoded(p.ask("m{:016X},0001", at)) == p.read(at, 1), "capitals or leading zeros were misread");
     }},
    {"memory/read-nothing", kRobustness, kReads, "Packets",
     [](Probe& p) { require(matches(p.ask("m{:x},0", p.pc()), "(E..|OK)?"), "a read of no bytes gave some"); }},
    {"memory/read-unmapped", kRequired, kReads, "Packets",
     [](Probe& p) {
         const std::string reply = p.ask("m{:x},4", p.unmapped());
         require_error(reply);
         require(!reply.starts_with("E."), "`m` may give an error as text only to a client that offers error-message");
     }},
    {"memory/read-last-byte", kRequired, kReads, "Packets",
     [](Probe& p) { require(p.ask("m{:x},1", edge(p) - 1).size() == 2, "the last byte of a mapping cannot be read"); }},
    {"memory/read-across-edge", kRequired, kReads, "Packets",
     [](Probe& p) {
         const std::string reply = p.ask("m{:x},10", edge(p) - 8);
         require(is_error(reply) || (!reply.empty() && reply.size() <= 16), "expected an error or a short read");
     }},
    {"memory/read-wrapping", kRobustness, kReads, "Packets",
     [](Probe& p) {
         p.unmapped();
         const std::string reply = p.ask("m{},10", std::string(2 * p.word_size(), 'f'));
         require(is_error(reply) || reply.size() == 2, "a read went past the last address");
     }},
    {"memory/read-huge", kRobustness, kEnds, "Packets",
     [](Probe& p) {
         const std::string reply = p.ask("m{:x},ffffff", p.pc());
         require(is_error(reply) || from_hex(reply), "expected an error or a short read");
         p.require_alive();
     }},
    {"memory/read-without-length", kRobustness, kEnds, "Packets",
     [](Probe& p) {
         require(matches(p.ask("m{:x}", p.pc()), "(E.*)?"), "expected an error");
         p.require_alive();
     }},
    {"memory/read-binary", kRequired, kReads, "Packets",
     [](Probe& p) { require(read_binary(p, p.pc(), 16) == p.read(p.pc(), 16), "`x` and `m` differ"); }},
    {"memory/read-binary-escapes", kRequired, kChanges, "Overview",
     [](Probe& p) {
         const std::string bytes = "a}b#$*}}}}}}]]]]]]****";
         p.write(p.scratch(), bytes);
         require(read_binary(p, p.scratch(), bytes.size()) == bytes, "special characters were not escaped");
     }},
    {"memory/run-lengths", kRequired, kChanges, "Overview",
     [](Probe& p) {
         const Address at = p.scratch();
         for (const size_t length : {2, 3, 4, 5, 7, 8, 9, 48, 49, 50, 100}) {  // in digits: around '#', '$' and '~'
             for (const char first : {'\x21', '\x23'}) {
                 const std::string bytes = first + std::string(length, '\x11') + "\x23";
                 p.write(at, bytes);
                 require(p.read(at, bytes.size()) == bytes, "a run came back with another length");
             }
         }
     }},
    {"memory/write", kRequired, kChanges, "Packets",
     [](Probe& p) {
         p.write(p.scratch(), every_byte());
         require(p.read(p.scratch(), 0x100) == every_byte(), "other bytes were read back");
     }},
    {"memory/write-unaligned", kRequired, kChanges, "Packets",
     [](Probe& p) {
         const Address at = p.scratch();
         p.write(at, "01234567");
         p.write(at + 3, "abc");
         require(p.read(at, 8) == "012abc67", "a write of three bytes did not change just those");
     }},
    {"memory/write-code", kPractice, kChanges, "Packets",
     [](Probe& p) {
         const Address at = p.pc();
         const std::string code = p.read(at, 4);
         p.write(at, "code");
         const std::string patched = p.read(at, 4);
         p.write(at, code);
         require(patched == "code", "code cannot be patched");
     }},
    {"memory/write-unmapped", kRequired, kChanges, "Packets",
     [](Probe& p) { require_error(p.ask("M{:x},1:00", p.unmapped())); }},
    {"memory/write-across-edge", kRequired, kChanges, "Packets",
     [](Probe& p) {
         const Address at = edge(p) - 4;
         require_error(p.ask("M{:x},8:{}00000000", at, to_hex(p.read(at, 4))));
     }},
    {"memory/write-binary-probe", kPractice, kChanges, "Packets",
     [](Probe& p) { require(p.ask_optional("X{:x},0:", p.scratch()) == "OK", "gdb's test for `X` must get OK"); }},
    {"memory/write-binary", kRequired, kChanges, "Packets",
     [](Probe& p) { write_binary(p, escaped(every_byte()), every_byte()); }},
    {"memory/write-binary-any-escape", kRequired, kChanges, "Overview",
     [](Probe& p) { write_binary(p, "}A}B", "ab"); }},
    {"memory/write-binary-control-c", kRequired, kChanges, "Interrupts",
     [](Probe& p) { write_binary(p, "\x03+-:", "\x03+-:"); }},
    {"memory/write-too-little-data", kRobustness, kChanges, "Packets",
     [](Probe& p) { require_harmless(p, 'M', ",4:5a5a"); }},
    {"memory/write-too-much-data", kRobustness, kChanges, "Packets",
     [](Probe& p) { require_harmless(p, 'M', ",1:5a5a5a"); }},
    {"memory/write-bad-digits", kRobustness, kChanges, "Packets",
     [](Probe& p) { require_harmless(p, 'M', ",2:5azz"); }},
    {"memory/write-without-data", kRobustness, kChanges, "Packets", [](Probe& p) { require_harmless(p, 'M', ",4"); }},
    {"memory/write-binary-too-little", kRobustness, kChanges, "Packets",
     [](Probe& p) { require_harmless(p, 'X', ",4:ZZ"); }},
};

}  // namespace

std::span<const Check> memory_checks() { return kChecks; }

}  // namespace gdbproto::conform

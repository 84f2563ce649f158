#include <set>

#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/probe.hpp"
#include "gdbproto/text.hpp"

namespace gdbproto::conform {
namespace {

const std::vector<Slot>& described(Probe& p) {
    p.need("qXfer:features:read");
    skip_unless(p.layout().is_described, "the stub describes no registers");
    return p.layout().registers;
}

// A new value for the stack pointer, which every CPU lets a debugger change.
std::string lower_sp(Probe& p) { return p.to_value(p.sp() - 0x40); }

std::string with_sp(Probe& p, std::string all, const std::string& value) {
    const size_t at = 2 * p.sp_slot().offset;
    require(at + value.size() <= all.size(), "`g` ends before the stack pointer");
    return all.replace(at, value.size(), value);
}

void require_harmless(Probe& p, const std::string& packet) {
    const std::string before = p.ask("g");
    const std::string reply = p.ask_optional("{}", packet);
    require(p.ask("g") == before, "a malformed write changed a register");
    require(is_error(reply), "expected an error");
}

constexpr Check kChecks[] = {
    {"description/well-formed", kRequired, kReads, "Target Description Format",
     [](Probe& p) {
         require(parse_xml(p.object("features", "target.xml"))[0].name == "target", "the root must be <target>");
     }},
    {"description/unique-names", kRequired, kReads, "Target Description Format",
     [](Probe& p) {
         std::set<std::string> names;
         for (const Slot& slot : described(p)) require(names.insert(slot.name).second, "two are called " + slot.name);
     }},
    {"description/unique-numbers", kPractice, kReads, "Target Description Format",
     [](Probe& p) {
         std::set<unsigned> numbers;
         for (const Slot& slot : described(p)) require(numbers.insert(slot.number).second, slot.name + "'s is taken");
     }},
    {"description/sizes", kRequired, kReads, "Target Description Format",
     [](Probe& p) {
         for (const Slot& slot : described(p)) require(slot.size != 0, slot.name + " has no bitsize");
     }},
    {"description/architecture", kPractice, kReads, "Target Description Format",
     [](Probe& p) {
         const std::string xml = p.object("features", "target.xml");
         require(xml.find("<architecture>") != std::string::npos, "a gdb with no file cannot tell the CPU");
     }},

    {"registers/read-all", kRequired, kReads, "Packets",
     [](Probe& p) { require(matches(p.ask("g"), "([0-9a-fA-F]{2}|xx)+"), "expected bytes in hexadecimal"); }},
    {"registers/stable", kRequired, kReads, "Packets",
     [](Probe& p) {
         const std::string first = p.ask("g");
         require(p.ask("g") == first, "registers changed while the target was stopped");
     }},
    {"registers/fit-description", kRequired, kReads, "Packets",
     [](Probe& p) {
         const size_t size = p.ask("g").size() / 2;
         bool fits = false;
         for (const Slot& slot : described(p)) fits |= slot.offset + slot.size == size;
         require(fits, "`g` does not end where a described register does");
     }},
    {"registers/single-sizes", kRequired, kReads, "Packets",
     [](Probe& p) {
         for (const Slot& slot : p.layout().registers) {
             const std::string value = p.ask_optional("p{:x}", slot.number);
             if (is_error(value) || value.starts_with('x')) continue;
             require(value.size() == 2 * slot.size, slot.name + " is not of its size");
         }
     }},
    {"registers/single-agree", kRequired, kReads, "Packets",
     [](Probe& p) {
         const std::string all = p.ask("g");
         for (const Slot& slot : p.layout().registers) {
             if (2 * (slot.offset + slot.size) > all.size()) continue;
             require(p.ask_optional("p{:x}", slot.number) == all.substr(2 * slot.offset, 2 * slot.size),
                     "`p` and `g` differ on " + slot.name);
         }
     }},
    {"registers/read-absent", kRobustness, kReads, "Packets",
     [](Probe& p) {
         require(matches(p.ask_optional("p7fffff"), "E.*|x+"), "a register that does not exist has a value");
     }},
    {"registers/write-one", kRequired, kChanges, "Packets",
     [](Probe& p) {
         p.scout([&] {
             const std::string value = lower_sp(p);
             require(p.ask_optional("P{:x}={}", p.sp_slot().number, value) == "OK", "expected OK");
             require(p.get(p.sp_slot()) == value, "the register did not take the value");
         });
     }},
    {"registers/write-one-only", kPractice, kChanges, "Packets",
     [](Probe& p) {
         p.scout([&] {
             const std::string value = lower_sp(p);
             const std::string expected = with_sp(p, p.ask("g"), value);
             p.ask_optional("P{:x}={}", p.sp_slot().number, value);
             require(p.ask("g") == expected, "`g` does not show that one change");
         });
     }},
    {"registers/write-all-unchanged", kRequired, kChanges, "Packets",
     [](Probe& p) {
         const std::string all = p.ask("g");
         skip_unless(all.find('x') == std::string::npos, "some registers are unavailable");
         require(p.ask("G{}", all) == "OK", "every stub must take `G`");
         require(p.ask("g") == all, "writing back what was read changed a register");
     }},
    {"registers/write-all", kRequired, kChanges, "Packets",
     [](Probe& p) {
         p.scout([&] {
             const std::string value = lower_sp(p);
             p.ask_optional("G{}", with_sp(p, p.ask("g"), value));
             require(p.get(p.sp_slot()) == value, "the register did not take the value");
         });
     }},
    {"registers/write-absent", kRobustness, kChanges, "Packets",
     [](Probe& p) { require_harmless(p, "P7fffff=" + lower_sp(p)); }},
    {"registers/write-short-value", kRobustness, kChanges, "Packets",
     [](Probe& p) { require_harmless(p, fmt::format("P{:x}=5a", p.sp_slot().number)); }},
    {"registers/write-bad-digits", kRobustness, kChanges, "Packets",
     [](Probe& p) {
         require_harmless(p, fmt::format("P{:x}={}", p.sp_slot().number, std::string(2 * p.word_size(), 'z')));
     }},
    {"registers/write-all-odd-length", kRobustness, kChanges, "Packets", [](Probe& p) { require_harmless(p, "G5a5"); }},
};

}  // namespace

std::span<const Check> register_checks() { return kChecks; }

}  // namespace gdbproto::conform

#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/probe.hpp"
#include "gdbproto/text.hpp"

namespace gdbproto::conform {
namespace {

constexpr int kLookAhead = 64;

std::string point(Probe& p, std::string_view command, Address address, std::string_view conditions = "") {
    std::string reply = p.ask("{},{:x},{:x}{}", command, address, p.breakpoint_kind(), conditions);
    skip_unless(!reply.empty() || command.starts_with('z'), "the packet is not supported");
    require(!reply.empty(), "a stub that has `Z` must have `z`");
    return reply;
}

void change(Probe& p, std::string_view command, Address address, std::string_view conditions = "") {
    const std::string reply = point(p, command, address, conditions);
    skip_unless(command != "Z1" || !is_error(reply), "no hardware breakpoint is free");
    require(reply == "OK", "expected OK");
}

// A stub that does not say `swbreak` may leave the pc after the breakpoint instruction.
std::string continue_to(Probe& p, Address address, std::string_view otherwise, std::string_view packet = "c") {
    std::string stop = p.ask("{}", packet);
    require(is_trap(stop), "expected SIGTRAP");
    const Address pc = p.pc();
    require(pc == address || (!p.offers("swbreak") && pc == address + p.breakpoint_kind()), otherwise);
    return stop;
}

std::string hit(Probe& p, const std::string& type, std::string_view conditions = "") {
    const Address address = p.path(3).back();
    change(p, "Z" + type, address, conditions);
    std::string stop = continue_to(p, address, "it stopped elsewhere");
    change(p, "z" + type, address);
    return stop;
}

// After `prepare` has had its way with an address, the program must run past it.
void pass(Probe& p, const std::function<void(Address)>& prepare, std::string_view otherwise) {
    const std::vector<Address> path = p.path(4);
    prepare(path[0]);
    change(p, "Z0", path[3]);
    continue_to(p, path[3], otherwise);
    change(p, "z0", path[3]);
    point(p, "z0", path[0]);
}

struct Access {
    Address word = 0;
    Address later = 0;  // a pc soon after it
};

// Steps until `find` gives the word that was accessed.
Access scout_access(Probe& p, const std::function<void()>& prepare, const std::function<Address()>& find) {
    Access access;
    p.scout([&] {
        prepare();
        for (int i = 0; i < kLookAhead && access.word == 0; ++i) {
            p.step();
            access.word = find();
        }
        p.step();
        p.step();
        access.later = p.pc();
    });
    skip_unless(access.word != 0, "the program makes no such access to its stack soon enough");
    return access;
}

Access next_store(Probe& p) {
    const Address bottom = p.stack() - 0x80;
    const auto find = [&] {
        const size_t changed = p.read(bottom, 0x80).find_first_not_of('\xa5');
        return changed == std::string::npos ? 0 : (bottom + changed) & ~Address{3};
    };
    return scout_access(
        p, [&] { p.write(bottom, std::string(0x80, '\xa5')); }, find);
}

// A load of the top of the stack shows when a mark put there turns up in a register.
Access next_load(Probe& p) {
    const Address top = p.sp();
    const auto find = [&] { return p.ask("g").find(to_hex("mark")) == std::string::npos ? 0 : top; };
    return scout_access(
        p, [&] { p.write(top, "mark"); }, find);
}

// Continues with a breakpoint behind the access, so that a watchpoint that does not fire is no hang.
std::string watch(Probe& p, char type, const Access& access, bool remove_first = false) {
    skip_unless(p.ask_optional("Z{},{:x},4", type, access.word) == "OK", "the watchpoint was refused");
    if (remove_first) require(p.ask("z{},{:x},4", type, access.word) == "OK", "expected OK");
    change(p, "Z0", access.later);
    std::string stop = p.ask("c");
    require(is_trap(stop), "expected SIGTRAP");
    const bool fired = p.pc() - access.later > (p.offers("swbreak") ? 0 : 1);
    change(p, "z0", access.later);
    if (!remove_first) p.ask("z{},{:x},4", type, access.word);
    require(fired != remove_first, fired ? "a removed watchpoint fired" : "the watchpoint did not fire");
    return stop;
}

constexpr Check kChecks[] = {
    {"breakpoint/insert-and-remove", kRequired, kChanges, "Packets",
     [](Probe& p) {
         const std::string code = p.read(p.pc(), 4);
         change(p, "Z0", p.pc());
         change(p, "z0", p.pc());
         require(p.read(p.pc(), 4) == code, "the code was not put back");
     }},
    {"breakpoint/invisible", kPractice, kChanges, "Packets",
     [](Probe& p) {
         const std::string code = p.read(p.pc(), 4);
         change(p, "Z0", p.pc());
         const std::string seen = p.read(p.pc(), 4);
         change(p, "z0", p.pc());
         require(seen == code, "a read shows the breakpoint instruction");
     }},
    {"breakpoint/keeps-patch", kPractice, kChanges, "Packets",
     [](Probe& p) {
         const Address at = p.pc();
         const std::string code = p.read(at, 4);
         change(p, "Z0", at);
         p.write(at, "code");
         change(p, "z0", at);
         const std::string seen = p.read(at, 4);
         p.write(at, code);
         require(seen == "code", "removing a breakpoint undid a write beneath it");
     }},
    {"breakpoint/unknown-type", kRequired, kChanges, "Packets",
     [](Probe& p) { require(p.ask("Z9,{:x},1", p.pc()).empty(), "an unknown type must get the empty reply"); }},
    {"breakpoint/malformed", kRobustness, kChanges, "Packets",
     [](Probe& p) { require(is_error(p.ask_optional("Z0,zz")), "expected an error"); }},
    {"breakpoint/hit", kRequired, kChanges, "Packets", [](Probe& p) { hit(p, "0"); }},
    {"breakpoint/reason", kRequired, kChanges, "Stop Reply Packets",
     [](Probe& p) {
         p.need("swbreak");
         require(stop_fields(hit(p, "0")).contains("swbreak"), "swbreak is advertised, but not reported");
     }},
    {"breakpoint/reason-not-offered", kPractice, kEnds, "Stop Reply Packets",
     [](Probe& p) {
         change(p, "Z0", p.path(3).back());
         require(!stop_fields(p.ask("c")).contains("swbreak"),
                 "swbreak is reported, though the client did not offer it");
     },
     kOldGdbOffers},
    {"breakpoint/hit-by-vcont", kRequired, kChanges, "Packets",
     [](Probe& p) {
         p.need_action('c');
         const Address address = p.path(3).back();
         change(p, "Z0", address);
         continue_to(p, address, "it stopped elsewhere", "vCont;c");
         change(p, "z0", address);
     }},
    {"breakpoint/removed", kRequired, kChanges, "Packets",
     [](Probe& p) {
         pass(
             p,
             [&](Address at) {
                 for (const char* command : {"Z0", "z0"}) change(p, command, at);
             },
             "a removed breakpoint was hit");
     }},
    {"breakpoint/idempotent", kPractice, kChanges, "Packets",
     [](Probe& p) {
         pass(
             p,
             [&](Address at) {
                 for (const char* command : {"Z0", "Z0", "z0"}) change(p, command, at);
             },
             "a breakpoint inserted twice outlived its removal");
     }},
    {"breakpoint/hardware", kRequired, kChanges, "Packets", [](Probe& p) { hit(p, "1"); }},
    {"breakpoint/hardware-reason", kRequired, kChanges, "Stop Reply Packets",
     [](Probe& p) {
         p.need("hwbreak");
         require(stop_fields(hit(p, "1")).contains("hwbreak"), "hwbreak is advertised, but not reported");
     }},
    {"breakpoint/true-condition", kRequired, kChanges, "Bytecode Descriptions",
     [](Probe& p) {
         p.need("ConditionalBreakpoints");
         const std::vector<Address> path = p.path(4);
         change(p, "Z0", path[0], ";X9,220222030222051327");  // 2 + 3 == 5
         change(p, "Z0", path[3]);
         continue_to(p, path[0], "a breakpoint whose condition holds was passed");
         for (const Address at : {path[0], path[3]}) change(p, "z0", at);
     }},
    {"breakpoint/false-condition", kRequired, kChanges, "Bytecode Descriptions",
     [](Probe& p) {
         p.need("ConditionalBreakpoints");
         pass(
             p, [&](Address at) { change(p, "Z0", at, ";X3,220027"); }, "a breakpoint whose condition is 0 was hit");
     }},

    {"watchpoint/write", kRequired, kChanges, "Packets", [](Probe& p) { watch(p, '2', next_store(p)); }},
    {"watchpoint/address", kPractice, kChanges, "Stop Reply Packets",
     [](Probe& p) {
         const Access store = next_store(p);
         const std::string address = stop_fields(watch(p, '2', store))["watch"];
         require(!address.empty() && number(address) - store.word < 4, "expected watch: and the watched address");
     }},
    {"watchpoint/removed", kRequired, kChanges, "Packets", [](Probe& p) { watch(p, '2', next_store(p), true); }},
    {"watchpoint/read", kRequired, kChanges, "Packets", [](Probe& p) { watch(p, '3', next_load(p)); }},
    {"watchpoint/access-by-load", kRequired, kChanges, "Packets", [](Probe& p) { watch(p, '4', next_load(p)); }},
    {"watchpoint/access-by-store", kRequired, kChanges, "Packets", [](Probe& p) { watch(p, '4', next_store(p)); }},
};

}  // namespace

std::span<const Check> breakpoint_checks() { return kChecks; }

}  // namespace gdbproto::conform

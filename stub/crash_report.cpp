#include "stub/crash_report.hpp"

#include <fmt/core.h>

#include <csignal>

#include "stub/listing.hpp"
#include "stub/messages.hpp"
#include "stub/signals.hpp"
#include "stub/stack/smash.hpp"

namespace stub {
namespace {

std::string crash_report(Guest& guest, const targets::Event& death) {
    const targets::Machine& machine = guest.machine();
    const Address pc = machine.state().pc;
    std::string out =
        fmt::format("the guest was killed by {} at {}", signal_name(death.number), format_place(guest, pc));
    if (!death.message.empty()) out += ": " + death.message;
    out += '\n';
    // The pc names a branch even when its delay slot is at fault.
    const bool has_slot = machine.architecture().delay_slot(machine.memory(), pc).has_value();
    out += format_listing(machine, disassemble(guest, pc, has_slot ? 2 : 1));
    out += format_registers(machine);
    out.pop_back();
    return out;
}

}  // namespace

// As shells do, this keeps quiet about Ctrl-C and a closed pipe.
void report_death(Guest& guest, const targets::Event& death) {
    if (signal_is_crash(death.number)) {
        say(crash_report(guest, death));
        if (const auto smash = stack::explain_crash(guest)) say(*smash);
    } else if (death.number != SIGINT && death.number != SIGPIPE) {
        say("the guest was killed by " + signal_name(death.number));
    }
}

}  // namespace stub

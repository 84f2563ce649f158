#include "stub/report/crash.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "stub/report/listing.hpp"
#include "stub/report/messages.hpp"
#include "stub/report/signal_numbers.hpp"
#include "targets/config/path.hpp"

namespace stub {
namespace {

std::string victim(const targets::Machine& machine) {
    const std::string title = title_if_one_of_many(machine);
    return title.empty() ? "the guest" : title;
}

std::string crash_report(targets::Symbols& symbols, const targets::Event& death) {
    const targets::Machine& machine = symbols.machine();
    const Address pc = machine.state().pc;
    std::string out =
        fmt::format("{} was killed by {} at {}", victim(machine), signal_name(death.number), format_place(symbols, pc));
    if (!death.message.empty()) out += ": " + death.message;
    out += '\n';
    // The pc names a branch even when its delay slot is at fault.
    const bool has_slot = machine.architecture().delay_slot(machine.memory(), pc).has_value();
    out += format_listing(machine, disassemble(symbols, pc, has_slot ? 2 : 1));
    out += format_registers(machine);
    out.pop_back();
    return out;
}

}  // namespace

std::string thread_title(const targets::ThreadInfo& thread) {
    const std::string name = targets::printable(thread.name);
    return thread.id == thread.process ? fmt::format("process {} ({})", thread.id, name)
                                       : fmt::format("thread {} ({}) of process {}", thread.id, name, thread.process);
}

std::string title_if_one_of_many(const targets::Machine& machine) {
    const targets::Inspection& inspection = machine.inspection();
    if (machine.scheduler().thread_count() == 1 && inspection.is_first_process() &&
        machine.thread() == inspection.pid())
        return {};
    const std::vector<targets::ThreadInfo> threads = inspection.threads(machine);
    return thread_title(*std::ranges::find(threads, machine.thread(), &targets::ThreadInfo::id));
}

// As shells do, this keeps quiet about Ctrl-C and a closed pipe.
void report_death(targets::Symbols& symbols, const targets::Event& death) {
    if (signal_is_crash(death.number)) {
        say(crash_report(symbols, death));
    } else if (death.number != SIGINT && death.number != SIGPIPE) {
        say("the guest was killed by " + signal_name(death.number));
    }
}

}  // namespace stub

#include "stub/debugger/debuggee.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "stub/monitor/monitor.hpp"
#include "stub/report/messages.hpp"
#include "stub/report/signal_numbers.hpp"
#include "targets/files/shared_terminal.hpp"

namespace stub {

using gdbproto::Stop;

namespace {

bool is_on_device_page(const cpu::Memory& memory, Address address) {
    return !memory.is_free(cpu::align_down(address, cpu::kPageSize), cpu::kPageSize);
}

// A register may be wider than an address.
void exchange_address(std::span<u8> value, const cpu::Traits& traits, Address from, Address to) {
    const u64 number = cpu::decode_integer(value, traits.byte_order);
    if ((number & cpu::low_bits(traits.address_bits)) == from)
        cpu::encode_integer(value, traits.byte_order, number - from + to);
}

}  // namespace

Debuggee::Debuggee(Guest& guest) : guest_(guest) { note_load(); }

// A notice waits for the next resume or monitor command, since no other reply may carry text.
void Debuggee::forward_notices() {
    constexpr size_t kMaxWaiting = size_t{1} << 16;
    guest_.on_notice = [this](const std::string& line) {
        if ((has_inferior() || has_ended_) && notices_.size() < kMaxWaiting)
            notices_ += fmt::format("emustub: {}\n", harmless(line));
    };
}

void Debuggee::flush_notices(gdbproto::Console& console) {
    if (!notices_.empty()) console.print(std::exchange(notices_, {}));
}

void Debuggee::read_register(unsigned number, std::span<u8> value) {
    const size_t index = registers().indices[number];
    const auto& alias = runner_.alias();
    const cpu::Traits& traits = machine().traits();
    machine().architecture().read_register(machine().state(), index, value);
    if (!alias || alias->tick != machine().now()) return;
    for (const Runner::Alias::Register& reg : alias->registers) {
        if (reg.index == index) exchange_address(value, traits, reg.real, reg.shown);
    }
}

bool Debuggee::write_register(unsigned number, ByteView value) {
    const size_t index = registers().indices[number];
    const cpu::Traits& traits = machine().traits();
    Bytes bytes(value.begin(), value.end());
    // lldb calls a function, and gdb's `jump *ADDR` goes to one, without the ISA bit.
    if (index == traits.pc_register && traits.isa_bit != 0)
        cpu::encode_integer(bytes, traits.byte_order,
                            guest_.symbols().pc_at(cpu::decode_integer(value, traits.byte_order)));
    // After a call of a function, a debugger puts back what it was shown.
    if (const auto& alias = runner_.alias()) {
        for (const Runner::Alias::Register& reg : alias->registers) {
            if (reg.index == index) exchange_address(bytes, traits, reg.shown, reg.real);
        }
    }
    machine().write_register(index, bytes);
    return true;
}

// Ghidra reads whole pages or nothing, so a page with a device in it reads as zeros around the device.
size_t Debuggee::read_memory(Address address, std::span<u8> bytes) {
    const cpu::Memory& memory = machine().memory();
    size_t done = memory.peek(address, bytes);
    while (done < bytes.size() && is_on_device_page(memory, address + done)) {
        bytes[done++] = 0;
        done += memory.peek(address + done, bytes.subspan(done));
    }
    return done;
}

bool Debuggee::write_memory(Address address, ByteView bytes) { return machine().write_memory(address, bytes); }

void Debuggee::resume(const gdbproto::Resume& resume, const gdbproto::Triggers& triggers) {
    restored_siginfo_.reset();
    runner_.resume(resume, triggers);
    may_report_exec_ &= resume.events.exec && !runner_.is_step();  // gdb forgets a step at an exec, and runs on
}

Stop Debuggee::last_stop() const {
    Stop stop = last_stop_;
    if (stop.thread == gdbproto::ThreadId{}) stop.thread = selected();
    return stop;
}

gdbproto::Progress Debuggee::run_slice(gdbproto::Console& console) {
    targets::files::give_terminal_to_guest();
    const bool was_waiting = awaits_inferior();
    const std::optional<Stop> first = first_stop();
    gdbproto::Progress progress = first ? *first : runner_.run_slice(console);
    flush_notices(console);
    if (const auto* stop = std::get_if<Stop>(&progress)) {
        targets::files::give_terminal_to_debugger();
        guest_.note_stop();
        was_waiting ? note_end_of_wait(*stop) : note_stop(*stop, console);
        return last_stop();
    }
    return progress;
}

Stop Debuggee::interrupt() {
    runner_.interrupt();
    guest_.note_stop();
    targets::files::give_terminal_to_debugger();
    last_stop_ = {.signal = gdbproto::kSigInt, .thread = selected()};
    return last_stop_;
}

// The next client learns of a signal that is still to be delivered, and of no other reason.
void Debuggee::forget_client() {
    const gdbproto::ThreadId home = selected();
    for (const auto& [process, address] : std::exchange(allocations_, {})) {
        const auto thread = inferiors_.find({static_cast<u64>(process)});
        if (thread) select(*thread);
        if (thread) machine().free_transient(address);
    }
    select(home);
    notices_.clear();
    guest_.hints = true;
    script_follows_ = symbols_are_stale_ = false;
    upset_ = Upset::None;
    awaiting_.reset();
    fetched_program_.reset();
    runner_.listed_modules.reset();
    runner_.forget_stop();
    if (!has_inferior()) return;
    const gdbproto::ThreadId kept = find_thread(last_stop_.thread).value_or(find_thread({}).value_or(home));
    keep_only(static_cast<ProcessId>(kept.process));
    select(kept);
    const auto pending = machine().system().pending_signal();
    if (last_stop_.is_final() || !pending || to_gdb_signal(pending->number) != last_stop_.signal) last_stop_ = {};
    runner_.deliveries().forget_stops(static_cast<ThreadId>(last_stop_.thread.thread));
}

std::optional<Address> Debuggee::allocate(u64 size, gdbproto::Permissions permissions) {
    const cpu::Access access = (permissions.read ? cpu::kRead : cpu::kNoAccess) |
                               (permissions.write ? cpu::kWrite : cpu::kNoAccess) |
                               (permissions.execute ? cpu::kExecute : cpu::kNoAccess);
    const auto address = machine().allocate_transient(size, access);
    if (address) allocations_.emplace(machine().inspection().pid(), *address);
    return address;
}

bool Debuggee::deallocate(Address address) {
    return allocations_.erase({machine().inspection().pid(), address}) != 0 && machine().free_transient(address);
}

bool Debuggee::monitor(std::string_view command, gdbproto::Console& console) {
    if (const auto succeeded = script_request(command, console)) return *succeeded;
    const u64 moves = guest_.moves;
    const u64 loads = guest_.loads();
    const gdbproto::ThreadId home = selected();
    const Inferiors::Inferior known = inferiors_.latest(machine().inspection().pid());
    const bool succeeded = monitor::execute(guest_, command, console, runner_.collector().is_showing_frame());
    guest_.note_stop();
    if (guest_.moves != moves) {
        const std::string advice = note_move(home, known, monitor::destination_of(command), console.belongs_to_lldb());
        if (command.find("--json") == std::string_view::npos) console.print(advice);
    } else if (const auto thread = find_thread(home)) {
        select(*thread);
    }
    if (guest_.loads() != loads) {
        note_load();
        if (guest_.hints) advise_on_symbols();
    }
    flush_notices(console);
    return succeeded;
}

}  // namespace stub

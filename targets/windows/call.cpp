#include "targets/windows/call.hpp"

#include <algorithm>
#include <csignal>

#include "cpu/x86/state.hpp"
#include "targets/config/text.hpp"
#include "targets/hooks/wide_text.hpp"
#include "targets/time_units.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/loans.hpp"

namespace targets::windows {

using cpu::x86::kRax;
using cpu::x86::kRbp;
using cpu::x86::kRsp;

namespace {

// By longjmp or an exception.
void drop_left_callbacks(WindowsThread& thread, Address stack_pointer) {
    while (!thread.callbacks.empty() && thread.callbacks.back().stack_pointer < stack_pointer)
        thread.callbacks.pop_back();
}

}  // namespace

ImportContext::ImportContext(Machine& guest, Process& state)
    : hooks::HookContext(guest, state.runtime, abi::default_convention(guest.traits().model.abi, true)),
      process(state) {
    if (is_waiting_here(machine, thread())) waited_ = std::exchange(thread().waiting, std::nullopt);
}

Address ImportContext::errno_place() const { return thread().teb + kRuntimeData; }

void ImportContext::store_if_asked(Address address, unsigned size, u64 value) {
    if (address != 0) store(address, size, value);
}

std::string ImportContext::text_at(Address start, bool is_wide) {
    return is_wide ? hooks::from_utf16(read_wide(start)) : read_text(start);
}

u64 ImportContext::give_text(const std::string& text, bool is_wide, Address buffer, u64 capacity) {
    const u64 unit = is_wide ? 2 : 1;
    const std::string bytes = is_wide ? hooks::to_utf16(text) : text;
    if (bytes.size() / unit >= static_cast<u32>(capacity)) return bytes.size() / unit + 1;
    write(buffer, bytes + std::string(unit, '\0'));
    return bytes.size() / unit;
}

Address ImportContext::constant(const std::string& bytes) {
    if (const auto known = process.constants->find(bytes); known != process.constants->end()) return known->second;
    return process.constants.edit()[bytes] = runtime.heap.keep(machine.memory(), bytes);
}

Address ImportContext::find_variable(const std::string& name) {
    const std::string prefix = lower_case(name) + '=';
    for (Address slot = load_word(address_of(CrtVariable::Environment)); load_word(slot) != 0; slot += word_size()) {
        if (lower_case(read_text(load_word(slot), prefix.size())) == prefix) return load_word(slot) + prefix.size();
    }
    return 0;
}

HostTime ImportContext::clock() { return machine.journal().time(CLOCK_MONOTONIC); }

u64 ImportContext::fail(u32 error, u64 result) {
    store(teb(kLastError), 4, error);
    return result;
}

// The C runtime numbers most errors below ERANGE as Linux does.
u64 ImportContext::fail_errno(files::Error error, u64 result) {
    constexpr std::pair<int, int> kOthers[] = {{EROFS, EACCES},  {ETXTBSY, EACCES}, {EISDIR, EACCES}, {ENOTDIR, ENOENT},
                                               {ERANGE, EINVAL}, {EDQUOT, ENOSPC},  {ENOTEMPTY, 41}};
    const int host = static_cast<int>(error);
    const auto* other =
        std::find_if(std::begin(kOthers), std::end(kOthers), [&](auto row) { return row.first == host; });
    store(errno_place(), 4, other != std::end(kOthers) ? other->second : host < ERANGE ? host : EINVAL);
    return result;
}

u64 ImportContext::call_back(Address function, std::vector<u64> arguments, Sequel sequel) {
    callee_ = function;
    callee_arguments_ = std::move(arguments);
    callback_.sequel = std::move(sequel);
    return 0;
}

Address ImportContext::reserve(u64 size) {
    constexpr u64 kAlignment = 16;
    const Address top = machine.architecture().stack_pointer(machine.state()) - word_size();
    const Address start = cpu::align_down(top - size, kAlignment);
    reserved_ = std::max(reserved_, top - start);
    return start;
}

u64 ImportContext::go_on_at(const cpu::State& state) {
    destination_ = std::make_unique<cpu::State>(state);
    return 0;
}

u64 ImportContext::end_thread() {
    ends_thread_ = true;
    return 0;
}

bool ImportContext::wait(std::vector<WaitKey> keys, u32 milliseconds, std::string activity) {
    if (failed()) return true;
    std::optional<HostTime> deadline;
    if (milliseconds != kForever) {
        const HostTime now = milliseconds == 0 ? 0 : clock();
        deadline = waited_ && waited_->deadline ? *waited_->deadline : now + milliseconds * kMillisecond;
        if (now >= *deadline) return false;
    }
    const bool can_deadlock = !keys.empty() && !deadline;
    thread().waiting = {machine.state().pc, machine.architecture().stack_pointer(machine.state()), deadline,
                        std::move(activity)};
    interrupt({.kind = Event::Kind::Blocked,
               .wait = {.deadline = deadline, .keys = std::move(keys), .can_deadlock = can_deadlock}});
    return true;
}

u64 ImportContext::exit(u64 status) {
    interrupt({.kind = Event::Kind::Exited, .number = static_cast<int>(status & 0xff)});
    return 0;
}

std::optional<Event> ImportContext::conclude(u64 result, u64 popped) {
    constexpr u64 kFrameRoom = 128;
    auto& registers = cpu::x86::registers(machine.state()).gpr;
    if (callback_.sequel) probe(registers[kRsp] - reserved_ - kFrameRoom, reserved_ + kFrameRoom, cpu::kWrite);
    if (has_used_files) update_streams(*this);
    if (failed() || (!callback_.sequel && !destination_ && !ends_thread_)) {
        std::optional<Event> event = finish(result, popped);
        if (event && event->is_exit()) close_all_files(*this);
        return event;
    }
    if (ends_thread_) {
        process.threads.erase(process.selected);
        machine.end_thread();
        return std::nullopt;
    }
    if (destination_) {
        destination_->tick = machine.now();
        machine.state() = *destination_;
        machine.core().calls().unwind_to(registers[kRsp]);
        drop_left_callbacks(thread(), registers[kRsp]);
        machine.core().retire(destination_->pc);
        return std::nullopt;
    }

    std::tie(callback_.stack_pointer, callback_.frame_pointer, callback_.popped) =
        std::tuple(registers[kRsp], registers[kRbp], popped);
    drop_left_callbacks(thread(), registers[kRsp] + 1);
    thread().callbacks.push_back(std::move(callback_));
    const Address frame = registers[kRsp] - word_size();
    store_word(frame, registers[kRbp]);
    registers[kRbp] = callee_frame_pointer.value_or(frame);
    if (callee_object) registers[cpu::x86::kRcx] = *callee_object;
    std::vector<abi::Scalar> values;
    for (const u64 argument : callee_arguments_) values.push_back({.bits = argument});
    abi::enter(machine.core(), convention, callee_, values, kCallbackReturn, frame - reserved_);
    machine.core().retire(callee_);
    return std::nullopt;
}

bool is_waiting_here(const Machine& machine, const WindowsThread& thread) {
    return thread.waiting && thread.waiting->pc == machine.state().pc &&
           thread.waiting->stack_pointer == machine.architecture().stack_pointer(machine.state());
}

std::optional<Event> resume_after_callback(Machine& machine, Process& process) {
    auto& registers = cpu::x86::registers(machine.state()).gpr;
    WindowsThread& thread = process.threads.at(process.selected);
    std::vector<Callback>& callbacks = thread.callbacks;
    drop_left_callbacks(thread, registers[kRsp]);
    if (callbacks.empty()) {
        return Event{
            .kind = Event::Kind::Stopped, .number = SIGILL, .message = "a return from a callback that was not made"};
    }
    const Callback callback = std::move(callbacks.back());
    callbacks.pop_back();
    const auto before = registers;
    const Tick tick = machine.now();
    registers[kRsp] = callback.stack_pointer;
    registers[kRbp] = callback.frame_pointer;
    ImportContext call(machine, process);
    std::optional<Event> event = call.conclude(callback.sequel(call, registers[kRax]), callback.popped);
    if (machine.now() == tick && !(event && event->is_exit())) {
        registers = before;
        callbacks.push_back(callback);
    }
    return event;
}

}  // namespace targets::windows

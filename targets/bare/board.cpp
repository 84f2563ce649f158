#include "targets/bare/board.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "cpu/digest.hpp"
#include "targets/bare/advice.hpp"
#include "targets/config/regions.hpp"
#include "targets/files/view.hpp"
#include "targets/linux/port.hpp"

namespace targets::bare {
namespace {

using cpu::Trap;

constexpr u64 kReadsOfStuckLoop = 10'000;
constexpr Tick kLongestLoop = 10'000;

Event finished(std::string_view reason) { return {.kind = Event::Kind::Finished, .message = std::string(reason)}; }

}  // namespace

Board::Board(std::shared_ptr<const Firmware> firmware, std::vector<Device> devices, std::unique_ptr<Environment> kernel)
    : firmware_(std::move(firmware)), state_{std::move(devices)}, kernel_(std::move(kernel)) {
    std::stable_sort(state_.devices.begin(), state_.devices.end(),
                     [](const Device& a, const Device& b) { return a.size < b.size; });
    state_.polling.resize(state_.devices.size());
}

std::unique_ptr<Environment> Board::clone() const {
    auto copy = std::make_unique<Board>(firmware_, std::vector<Device>{}, kernel_->clone());
    copy->state_ = state_;
    return copy;
}

u64 Board::bytes_apart_from(const Environment& older) const {
    constexpr u64 kBytesPerLatchedByte = 64;
    const auto& old = static_cast<const Board&>(older);
    u64 bytes = kernel_->bytes_apart_from(*old.kernel_);
    for (const Device& device : old.state_.devices) {
        const auto* registers = std::get_if<RegisterDevice>(&device.model);
        bytes += sizeof(Device) + (registers ? registers->latched.size() * kBytesPerLatchedByte : 0);
    }
    return bytes;
}

void Board::add_to(cpu::Digest& digest) const {
    kernel_->add_to(digest);
    digest.add(state_.fault ? state_.fault->number : 0);
    for (const Device& device : state_.devices)
        std::visit([&](const auto& model) { model.add_to(digest); }, device.model);
}

bool Board::is_linux_call(const Machine& machine, const cpu::Stop& stop) const {
    return !firmware_->delivers_exceptions && firmware_->chip->is_linux_call(machine, stop) &&
           kernel_->syscall_number(machine, stop);
}

std::optional<int> Board::syscall_number(const Machine& machine, const cpu::Stop& stop) const {
    return is_linux_call(machine, stop) ? kernel_->syscall_number(machine, stop) : std::nullopt;
}

std::optional<Event> Board::handle(Machine& machine, const cpu::Stop& stop) {
    if (stop.kind == cpu::Stop::Kind::DeviceWait) return rest(machine, stop.address);
    if (stop.kind == cpu::Stop::Kind::Intercept) {
        const Address pc = machine.state().pc;
        if (pc == firmware_->return_address) return finished("the entry function returned");
        return pc == firmware_->end ? finished("the code ended") : machine.run_intercepted();
    }
    if (is_linux_call(machine, stop)) return kernel_->handle(machine, stop);
    if (firmware_->chip->finish(machine, stop)) return std::nullopt;
    return stop.is(Trap::Halt) ? finished(firmware_->chip->halt_reason()) : take_trap(machine, stop);
}

// A trap that stops has the signal that Linux would give it.
std::optional<Event> Board::take_trap(Machine& machine, const cpu::Stop& stop) {
    const Chip& chip = *firmware_->chip;
    const linux::Fault fault = linux::port_for(machine.traits().model).fault(machine, stop);
    const bool is_access = stop.is(Trap::Unmapped) || stop.is(Trap::Protected);
    Event event{.kind = Event::Kind::Signal, .number = fault.signal.number};
    if (is_access) {
        event.number = SIGSEGV;
        event.message = chip.explain(machine, stop, describe_access(machine, stop)) + advise_on_access(machine, stop);
    } else {
        if (chip.is_interrupt(stop)) event.number = SIGABRT;
        if (stop.is(Trap::Syscall)) event.number = SIGSYS;
        event.message = chip.explain(machine, stop, fault.signal.message);
    }
    if (firmware_->delivers_exceptions && !stop.is(Trap::Unsupported)) {
        if (chip.enter_vector(machine)) {
            if (is_access && !std::exchange(state_.reported_unmapped, true))
                machine.notify("the firmware is given an exception: " + event.message);
            return std::nullopt;
        }
        event.message = event.message.substr(0, is_access ? std::string::npos : event.message.find(';'));
        event.message += "\nthere is no code at the exception's vector to deliver it to";
    }
    if (fault.after_instruction) machine.core().retire(stop.next_pc);
    state_.fault = std::move(event);
    return std::nullopt;
}

std::optional<Event> Board::deliver(Machine& machine, int signal) {
    std::optional<Event> fault = std::exchange(state_.fault, std::nullopt);
    if (!fault) return kernel_->deliver(machine, signal);
    if (signal == 0) return std::nullopt;
    return Event{
        .kind = Event::Kind::Killed, .number = signal, .message = signal == fault->number ? fault->message : ""};
}

Event Board::rest(Machine& machine, Address address) {
    Uart& uart = std::get<Uart>(state_.devices[locate(machine, machine.memory().canonical(address)).first].model);
    const files::Error error = uart.output_error();
    if (error != files::kOk && error != files::Error::resource_unavailable_try_again) return files::lost_output(error);
    firmware_->chip->let_time_pass(machine, Uart::kRest);
    if (uart.take_starvation()) return finished("the input has ended, and the firmware waits for more");
    return {.kind = Event::Kind::Blocked, .wait = uart.rest()};
}

std::pair<size_t, u64> Board::locate(const Machine& machine, Address address) const {
    for (size_t index = 0;; ++index) {
        const Device& device = state_.devices.at(index);
        const u64 offset = address - machine.memory().canonical(device.base);
        if (offset < device.size) return {index, offset};
    }
}

std::optional<u64> Board::read_device(Machine& machine, Address address, unsigned size) {
    const auto [index, offset] = locate(machine, address);
    auto& model = state_.devices[index].model;
    if (auto* uart = std::get_if<Uart>(&model)) {
        const auto value = uart->read(machine, offset);
        if (value && !uart->can_change(offset)) note_fruitless_read(machine, index, offset, *value);
        return value;
    }
    auto& registers = std::get<RegisterDevice>(model);
    const u64 value = registers.read(offset, size, machine.traits().byte_order);
    if (!registers.can_change()) note_fruitless_read(machine, index, offset, value);
    return value;
}

void Board::note_fruitless_read(Machine& machine, size_t index, u64 offset, u64 value) {
    Polling& polling = state_.polling[index];
    if (machine.now() - std::exchange(polling.latest, machine.now()) > kLongestLoop) polling.count = 0;
    if (++polling.count < kReadsOfStuckLoop || std::exchange(polling.reported, true)) return;
    const Device& device = state_.devices[index];
    machine.notify(advise_on_polling(machine, device.name, device.base + offset, value));
}

bool Board::write_device(Machine& machine, Address address, unsigned size, u64 value) {
    const auto [index, offset] = locate(machine, address);
    auto& model = state_.devices[index].model;
    if (auto* uart = std::get_if<Uart>(&model)) {
        state_.polling[index].count = 0;
        return uart->write(machine, offset, static_cast<u8>(value));
    }
    auto& registers = std::get<RegisterDevice>(model);
    const ByteOrder order = machine.traits().byte_order;
    if (registers.latches && registers.peek(offset, size, order) != value) state_.polling[index].count = 0;
    registers.write(offset, size, value, order);
    return true;
}

u8 Board::peek_device(const Machine& machine, Address address) const {
    const auto [index, offset] = locate(machine, address);
    const auto& model = state_.devices[index].model;
    const ByteOrder order = machine.traits().byte_order;
    if (const auto* uart = std::get_if<Uart>(&model)) return uart->is_low_byte(offset, order) ? uart->peek(offset) : 0;
    return std::get<RegisterDevice>(model).peek(offset, 1, order);
}

files::View Board::view(const Machine& machine) const { return kernel_->view(machine); }

FileContents Board::read_file(const Machine& machine, const std::string& path) const {
    if (path == firmware_->module.path) return {firmware_->file};
    if (path != fmt::format("/proc/{}/maps", pid()) && path != fmt::format("/proc/{0}/task/{0}/maps", pid())) {
        return kernel_->read_file(machine, path);
    }
    const std::string text = list_regions(machine.memory());
    return {std::make_shared<const Bytes>(text.begin(), text.end())};
}

}  // namespace targets::bare

#pragma once

#include <set>

#include "targets/bare/chip.hpp"
#include "targets/bare/device.hpp"

namespace targets::bare {

// What is settled when the firmware is loaded.
struct Firmware {
    const Chip* chip = nullptr;
    Module module;
    std::shared_ptr<const Bytes> file;  // as ELF
    Address return_address = 0;         // unmapped; where the entry returns to
    std::optional<Address> end;         // of hex: code
    bool delivers_exceptions = false;
};

// Memory and devices around a CPU, with no operating system. A Linux kernel stands by for code that calls one.
class Board final : public Environment, private DeviceBus {
public:
    Board(std::shared_ptr<const Firmware> firmware, std::vector<Device> devices, std::unique_ptr<Environment> kernel);

    std::unique_ptr<Environment> clone() const override;
    u64 bytes_apart_from(const Environment& older) const override;
    void add_to(cpu::Digest& digest) const override;
    DeviceBus* devices() override { return this; }
    const MappedFiles* mapped_files() const override { return kernel_->mapped_files(); }

    std::optional<Event> handle(Machine& machine, const cpu::Stop& stop) override;
    std::optional<int> syscall_number(const Machine& machine, const cpu::Stop& stop) const override;
    std::optional<Event> pending_signal() const override {
        return state_.fault ? state_.fault : kernel_->pending_signal();
    }
    std::optional<Event> deliver(Machine& machine, int signal) override;
    std::optional<HostTime> next_timer(bool is_idle) const override { return kernel_->next_timer(is_idle); }
    void fire_timers(Machine& machine, HostTime now) override { kernel_->fire_timers(machine, now); }
    void raise(Machine& machine, int signal, ThreadId thread) override { kernel_->raise(machine, signal, thread); }

    std::optional<u64> read_device(Machine& machine, Address address, unsigned size) override;
    bool write_device(Machine& machine, Address address, unsigned size, u64 value) override;
    u8 peek_device(const Machine& machine, Address address) const override;

    GuestKind kind() const override { return GuestKind::Firmware; }
    int pid() const override { return kernel_->pid(); }
    std::vector<Module> modules(const Machine& /*machine*/) const override { return {firmware_->module}; }
    FileContents read_file(const Machine& machine, const std::string& path) const override;
    FileContents read_link(const Machine& machine, const std::string& path) const override {
        return kernel_->read_link(machine, path);
    }
    files::View view(const Machine& machine) const override;
    std::vector<std::string> closing_notes(bool failed) const override { return kernel_->closing_notes(failed); }

private:
    // Reads of one device that follow each other closely and give nothing new.
    struct Polling {
        u64 count = 0;
        Tick latest = 0;
        bool reported = false;
    };

    struct State {
        std::vector<Device> devices;  // smallest first, since one may lie inside another
        std::vector<Polling> polling;
        std::optional<Event> fault;
        bool reported_unmapped = false;
    };

    bool is_linux_call(const Machine& machine, const cpu::Stop& stop) const;
    std::optional<Event> take_trap(Machine& machine, const cpu::Stop& stop);
    Event rest(Machine& machine, Address address);
    std::pair<size_t, u64> locate(const Machine& machine, Address address) const;  // a device, and an offset in it
    void note_fruitless_read(Machine& machine, size_t index, u64 offset, u64 value);

    std::shared_ptr<const Firmware> firmware_;
    State state_;
    std::unique_ptr<Environment> kernel_;
};

}  // namespace targets::bare

#pragma once

#include <string_view>

#include "cpu/architecture.hpp"
#include "cpu/mips/state.hpp"

// Coprocessor 0 as a 24Kc has it, or in kOldCp0Mode an R3000. Only a model with kPrivileged has the TLB.
namespace cpu::mips {

constexpr u32 cp0_register(u32 number, u32 select = 0) { return number << 3 | select; }

enum Cp0Register : u32 {
    kIndex = cp0_register(0),
    kRandom = cp0_register(1),
    kEntryLo0 = cp0_register(2),
    kEntryLo1 = cp0_register(3),
    kContext = cp0_register(4),
    kUserLocalRegister = cp0_register(4, 2),
    kPageMask = cp0_register(5),
    kWired = cp0_register(6),
    kHwrEnable = cp0_register(7),
    kBadVAddrRegister = cp0_register(8),
    kCount = cp0_register(9),
    kEntryHi = cp0_register(10),
    kCompare = cp0_register(11),
    kStatusRegister = cp0_register(12),
    kIntControl = cp0_register(12, 1),
    kCauseRegister = cp0_register(13),
    kEpc = cp0_register(14),
    kProcessorId = cp0_register(15),
    kEbase = cp0_register(15, 1),
    kConfig = cp0_register(16),
    kConfig1,
    kConfig2,
    kConfig3,
    kXContext = cp0_register(20),
    kErrorEpc = cp0_register(30),
};

constexpr u32 kStatusIe = 1 << 0;
constexpr u32 kStatusExl = 1 << 1;
constexpr u32 kStatusErl = 1 << 2;
constexpr u32 kStatusSupervisor = 1 << 3, kStatusUser = 1 << 4;  // KSU
constexpr u32 kStatusUx = 1 << 5, kStatusSx = 1 << 6, kStatusKx = 1 << 7, kStatusPx = 1 << 23;
constexpr u32 kStatusDspUsable = 1 << 24, kStatusFr = 1 << 26, kStatusCp0Usable = 1 << 28, kStatusFpuUsable = 1 << 29;
// With kPrivileged, those that the mode or the meaning of addresses depends on.
constexpr u32 kStatusShaping = 0xfe | kStatusFr | kStatusCp0Usable;
constexpr u32 kStatusIsolateCache = 1 << 16;  // MIPS I's
constexpr u32 kStatusBev = 1 << 22;
constexpr u32 kMicroMipsOnException = 1 << 16;  // in Config3
constexpr u32 kInterruptLines = 0xff00;         // in Status and in Cause
constexpr u32 kTimerLine = 1 << 15;

// Those that debuggers see beside Status, Cause and BadVAddr.
struct NamedCp0 {
    std::string_view name;
    Cp0Register number;
};
constexpr NamedCp0 kNamedCp0[] = {{"epc", kEpc},         {"errorepc", kErrorEpc}, {"count", kCount},
                                  {"compare", kCompare}, {"prid", kProcessorId},  {"config", kConfig},
                                  {"config1", kConfig1}, {"ebase", kEbase}};

constexpr NamedCp0 kNamedTlbRegisters[] = {{"index", kIndex},       {"random", kRandom},   {"entrylo0", kEntryLo0},
                                           {"entrylo1", kEntryLo1}, {"context", kContext}, {"pagemask", kPageMask},
                                           {"wired", kWired},       {"entryhi", kEntryHi}, {"xcontext", kXContext}};

// A register that is just a field of Cp0, so that a block can use it as a slot.
struct PlainCp0 {
    Cp0Register number;
    u16 offset;
    bool is_wide;  // as a general register
    u64 writable;
    bool needs_tlb = true;
};
const PlainCp0* find_plain_cp0(u32 number);

// Enters kernel mode: as after a reset if `entry` is the reset vector, or else as a boot loader leaves the CPU.
void start_cp0(State& state, const Traits& traits, Address entry);

// A register that is not emulated reads as zero. Count goes up by one with each tick, unless Cause.DC is set.
u64 read_cp0(const State& state, Cp0Register number, Tick now);
void write_cp0(State& state, Cp0Register number, u64 value, Tick now);

u32 mode_for_status(u32 mode, u32 status);  // with kPrivileged

Tick next_interrupt(const State& state);
// Lets Count run on while no instruction does, but not past Compare.
void let_time_pass(State& state, u64 counts);
// For `wait`: lets time pass until an unmasked interrupt is pending. False if none will ever be.
bool wait_for_interrupt(State& state);

}  // namespace cpu::mips

#include "cpu/mips/cp0.hpp"

#include <algorithm>

#include "cpu/architecture.hpp"

namespace cpu::mips {
namespace {

constexpr u32 kTimerLine = 1 << 15;
constexpr u32 kCauseTimer = 1 << 30 | kTimerLine;

// The bits that software can change.
constexpr u32 kStatusWritable = 0x3a40'ff1f;  // CU1, CU0, RP, RE, BEV, IM, KSU, ERL, EXL and IE
constexpr u32 kCauseWritable = 0x0880'0300;   // DC, IV and the two software interrupts
constexpr u32 kEbaseWritable = 0x3fff'f000;
constexpr u32 kVectorSpacing = 0x3e0;
constexpr u32 kCacheability = 7;

constexpr u32 kMoreConfig = 1U << 31;
constexpr u32 kRelease2 = 1 << 10;
constexpr u32 kBigEndian = 1 << 15;
constexpr u32 kUncached = 2;
constexpr u32 kCacheShape = 2 << 6 | 4 << 3 | 3;  // 256 sets of four 32-byte lines
constexpr u32 kHasUserLocal = 1 << 13;
constexpr u32 kHasVectoredInterrupts = 1 << 5;

bool is_timer_pending(const Cp0& cp0, Tick now) { return cp0.timer_tick != 0 && now >= cp0.timer_tick; }

void arm_timer(Cp0& cp0, Tick now) {
    const u32 left = cp0.compare - static_cast<u32>(now + cp0.count_offset);
    cp0.timer_tick = now + (left == 0 ? u64{1} << 32 : left);
}

void write_bits(u32& word, u32 value, u32 writable) { word = (word & ~writable) | (value & writable); }

}  // namespace

void start_cp0(State& state, ByteOrder order, bool from_reset) {
    constexpr u32 kFpuUsable = 1 << 29;
    state.mode |= kKernelMode;
    Cp0& cp0 = registers(state).cp0;
    cp0.status = from_reset ? kStatusBev | kStatusErl : kFpuUsable;
    cp0.ebase = 0x8000'0000;
    // An MMU type of 0 says that there is none.
    cp0.config = kMoreConfig | (order == ByteOrder::Big ? kBigEndian : 0) | kRelease2 | kUncached;
    arm_timer(cp0, state.tick);
}

u32 read_cp0(const State& state, Cp0Register number, Tick now) {
    const Cp0& cp0 = registers(state).cp0;
    switch (number) {
        case kUserLocalRegister: return cp0.user_local;
        case kHwrEnable: return cp0.hwr_enable;
        case kBadVAddrRegister: return cp0.bad_vaddr;
        case kCount: return static_cast<u32>(now + cp0.count_offset);
        case kCompare: return cp0.compare;
        case kStatusRegister: return cp0.status;
        case kIntControl: return 7U << 29 | cp0.int_control;  // the timer is on line 7
        case kCauseRegister: return cp0.cause | (is_timer_pending(cp0, now) ? kCauseTimer : 0);
        case kEpc: return cp0.epc;
        case kProcessorId: return 0x0001'9300;
        case kEbase: return cp0.ebase;
        case kConfig: return cp0.config;
        case kConfig1: return kMoreConfig | kCacheShape << 16 | kCacheShape << 7;
        case kConfig2: return kMoreConfig;
        case kConfig3: return kHasUserLocal | kHasVectoredInterrupts;
        case kErrorEpc: return cp0.error_epc;
        default: return 0;
    }
}

void write_cp0(State& state, Cp0Register number, u32 value, Tick now) {
    Cp0& cp0 = registers(state).cp0;
    switch (number) {
        case kUserLocalRegister: cp0.user_local = value; return;
        case kHwrEnable: return write_bits(cp0.hwr_enable, value, 0x2000'000f);
        case kCount:
            cp0.count_offset = value - static_cast<u32>(now);
            if (!is_timer_pending(cp0, now)) arm_timer(cp0, now);
            return;
        case kCompare: cp0.compare = value; return arm_timer(cp0, now);
        case kStatusRegister: return write_bits(cp0.status, value, kStatusWritable);
        case kIntControl: return write_bits(cp0.int_control, value, kVectorSpacing);
        case kCauseRegister: return write_bits(cp0.cause, value, kCauseWritable);
        case kEpc: cp0.epc = value; return;
        case kEbase: return write_bits(cp0.ebase, value, kEbaseWritable);
        case kConfig: return write_bits(cp0.config, value, kCacheability);
        case kErrorEpc: cp0.error_epc = value; return;
        default: return;
    }
}

Tick next_interrupt(const State& state) {
    const Cp0& cp0 = registers(state).cp0;
    if ((state.mode & kKernelMode) == 0 || (cp0.status & (kStatusIe | kStatusExl | kStatusErl)) != kStatusIe) {
        return Architecture::kNoInterrupt;
    }
    if ((cp0.status & cp0.cause & kInterruptLines) != 0) return 0;
    return (cp0.status & kTimerLine) != 0 ? cp0.timer_tick : Architecture::kNoInterrupt;
}

void let_time_pass(State& state, u64 counts) {
    Cp0& cp0 = registers(state).cp0;
    const Tick next = state.tick + 1;
    if (cp0.timer_tick > next) {
        counts = std::min(counts, cp0.timer_tick - next);
        cp0.timer_tick -= counts;
    }
    cp0.count_offset += static_cast<u32>(counts);
}

bool wait_for_interrupt(State& state) {
    const Cp0& cp0 = registers(state).cp0;
    if ((read_cp0(state, kCauseRegister, state.tick + 1) & cp0.status & kInterruptLines) != 0) return true;
    if ((cp0.status & kTimerLine) == 0) return false;
    let_time_pass(state, Architecture::kNoInterrupt);
    return true;
}

}  // namespace cpu::mips

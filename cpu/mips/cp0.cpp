#include "cpu/mips/cp0.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/mips/rows.hpp"
#include "cpu/mips/tlb.hpp"

namespace cpu::mips {
namespace {

constexpr u32 kCauseStopsCount = 1 << 27;
constexpr u32 kCauseTimer = 1 << 30 | kTimerLine;

// The bits that software can change.
constexpr u32 kStatusWritable = 0x3a40'ff1f;     // CU1, CU0, RP, RE, BEV, IM, KSU, ERL, EXL and IE
constexpr u32 kOldStatusWritable = 0xf243'ff3f;  // CU, RE, BEV, SwC, IsC, IM and the stack of modes
constexpr u32 kStatusWideSpaces = kStatusPx | kStatusKx | kStatusSx | kStatusUx;
constexpr u32 kCauseWritable = 0x0880'0300;  // DC, IV and the two software interrupts
constexpr u32 kStatusReverseEndian = 1 << 25;
constexpr u32 kEbaseWritable = 0x3fff'f000;
constexpr u32 kVectorSpacing = 0x3e0;
constexpr u32 kCacheability = 7;

constexpr u32 kMoreConfig = 1U << 31;
constexpr u32 kRelease2 = 1 << 10, kRelease6 = 2 << 10, kWideAddresses = 2 << 13;
constexpr u32 kBigEndian = 1 << 15;
constexpr u32 kUncached = 2;
constexpr u32 kCacheShape = 2 << 6 | 4 << 3 | 3;  // 256 sets of four 32-byte lines
constexpr u32 kHasUserLocal = 1 << 13;
constexpr u32 kHasVectoredInterrupts = 1 << 5;
constexpr u32 kHasMips16e = 1 << 2;                                                      // in Config1
constexpr u32 kHasDsp = 3 << 10, kHasMicroMips = 2 << 14, kStartsInMicroMips = 1 << 14;  // in Config3

constexpr PlainCp0 kPlain[] = {
    {kIndex, offsetof(Cp0, index), false, Tlb::kEntries - 1},
    {kEntryLo0, offsetof(Cp0, entry_lo), true, Tlb::kEntryLoBits},
    {kEntryLo1, offsetof(Cp0, entry_lo) + sizeof(u64), true, Tlb::kEntryLoBits},
    {kContext, offsetof(Cp0, context), true, ~low_bits(23)},
    {kPageMask, offsetof(Cp0, page_mask), false, Tlb::kPageMaskBits},
    {kWired, offsetof(Cp0, wired), false, Tlb::kEntries - 1},
    {kEntryHi, offsetof(Cp0, entry_hi), true, Tlb::kPairBits | Tlb::kAsidBits},
    {kXContext, offsetof(Cp0, xcontext), true, ~low_bits(Tlb::kSegmentBits - 7)},
    {kUserLocalRegister, offsetof(Cp0, user_local), true, ~u64{0}, false},
    {kHwrEnable, offsetof(Cp0, hwr_enable), false, 0x2000'000f, false},
    {kBadVAddrRegister, offsetof(Cp0, bad_vaddr), true, 0, false},
    {kEpc, offsetof(Cp0, epc), true, ~u64{0}, false},
    {kErrorEpc, offsetof(Cp0, error_epc), true, ~u64{0}, false},
};

u64 read_plain(const Cp0& cp0, const PlainCp0& plain) {
    return decode_integer({reinterpret_cast<const u8*>(&cp0) + plain.offset, plain.is_wide ? 8U : 4U},
                          ByteOrder::Little);
}

// Of an R3000A, an I6400, a 5KEc, an M14K or a 24Kc.
u32 usual_processor_id(Model model) {
    if (has_any(model, kMips1)) return 0x0002;
    if (has_any(model, kR6)) return 0x0001'a900;
    return has_any(model, k64Bit) ? 0x0001'8900 : model.has(kMicroMips) ? 0x0001'9b00 : 0x0001'9300;
}

void describe(Cp0& cp0, const Traits& traits, bool starts_compressed) {
    const Model model = traits.model;
    const auto only_if = [](bool has, u32 bits) { return has ? bits : 0; };
    // An MMU type of 0 says that there is none.
    cp0.config = kMoreConfig | only_if(traits.byte_order == ByteOrder::Big, kBigEndian) | kUncached |
                 (has_any(model, kR6) ? kRelease6 : kRelease2) | only_if(has_any(model, k64Bit), kWideAddresses);
    cp0.config1 = kMoreConfig | kCacheShape << 16 | kCacheShape << 7 | only_if(model.has(kMips16e), kHasMips16e);
    cp0.config3 = kHasUserLocal | kHasVectoredInterrupts | only_if(model.has(kMipsDsp), kHasDsp) |
                  only_if(model.has(kMicroMips),
                          kHasMicroMips | only_if(starts_compressed, kStartsInMicroMips | kMicroMipsOnException));
    cp0.status_writable = kStatusWritable | only_if(model.has(kMipsDsp), kStatusDspUsable) |
                          only_if(has_any(model, k64Bit), kStatusWideSpaces);
    if (!model.has(kPrivileged)) return;
    // With 128 sets a way is no larger than a page, which spares a kernel the handling of aliases.
    constexpr u32 kTlbMmu = 1 << 7, kHasFpu = 1, kHalfTheSets = 3 << 22 | 3 << 13;
    cp0.has_tlb = 1;
    cp0.config |= kTlbMmu;
    cp0.config1 = (cp0.config1 ^ kHalfTheSets) | (Tlb::kEntries - 1) << 25 | kHasFpu;
    cp0.status_writable = (cp0.status_writable | only_if(!has_any(model, kR6), kStatusFr)) & ~kStatusReverseEndian;
    cp0.status |= only_if(has_any(model, kR6), kStatusFr);
}

bool exists(const State& state, Cp0Register number) {
    const PlainCp0* plain = find_plain_cp0(number);
    if (number == kRandom || (plain != nullptr && plain->needs_tlb)) return registers(state).cp0.has_tlb != 0;
    return (state.mode & kOldCp0Mode) == 0 || number == kBadVAddrRegister || number == kStatusRegister ||
           number == kCauseRegister || number == kEpc || number == kProcessorId;
}

bool is_timer_pending(const Cp0& cp0, Tick now) { return cp0.timer_tick != 0 && now >= cp0.timer_tick; }

bool is_counting(const Cp0& cp0) { return (cp0.cause & kCauseStopsCount) == 0; }
u32 count_of(const Cp0& cp0, Tick now) { return cp0.count_offset + (is_counting(cp0) ? static_cast<u32>(now) : 0); }

void arm_timer(Cp0& cp0, Tick now) {
    const u32 left = cp0.compare - count_of(cp0, now);
    cp0.timer_tick = is_counting(cp0) ? now + (left == 0 ? u64{1} << 32 : left) : Architecture::kNoInterrupt;
}

void set_count(Cp0& cp0, u32 count, Tick now) {
    cp0.count_offset += count - count_of(cp0, now);
    if (!is_timer_pending(cp0, now)) arm_timer(cp0, now);
}

void write_bits(u32& word, u64 value, u32 writable) { word = (word & ~writable) | (value & writable); }

void write_cause(Cp0& cp0, u64 value, Tick now) {
    const u32 count = count_of(cp0, now);
    write_bits(cp0.cause, value, kCauseWritable);
    set_count(cp0, count, now);
}

}  // namespace

const PlainCp0* find_plain_cp0(u32 number) {
    const auto* found = std::ranges::find(kPlain, number, &PlainCp0::number);
    return found != std::end(kPlain) ? found : nullptr;
}

u32 mode_for_status(u32 mode, u32 status) {
    const bool is_kernel =
        (status & (kStatusExl | kStatusErl)) != 0 || (status & (kStatusSupervisor | kStatusUser)) == 0;
    return (mode & ~(kKernelMode | State::kUserMode | kUserCp0Mode | kFr1Mode)) |
           ((status & kStatusFr) != 0 ? kFr1Mode : 0) |
           (is_kernel ? kKernelMode : State::kUserMode | ((status & kStatusCp0Usable) != 0 ? kUserCp0Mode : 0));
}

void start_cp0(State& state, const Traits& traits, Address entry) {
    constexpr u32 kResetVector = 0xbfc0'0000;
    const bool from_reset = static_cast<u32>(traits.code_address(entry)) == kResetVector;
    state.mode |= kKernelMode;
    Cp0& cp0 = registers(state).cp0;
    cp0.processor_id = usual_processor_id(traits.model);
    cp0.ebase = 0x8000'0000;
    if (has_any(traits.model, kMips1)) {
        state.mode |= kOldCp0Mode;
        cp0.status = from_reset ? kStatusBev : kStatusFpuUsable;
        cp0.status_writable = kOldStatusWritable;
        return;
    }
    cp0.status = from_reset ? kStatusBev | kStatusErl : kStatusFpuUsable;
    describe(cp0, traits, entry % 2 != 0);
    arm_timer(cp0, state.tick);
}

u64 read_cp0(const State& state, Cp0Register number, Tick now) {
    const Cp0& cp0 = registers(state).cp0;
    if (!exists(state, number)) return 0;
    if (const PlainCp0* plain = find_plain_cp0(number)) return read_plain(cp0, *plain);
    switch (number) {
        case kRandom: return Tlb::random_index(cp0, now);
        case kCount: return count_of(cp0, now);
        case kCompare: return cp0.compare;
        case kStatusRegister: return cp0.status;
        case kIntControl: return 7U << 29 | cp0.int_control;  // the timer is on line 7
        case kCauseRegister: return cp0.cause | (is_timer_pending(cp0, now) ? kCauseTimer : 0);
        case kProcessorId: return cp0.processor_id;
        case kEbase: return cp0.ebase;
        case kConfig: return cp0.config;
        case kConfig1: return cp0.config1;
        case kConfig2: return kMoreConfig;
        case kConfig3: return cp0.config3;
        default: return 0;
    }
}

void write_cp0(State& state, Cp0Register number, u64 value, Tick now) {
    Cp0& cp0 = registers(state).cp0;
    if (!exists(state, number)) return;
    if (const PlainCp0* plain = find_plain_cp0(number)) {
        value = (read_plain(cp0, *plain) & ~plain->writable) | (value & plain->writable);
        std::memcpy(reinterpret_cast<u8*>(&cp0) + plain->offset, &value, plain->is_wide ? 8 : 4);
        return;
    }
    switch (number) {
        case kCount: return set_count(cp0, value, now);
        case kCompare: cp0.compare = value; return arm_timer(cp0, now);
        case kStatusRegister: return write_bits(cp0.status, value, cp0.status_writable);
        case kIntControl: return write_bits(cp0.int_control, value, kVectorSpacing);
        case kCauseRegister: return write_cause(cp0, value, now);
        case kEbase: return write_bits(cp0.ebase, value, kEbaseWritable);
        case kConfig: return write_bits(cp0.config, value, kCacheability);
        case kConfig3: return write_bits(cp0.config3, value, cp0.config3 & kHasMicroMips ? kMicroMipsOnException : 0);
        default: return;
    }
}

Tick next_interrupt(const State& state) {
    const Cp0& cp0 = registers(state).cp0;
    const bool is_old = (state.mode & kOldCp0Mode) != 0;
    if ((state.mode & (kKernelMode | State::kUserMode)) == 0 ||
        (cp0.status & (is_old ? kStatusIe : kStatusIe | kStatusExl | kStatusErl)) != kStatusIe) {
        return Architecture::kNoInterrupt;
    }
    if ((cp0.status & cp0.cause & kInterruptLines) != 0) return 0;
    return !is_old && (cp0.status & kTimerLine) != 0 ? cp0.timer_tick : Architecture::kNoInterrupt;
}

void let_time_pass(State& state, u64 counts) {
    Cp0& cp0 = registers(state).cp0;
    const Tick next = state.tick + 1;
    if (!is_counting(cp0)) return;
    if (cp0.timer_tick > next) {
        counts = std::min(counts, cp0.timer_tick - next);
        cp0.timer_tick -= counts;
    }
    cp0.count_offset += static_cast<u32>(counts);
}

bool wait_for_interrupt(State& state) {
    const Cp0& cp0 = registers(state).cp0;
    if ((read_cp0(state, kCauseRegister, state.tick + 1) & cp0.status & kInterruptLines) != 0) return true;
    if ((cp0.status & kTimerLine) == 0 || !is_counting(cp0)) return false;
    let_time_pass(state, Architecture::kNoInterrupt);
    return true;
}

}  // namespace cpu::mips

#include "cpu/mips/supervisor.hpp"

#include "cpu/mips/exceptions.hpp"

namespace cpu::mips {
namespace {

using Kind = Segment::Kind;

constexpr u32 kWideSpaces = kStatusUx | kStatusSx | kStatusKx;

}  // namespace

Supervisor::Supervisor(const Traits& traits, const Parts& parts) : cpu::Supervisor(parts), traits_(traits) {
    constexpr u32 kResetVector = 0xbfc0'0000;
    state().pc = sign_extend(kResetVector, 32) & low_bits(traits.address_bits);
    state().mode |= State::kIdleTrapMode;
    start_cp0(state(), traits, state().pc);
    settle();
}

Mapping Supervisor::map(Address address, const Segment& segment) const {
    const auto at = [](u64 place, Access access, bool is_global) {
        return Mapping{physical(align_down(place, kPageSize)), access, access, is_global};
    };
    if (segment.kind == Kind::Unmapped) return at(segment.physical, kRead | kWrite | kExecute, true);
    const Tlb::Entry* entry = segment.kind == Kind::Mapped ? tlb_.find(address, asid()) : nullptr;
    if (entry == nullptr || (entry->lo_for(address) & Tlb::kValid) == 0) return {};
    const Access writes = (entry->lo_for(address) & Tlb::kDirty) != 0 ? kWrite : kNoAccess;
    return at(entry->physical_for(address), kRead | kExecute | writes, entry->is_global());
}

Mapping Supervisor::look_up(Address address, Privilege privilege) const {
    return map(address, segment_of(traits_, cp0().status, address, privilege));
}

Mapping Supervisor::peek_mapping(Address address) const {
    return map(address, segment_of(traits_, cp0().status | kWideSpaces, address, Privilege::Kernel));
}

bool Supervisor::prepare(Address address, Access access, Privilege privilege, Stop& fault) {
    const Segment segment = segment_of(traits_, cp0().status, address, privilege);
    const Tlb::Entry* entry = tlb_.find(address, asid());
    const bool is_store = access == kWrite;
    fault.kind = Stop::Kind::Trap;
    fault.trap = Trap::Exception;
    fault.address = address;
    fault.code = is_store ? kTlbS : kTlbL;
    if (segment.kind == Kind::Forbidden) {
        fault.code = is_store ? kAdES : kAdEL;
    } else if (entry == nullptr) {
        fault.code |= segment.is_extended ? kByExtendedRefill : kByRefill;
    } else if ((entry->lo_for(address) & Tlb::kValid) != 0) {
        fault.code = kMod;
    }
    return false;
}

// After any change of Status or of the ASID.
void Supervisor::settle() {
    const u32 status = cp0().status;
    state().mode = mode_for_status(state().mode, status);
    const Privilege privilege = virtual_memory().privilege();
    const u32 shaping = privilege == Privilege::User ? kStatusUser | kWideSpaces : kStatusErl | kWideSpaces;
    const Basis now{asid(), status & shaping};
    const Basis before = std::exchange(bases_[static_cast<size_t>(privilege)], now);
    if (before.status != now.status) virtual_memory().tlb().forget_all();
    if (before.asid != now.asid) virtual_memory().forget_space(privilege);
}

void Supervisor::resync() {
    virtual_memory().tlb().forget_all();
    settle();
}

void Supervisor::write(Cp0Register number, u64 value) {
    write_cp0(state(), number, value, state().tick);
    settle();
}

void Supervisor::forget(const Tlb::Entry& entry) {
    constexpr u64 kFewPages = 64;
    SoftTlb& cache = virtual_memory().tlb();
    if (entry.is_written == 0 || ((entry.lo[0] | entry.lo[1]) & Tlb::kValid) == 0) return;
    const u64 size = 2 * entry.page_size();
    if (size > kFewPages * kPageSize) return cache.forget_all();
    for (u64 offset = 0; offset < size; offset += kPageSize) cache.forget_page(align_down(entry.hi, size) + offset);
}

void Supervisor::use_tlb(TlbOperation operation) {
    constexpr u32 kNotFound = 1U << 31;
    Cp0& cp = cp0();
    if (operation == TlbOperation::Probe) {
        const Tlb::Entry* found = tlb_.find(cp.entry_hi, asid());
        cp.index = found != nullptr ? static_cast<u32>(found - tlb_.entries().data()) : cp.index | kNotFound;
        return;
    }
    const bool is_random = operation == TlbOperation::WriteRandom;
    const u32 index = is_random ? Tlb::random_index(cp, state().tick) : cp.index % Tlb::kEntries;
    Tlb::Entry entry = tlb_.entries()[index];
    if (operation == TlbOperation::Read) {
        cp.entry_hi = entry.hi;
        cp.entry_lo = {entry.lo[0], entry.lo[1]};
        cp.page_mask = entry.mask;
        return settle();
    }
    forget(entry);
    const u64 not_global = ~(cp.entry_lo[0] & cp.entry_lo[1]) & Tlb::kGlobal;
    const auto mask = static_cast<u32>(low_bits(std::bit_width(cp.page_mask)) & Tlb::kPageMaskBits);
    entry = {cp.entry_hi & ~u64{mask},
             {static_cast<u32>(cp.entry_lo[0] & ~not_global), static_cast<u32>(cp.entry_lo[1] & ~not_global)},
             mask,
             1};
    tlb_.write(index, entry);
    // It may hide one that matches too, even if it is not valid itself.
    forget({entry.hi, {Tlb::kValid}, mask, 1});
}

Stop Supervisor::take_exception(const Stop& trap) {
    if (trap.is(Trap::Halt) || trap.is(Trap::Idle)) return trap;
    Cp0& cp = cp0();
    const bool was_user = (state().mode & State::kUserMode) != 0, is_nested = (cp.status & kStatusExl) != 0;
    const State& cpu = state();
    const Address stack_pointer = registers(cpu).gpr[kSp];
    note_exception(state(), traits_, trap);
    if (trap.is(Trap::Exception) && trap.code % kByRefill >= kMod && trap.code % kByRefill <= kTlbS) {
        constexpr unsigned kPairWidth = Tlb::kSegmentBits - 13;
        const u64 pair = trap.address >> 13 & low_bits(kPairWidth);
        cp.entry_hi = (trap.address & Tlb::kPairBits) | asid();
        cp.context = (cp.context & ~low_bits(23)) | (pair & low_bits(19)) << 4;
        if (traits_.address_bits == 64)
            cp.xcontext = (cp.xcontext & ~low_bits(kPairWidth + 6)) | (trap.address >> 62 << kPairWidth | pair) << 4;
    }
    const Address vector = exception_vector(cpu, traits_, &trap);
    if (is_nested && vector == cpu.pc) {
        return {.kind = Stop::Kind::Trap, .trap = Trap::Shutdown, .address = trap.address};
    }
    if (!is_nested) {
        tasks().enter_handler(calls(), {.name = exception_name(cpu),
                                        .pc = cpu.pc,
                                        .stack_pointer = stack_pointer,
                                        .handler = vector,
                                        .space = asid(),
                                        .tick = cpu.tick,
                                        .was_user = was_user});
    }
    enter_handler(state());
    settle();
    state().pc = vector;
    ++state().tick;
    return {};
}

Stop Supervisor::take_interrupt() { return take_exception({.kind = Stop::Kind::Trap, .trap = Trap::Interrupt}); }

Address Supervisor::return_from_exception() {
    Cp0& cp = cp0();
    const bool from_error = (cp.status & kStatusErl) != 0;
    const Address target = from_error ? cp.error_epc : cp.epc, stack_pointer = registers(state()).gpr[kSp];
    cp.status &= ~(from_error ? kStatusErl : kStatusExl);
    settle();
    (state().mode & State::kUserMode) != 0 ? tasks().return_to_user(calls(), target, stack_pointer, asid())
                                           : tasks().return_to_kernel(calls(), stack_pointer);
    return target;
}

Tick Supervisor::next_change() const {
    return cp0().timer_tick > state().tick ? std::min(alarm(), cp0().timer_tick) : alarm();
}

void Supervisor::set_line(unsigned line, bool is_raised) {
    const u32 bit = 0x100U << line;
    cp0().cause = is_raised ? cp0().cause | bit : cp0().cause & ~bit;
}

// `wait` ends at any unmasked line, even while interrupts are off.
Supervisor::Sleep Supervisor::sleep(bool needs_handler) const {
    const Cp0& cp = cp0();
    if (needs_handler && (cp.status & (kStatusIe | kStatusExl | kStatusErl)) != kStatusIe) return {};
    const Tick next = state().tick + 1;
    Sleep sleep{.is_over = (read_cp0(state(), kCauseRegister, next) & cp.status & kInterruptLines) != 0,
                .heeds_board = (cp.status & 0x7c00) != 0};
    if (!sleep.is_over && (cp.status & kTimerLine) != 0 && cp.timer_tick != kNever)
        sleep.own_timer = cp.timer_tick - next;
    return sleep;
}

// The first step ends where Count reaches Compare.
void Supervisor::let_time_pass(u64 nanoseconds) {
    const Tick next = state().tick + 1, due = cp0().timer_tick;
    const u64 first = due > next ? std::min(nanoseconds, due - next) : 0;
    mips::let_time_pass(state(), first);
    if (nanoseconds > first) mips::let_time_pass(state(), nanoseconds - first);
}

Bytes Supervisor::save() const {
    const auto* bytes = reinterpret_cast<const u8*>(&tlb_);
    return {bytes, bytes + sizeof(tlb_)};
}

void Supervisor::load(ByteView saved) {
    std::memcpy(&tlb_, saved.data(), sizeof(tlb_));
    resync();
}

}  // namespace cpu::mips

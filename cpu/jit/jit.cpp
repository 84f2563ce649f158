// The cache of compiled blocks, the links between them, and the way into and out of generated code.
#include <algorithm>
#include <cstdio>

#include "cpu/address_map.hpp"
#include "cpu/append.hpp"
#include "cpu/block_log.hpp"
#include "cpu/jit/compiler.hpp"
#include "cpu/jit/host_faults.hpp"
#include "cpu/jit/host_x87.hpp"
#include "cpu/jit/thunks.hpp"
#include "cpu/memory/backing.hpp"

namespace cpu {
namespace jit {
namespace {

// Regions lie together, apart from the counted blocks that they replace, so that they take few of the host's pages.
constexpr size_t kTierSize = size_t{48} << 20, kHotSize = 2 * kTierSize, kColdSize = size_t{64} << 20;
constexpr size_t kDataSize = size_t{32} << 20;
constexpr u32 kFirstRegionSite = u32{1} << 30;
constexpr size_t kMaxCounted = size_t{1} << 20;
constexpr size_t kFewBlocks = 4096;
constexpr size_t kLargestRegion = size_t{4} << 20;
// Checks for watches stay in for this long after the last watch, since debuggers remove them to step over a hit.
constexpr u64 kTicksBeforeUnwatching = 50'000'000;

std::vector<Pin> choose_pins(const Traits& traits) {
    std::vector<Pin> pins;
    size_t generals = 0, vectors = 0;
    for (const ir::Slot slot : traits.busiest_slots) {
        if (slot.type != ir::Type::V128 && generals < kPinnedGeneral)
            pins.push_back({slot, kGeneralRegisters[generals++]});
        if (slot.type == ir::Type::V128 && vectors < kPinnedVectors)
            pins.push_back({slot, static_cast<Register>(kFirstVector + vectors++)});
    }
    return pins;
}

class Jit final : public Engine {
public:
    explicit Jit(const EngineContext& parts)
        : parts_(parts),
          address_mask_(low_bits(parts.architecture.traits().address_bits)),
          pins_(choose_pins(parts.architecture.traits())),
          stack_pointer_(parts.architecture.slot_of(parts.architecture.traits().sp_register).value()),
          has_host_x87_(parts.architecture.traits().x87 != nullptr),
          memory_(kHotSize + kColdSize + kDataSize, kMaxCounted * sizeof(Profile)),
          counted_code_(memory_, 0, kTierSize),
          region_code_(memory_, kTierSize, kHotSize),
          cold_(memory_, kHotSize, kHotSize + kColdSize),
          data_(memory_, kHotSize + kColdSize, memory_.size()),
          thunks_(emit_thunks(cold_, runtime_, parts, pins_)),
          first_cold_(cold_.here()),
          context_{parts_, pins_, stack_pointer_, thunks_, memory_, watched_, has_host_x87_, recoveries_, lazy_frames_},
          counted_compiler_(context_, counted_code_, cold_, data_, 0),
          region_compiler_(context_, region_code_, cold_, data_, kFirstRegionSite) {
        runtime_.stand_in.continuation = thunks_.stand_in_return;
        runtime_.shared.fold_bits = window::kFoldBits;
        runtime_.shared.linear_end = window::kLinearEnd;
        forget_jump_targets();
    }

    bool can_run() const override { return float_status::suits_host(parts_.state.float_status); }

    Exit run(u64 budget) override {
        State& state = parts_.state;
        const u8* code = find(state.pc, false);
        if (code == nullptr) return Exit::Missing;
        if (has_wild_stack()) return Exit::Leave;

        runtime_.budget = static_cast<i64>(budget);
        runtime_.shared.end_tick = state.tick + budget;
        runtime_.top = parts_.calls.top();
        runtime_.shared.last_usable = parts_.calls.last_usable();
        runtime_.mxcsr = state.float_status & 0xffff;
        if (watched_ != kNoAccess) runtime_.shared.watch_filter = parts_.memory->watches().filter();
        const GuardedRun guard(memory_.start(), kHotSize, thunks_.fault, parts_.memory->open_window());
        abbreviate(*runtime_.top, runtime_.stand_in);
        Exit exit{};
        do {
            exit = thunks_.enter(code);
            if (runtime_.x87_is_on_host != 0) move_x87_to_state(state);
        } while (exit == Exit::Missing && (code = find(state.pc, runtime_.site != 0)) != nullptr);
        write_out(runtime_.top, runtime_.stand_in, address_mask_);
        if (exit != Exit::Missing) recover(exit == Exit::Fault ? site_at(runtime_.site) : site(runtime_.site));
        if (runtime_.budget < 0) {
            runtime_.budget += kWildStackCharge;
            exit = Exit::Leave;
        }
        if (exit == Exit::Budget && is_hot(state.pc)) exit = Exit::Hot;

        const u64 ticks = budget - static_cast<u64>(runtime_.budget);
        state.tick += ticks;
        ticks_since_watch_ += ticks;
        state.float_status |= runtime_.mxcsr & parts_.architecture.traits().host_float_flags;
        parts_.calls.top() = runtime_.top;
        return exit;
    }

    bool add(const ir::CodeRegion& region) override {
        const ir::Block& block = region.entry();
        CodeBuffer& buffer = block.counted ? counted_code_ : region_code_;
        if (std::min({buffer.room(), cold_.room(), data_.room()}) < kLargestRegion || counted_ == kMaxCounted)
            return false;
        if (alive_.size() == kFewBlocks) reserve_for_many();
        Target& target = targets_[block.start];
        if (block.counted && target.profile == kNone) profile_at(target.profile = counted_++) = {};
        Profile* profile = block.counted ? &profile_at(target.profile) : nullptr;
        if (profile != nullptr) {
            profile->describe(block);
            for (const Address next : {profile->side, profile->end}) targets_.prefetch(next);
        }
        new_links_.clear();
        const u8* code = (block.counted ? counted_compiler_ : region_compiler_).compile(region, profile, new_links_);
        if (prints_blocks()) std::fputs(print_host_code({code, buffer.here()}).c_str(), stderr);
        const auto serial = static_cast<u32>(alive_.size());
        alive_.push_back(true);

        target.code = memory_.offset_of(code);
        target.counted = block.counted;
        target.is_suspended = false;
        target.serial = serial;
        relink(target);
        for (const BlockLink& link : new_links_) {
            Target& destination = targets_[link.target];
            append(incoming_, {memory_.offset_of(link.place), memory_.offset_of(link.detour), serial,
                               destination.first_incoming, link.kind});
            destination.first_incoming = static_cast<u32>(incoming_.size() - 1);
            if (destination.can_run()) point(incoming_.back(), memory_.start() + destination.code);
        }
        return true;
    }

    void drop(Address start) override {
        Target* target = targets_.find(start);
        if (target == nullptr || target->code == kNone) return;
        alive_[target->serial] = false;
        target->code = kNone;
        relink(*target);
        forget_jump_target(start);
    }

    void suspend(Address start, bool is_suspended) override {
        Target& target = *targets_.find(start);
        target.is_suspended = is_suspended;
        relink(target);
        if (is_suspended) forget_jump_target(start);
    }

    bool has(Address start) override {
        const Target* target = targets_.find(start);
        return target != nullptr && target->code != kNone;
    }

    Profile* profile(Address start) override {
        const Target* target = targets_.find(start);
        return target != nullptr && target->profile != kNone ? &profile_at(target->profile) : nullptr;
    }

    bool has_host_x87() const override { return has_host_x87_; }

    void clear() override {
        counted_ = 0;
        targets_.clear();
        incoming_.clear();
        alive_.clear();
        counted_compiler_.sites().clear();
        region_compiler_.sites().clear();
        recoveries_.clear();
        lazy_frames_.clear();
        counted_code_.restart_at(memory_.start());
        region_code_.restart_at(memory_.start() + kTierSize);
        cold_.restart_at(first_cold_);
        data_.restart_at(memory_.start() + kHotSize + kColdSize);
        forget_jump_targets();
    }

    // A program that has once unmasked an x87 exception gets the helpers from then on.
    bool adapt(Access watched) override {
        const bool loses_x87 = has_host_x87_ && !x87_suits_host(parts_.state);
        if (loses_x87) has_host_x87_ = false;
        return adapt_to_watches(watched) || loses_x87;
    }

private:
    bool adapt_to_watches(Access wanted) {
        if (wanted == watched_) ticks_since_watch_ = 0;
        if (wanted == watched_ || ((wanted & ~watched_) == 0 && ticks_since_watch_ < kTicksBeforeUnwatching))
            return false;
        watched_ = wanted;
        ticks_since_watch_ = 0;
        return true;
    }

    static constexpr u32 kNone = ~u32{0};

    // A guest address that has a block, or that blocks jump to.
    struct Target {
        u32 code = kNone;  // an offset
        u32 serial = 0;
        u32 first_incoming = kNone;
        u32 profile = kNone;
        bool counted = false;
        bool is_suspended = false;

        bool can_run() const { return code != kNone && !is_suspended; }
    };

    struct Incoming {
        u32 place;
        u32 detour;
        u32 from;  // a block's serial
        u32 next;
        BlockLink::Kind kind;
    };

    // Growing would copy everything into fresh pages. Each of these starts a huge page, which a short run is spared.
    void reserve_for_many() {
        counted_compiler_.sites().reserve(kMaxCounted);
        region_compiler_.sites().reserve(kMaxCounted);
        recoveries_.reserve(kMaxCounted);
        incoming_.reserve(kMaxCounted);
    }

    Profile& profile_at(u32 index) const { return reinterpret_cast<Profile*>(memory_.data())[index]; }

    bool is_hot(Address pc) {
        const Target* target = targets_.find(pc);
        return target != nullptr && target->code != kNone && target->counted && profile_at(target->profile).is_hot();
    }

    Address stack_pointer() const {
        Address value = 0;
        std::memcpy(&value, reinterpret_cast<const u8*>(&parts_.state) + stack_pointer_.offset, sizeof(value));
        return value & address_mask_;
    }

    // In a linear window, generated code takes the stack pointer as checked.
    bool has_wild_stack() const {
        return stack_pointer() >= window::kLinearEnd && parts_.memory->window_layout() == WindowLayout::Linear;
    }

    void push(const LazyFrame& frame) {
        const CallSite& site = *frame.site;
        const Address place = (stack_pointer() + frame.distance) & address_mask_;
        const Address slot = site.knows_slot ? (place + site.slot_offset) & address_mask_ : 0;
        *++runtime_.top = {site.entry, site.return_address, place, slot};
    }

    void point(const Incoming& link, const u8* code) {
        const u8* place = memory_.start() + link.place;
        link.kind == BlockLink::Kind::Jump ? memory_.retarget(place, code) : memory_.write(place, &code, sizeof(code));
    }

    void relink(Target& target) {
        for (u32* index = &target.first_incoming; *index != kNone;) {
            Incoming& link = incoming_[*index];
            if (!alive_[link.from]) {
                *index = link.next;
                continue;
            }
            point(link, memory_.start() + (target.can_run() ? target.code : link.detour));
            index = &link.next;
        }
    }

    JumpTarget& jump_target(Address pc) const { return runtime_.shared.jump_targets[JumpTarget::index(pc)]; }
    // With an address that belongs elsewhere in the table, so that nothing matches.
    static JumpTarget vacant_jump_target(Address pc) { return {pc ^ 4, nullptr}; }

    void forget_jump_target(Address pc) {
        if (jump_target(pc).pc == pc) jump_target(pc) = vacant_jump_target(pc);
    }

    void forget_jump_targets() {
        jump_targets_.emplace(JumpTarget::kCount * sizeof(JumpTarget), kWrite);
        if (jump_targets_->data() == nullptr) throw std::bad_alloc();
        runtime_.shared.jump_targets = reinterpret_cast<JumpTarget*>(jump_targets_->data());
        jump_target(0) = vacant_jump_target(0);
    }

    // The table of computed jumps is large and sparse, so it gets only what one has asked for.
    const u8* find(Address pc, bool is_jump_target) {
        const Target* target = targets_.find(pc);
        if (target == nullptr || !target->can_run()) return nullptr;
        if (is_jump_target) jump_target(pc) = {pc, memory_.start() + target->code};
        return memory_.start() + target->code;
    }

    const ExitSite& site(u32 number) {
        return (number < kFirstRegionSite ? counted_compiler_ : region_compiler_).sites()[number % kFirstRegionSite];
    }

    const ExitSite& site_at(u32 code_offset) {
        const std::vector<ExitSite>& sites = (code_offset < kTierSize ? counted_compiler_ : region_compiler_).sites();
        return *std::prev(std::partition_point(sites.begin(), sites.end(),
                                               [&](const ExitSite& one) { return one.code_offset <= code_offset; }));
    }

    void recover(const ExitSite& site) {
        const auto write = [&](u16 offset, const Vector& value, unsigned size) {
            u8* place = reinterpret_cast<u8*>(&parts_.state) + offset;
            // Constant sizes, which become plain moves. No slot is smaller.
            size == 16  ? std::memcpy(place, &value, 16)
            : size == 8 ? std::memcpy(place, &value, 8)
                        : std::memcpy(place, &value, 4);
        };
        for (const Pin& pin : pins_) {
            if ((site.pins & only(pin.reg)) != 0)
                write(pin.slot.offset, runtime_.registers[pin.reg], size_of(pin.slot.type));
        }
        for (const Recovery& slot : std::span(recoveries_).subspan(site.first_recovery, site.recoveries)) {
            if (slot.size == 0) {
                push(lazy_frames_[slot.addend]);
                continue;
            }
            Vector value = slot.reg != kNoRegister ? runtime_.registers[slot.reg] : Vector{};
            value.low += slot.addend;
            write(slot.offset, value, slot.size);
        }
        parts_.state.pc = site.pc;
        runtime_.budget += site.refund;
        if (site.slot_is_ahead) runtime_.top->return_slot = 0;
    }

    const EngineContext& parts_;
    u64 address_mask_;
    std::vector<Pin> pins_;
    ir::Slot stack_pointer_;
    bool has_host_x87_;
    JitRuntime runtime_;
    CodeMemory memory_;
    CodeBuffer counted_code_;
    CodeBuffer region_code_;
    CodeBuffer cold_;
    CodeBuffer data_;
    Thunks thunks_;
    const u8* first_cold_;
    Access watched_ = kNoAccess;
    u64 ticks_since_watch_ = 0;
    std::vector<Recovery> recoveries_;
    std::vector<LazyFrame> lazy_frames_;
    CompileContext context_;
    Compiler counted_compiler_;
    Compiler region_compiler_;

    AddressMap<Target> targets_;
    u32 counted_ = 0;
    std::vector<Incoming> incoming_;
    std::vector<bool> alive_;
    std::vector<BlockLink> new_links_;
    std::optional<Reservation> jump_targets_;
};

}  // namespace
}  // namespace jit

std::unique_ptr<Engine> make_jit(const EngineContext& parts) { return std::make_unique<jit::Jit>(parts); }

}  // namespace cpu

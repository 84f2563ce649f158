#pragma once

#include "cpu/append.hpp"
#include "cpu/jit/allocator.hpp"
#include "cpu/jit/region_plan.hpp"

namespace cpu::jit {

// A way to another block, which can be pointed at that block or back at its detour.
struct BlockLink {
    enum class Kind : u8 { Jump, Pointer };

    Address target;
    const u8* place;   // the end of the jump, or the start of the pointer
    const u8* detour;  // leaves with the target as pc
    Kind kind;
};

// What all blocks' code refers to.
struct CompileContext {
    const EngineContext& parts;
    std::span<const Pin> pins;
    ir::Slot stack_pointer;
    const Thunks& thunks;
    const CodeMemory& memory;
    const Access& watched;
    const bool& has_host_x87;
    std::vector<Recovery>& recoveries;
    std::vector<LazyFrame>& lazy_frames;
};

// Turns regions into host code. What mostly runs goes to `hot`; rare exits go to `cold`, and call sites and constants
// to `data`.
class Compiler {
public:
    // Its sites are numbered from `first_site`.
    Compiler(const CompileContext& context, CodeBuffer& hot, CodeBuffer& cold, CodeBuffer& data, u32 first_site);

    // Appends the region's links, each pointing at its detour. A counted block has a profile, which lies beside the
    // code.
    const u8* compile(const ir::CodeRegion& region, Profile* profile, std::vector<BlockLink>& links);
    std::vector<ExitSite>& sites() { return sites_; }  // in the order of their code

private:
    using Inst = ir::Inst;

    enum class X87Place : u8 { Unknown, Host, State };

    // A way out of a block, and how things stand there.
    struct Edge {
        Address target = 0;
        std::optional<size_t> block;  // if it stays in the region
        u32 credit = 0;
        X87Place x87 = X87Place::Unknown;
        bool stack_is_in_range = true;
        Layout layout;
        std::vector<LazyFrame> frames;  // which it pushes first of all
    };

    struct OpenCall {
        ir::Index stack_pointer;
        u32 frame;  // in CompileContext::lazy_frames
    };

    // compiler.cpp
    void emit_entry();
    void emit_block(size_t index);
    void emit(const Inst& inst);
    void count(asmjit::InstId id, const u16& counter);
    void emit_code_check(const ir::Block& block);
    u32 add_site();
    u32 add_site(Address pc, u32 refund, auto for_each_dirty);
    const u8* leaving_stub(u32 site, const u8* thunk);
    void leave_if(x64::CondCode condition) { hot_.jump_if(condition, leaving_stub(add_site(), context_.thunks.leave)); }
    void emit_leave_if(const Inst& inst);
    void emit_slot_access(const Inst& inst);
    void emit_tick(const x64::Gp& result);
    void emit_counter(const Inst& inst);
    void emit_helper(const Inst& inst);
    void call_preserving(CodeBuffer& code, uintptr_t function);
    void emit_helper_unless(const Inst& inst);
    void collect_float_flags();
    void load_float_status();

    // emit_edges.cpp
    void describe_edge(const Inst& exit, Address target);  // in edge_
    Destination destination_of(const Edge& edge) const;
    void for_each_unchecked(const Edge& edge, auto visit) const;
    bool needs_checks(const Edge& edge) const;
    u32 add_site(const Edge& edge);
    const u8* take_ticks(Edge& edge, u32 charge);
    void jump_to_block(std::optional<x64::CondCode> condition, size_t block);
    void emit_edge_within(Edge& edge, bool may_fall_through);
    void prepare_to_leave_region(CodeBuffer& code, Edge& edge);
    void emit_edge(Edge& edge, bool may_fall_through);
    void link(CodeBuffer& code, std::optional<x64::CondCode> condition, Address target);
    bool shares_transition(const Inst& exit) const;
    void emit_side_exit(const Inst& inst);
    void emit_jump(const Inst& inst);
    void count_repeats();
    void inherit(Edge& edge, size_t block);

    // emit_devices.cpp
    void emit_device_read(const Inst& inst);

    // emit_x87.cpp
    void move_x87(X87Place place);
    void emit_x87(const Inst& inst);

    // emit_calls.cpp
    x64::Gp in_one_register(ir::Index value, Register holder);
    void push_frame(CodeBuffer& code, const LazyFrame& frame, ir::Type word);
    void push_lazy_frames(CodeBuffer& code, Edge& edge);
    void move_lazy_frames(ir::Index stack_pointer);
    void emit_call(const Inst& inst);
    void emit_return(const Inst& inst);
    void emit_return_slot(const Inst& inst);

    // emit_memory.cpp
    struct Addressing {
        Register base = kNoRegister;
        Register index = kNoRegister;
        u8 scale = 0;
        i32 displacement = 0;

        x64::Mem sum(ir::Type type) const;
    };
    Addressing address_registers(const Inst& inst);
    x64::Mem constant_address(Address address);
    x64::Mem narrow_address(Addressing registers);
    x64::Mem folded_address(const Inst& inst, Addressing registers);
    x64::Mem linear_address(const Inst& inst, Addressing registers, u32 site);
    x64::Mem scattered_address(const Inst& inst, Addressing registers, u32 site);
    void check_range(const x64::Gp& address, u32 site);
    bool needs_check(ir::Index origin);
    bool is_in_range(ir::Index value) const;
    void check_owner();
    x64::Mem guest_memory(const Inst& inst, Addressing registers, unsigned size, Access access);
    void emit_guest_load(const Inst& inst);
    void emit_fused_load(const Inst& inst);
    void emit_guest_store(const Inst& inst);
    void emit_prefetch(const Inst& inst, Addressing registers);
    void emit_probe(const Inst& inst);

    // emit_tlb.cpp
    struct TlbHit {
        ir::Index base, index;
        u8 scale;
        u64 offset;
        unsigned size;
        bool writes;
    };
    static bool keeps_tlb_hit(ir::Op op);
    bool leads_to_store(const Inst& load) const;
    void emit_address(CodeBuffer& code, const Inst& inst, Addressing registers);  // in rdx
    x64::Mem translated_address(const Inst& inst, Addressing registers, unsigned size, Access access, u32 site);
    void emit_page_check(const Inst& inst);

    // emit_integer.cpp
    x64::CondCode emit_test(const Test& test);
    void note_result_flags();
    void emit_integer(const Inst& inst);
    bool emit_three_address(const Inst& inst);
    void emit_arithmetic(const Inst& inst, asmjit::InstId id);
    void emit_shift(const Inst& inst, asmjit::InstId by_constant, asmjit::InstId by_register);
    void emit_rotate(const Inst& inst);
    void emit_wide(const Inst& inst, asmjit::InstId id);
    void emit_count(const Inst& inst, asmjit::InstId id);
    void emit_extension(const Inst& inst);
    void emit_select(const Inst& inst);

    // emit_vector.cpp, emit_crypto.cpp and emit_float.cpp
    void emit_vector(const Inst& inst);
    void emit_lane_move(const Inst& inst);
    void emit_vector_shift(const Inst& inst, asmjit::InstId id);
    void emit_shuffle(const Inst& inst);
    void emit_crypto(const Inst& inst);
    void emit_float(const Inst& inst);
    void emit_multiply_add(const Inst& inst);
    void take_unless_nan(const x64::Xmm& result, ir::Lane lane);
    void emit_float_to_general(const Inst& inst);
    void emit_order_from_flags(const x64::Gp& result);

    x64::Xmm vector_operand(ir::Index value) { return xmm(allocator_.in_register(value)); }
    x64::Gp general_operand(ir::Index value) { return general(allocator_.in_register(value), plan_[value].type); }
    x64::Gp general_result() { return general(allocator_.result(), plan_[now_].type); }
    // rax otherwise keeps the last folded or constant address, for the accesses near it.
    x64::Gp take_rax(ir::Type type = ir::Type::I64) {
        in_rax_.reset();
        return general(x64::rax.id(), type);
    }

    // A 64-bit address, as a small distance from a value, or as a constant if the value is 0.
    struct Pointer {
        ir::Index origin;
        u64 offset;
    };
    Pointer pointer_of(ir::Index value) const;

    // What the host's flags hold: a comparison, or with no `b` and no mask just whether `a` is zero or negative.
    struct HostFlags {
        ir::Index a, b;
        ir::Type type;
        bool is_mask;
        bool is_comparison;
    };

    CompileContext context_;
    CodeBuffer& hot_;
    CodeBuffer& cold_;
    CodeBuffer& data_;
    u32 first_site_;
    std::vector<ExitSite> sites_;
    RegionPlan regions_;
    BlockPlan plan_;
    Allocator allocator_;

    // Of the region.
    const ir::CodeRegion* region_ = nullptr;
    std::vector<BlockLink>* links_ = nullptr;
    Profile* profile_ = nullptr;
    bool checks_ranges_ = false;  // the window is linear
    size_t next_block_ = 0;
    std::vector<const u8*> labels_;
    std::vector<Edge> inherited_;                              // by block, for those that are not joins
    std::vector<std::pair<const u8*, size_t>> forward_jumps_;  // where each ends, and its block
    std::vector<std::pair<const u8*, Edge>> later_edges_;      // whose code follows the blocks'
    Edge edge_;

    // Of the block.
    ir::Index now_ = 0;
    Address pc_ = 0;
    u8 uncounted_ = 0;
    u32 credit_ = 0;
    float weight_ = 0;  // how often this place is reached for each entry to the region
    X87Place x87_ = X87Place::Unknown;
    // What the stack pointer was last put, or 0 if it is in range as it was on entry, or kNever if nothing is known.
    ir::Index stack_pointer_ = 0;
    bool slot_is_ahead_ = false;        // the newest shadow frame's site has a return slot that is yet to be stored
    bool returns_by_site_ = false;      // rax points to the site of the call that the block returns from
    bool is_ready_to_leave_ = false;    // the last side exit has done the Jump's transition too
    std::vector<OpenCall> lazy_calls_;  // outermost first
    std::optional<Pointer> in_rax_;
    std::optional<TlbHit> tlb_hit_;  // in rax and rdx, while `in_rax_` is set
    std::optional<HostFlags> host_flags_;
    std::vector<ir::Index> checked_origins_;
    std::vector<ir::Index> touched_origins_;  // an access near each has succeeded
};

// Holds from here until the next site, so call it after the instruction has its registers.
u32 Compiler::add_site(Address pc, u32 refund, auto for_each_dirty) {
    std::vector<Recovery>& all = context_.recoveries;
    auto first = static_cast<u32>(all.size());
    RegisterSet pins = regions_.undisturbed_pins();
    for_each_dirty([&](const Binding& binding) {
        const Binding* pin = regions_.pins().find(binding.slot.offset);
        if (pin != nullptr && pin->reg == binding.reg && binding.addend == 0) {
            pins |= only(binding.reg);
        } else {
            append(all,
                   {binding.slot.offset, static_cast<u8>(size_of(binding.slot.type)), binding.reg, binding.addend});
        }
    });
    for (const OpenCall& call : lazy_calls_) append(all, {0, 0, kNoRegister, static_cast<i32>(call.frame)});
    const auto count = static_cast<u32>(all.size()) - first;
    if (first >= count && std::equal(all.begin() + first, all.end(), all.begin() + (first - count))) {
        all.resize(first);
        first -= count;
    }
    append(sites_, {pc, context_.memory.offset_of(hot_.here()), pins, first, static_cast<u16>(count),
                    static_cast<u16>(refund), slot_is_ahead_});
    return first_site_ + static_cast<u32>(sites_.size() - 1);
}

}  // namespace cpu::jit

// The frame of a region: its entry, its blocks, and calls of helpers.
#include "cpu/jit/compiler.hpp"

#include "cpu/ir/builder.hpp"
#include "cpu/jit/thunks.hpp"

namespace cpu::jit {
namespace {

using ir::Op;
using Cond = x64::CondCode;

const x64::Mem kMxcsr = in_frame(offsetof(HostFrame, mxcsr), 4);
const x64::Mem kFloatStatus = in_state(offsetof(State, float_status), 4);

}  // namespace

Compiler::Compiler(const CompileContext& context, CodeBuffer& hot, CodeBuffer& cold, CodeBuffer& data, u32 first_site)
    : context_(context),
      hot_(hot),
      cold_(cold),
      data_(data),
      first_site_(first_site),
      regions_(context.pins, context.parts.architecture.traits(), context.stack_pointer),
      plan_(context.parts.architecture.traits(), context.stack_pointer),
      allocator_(plan_, hot, data) {}

const u8* Compiler::compile(const ir::CodeRegion& region, Profile* profile, std::vector<BlockLink>& links) {
    region_ = &region;
    links_ = &links;
    profile_ = profile;
    checks_ranges_ = context_.parts.memory->window_layout() == WindowLayout::Linear;
    regions_.make(region, checks_ranges_);
    labels_.assign(region.blocks.size(), nullptr);
    inherited_.resize(std::max(inherited_.size(), region.blocks.size()));
    forward_jumps_.clear();
    later_edges_.clear();

    constexpr u8 kPadding[16] = {};
    if (profile == nullptr) hot_.embed(kPadding, -reinterpret_cast<uintptr_t>(hot_.here()) % sizeof(kPadding));
    const u8* start = hot_.here();
    emit_entry();
    for (size_t block = 0; block < region.blocks.size(); ++block) emit_block(block);
    for (auto& [jump, edge] : later_edges_) {
        hot_.retarget(jump, hot_.here());
        emit_edge(edge, false);
    }
    for (const auto& [jump, block] : forward_jumps_) hot_.retarget(jump, labels_[block]);
    hot_.commit();
    cold_.commit();
    data_.commit();
    return start;
}

void Compiler::emit_entry() {
    const ir::Block& block = region_->entry();
    edge_.target = pc_ = block.start;
    edge_.block = next_block_ = 0;
    edge_.credit = 0;
    edge_.frames.clear();
    edge_.stack_is_in_range = true;
    edge_.layout = regions_.outside().convention->layout();
    in_rax_.reset();
    const u8* out = take_ticks(edge_, regions_.charge(0));
    hot_.jump_if(Cond::kS, out);
    if (profile_ != nullptr) {
        count(x64::Inst::kIdDec, profile_->left);
        hot_.jump_if(Cond::kZ, out);
    }
    if (!block.expected_code.empty()) emit_code_check(block);
    if (regions_.destination(0).convention != regions_.outside().convention) emit_edge_within(edge_, true);
}

void Compiler::emit_block(size_t index) {
    const ir::Block& block = region_->blocks[index];
    Edge& way_in = inherited_[index];
    labels_[index] = hot_.here();
    next_block_ = index + 1;
    if (!block.is_join) inherit(way_in, index);
    const Layout& entry = block.is_join ? regions_.destination(index).convention->layout() : way_in.layout;
    credit_ = block.is_join ? regions_.charge(index) : way_in.credit;
    x87_ = block.is_join ? X87Place::Unknown : way_in.x87;
    stack_pointer_ = block.is_join || way_in.stack_is_in_range ? 0 : kNever;
    weight_ = regions_.weight(index);
    returns_by_site_ = is_ready_to_leave_ = false;
    in_rax_.reset();
    host_flags_.reset();

    const auto next = block.insts.back().destination();
    plan_.make(block, entry, next ? regions_.destination(*next) : regions_.outside());
    allocator_.begin_block(entry);
    checked_origins_.clear();
    touched_origins_.clear();
    for (size_t i = 0; i < entry.size(); ++i) {
        const bool is_known = checks_ranges_ || (!block.is_join && entry[i].reg != kNoRegister);
        if (entry[i].in_range && is_known) checked_origins_.push_back(plan_.entry_value(i));
    }
    for (now_ = 1; now_ < block.insts.size(); ++now_) {
        if (!plan_[now_].emitted) continue;
        allocator_.begin(now_);
        emit(block.insts[now_]);
        allocator_.end();
    }
}

void Compiler::emit(const Inst& inst) {
    const bool reads_flags =
        inst.op == Op::Compare || inst.op == Op::Select || (inst.op >= Op::TrapIf && inst.op <= Op::ExitIf);
    if (inst.op > Op::Forget && !reads_flags && inst.op != Op::ZeroExtend) host_flags_.reset();
    if (tlb_hit_ && !keeps_tlb_hit(inst.op)) tlb_hit_.reset();
    switch (inst.op) {
        case Op::CheckPage: return emit_page_check(inst);
        case Op::Begin:
            pc_ = inst.imm;
            uncounted_ = inst.detail;
            --credit_;
            return;

        case Op::Get:
        case Op::Put:
        case Op::Forget: return emit_slot_access(inst);
        case Op::Tick: return emit_tick(general_result());
        case Op::Count: return emit_counter(inst);
        case Op::X87:
        case Op::X87Access: return emit_x87(inst);
        case Op::GetFloatStatus:
            collect_float_flags();
            hot_.mov(general_result(), kFloatStatus);
            return;
        case Op::PutFloatStatus: hot_.mov(kFloatStatus, general_operand(inst.a)); return load_float_status();
        case Op::Helper: return inst.flags == ir::kUnlessGuessed ? emit_helper_unless(inst) : emit_helper(inst);
        case Op::Load: return (inst.flags & Inst::kFromDevice) != 0 ? emit_device_read(inst) : emit_guest_load(inst);
        case Op::Store: return emit_guest_store(inst);
        case Op::Probe: return emit_probe(inst);
        case Op::TrapIf:
        case Op::LeaveIf: return emit_leave_if(inst);
        case Op::RestartIf:
        case Op::ExitIf: return emit_side_exit(inst);
        case Op::Jump: return emit_jump(inst);
        case Op::Call: return emit_call(inst);
        case Op::CallIf: hot_.test(general_operand(inst.c), 1); return leave_if(Cond::kNZ);
        case Op::Return: return emit_return(inst);
        case Op::ReturnSlot: return emit_return_slot(inst);
        default:
            if (plan_[now_].fused != 0) return emit_fused_load(inst);
            return ir::is_float(inst.op)    ? emit_float(inst)
                   : ir::is_vector(inst.op) ? emit_vector(inst)
                                            : emit_integer(inst);
    }
}

void Compiler::count(asmjit::InstId id, const u16& counter) {
    hot_.emit(id, x64::word_ptr(x64::rip));
    hot_.refer_to(reinterpret_cast<const u8*>(&counter));
}

void Compiler::emit_code_check(const ir::Block& block) {
    const u8* stale = leaving_stub(add_site(edge_), context_.thunks.stale);
    ByteView expected = block.expected_code;
    for (const ir::CodeRange& range : block.code) {
        for (u32 done = 0; done < range.size;) {
            const u32 size = std::bit_floor(std::min(range.size - done, 4U));
            x64::Mem place = constant_address(range.start + done);
            place.setSize(size);
            hot_.cmp(place, sign_extend(decode_integer(expected.first(size), ByteOrder::Little), size * 8));
            hot_.jump_if(Cond::kNE, stale);
            expected = expected.subspan(size);
            done += size;
        }
    }
}

// Before the present instruction.
u32 Compiler::add_site() {
    return add_site(pc_, credit_ + 1, [&](auto visit) {
        allocator_.for_each_dirty(visit);
        if (uncounted_ != 0) visit(Binding{.slot = {offsetof(State, uncounted), ir::Type::I32}, .addend = uncounted_});
    });
}

const u8* Compiler::leaving_stub(u32 site, const u8* thunk) {
    const u8* start = cold_.here();
    cold_.mov(x64::eax, site);
    cold_.jump(thunk);
    return start;
}

void Compiler::emit_leave_if(const Inst& inst) {
    if (plan_.immediate(inst.a)) return hot_.jump(leaving_stub(add_site(), context_.thunks.leave));
    leave_if(emit_test(plan_.test_for(now_)));
}

void Compiler::emit_slot_access(const Inst& inst) {
    const ir::Helper* x87 = context_.parts.architecture.traits().x87;
    if (x87 != nullptr && !ir::is_scratch(inst.imm) && x87->touches(inst.imm)) move_x87(X87Place::State);
    if (inst.imm == context_.stack_pointer.offset) {
        if (inst.op == Op::Get && stack_pointer_ == 0 && checks_ranges_) checked_origins_.push_back(now_);
        if (inst.op == Op::Put) move_lazy_frames(stack_pointer_ = inst.a);
    }
    inst.op == Op::Get ? allocator_.get(inst) : allocator_.put(inst);
}

void Compiler::emit_tick(const x64::Gp& result) {
    hot_.mov(result, in_frame(offsetof(HostFrame, shared.end_tick)));
    hot_.sub(result, kBudgetRegister);
    hot_.sub(result, credit_ + 1);
}

// It keeps rax, which has the call site between a Return and its Jump.
void Compiler::emit_counter(const Inst& inst) {
    const std::optional<i32> known = plan_.immediate(inst.b);
    const asmjit::Operand amount = known ? asmjit::Operand(asmjit::Imm(*known))
                                         : exact(allocator_.in_register(inst.b), ir::type_of_width(8 * inst.detail));
    const x64::Mem counter = inst.a != 0 ? x64::ptr(x64::rdx, general_operand(inst.a), 0, 0, inst.detail)
                                         : x64::ptr(x64::rdx, 0, inst.detail);
    hot_.mov(x64::rdx, inst.imm);
    hot_.emit(x64::Inst::kIdAdd, counter, amount);
    if (inst.detail == 1) hot_.adc(counter, 0);
}

void Compiler::emit_helper(const Inst& inst) {
    const ir::Helper& helper = inst.helper();
    const ir::Helper* x87 = context_.parts.architecture.traits().x87;
    if (x87 != nullptr && helper.begin < x87->end && helper.end > x87->begin) move_x87(X87Place::State);
    allocator_.prepare_call(helper);
    if (helper.changes(context_.stack_pointer.offset)) stack_pointer_ = kNever;
    if (helper.uses_float_status) collect_float_flags();
    const std::pair<ir::Index, x64::Gp> arguments[] = {{inst.a, x64::rsi}, {inst.b, x64::rdx}, {inst.c, x64::rcx}};
    for (const auto& [value, reg] : arguments) {
        if (value != 0) allocator_.copy_to(static_cast<Register>(reg.id()), value);
    }
    hot_.lea(x64::rdi, in_state(0, 0));
    hot_.mov(take_rax(), reinterpret_cast<uintptr_t>(helper.function));
    hot_.call(x64::rax);
    if (helper.uses_float_status) load_float_status();
    if (plan_[now_].last_use != 0) hot_.mov(general_result(), x64::rax);
}

void Compiler::call_preserving(CodeBuffer& code, uintptr_t function) {
    code.mov(take_rax(), function);
    code.call_to(context_.thunks.call);
}

void Compiler::emit_helper_unless(const Inst& inst) {
    allocator_.show_to(inst.helper());
    const x64::Gp is_right = general_operand(inst.a);
    const x64::Gp result = general_result();
    hot_.test(is_right, is_right);
    allocator_.copy_to(static_cast<Register>(result.id()), inst.b);
    hot_.jump_if(Cond::kZ, cold_.here());
    call_preserving(cold_, reinterpret_cast<uintptr_t>(inst.helper().function));
    cold_.mov(result, x64::rax);
    cold_.jump(hot_.here());
}

// The host's MXCSR gathers the sticky flags while generated code runs.
void Compiler::collect_float_flags() {
    hot_.vstmxcsr(kMxcsr);
    hot_.mov(x64::edx, kMxcsr);
    hot_.and_(x64::edx, context_.parts.architecture.traits().host_float_flags);
    hot_.or_(kFloatStatus, x64::edx);
}

void Compiler::load_float_status() {
    hot_.movzx(x64::edx, in_state(offsetof(State, float_status), 2));
    hot_.or_(x64::edx, float_status::kMasks);
    hot_.mov(kMxcsr, x64::edx);
    hot_.vldmxcsr(kMxcsr);
}

}  // namespace cpu::jit

#include "stub/explain/frames/switches.hpp"

#include <algorithm>

#include "cpu/supervisor.hpp"
#include "stub/explain/frames/chain.hpp"
#include "stub/explain/frames/handler_chain.hpp"

namespace stub::explain {
namespace {

// An analysis may be wrong by so much, as by the arguments that a callee pops.
constexpr u64 kSlack = 512;
constexpr u64 kStackAlignment = 16;
constexpr size_t kMostCallsSearched = 4096;

// Code learns where it is, or where its data is, by calling a `pop`. Such a call never returns.
bool only_asks_for_address(Inspector& inspector, const cpu::CallFrame& call) {
    if (inspector.link || inspector.machine.state().pc == call.entry || inspector.code_bits() == 16) return false;
    const Effects first = inspector.decoder.at(call.entry);
    return first.flow == Effects::Flow::Jump && first.moves_stack && first.loads.size() == 1 && first.stores.empty() &&
           inspector.word_at(call.return_slot) != call.return_address;
}

// Also by way of lone jumps, as glibc 2.41's start-up code reaches `main` on i386.
bool has_entered(Inspector& inspector, const cpu::CallFrame& call, const Function& function) {
    constexpr int kMostJumps = 4;
    Address pc = call.entry;
    for (int jumps = 0; jumps < kMostJumps && pc != function.start; ++jumps) {
        const Effects first = inspector.decoder.at(pc);
        if (first.flow != Effects::Flow::Jump || first.branch || !first.puts.empty() || !first.target.number)
            return false;
        pc = *first.target.number;
    }
    return pc == function.start;
}

FrameAnalysis& analysis_from(Inspector& inspector, const Function& function) {
    return inspector.analyse_frame(function.start, kStackAlignment - inspector.convention.first_offset());
}

FrameAnalysis::Point point_in(FrameAnalysis& analysis, const Frame& frame) {
    return frame.is_calling ? analysis.during_call(frame.pc) : analysis.at(frame.pc);
}

}  // namespace

bool follows_call(Inspector& inspector, Address address) {
    constexpr u64 kLongestCall = 8;
    for (u64 size = 2; size <= kLongestCall; size += inspector.link ? 2 : 1) {
        const Effects effects = inspector.decoder.at(address - size);
        const bool is_call = effects.flow == Effects::Flow::Call || calls_next_function(inspector.names, effects);
        if (is_call && effects.next == address) return true;
    }
    return false;
}

std::optional<cpu::BadReturn> last_hijack(Inspector& inspector) {
    const std::optional<cpu::BadReturn>& bad = inspector.machine.core().calls().last_bad_return();
    const bool is_damage = bad && bad->frame.return_slot != 0 && !follows_call(inspector, bad->target) &&
                           !inspector.stack_abi.is_decoy(inspector.code_at(bad->frame.return_address));
    return is_damage ? bad : std::nullopt;
}

CallMatcher::CallMatcher(Inspector& inspector)
    : inspector_(inspector),
      calls_(inspector.machine.core().calls().live_frames(inspector.read(inspector.sp))),
      hijack_(last_hijack(inspector)),
      frame_pointer_(inspector.names.address_in(inspector.read(inspector.fp))) {
    if (inspector.is_on_board()) interrupted_ = inspector.machine.core().supervisor()->tasks().interrupted();
}

size_t CallMatcher::left() const {
    size_t count = calls_.size();
    for (const auto& [by, calls] : interrupted_) count += 1 + calls.live_frames(by.stack_pointer).size();
    return count;
}

// There the record follows each task, so nothing is inferred.
void CallMatcher::match_on_board(Frame& frame) {
    if (!calls_.empty()) {
        frame.call = calls_.back();
        calls_.pop_back();
    } else if (!interrupted_.empty()) {
        const auto& [by, calls] = interrupted_.back();
        interrupted_ = interrupted_.first(interrupted_.size() - 1);
        frame.interruption = by;
        frame.call = {by.handler, by.pc, by.pushed_frame != 0 ? by.pushed_frame : by.stack_pointer};
        calls_ = calls.live_frames(by.stack_pointer);
    }
}

std::optional<cpu::CallFrame> CallMatcher::infer(const Frame& frame, const Function& function) const {
    const FrameAnalysis::Point point = point_in(analysis_from(inspector_, function), frame);
    // A damaged frame pointer must not make a recorded call look foreign.
    const bool uses_fp = has_left_record_ && point.fp && frame_pointer_;
    if (!point.sp && !uses_fp) return std::nullopt;
    cpu::CallFrame call{.entry = function.start,
                        .stack_pointer = uses_fp ? *frame_pointer_ - *point.fp : frame.sp - *point.sp};
    call.return_slot = inspector_.link ? 0 : call.stack_pointer;
    for (const auto& [offset, mark] : *point.marks) {
        if (mark.kind == Mark::Kind::ReturnAddress) call.return_slot = call.stack_pointer + offset;
    }
    if (call.return_slot != 0) call.return_address = inspector_.address_at(call.return_slot).value_or(0);
    if (call.return_slot == 0 && frame.is_innermost && inspector_.link)
        call.return_address = inspector_.read(*inspector_.link);
    return call;
}

bool CallMatcher::match_hijacked(Frame& frame, const Function* function) {
    const cpu::CallFrame* recorded = calls_.empty() ? nullptr : &calls_.back();
    const Address start = function != nullptr ? function->start : frame.pc;
    if (recorded != nullptr && (recorded->entry == start || inspector_.names.is_stub(recorded->entry))) return false;
    if (start == inspector_.subject.first_pc() || is_past_hijack_) return false;
    std::optional<cpu::CallFrame> call = frame.is_innermost ? gadget_frame(inspector_) : std::nullopt;
    if (!call && function != nullptr) call = infer(frame, *function);
    // Code on the stack, or none at all, which no recorded call has led to.
    if (!call && function == nullptr && !inspector_.names.module_at(frame.pc) &&
        (recorded == nullptr || inspector_.names.module_at(recorded->entry))) {
        call = inspector_.link ? cpu::CallFrame{start, inspector_.read(*inspector_.link), frame.sp}
                               : cpu::CallFrame{start, inspector_.word_at(frame.sp).value_or(0), frame.sp, frame.sp};
    }
    if (!call || (recorded != nullptr && recorded->stack_pointer == call->stack_pointer &&
                  recorded->return_address == call->return_address))
        return false;  // after a tail call, or in a function with no name
    call->entry = start;
    frame.call = call;
    frame.source = Frame::Source::Hijack;
    return true;
}

// The function has gone from the record, but there is no code where it returned to. So it is shown as it was.
bool CallMatcher::match_failed_return(Frame& frame) {
    if (!hijack_ || !frame.is_innermost || frame.pc != hijack_->target ||
        inspector_.machine.memory().accessible(frame.pc, 1, cpu::kExecute) != 0)
        return false;
    frame.call = hijack_->frame;
    frame.pc = hijack_->pc;
    frame.is_as_it_was = true;
    hijack_.reset();
    return true;
}

void CallMatcher::resume_after_hijack(Frame& next) {
    is_past_hijack_ = true;
    const Address left = hijack_->frame.return_address;
    const auto& function = inspector_.names.function_at(left - 1);
    next.is_calling = calls_.empty() || (function && function->start == calls_.back().entry);
    next.pc = next.is_calling ? left : calls_.back().entry;
}

bool CallMatcher::may_be_foreign(const Frame& frame, const Function& function) const {
    if (hijack_) return false;
    return calls_.empty() || calls_.back().entry != function.start || calls_.back().stack_pointer - frame.sp > kSlack;
}

bool CallMatcher::is_foreign(const Frame& frame, const Function& function,
                             const std::optional<cpu::CallFrame>& inferred) const {
    FrameAnalysis& analysis = analysis_from(inspector_, function);
    if (!inferred || !analysis.is_sure_of_sp) return false;
    const bool is_code = inspector_.machine.memory().accessible(inferred->return_address, 1, cpu::kExecute) != 0;
    const bool is_called = is_code && follows_call(inspector_, inferred->return_address);
    if (calls_.empty()) return is_called && function.start != inspector_.subject.first_pc();

    const cpu::CallFrame& call = calls_.back();
    const bool is_other = !has_entered(inspector_, call, function);
    const bool may_be_part = function.name.starts_with("FUN_");  // of another function
    if (call.stack_pointer - inferred->stack_pointer + kSlack > 2 * kSlack)
        return is_called || ((is_code || !may_be_part) && (is_other || call.stack_pointer < frame.sp));
    // Two stacks may also touch. A tail call keeps the stack pointer exactly.
    const bool is_exact = !point_in(analysis, frame).is_guessed && !(may_be_part && is_called) &&
                          !(inspector_.callees_may_pop() && !inspector_.machine.inspection().is_linux());
    return is_exact && is_other && is_code && call.stack_pointer != inferred->stack_pointer;
}

void CallMatcher::rejoin(Frame& frame) {
    const auto last = calls_.rbegin() + static_cast<std::ptrdiff_t>(std::min(calls_.size(), kMostCallsSearched));
    const auto same = std::find_if(calls_.rbegin(), last, [&](const cpu::CallFrame& call) {
        return call.stack_pointer == frame.call->stack_pointer && call.return_address == frame.call->return_address;
    });
    if (same == last) return;
    frame.call = *same;
    calls_.erase(same.base() - 1, calls_.end());
    has_left_record_ = false;
    frame.source = Frame::Source::Record;
}

void CallMatcher::restore_frame_pointer(const Frame& frame, const Function& function) {
    const FrameAnalysis::Point point = point_in(analysis_from(inspector_, function), frame);
    for (const auto& [offset, mark] : *point.marks) {
        if (mark.kind == Mark::Kind::SavedRegister && mark.which == inspector_.fp)
            frame_pointer_ = inspector_.address_at(frame.call->stack_pointer + offset);
    }
}

void CallMatcher::match(Frame& frame) {
    while (!calls_.empty() && only_asks_for_address(inspector_, calls_.back())) calls_.pop_back();
    if (inspector_.is_on_board()) return match_on_board(frame);
    if (match_failed_return(frame)) return;
    const std::optional<Function>& function = inspector_.names.function_at(frame.place());
    const bool is_served = function && function->name == kCallbackStub;
    if (hijack_ && !is_served && match_hijacked(frame, function && function->is_whole() ? &*function : nullptr)) return;
    const bool can_infer =
        function && function->is_whole() && !is_served && (has_left_record_ || may_be_foreign(frame, *function));
    const auto inferred = can_infer ? infer(frame, *function) : std::nullopt;
    const bool fits_record = function && !calls_.empty() && calls_.back().entry == function->start &&
                             calls_.back().stack_pointer - frame.sp <= kSlack;
    has_left_record_ = !fits_record && (has_left_record_ || (can_infer && is_foreign(frame, *function, inferred)));
    if (!has_left_record_) {
        frame_pointer_.reset();
        if (calls_.empty()) return;
        frame.call = calls_.back();
        calls_.pop_back();
        return;
    }
    frame.source = Frame::Source::SwitchedStack;
    // A MIPS task that `jr ra` started has its own address there.
    const bool is_sound = inferred && inferred->stack_pointer >= frame.sp &&
                          (inferred->return_address != function->start || follows_call(inspector_, function->start)) &&
                          inspector_.names.module_at(inferred->return_address) &&
                          (!frame.is_calling || follows_call(inspector_, frame.pc));
    if (!is_sound) return;
    frame.call = inferred;
    restore_frame_pointer(frame, *function);
    rejoin(frame);
}

}  // namespace stub::explain

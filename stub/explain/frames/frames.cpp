#include "stub/explain/frames/frames.hpp"

#include <fmt/format.h>

#include "stub/explain/frames/handler_chain.hpp"
#include "stub/explain/frames/switches.hpp"
#include "targets/linux/port.hpp"

namespace stub::explain {
namespace {

void identify(Inspector& inspector, Frame& frame) {
    // A coroutine's first function returns to code that did not call it.
    if (frame.source == Frame::Source::SwitchedStack && !follows_call(inspector, frame.pc)) frame.is_calling = false;
    const auto& here = inspector.names.function_at(frame.place());
    const bool is_whole = here && here->is_whole() && (!frame.call || here->name != kCallbackStub);
    if (!frame.call) {
        const Address first = inspector.subject.first_pc();
        const auto& started = inspector.names.function_at(first);
        const bool stayed = !is_whole && !frame.is_inferred() && started && inspector.names.module_at(frame.pc) &&
                            inspector.names.module_at(frame.pc)->start == inspector.names.module_at(first)->start;
        frame.function = stayed ? started->name : here ? here->name : "";
        frame.start = here && !stayed ? here->start : frame.is_inferred() ? frame.pc : first;
        frame.stand_in = inspector.names.place(frame.start);
        return;
    }
    // The name that was called is the better one for an alias, and for a variant that a library chose for this CPU.
    const std::string& called = inspector.names.callee(frame.call->entry);
    const bool is_named = is_whole && (!here->name.starts_with("FUN_") || called.empty() || called.starts_with("FUN_"));
    frame.function = is_named ? here->name : called;
    frame.start = is_whole ? here->start : frame.call->entry;
    if (frame.function.empty()) frame.stand_in = inspector.names.place(frame.call->entry);
}

// Where the return address is in a register at first, the shadow stack knows its first slot, which a tail call leaves.
std::optional<Address> find_return_slot(Inspector& inspector, const Frame& frame) {
    const Address first = frame.call->return_slot;
    if (frame.interruption) return std::nullopt;
    if (!inspector.link) return first != 0 || !inspector.is_on_board() ? first : frame.base;  // far, or in a segment
    if (frame.is_inferred()) return first != 0 ? std::optional(first) : std::nullopt;
    if (first >= frame.sp && first < frame.base && inspector.address_at(first) == frame.call->return_address)
        return first;
    FrameAnalysis& analysis = analysis_of(inspector, frame);
    const FrameAnalysis::Point point = point_of(inspector, frame);
    for (const auto& [offset, mark] : *point.marks) {
        if (mark.kind == Mark::Kind::ReturnAddress) return frame.base + offset;
    }
    const bool is_released = first != 0 && analysis.return_slot == static_cast<i64>(first - frame.base) &&
                             frame.is_innermost && inspector.read(*inspector.link) != frame.call->return_address;
    return is_released ? std::optional(first) : std::nullopt;
}

bool has_narrow_slot(const Inspector& inspector, const cpu::CallFrame& call) {
    if (inspector.is_on_board()) return !inspector.link && call.return_slot == 0;
    const targets::Machine& machine = inspector.machine;
    const unsigned size = machine.architecture().in_mode(machine.state().mode).traits().word_size();
    return size < machine.traits().word_size() &&
           machine.memory().peek_integer(call.return_slot, size) == call.return_address;
}

// The record has no slot for a return address that is an offset in a segment.
bool is_16_bit_call(const Inspector& inspector, const cpu::CallFrame& call) {
    constexpr Address kEndOfRealMode = 0x10'fff0;
    return !inspector.link && inspector.is_on_board() && call.return_slot == 0 && call.return_address < kEndOfRealMode;
}

// On a whole machine, any task may be running, and the first code sets up a stack of its own.
void place_root(Inspector& inspector, Frame& frame) {
    constexpr u64 kLargestFirstFrame = 1024;
    const Address first = inspector.subject.first_stack_pointer();
    if (inspector.is_on_board() && first - frame.sp > kLargestFirstFrame) frame.source = Frame::Source::SwitchedStack;
    frame.base = frame.is_inferred() ? frame.sp : first;
}

// A stack that has overflowed leaves it unmapped too, but not far below the frame.
bool has_lost_stack_pointer(const Inspector& inspector, const Frame& frame) {
    constexpr u64 kLargestFrame = u64{256} << 20;
    return frame.is_innermost && !frame.is_inferred() && frame.base - frame.sp > kLargestFrame &&
           inspector.machine.memory().find(frame.sp) == nullptr;
}

Address read_field(const targets::Machine& machine, Address frame, const targets::linux::SignalLayout::Field& field) {
    const u64 value = machine.memory().peek_integer(frame + field.offset, field.size).value_or(0);
    return value & cpu::low_bits(machine.traits().address_bits);
}

}  // namespace

FrameAnalysis& analysis_of(Inspector& inspector, const Frame& frame) {
    return inspector.analyse_frame(frame.start, frame.base);
}

FrameAnalysis::Point point_of(Inspector& inspector, const Frame& frame) {
    FrameAnalysis& analysis = analysis_of(inspector, frame);
    if (frame.is_as_it_was) return analysis.whole();
    return frame.is_calling ? analysis.during_call(frame.pc) : analysis.at(frame.pc);
}

Frames frames_of(Inspector& inspector, size_t limit) {
    const targets::Machine& machine = inspector.machine;
    Frame frame{.pc = machine.state().pc, .sp = inspector.read(inspector.sp), .is_innermost = true};
    frame.is_16_bit = inspector.code_bits() == 16;
    CallMatcher matcher(inspector);
    Frames frames;
    while (frames.list.size() < limit) {
        matcher.match(frame);
        if (!frame.call) break;
        const cpu::CallFrame call = *frame.call;
        frame.base = call.stack_pointer;
        if (!inspector.is_on_board())  // where the layout is that of the guest's own kernel
            frame.signal = targets::linux::port_for(machine.traits().model)
                               .signal_layout(inspector.code_at(call.return_address), machine.traits().byte_order);
        const bool returns_to_16_bits = frame.interruption
                                            ? frame.interruption->word_size == 2 ||
                                                  (frame.interruption->extras & cpu::Interruption::kDataSegments) != 0
                                            : frame.is_16_bit || is_16_bit_call(inspector, call);
        if (!frame.interruption) frame.is_16_bit = returns_to_16_bits;
        identify(inspector, frame);
        frame.is_as_it_was |= !frame.is_plain() && has_lost_stack_pointer(inspector, frame);
        if (frame.is_as_it_was) frame.sp = frame.base + point_of(inspector, frame).sp.value_or(0);
        frame.return_slot = find_return_slot(inspector, frame);
        frame.has_narrow_slot = has_narrow_slot(inspector, call);
        const Frame& inner = frames.list.emplace_back(std::move(frame));

        frame = {.pc = call.return_address,
                 .sp = inner.base + (inner.is_16_bit ? 2 : inspector.convention.first_offset())};
        frame.is_16_bit = returns_to_16_bits;
        frame.is_calling =
            !inner.signal && !inner.interruption && inspector.names.callee(call.entry) != kExceptionDispatcher;
        if (inner.interruption) frame.sp = inspector.names.address_in(inner.interruption->stack_pointer);
        if (inner.source == Frame::Source::Hijack) matcher.resume_after_hijack(frame);
        if (inner.signal) {
            frame.pc = read_field(machine, inner.base, inner.signal->pc());
            frame.sp = read_field(machine, inner.base, inner.signal->stack_pointer());
        }
    }
    // A function that emustub itself called returns to no code.
    const bool has_root =
        frames.list.empty() || inspector.is_on_board() || inspector.names.module_at(frame.pc).has_value();
    if (frames.list.size() == limit) {
        frames.left_out = matcher.left() + (has_root ? 1 : 0);
    } else if (has_root) {
        place_root(inspector, frame);
        identify(inspector, frame);
        frames.list.push_back(std::move(frame));
    }
    return frames;
}

std::string place_of(Inspector& inspector, const Frame& frame) {
    return frame.is_calling ? inspector.names.return_place(frame.pc) : inspector.names.place(frame.pc);
}

std::string return_place_of(Inspector& inspector, const Frame& frame) {
    const Address address = frame.call->return_address;
    const bool is_after_call = !frame.interruption && (!frame.is_inferred() || follows_call(inspector, address));
    return is_after_call ? inspector.names.return_place(address) : inspector.names.place(address);
}

std::string title_of(const cpu::Interruption& by) {
    const bool is_numbered = by.vector && by.name.starts_with("int");
    return is_numbered ? fmt::format("{} {:#x}", by.name, *by.vector) : std::string(by.name);
}

std::string called_name(Inspector& inspector, const Frame& frame) {
    const std::string name =
        frame.call && !frame.is_inferred() && !frame.interruption ? inspector.names.callee(frame.call->entry) : "";
    const bool is_glibcs_jump = name == "__wrap_main" && frame.function == "main";  // in a static i386 program
    return frame.function.find(name) == std::string::npos && !is_glibcs_jump ? name : "";
}

bool is_main(Inspector& inspector, const Frame& frame) {
    return frame.function == "main" || frame.function.ends_with("::main") || called_name(inspector, frame) == "main";
}

std::string call_chain(Inspector& inspector) {
    constexpr size_t kDeepest = 32, kLongest = 12;
    const Frames frames = frames_of(inspector, kDeepest);
    std::vector<std::string> names;
    size_t count = 0;
    for (; count < frames.list.size() && names.size() < kLongest; ++count) {
        const Frame& frame = frames.list[count];
        const std::string called = called_name(inspector, frame);
        // Neither a library's nameless insides nor the rest of a recursion say anything.
        const bool is_inside = count > 0 && count + 1 < frames.list.size() && frame.function.empty() &&
                               called.empty() && inspector.names.module_at(frame.pc);
        const bool repeats =
            count > 1 && frame.start == frames.list[count - 1].start && frame.start == frames.list[count - 2].start;
        const std::string name = is_inside || repeats ? "..."
                                 : called.empty()     ? frame.title()
                                                      : fmt::format("{} (called as {})", frame.title(), called);
        if (name != "..." || names.back() != name) names.push_back(name);
        if (frame.interruption) names.push_back(fmt::format("[{}]", title_of(*frame.interruption)));
        if (is_main(inspector, frame)) return fmt::format("{}", fmt::join(names, " <- "));
    }
    const size_t left_out = frames.left_out + frames.list.size() - count;
    if (left_out != 0) names.push_back(fmt::format("{} more", left_out));
    return fmt::format("{}", fmt::join(names, " <- "));
}

}  // namespace stub::explain

#include "stub/explain/frames/stack_arguments.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "stub/explain/frames/frame_use.hpp"
#include "targets/windows/imports/table.hpp"

namespace stub::explain {
namespace {

using Access = FrameAccess::Kind;

constexpr u64 kLargestSignalFrame = 4096;

// The words from offset `first` up that were pushed for a call, whether or not the callee reads them.
u64 count_pushed(Inspector& inspector, const FrameAnalysis::Point& call, Address return_address, i64 first) {
    const Effects after = inspector.decoder.at(return_address);
    if (after.moves_stack && !after.loads.empty() && after.loads[0].base == inspector.sp)
        return 0;  // it only saved them
    i64 count = 0;
    for (auto mark = call.marks->find(first); mark != call.marks->end(); ++mark, ++count) {
        if (mark->second.kind != Mark::Kind::Pushed || mark->first != first + count * inspector.word_size) break;
    }
    return count;
}

ConventionFit fit_of(Inspector& inspector, const Behaviour& behaviour) {
    const std::vector<ConventionFit> fits = fits_for(inspector, behaviour);
    // To write the caller's words, as an overflow does, is no sign of another convention.
    const bool is_plain = behaviour.registers.empty() && behaviour.words.empty() && behaviour.popped.value_or(0) == 0;
    const bool is_doubtful = fits.empty() || (is_plain && fits[0].convention != &inspector.convention);
    ConventionFit fit = is_doubtful ? ConventionFit{&inspector.convention} : fits[0];
    const u64 end = behaviour.words.empty() ? 0 : behaviour.words.rbegin()->first + inspector.word_size;
    if (end > fit.first_stack_offset())
        fit.stack_words = std::max(fit.stack_words, (end - fit.first_stack_offset()) / inspector.word_size);
    return fit;
}

// Handwritten code often sets none aside. Then those words are its own, unless the callee uses them all the same.
bool lacks_home_space(Inspector& inspector, const Frame& frame, const Frame& caller, const ConventionFit& fit) {
    const auto is_used = [&](const Frame& by) {
        const std::set<i64>& words = analysis_of(inspector, by).used_words;
        const auto start = static_cast<i64>(frame.base - by.base);
        const auto first = words.lower_bound(start + fit.convention->first_offset());
        return first != words.end() && *first < start + static_cast<i64>(fit.first_stack_offset());
    };
    if (fit.convention->home_size == 0 || fit.stack_words != 0 || frame.is_inferred() || is_used(frame)) return false;
    return caller.base - frame.base < fit.first_stack_offset() || is_used(caller);
}

// Finds the arguments of one call in the frame of the function that makes it.
class OutgoingCall {
public:
    using Site = std::map<Address, std::optional<Address>>::const_iterator;

    OutgoingCall(Inspector& inspector, const Frame& frame, Site site)
        : inspector_(inspector),
          frame_(frame),
          analysis_(analysis_of(inspector, frame)),
          return_address_(site->first),
          since_(site == analysis_.callees.begin() ? 0 : std::prev(site)->first),
          callee_(site->second),
          call_(analysis_.during_call(return_address_)) {}

    void label(std::map<i64, std::string>& labels) const {
        if (!call_.sp) return;
        const ConventionFit fit = callees_fit();
        const targets::abi::Convention& rules = *fit.convention;
        const i64 first = *call_.sp + rules.home_size;
        // Where registers carry the first arguments, the stack has some only if all of those are taken.
        const bool may_overflow =
            fit.stack_words != 0 || rules.integer_registers.empty() ||
            analysis_.written_registers.contains(inspector_.register_named(rules.integer_registers.back()));
        if (!may_overflow) return;
        const u64 count = std::max(fit.stack_words, count_pushed(inspector_, call_, return_address_, first));
        const std::string name = callee_ ? inspector_.names.callee(*callee_) : "";
        const auto marks = point_of(inspector_, frame_).marks;
        for (u64 i = 0, most = most_words(name, rules); i < most; ++i) {
            const i64 offset = first + static_cast<i64>(i * inspector_.word_size);
            const bool is_stored = is_stored_for_call(offset, i < count);
            if (i >= count && !is_stored) break;
            const auto now = marks->find(offset), then = call_.marks->find(offset);
            const bool is_pushed = now != marks->end() && then != call_.marks->end() &&
                                   now->second.kind >= Mark::Kind::Pushed && now->second.pc == then->second.pc;
            if (is_stored || is_pushed) {
                labels.try_emplace(offset, fmt::format("argument {} for {}", rules.integer_registers.size() + i + 1,
                                                       name.empty() ? "a call" : name));
            }
        }
    }

private:
    // The table of imports knows how many arguments a function of Windows's takes.
    u64 most_words(const std::string& name, const targets::abi::Convention& rules) const {
        namespace windows = targets::windows;
        const bool is_import = callee_ && (inspector_.names.is_stub(*callee_) ||
                                           (*callee_ >= windows::kEntries && *callee_ < windows::kVariables));
        if (!is_import || inspector_.machine.inspection().is_linux()) return Behaviour::kMaxArgumentWords;
        const auto imports = windows::all_imports();
        const auto import = std::ranges::find(imports, name, &windows::Import::name);
        if (import == imports.end() || import->words == 0) return Behaviour::kMaxArgumentWords;
        return import->words - std::min<u64>(import->words, rules.integer_registers.size());
    }

    ConventionFit callees_fit() const {
        if (!callee_ || inspector_.names.is_stub(*callee_)) return {&inspector_.convention};
        return fit_of(inspector_, inspector_.analyse_frame(*callee_, 0, FrameAnalysis::Depth::Alone).behaviour);
    }

    // Since the call before. Unless the callee is known to take the word, the function itself must have no use for it.
    bool is_stored_for_call(i64 word, bool is_taken) const {
        const auto mark = call_.marks->find(word);
        if (mark != call_.marks->end() && mark->second.kind < Mark::Kind::Argument) return false;
        bool is_stored = false;
        for (const FrameAccess& access : FrameUse(analysis_).touching(word, word + inspector_.word_size)) {
            if (!is_taken && (access.kind == Access::Load || access.kind == Access::Pointer)) return false;
            is_stored |= access.kind == Access::Store && (is_taken || access.base == inspector_.sp) &&
                         access.pc >= since_ && access.pc < return_address_;
        }
        return is_stored;
    }

    Inspector& inspector_;
    const Frame& frame_;
    FrameAnalysis& analysis_;
    Address return_address_;
    Address since_;
    std::optional<Address> callee_;
    FrameAnalysis::Point call_;
};

}  // namespace

IncomingArguments incoming_arguments(Inspector& inspector, std::span<const Frame> frames, size_t index) {
    const Frame& frame = frames[index];
    const Frame* caller = index + 1 < frames.size() && !frames[index + 1].is_plain() ? &frames[index + 1] : nullptr;
    const u64 word = inspector.word_size;
    point_of(inspector, frame);  // extends the analysis to where the function is
    ConventionFit fit = fit_of(inspector, analysis_of(inspector, frame).behaviour);
    const Address first = frame.base + fit.first_stack_offset();
    const auto cover = [&](Address end) {
        if (end > first) fit.stack_words = std::max(fit.stack_words, (end - first + word - 1) / word);
    };
    for (const Variable& variable : inspector.names.variables_at(frame.place())) {
        if (variable.is_parameter && variable.base == Variable::Base::CallersStackPointer && variable.offset >= 0) {
            cover(frame.base + inspector.convention.first_offset() + variable.offset + variable.size);
        }
    }
    // Where registers carry the first arguments, a push before a call more often aligns the stack.
    const bool may_be_pushed = fit.stack_words != 0 || fit.convention->integer_registers.empty();
    if (caller != nullptr && !frame.signal && may_be_pushed && !fit.convention->callee_pops) {
        cover(first + word * count_pushed(inspector, point_of(inspector, *caller), caller->pc,
                                          static_cast<i64>(first - caller->base)));
    }
    Address end = first + word * fit.stack_words;
    if (caller != nullptr && frame.signal) {
        end = caller->sp - frame.base < kLargestSignalFrame ? caller->sp : frame.base + frame.signal->size();
    } else if (caller != nullptr && lacks_home_space(inspector, frame, *caller, fit)) {
        end -= fit.convention->home_size;
    }
    return {fit, end};
}

// A word that serves several calls is named for the next, or else for the latest.
std::map<i64, std::string> outgoing_arguments(Inspector& inspector, const Frame& frame) {
    constexpr int kCallsAround = 4;
    std::map<i64, std::string> labels;
    const auto& callees = analysis_of(inspector, frame).callees;
    const auto next = callees.upper_bound(frame.place());
    if (next != callees.end()) OutgoingCall(inspector, frame, next).label(labels);
    auto site = next;
    for (int i = 0; i < kCallsAround && site != callees.begin(); ++i)
        OutgoingCall(inspector, frame, --site).label(labels);
    site = next;
    for (int i = 0; i < kCallsAround && site != callees.end() && ++site != callees.end(); ++i)
        OutgoingCall(inspector, frame, site).label(labels);
    return labels;
}

}  // namespace stub::explain

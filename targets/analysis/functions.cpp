#include "targets/analysis/functions.hpp"

#include <algorithm>
#include <utility>

namespace targets::analysis {
namespace {

using Kind = Step::Kind;

// Each sweep starts from the calls that the one before found.
constexpr unsigned kMaxSweeps = 4;
constexpr u64 kLargestFunction = 128 << 10;
constexpr u64 kLongestLeafJump = 512;
constexpr u64 kLongestHole = 256;
constexpr unsigned kLookAhead = 256;  // instructions
constexpr u64 kLongestPadding = 64;
constexpr size_t kMostInstructionsInVain = 64;

// What sweeps tell each other.
struct Findings {
    std::map<Address, Frame> starts;  // with the frame there: the cold part of a function starts with one
    std::map<Address, Frame> jumps;   // out of functions: these may be starts, or lead back from a cold part
    std::map<Address, i32> popped;    // by each function that pops its arguments
};

// Follows every path through one function, which ends by `limit` at the latest.
class Walk {
public:
    Walk(Tracer& tracer, const Code& code, const Findings& findings, Address start, Address limit)
        : tracer_(tracer),
          code_(code),
          findings_(findings),
          start_(start),
          limit_(std::min(limit, start + std::min(kLargestFunction, ~start))),
          end_(start),
          filled_(start) {}

    void run(const Frame& frame) {
        paths_.emplace_back(start_, frame);
        while (!paths_.empty() || resume_after_call() || resume_in_switch()) {
            const auto [address, state] = paths_.back();
            paths_.pop_back();
            follow(address, state);
        }
        cut_at_hole();
    }

    bool is_sound() const { return ends_ && !went_astray_; }
    size_t size() const { return visits_.size(); }

    Function result() const {
        Function function{start_, end_};
        for (const auto& [address, visit] : visits_) {
            if (function.frames.empty() || function.frames.back().second != visit.frame)
                function.frames.emplace_back(address, visit.frame);
        }
        return function;
    }

    void report(Findings& findings) const {
        for (const Address callee : callees_) findings.starts.insert_or_assign(callee, at_entry());
        findings.jumps.insert(jumps_.begin(), jumps_.end());
        if (popped_ != 0) findings.popped[start_] = popped_;
    }

private:
    using Path = std::pair<Address, Frame>;
    struct Visit {
        Frame frame;
        unsigned size;
    };

    const Frame& at_entry() const { return tracer_.conventions().at_entry; }
    bool is_empty(const Frame& frame) const {
        return frame.stack_depth == at_entry().stack_depth && frame.stack_is_known;
    }

    void follow(Address address, Frame frame) {
        while (address < limit_ && !visits_.contains(address)) {
            const Frame before = frame;
            const Step step = tracer_.step(code_, address, frame);
            went_astray_ |= step.kind == Kind::Invalid;
            if (step.kind == Kind::Invalid) return;
            visits_.emplace(address, Visit{before, step.size});
            address += step.size;
            end_ = std::max(end_, std::min(address, limit_));
            if (!take(step, address, frame)) return;
        }
    }

    // False if the path ends here.
    bool take(const Step& step, Address next, Frame& frame) {
        ends_ |= step.kind != Kind::Next && step.kind != Kind::Branch;
        if (step.kind == Kind::Return) popped_ = step.popped;
        if (step.kind == Kind::Call) {
            if (step.target) callees_.push_back(*step.target);
            frame.stack_depth -= popped_by(step);
            after_calls_.emplace(next, frame);
        } else if (step.kind == Kind::Jump && !step.target) {
            if (!switch_frame_ || !is_empty(frame)) switch_frame_ = frame;
        } else if (step.target) {
            jump(*step.target, frame, step.kind == Kind::Jump, next);
        }
        return step.kind == Kind::Next || step.kind == Kind::Branch;
    }

    void jump(Address target, const Frame& frame, bool always, Address next) {
        const bool is_far = target > end_ && (target - next > kLongestLeafJump || tracer_.is_prologue(code_, target));
        if (target < start_ || target >= limit_ || (always && is_empty(frame) && is_far)) {
            jumps_.emplace(target, is_empty(frame) ? at_entry() : frame);  // a tail call, or to a cold part
        } else {
            paths_.emplace_back(target, frame);
        }
    }

    Address skip_padding(Address address) const {
        const Address first = address;
        while (address - first < kLongestPadding && address < limit_) {
            const unsigned size = tracer_.padding_at(code_, address);
            if (size == 0) break;
            address += size;
        }
        return address;
    }

    // A call may never return. So what follows one is tried last, when other paths have had their say about it.
    bool resume_after_call() {
        while (!after_calls_.empty()) {
            const auto call = after_calls_.extract(after_calls_.begin());
            const Address next = skip_padding(call.key());
            const bool may_begin_function =
                tracer_.conventions().alignment > 1 ? tracer_.is_prologue(code_, next) : next % 16 == 0;
            if (may_begin_function && !visits_.contains(next) && !goes_on_at(next, call.mapped(), true)) continue;
            paths_.emplace_back(call.key(), call.mapped());
            return true;
        }
        return false;
    }

    // The cases of a switch are reached through a table. They are what no path has reached, and have the frame that
    // the indirect jump has.
    bool resume_in_switch() {
        if (!switch_frame_ || went_astray_) return false;
        while (filled_ < limit_) {
            const auto visit = visits_.upper_bound(filled_);
            const Address covered =
                visit == visits_.begin() ? 0 : std::prev(visit)->first + std::prev(visit)->second.size;
            const Address next = covered > filled_ ? covered : skip_padding(filled_);
            if (std::exchange(filled_, next) != next) continue;
            if ((next >= end_ && is_empty(*switch_frame_)) || !goes_on_at(next, *switch_frame_, next < end_))
                return false;
            paths_.emplace_back(next, *switch_frame_);
            return true;
        }
        return false;
    }

    // Whether code belongs to this function: it then joins a known path with the same frame, or gives the frame back
    // before it returns. `likely` decides where it does neither, and has no prologue.
    bool goes_on_at(Address first, Frame frame, bool likely) {
        Address address = first;
        for (unsigned count = 0; count < kLookAhead; ++count) {
            const auto known = visits_.find(address);
            if (known != visits_.end() && known->second.frame.stack_depth == frame.stack_depth) return true;
            if (known != visits_.end()) break;
            const Step step = tracer_.step(code_, address, frame);
            if (step.kind == Kind::Invalid) return count != 0 && likely && !tracer_.is_prologue(code_, first);
            if (step.kind == Kind::Return) return is_empty(frame);
            if (step.kind == Kind::Call) frame.stack_depth -= popped_by(step);
            const bool leads_back = step.kind != Kind::Call && step.target > start_ && step.target < first;
            if (leads_back) return true;
            if (step.kind == Kind::Stop || (step.kind == Kind::Jump && (!step.target || is_empty(frame)))) break;
            address = step.kind == Kind::Jump ? *step.target : address + step.size;
        }
        return (likely || is_empty(frame)) && !tracer_.is_prologue(code_, first);
    }

    i32 popped_by(const Step& call) const {
        const auto found = call.target ? findings_.popped.find(*call.target) : findings_.popped.end();
        return found == findings_.popped.end() ? 0 : found->second;
    }

    // Other functions may lie between this one and its cold part.
    void cut_at_hole() {
        Address covered = start_;
        for (auto visit = visits_.begin(); visit != visits_.end(); ++visit) {
            const Address hole = visit->first > covered ? skip_padding(covered) : visit->first;
            if (hole < visit->first && (visit->first - hole > kLongestHole || tracer_.is_prologue(code_, hole))) {
                jumps_.emplace(visit->first, visit->second.frame);
                visits_.erase(visit, visits_.end());
                end_ = covered;
                return;
            }
            covered = std::max(covered, visit->first + visit->second.size);
        }
    }

    Tracer& tracer_;
    const Code& code_;
    const Findings& findings_;
    Address start_;
    Address limit_;
    Address end_;
    Address filled_;  // below this, all is visited or padding
    std::map<Address, Visit> visits_;
    std::vector<Path> paths_;
    std::map<Address, Frame> after_calls_;
    std::optional<Frame> switch_frame_;
    std::vector<Address> callees_;
    std::map<Address, Frame> jumps_;
    i32 popped_ = 0;
    bool ends_ = false;
    bool went_astray_ = false;
};

class Sweep {
public:
    Sweep(Tracer& tracer, const Findings& before) : tracer_(tracer), before_(before), after_(before) {}

    void cover(const Code& code) {
        const unsigned alignment = tracer_.conventions().alignment;
        bool follows_function = true;
        for (Address at = cpu::align_up(code.start, alignment); at < code.end();) {
            const auto known = before_.starts.find(at);
            const bool is_known = known != before_.starts.end();
            if (const unsigned padding = is_known || !follows_function ? 0 : tracer_.padding_at(code, at)) {
                at = std::min(at + padding, limit_after(code, at));
                continue;
            }
            const bool is_likely =
                is_known || follows_function || (at >= quiet_until_ && tracer_.is_prologue(code, at));
            follows_function = is_likely && add(code, at, is_known ? &known->second : nullptr);
            at = follows_function ? functions_.back().end : at + alignment;
        }
    }

    // A jump makes a start unless it lands in the middle of a function that has its frame set up there.
    Findings& settle() {
        for (const auto& [target, frame] : std::exchange(after_.jumps, {})) {
            if (!is_within_frame(target)) after_.starts.emplace(target, frame);
        }
        return after_;
    }

    std::vector<Function>& functions() { return functions_; }

private:
    bool is_within_frame(Address address) const {
        const auto next = std::partition_point(functions_.begin(), functions_.end(),
                                               [&](const Function& f) { return f.start < address; });
        if (next == functions_.begin() || address >= next[-1].end) return false;
        const auto& frames = next[-1].frames;
        const auto after =
            std::partition_point(frames.begin(), frames.end(), [&](const auto& row) { return row.first <= address; });
        return after[-1].second != tracer_.conventions().at_entry;
    }

    Address limit_after(const Code& code, Address address) const {
        const auto next = before_.starts.upper_bound(address);
        return next == before_.starts.end() ? code.end() : std::min(next->first, code.end());
    }

    // A guess has to decode to its end. A failed one is paid for by a stretch without guesses, which keeps the cost
    // linear whatever the bytes are.
    bool add(const Code& code, Address start, const Frame* known) {
        Walk walk(tracer_, code, before_, start, limit_after(code, start));
        walk.run(known ? *known : tracer_.conventions().at_entry);
        if (walk.size() == 0 || (!known && !walk.is_sound())) {
            if (walk.size() > kMostInstructionsInVain) quiet_until_ = start + walk.size() / 8;
            return false;
        }
        if (walk.is_sound()) walk.report(after_);
        functions_.push_back(walk.result());
        return true;
    }

    Tracer& tracer_;
    const Findings& before_;
    Findings after_;
    std::vector<Function> functions_;
    Address quiet_until_ = 0;
};

}  // namespace

std::vector<Function> find_functions(Tracer& tracer, const std::vector<Code>& code, const std::set<Address>& known) {
    Findings findings;
    for (const Address start : known) {
        if (start % tracer.conventions().alignment == 0) findings.starts.emplace(start, tracer.conventions().at_entry);
    }
    for (unsigned sweeps = 1;; ++sweeps) {
        Sweep sweep(tracer, findings);
        for (const Code& part : code) sweep.cover(part);
        Findings& next = sweep.settle();
        const bool is_settled = next.starts.size() == findings.starts.size() && next.popped == findings.popped;
        if (is_settled || sweeps == kMaxSweeps) return std::move(sweep.functions());
        findings = std::move(next);
    }
}

}  // namespace targets::analysis

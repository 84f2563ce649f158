#include "stub/explain/trace/call_log.hpp"

#include <algorithm>
#include <list>

#include "stub/explain/trace/tracer.hpp"
#include "stub/report/crash.hpp"

namespace stub::trace {
namespace {

using targets::Event;
using targets::ThreadId;

// By then a function has looked at its arguments, and the rest of it runs at full speed.
constexpr Tick kSteppedTicks = 4000;

// A library may be loaded, and the variant of a function such as strlen chosen, only once the program has started.
void go_to_start_of_program(explain::Inspector& inspector, const OwnCode& own_code,
                            const Timeline::ProgressCallback& on_progress) {
    Timeline& timeline = inspector.guest.timeline();
    if (timeline.earliest() > inspector.subject.since()) return;
    const Timeline::Place present = timeline.here();
    targets::Observer there;
    there.probes.breakpoints.insert(inspector.guest.symbols().find("main").value_or(own_code.program_entry()));
    inspector.subject.seek(0);
    for (const targets::Observer own = inspector.subject.own(there); timeline.now() < timeline.latest();) {
        const Event event = timeline.run(timeline.latest(), own);
        if (event.kind == Event::Kind::Breakpoint) return;
        if (event.is_exit()) break;
        on_progress(0);
    }
    timeline.return_to(present);
}

cpu::AddressSet find_starts(explain::Inspector& inspector, const OwnCode& own_code, const std::string& name,
                            const Timeline::ProgressCallback& on_progress) {
    Symbols& symbols = inspector.guest.symbols();
    const auto known = symbols.matches(name, true);
    if (known.match < targets::analysis::NamePattern::Match::Whole ||
        std::ranges::any_of(known.symbols, &targets::image::Symbol::is_indirect))
        go_to_start_of_program(inspector, own_code, on_progress);
    const std::vector<targets::image::Symbol> matches = symbols.matches(name, true).symbols;
    cpu::AddressSet starts;
    if (matches.empty()) starts.insert(symbols.resolve_code(name));
    for (const targets::image::Symbol& symbol : matches) {
        const Address start =
            symbol.is_indirect ? chosen_variant(inspector.guest, symbol.name) : symbols.pc_at(symbol.address);
        if (symbol.is_indirect) inspector.names.give_name(start, name);
        starts.insert(start);
    }
    return starts;
}

// Follows each call with a tree of its own, since calls may nest, and others may lie between them.
class CallLogger {
public:
    CallLogger(explain::Inspector& inspector, OwnCode& own_code, cpu::AddressSet starts, size_t count)
        : inspector_(inspector),
          machine_(inspector.machine),
          own_code_(own_code),
          starts_(std::move(starts)),
          count_(count),
          image_(inspector.subject.since()) {
        traced_.probes.breakpoints = starts_;
        traced_.probes.condition = [this](Address pc) { return (!log_.next && starts_.contains(pc)) || may_be_back(); };
    }

    CallLog run(const Timeline::ProgressCallback& on_progress) {
        Timeline& timeline = inspector_.guest.timeline();
        const targets::Observer observer{
            .focus = [this](const targets::Machine&) -> const targets::Observer& { return focus(); }};
        const Tick start = timeline.now(), end = timeline.latest();
        for (unsigned round = 0; timeline.now() < end && !machine_.exit() && (!log_.next || !open_.empty());) {
            const Event event = timeline.run(end, observer);
            const bool is_stop = event.kind == Event::Kind::Breakpoint;
            is_stop ? take_tick() : close_if_leaving(event);
            if (!is_stop || ++round % kStopsPerReport == 0)
                on_progress(static_cast<double>(timeline.now() - start) / static_cast<double>(end - start));
        }
        close_threads([](const OpenCall&) { return true; },
                      machine_.exit() ? TracedCall::End::Never : TracedCall::End::Unseen);
        return std::move(log_);
    }

private:
    static constexpr unsigned kStopsPerReport = 256;

    struct OpenCall {
        size_t index = 0;  // in the log
        cpu::CallFrame frame;
        Tick steps_left = kSteppedTicks;
        CallTree tree;
    };
    using OpenCalls = std::list<OpenCall>;  // a thread's, the innermost first

    const targets::Observer& focus() {
        if (machine_.inspection().lineage().back().since != image_) return elsewhere_;
        const auto calls = open_.find(machine_.thread());
        traced_.each_tick = calls != open_.end() && calls->second.front().steps_left != 0;
        return traced_;
    }

    bool may_be_back() const {
        const auto calls = open_.find(machine_.thread());
        return calls != open_.end() && calls->second.front().frame.stack_pointer <= inspector_.read(inspector_.sp);
    }

    // Those of the function that the address lies in.
    const std::vector<Address>& jumps_to(Address target) {
        constexpr u64 kLongestSearch = 64 << 10;
        const auto [known, is_new] = jumps_.try_emplace(target);
        const auto& function = inspector_.names.function_at(target);
        if (!is_new || !function) return known->second;
        for (Address pc = function->start; pc - function->start < std::min(function->size, kLongestSearch);) {
            const explain::Effects effects = inspector_.decoder.at(pc);
            const bool leads_there = effects.target.number == target || effects.branch == target;
            if (effects.flow == explain::Effects::Flow::Jump && leads_there && effects.next != target)
                known->second.push_back(pc);
            pc = std::max(effects.next, pc + 1);
        }
        return known->second;
    }

    // After a longjmp or an exception, the caller may jump to the return address, which is no return.
    void await_return(Address return_address) {
        traced_.probes.breakpoints.insert(return_address);
        for (const Address jump : jumps_to(return_address)) traced_.probes.breakpoints.insert(jump);
    }

    // The same frame again is a loop of the function, or a new call after one that an exception has ended unseen.
    void begin_call(OpenCalls& calls) {
        const cpu::CallFrame frame = *machine_.core().calls().top();
        if (!calls.empty() && calls.front().frame.stack_pointer == frame.stack_pointer &&
            calls.front().frame.return_address == frame.return_address) {
            if (calls.front().steps_left != 0 || !jumps_to(machine_.state().pc).empty()) return;
            close_first(calls, TracedCall::End::Unwound);
        }
        if (frame.stack_pointer != inspector_.read(inspector_.sp) || machine_.core().calls().depth() == 0) return;
        if (log_.calls.size() == count_) {
            log_.next = machine_.now();
            return;
        }
        CallTree& tree =
            calls.emplace_front(OpenCall{log_.calls.size(), frame, kSteppedTicks, CallTree(inspector_, own_code_, 0)})
                .tree;
        tree.forget_values();
        tree.enter(TracedCall::Kind::Call, machine_.state().pc);
        const std::vector<targets::ThreadInfo> threads = machine_.inspection().threads(machine_);
        log_.calls.push_back({{},
                              *std::ranges::find(threads, machine_.thread(), &targets::ThreadInfo::id),
                              title_if_one_of_many(machine_),
                              frame.return_address,
                              inspector_.names.return_place(frame.return_address)});
    }

    void take_tick() {
        const ThreadId thread = machine_.thread();
        OpenCalls& calls = open_[thread];
        for (const Address sp = inspector_.read(inspector_.sp); !calls.empty();) {
            OpenCall& call = calls.front();
            if (call.steps_left == 0 && call.frame.stack_pointer <= sp) call.tree.catch_up(true);
            if (!call.tree.is_empty()) break;
            close_first(calls, {});
        }
        if (!log_.next && starts_.contains(machine_.state().pc) && !machine_.system().pending_signal() &&
            !machine_.system().unfinished_stop(machine_))
            begin_call(calls);
        const Event event = step(calls);
        while (!calls.empty() && calls.front().tree.is_empty()) close_first(calls, {});
        if (calls.empty()) open_.erase(thread);
        close_if_leaving(event);
    }

    Event step(OpenCalls& calls) {
        const Tick tick = machine_.now();
        const ThreadId thread = machine_.thread();
        const auto stepped = std::ranges::find(calls, Tick{0}, &OpenCall::steps_left);
        const bool is_delivery = machine_.system().pending_signal().has_value();
        const size_t depth = machine_.core().calls().depth();
        const auto unfinished = machine_.system().unfinished_stop(machine_);
        explain::Effects effects = inspector_.decoder.next();
        for (auto call = calls.begin(); call != stepped && !unfinished && !is_delivery; ++call)
            call->tree.before_tick(effects);
        Event event;
        while (machine_.now() == tick && !event.is_exit())
            event = inspector_.guest.timeline().run(tick + 1, elsewhere_);
        if (machine_.thread() != thread || event.is_exit() || is_leaving(event)) return event;
        // A hook may have stood in for the instruction, and returned.
        if (machine_.core().intercepts().contains(effects.pc) && effects.target.number != machine_.state().pc)
            effects.flow = explain::Effects::Flow::Return;
        for (auto call = calls.begin(); call != stepped; ++call) {
            if (is_delivery && machine_.core().calls().depth() > depth)
                call->tree.enter(TracedCall::Kind::Signal, effects.pc);
            if (!is_delivery && (!unfinished || unfinished->kind != cpu::Stop::Kind::Limit))
                call->tree.after_tick(effects);
            if (--call->steps_left == 0) await_return(call->frame.return_address);
        }
        return event;
    }

    void close_first(OpenCalls& calls, TracedCall::End end) {
        OpenCall& call = calls.front();
        call.tree.close_all(end);
        log_.calls[call.index].call = call.tree.calls().front();
        calls.pop_front();
    }

    void close_threads(const std::function<bool(const OpenCall&)>& is_meant, TracedCall::End end) {
        for (auto& [thread, calls] : open_) {
            if (!is_meant(calls.front())) continue;
            const bool is_there = machine_.scheduler().has_thread(thread);
            if (is_there) machine_.select_thread(thread);
            while (!calls.empty()) {
                if (is_there && calls.front().steps_left == 0) calls.front().tree.catch_up(true);
                close_first(calls, is_there ? end : TracedCall::End::Never);
            }
        }
        std::erase_if(open_, [](const auto& entry) { return entry.second.empty(); });
    }

    static bool is_leaving(const Event& event) {
        return event.kind == Event::Kind::Executing || event.kind == Event::Kind::ProcessExited ||
               event.kind == Event::Kind::ProcessKilled;
    }

    // While the process's memory is still there to show the arguments.
    void close_if_leaving(const Event& event) {
        if (!is_leaving(event)) return;
        const targets::ProcessId process = machine_.inspection().pid();
        close_threads([&](const OpenCall& call) { return log_.calls[call.index].thread.process == process; },
                      TracedCall::End::Never);
    }

    explain::Inspector& inspector_;
    targets::Machine& machine_;
    OwnCode& own_code_;
    const cpu::AddressSet starts_;
    const size_t count_;
    const Tick image_;
    targets::Observer traced_{.lifetimes = true};
    const targets::Observer elsewhere_{.lifetimes = true};
    std::map<ThreadId, OpenCalls> open_;  // none is empty
    std::map<Address, std::vector<Address>> jumps_;
    CallLog log_;
};

}  // namespace

CallLog log_calls(explain::Inspector& inspector, const std::string& function, Tick from, size_t count,
                  const Timeline::ProgressCallback& on_progress) {
    OwnCode own_code(inspector, false);
    CallLogger logger(inspector, own_code, find_starts(inspector, own_code, function, on_progress), count);
    inspector.guest.timeline().seek(from, on_progress);
    return logger.run(on_progress);
}

}  // namespace stub::trace

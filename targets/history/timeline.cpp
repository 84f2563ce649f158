#include "targets/history/timeline.hpp"

#include <algorithm>
#include <utility>

#include "targets/history/reverse_search.hpp"

namespace targets::history {

Timeline::Timeline(Machine& machine, u64 cap)
    : machine_(machine), inferior_calls_(std::make_unique<InferiorCalls>(machine)) {
    if (cap == 0) return;
    checkpoints_ = std::make_unique<Checkpoints>(machine, reported_, cap);
    machine_.before_intervention = [this] {
        inferior_calls_->before_write();
        std::erase_if(marks_, [&](const auto& mark) { return mark.second > now(); });
    };
}

Timeline::~Timeline() { machine_.before_intervention = nullptr; }

bool Timeline::recording() const { return checkpoints_ != nullptr; }
Tick Timeline::earliest() const { return recording() ? visible(checkpoints_->earliest()) : now(); }
u64 Timeline::bytes() const { return recording() ? checkpoints_->bytes() : 0; }

bool Timeline::is_coarse() const {
    constexpr HostTime kLongReplay = 3'000'000'000;
    return recording() && checkpoints_->time_since_latest() > kLongReplay;
}

Tick Timeline::visible(Tick tick) const {
    const InferiorCalls::Span* span = inferior_calls_->containing(tick);
    return span != nullptr ? span->end : tick;
}

void Timeline::before_move() {
    inferior_calls_->before_move();
    last_event_ = Event::Kind::Paused;
}

Event Timeline::run(Tick limit, const Observer& observer) {
    const Tick start = now();
    Event event = machine_.journal().playback() ? play(limit, observer) : run_on(limit, observer);
    if (after_run) after_run(event, now() > start && event.kind == Event::Kind::Paused);
    return event;
}

Event Timeline::run_on(Tick limit, const Observer& observer) {
    if (!rehearse()) return {};
    if (!recording()) return run_slice(machine_, limit, observer, reported_);
    before_move();
    Event event = run_recorded(limit, observer);
    last_event_ = event.kind;
    return event;
}

Event Timeline::run_recorded(Tick limit, const Observer& observer) {
    const InferiorCalls::Span* ahead = inferior_calls_->first_after(now());
    if (ahead == nullptr || ahead->end > latest()) return checkpoints_->run(limit, observer);
    const InferiorCalls::Span span = *ahead;
    Event event = checkpoints_->run(std::min(limit, std::max(span.start, now())), observer);
    if (now() >= span.start && span.end <= latest()) go_to(span.end, {});
    return event;
}

bool Timeline::seek(Tick tick, const ProgressCallback& on_progress) {
    bool has_arrived = false;
    try {
        has_arrived = go_to(tick, on_progress);
    } catch (const Divergence& cause) {
        cut_off(cause);
    }
    verify();
    return has_arrived;
}

bool Timeline::go_to(Tick tick, const ProgressCallback& on_progress) {
    if (!recording()) return true;
    before_move();
    tick = visible(std::clamp(tick, earliest(), latest()));
    const Tick from = tick < now() ? checkpoints_->latest_at(tick) : now();
    while (!checkpoints_->approach(tick)) {
        if (on_progress && !on_progress(static_cast<double>(now() - from) / static_cast<double>(tick - from))) {
            go_to(now(), {});  // out of an inferior call
            return false;
        }
    }
    return true;
}

void Timeline::return_to(const Place& place) {
    Place moment = place;
    moment.thread = machine_.thread();
    if (recording() && here() != moment) return_to_moment(place);
    if (machine_.scheduler().has_thread(place.thread)) machine_.select_thread(place.thread);
}

void Timeline::return_to_moment(const Place& place) {
    seek(place.tick);
    // The tick may hold several attempts at its instruction, and the deliveries of their signals. This stops at each.
    Observer observer;
    observer.signals.set();
    const Journal& journal = machine_.journal();
    // Where the journal ends, a sleeper might wake and go on.
    if (journal.position() < place.position && machine_.scheduler().thread_count() > 1) {
        for (const ThreadInfo& thread : machine_.inspection().threads(machine_)) observer.held.push_back(thread.id);
    }
    while (journal.position() < place.position && now() == place.tick && !machine_.exit()) {
        const auto delivery = journal.peek(Question::Delivery);
        if (delivery && last_event_ == Event::Kind::Signal) resume_with(static_cast<int>(*delivery));
        last_event_ = checkpoints_->run(place.tick + 1, observer).kind;
    }
    observer.held.clear();
    observer.all_syscalls = place.event == Event::Kind::SyscallEntry;
    const bool is_final = place.event == Event::Kind::Exited && !machine_.exit();
    if (now() == place.tick && (observer.all_syscalls || is_final || place.event == Event::Kind::Signal)) {
        checkpoints_->run(place.tick + 1, observer);
    }
    last_event_ = place.event;
}

void Timeline::visit_history(const std::function<void()>& look) {
    if (recording()) checkpoints_->end_suspension();
    const Place place = here();
    const bool was_visiting = std::exchange(is_visiting_, true);
    try {
        look();
    } catch (const std::runtime_error&) {
        is_visiting_ = was_visiting;
        return_to(place);
        throw;
    }
    is_visiting_ = was_visiting;
    return_to(place);
}

bool Timeline::find_last(const Observer& observer, Tick floor, const ProgressCallback& on_progress) {
    if (!recording() || std::max(floor, earliest()) >= now()) return false;
    before_move();
    ReverseSearch search(machine_, *checkpoints_, *inferior_calls_, floor, ReverseSearch::Landing::BeforeAccess);
    while (true) {
        if (const auto event = search.proceed(observer)) return event->kind != Event::Kind::HistoryStart;
        if (on_progress && !on_progress(search.progress())) return false;
    }
}

// 0 if it has had none.
Tick Timeline::end_of_previous_tick(ThreadId thread) const {
    const Scheduler& scheduler = machine_.scheduler();
    if (thread == 0) return now();
    return scheduler.has_thread(thread) ? scheduler.end_of_last_tick(thread, now()) : 0;
}

std::optional<Event> Timeline::step_back(ThreadId thread, Tick floor, const Observer& observer) {
    inferior_calls_->before_move();
    if (!step_) step_ = Step{now(), now()};
    while (!step_->target) {
        if (now() != step_->end && !checkpoints_->approach(std::max(step_->end, checkpoints_->earliest())))
            return std::nullopt;
        const Tick end = end_of_previous_tick(thread);
        if (end <= std::max(floor, earliest())) {
            if (const Tick origin = std::exchange(step_, std::nullopt)->origin; now() != origin) seek(origin);
            return Event{.kind = Event::Kind::HistoryStart};
        }
        const InferiorCalls::Span* span = inferior_calls_->containing(end - 1);
        if (span != nullptr) step_->end = span->start;
        if (span == nullptr) step_->target = end - 1;
    }
    before_move();
    if (!checkpoints_->approach(std::max(*step_->target, earliest()))) return std::nullopt;
    return watch_tick(std::exchange(step_, std::nullopt)->origin, observer.focus ? observer.focus(machine_) : observer);
}

// For a step back from `origin` that has come here.
Event Timeline::watch_tick(Tick origin, const Observer& observer) {
    if (observer.probes.watches.empty()) return {};
    const Tick target = now();
    const Observer watcher{.probes = {.watches = observer.probes.watches}};
    Event event;
    while (now() == target && event.kind != Event::Kind::Watch) event = checkpoints_->run(target + 1, watcher);
    if (event.kind != Event::Kind::Watch) event = {};
    seek(event.kind == Event::Kind::Watch && !machine_.traits().watch_stops_after ? origin : target);
    return event;
}

std::optional<Event> Timeline::search_back(Tick floor, const Observer& observer) {
    if (!recording()) return Event{.kind = Event::Kind::HistoryStart};
    before_move();
    if (!search_) {
        floor = visible(std::max(floor, earliest()));
        // With nothing to stop at, there is nothing to search.
        if (!observer.focus && observer.probes.breakpoints.empty() && observer.probes.watches.empty())
            return checkpoints_->approach(floor) ? std::optional(Event{.kind = Event::Kind::HistoryStart})
                                                 : std::nullopt;
        using Landing = ReverseSearch::Landing;
        const Landing landing = machine_.traits().watch_stops_after ? Landing::BeforeAccess : Landing::AfterAccess;
        search_ = std::make_unique<ReverseSearch>(machine_, *checkpoints_, *inferior_calls_, floor, landing);
    }
    std::optional<Event> event = search_->proceed(observer);
    if (event) search_.reset();
    return event;
}

double Timeline::search_progress() const { return search_ ? search_->progress() : 1; }

void Timeline::interrupt_search() {
    step_.reset();
    const auto search = std::exchange(search_, nullptr);
    seek(search ? search->searched_down_to() : now());
}

}  // namespace targets::history

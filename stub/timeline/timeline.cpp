#include "stub/timeline/timeline.hpp"

#include <algorithm>

#include "stub/timeline/reverse_search.hpp"

namespace stub {

using targets::Event;

Timeline::Timeline(targets::Machine& machine, u64 cap)
    : machine_(machine), excursions_(std::make_unique<Excursions>(machine)) {
    if (cap == 0) return;
    checkpoints_ = std::make_unique<Checkpoints>(machine, cap);
    machine_.before_intervention = [this] { excursions_->before_write(); };
}

Timeline::~Timeline() { machine_.before_intervention = nullptr; }

bool Timeline::recording() const { return checkpoints_ != nullptr; }
Tick Timeline::earliest() const { return recording() ? visible(checkpoints_->earliest()) : now(); }
u64 Timeline::bytes() const { return recording() ? checkpoints_->bytes() : 0; }

Tick Timeline::visible(Tick tick) const {
    const Excursions::Span* span = excursions_->containing(tick);
    return span != nullptr ? span->end : tick;
}

Event Timeline::run(Tick limit, const targets::Observer& observer) {
    if (!recording()) return run_slice(machine_, limit, observer);
    excursions_->before_move();
    const Excursions::Span* ahead = excursions_->first_after(now());
    if (ahead == nullptr || ahead->end > latest()) return checkpoints_->run(limit, observer);
    const Excursions::Span span = *ahead;
    Event event = checkpoints_->run(std::min(limit, std::max(span.start, now())), observer);
    if (now() >= span.start) seek(span.end);
    return event;
}

void Timeline::seek(Tick tick) {
    if (!recording()) return;
    excursions_->before_move();
    tick = visible(std::clamp(tick, earliest(), latest()));
    while (!checkpoints_->approach(tick)) {
    }
}

void Timeline::return_to(const Place& place) {
    seek(place.tick);
    targets::Observer all_signals;
    all_signals.signals.set();
    while (machine_.journal().position().answers < place.position.answers && now() == place.tick) {
        if (checkpoints_->run(place.tick + 1, all_signals).kind != Event::Kind::Paused) return;
    }
    if (machine_.environment().pending_signal() && now() == place.tick) checkpoints_->run(place.tick + 1, all_signals);
}

Event Timeline::step_back(const targets::Observer& observer) {
    excursions_->before_move();
    const Tick origin = now();
    if (origin <= earliest()) return {.kind = Event::Kind::HistoryStart};
    const Excursions::Span* span = excursions_->containing(origin - 1);
    const Tick target = (span != nullptr ? span->start : origin) - 1;
    seek(target);
    if (observer.probes.watches.empty()) return {};

    const targets::Observer watcher{.probes = {.watches = observer.probes.watches}};
    Event event;
    while (now() == target && event.kind != Event::Kind::Watch) event = checkpoints_->run(target + 1, watcher);
    if (event.kind != Event::Kind::Watch) event = {};
    seek(event.kind == Event::Kind::Watch && !machine_.traits().watch_stops_after ? origin : target);
    return event;
}

std::optional<Event> Timeline::search_back(const targets::Observer& observer) {
    if (!recording()) return Event{.kind = Event::Kind::HistoryStart};
    excursions_->before_move();
    if (!search_) {
        // With nothing to stop at, there is nothing to replay.
        if (observer.probes.breakpoints.empty() && observer.probes.watches.empty()) seek(earliest());
        search_ = std::make_unique<ReverseSearch>(machine_, *checkpoints_, *excursions_, earliest());
    }
    std::optional<Event> event = search_->proceed(observer);
    if (event) search_.reset();
    return event;
}

double Timeline::search_progress() const { return search_ ? search_->progress() : 1; }

void Timeline::interrupt_search() {
    if (const auto search = std::exchange(search_, nullptr)) seek(search->searched_down_to());
}

}  // namespace stub

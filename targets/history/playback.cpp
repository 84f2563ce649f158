// Running a machine whose future comes from a recording, which may be wrong about it.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "targets/history/checkpoints.hpp"
#include "targets/history/timeline.hpp"

namespace targets::history {
namespace {

void play_to_next_check(Machine& machine, const Playback& playback) {
    const Journal& journal = machine.journal();
    Reported reported;
    for (const u64 checked = playback.checked_position; playback.checked_position == checked;) {
        const std::pair before(machine.now(), journal.position());
        const Event event = run_slice(machine, ~Tick{0}, {}, reported);
        const bool may_pause = event.kind == Event::Kind::Paused && journal.replaying();
        if (before == std::pair(machine.now(), journal.position()) && !may_pause)
            throw Divergence(fmt::format("the replay cannot get past tick {}, as the recorded run did", machine.now()));
    }
}

}  // namespace

Event Timeline::play(Tick limit, const Observer& observer) {
    Journal& journal = machine_.journal();
    if (journal.replaying()) has_told_of_end_ = false;
    if (!journal.replaying() && !machine_.exit() && now() < limit) {
        if (journal.playback()->ends_in_deadlock) return {.kind = Event::Kind::Deadlock};
        if (is_visiting_ || !std::exchange(has_told_of_end_, true))
            return {.kind = Event::Kind::Stopped, .number = kRecordingEnded, .message = "the recording ends here"};
        machine_.leave_playback();
        return run_on(limit, observer);
    }
    journal.playback()->is_showing = !is_visiting_;
    Event event;
    try {
        event = run_on(limit, observer);
    } catch (const Divergence& cause) {
        cut_off(cause);
    }
    if (std::optional<Playback>& playback = journal.playback(); playback && std::exchange(playback->is_showing, false))
        playback->shown_tick = std::max(playback->shown_tick, now());
    if (event.is_exit() || event.kind == Event::Kind::Blocked) verify();
    return event;
}

void Timeline::verify() {
    const std::optional<Playback>& playback = machine_.journal().playback();
    if (!playback || (now() <= playback->checked_tick && machine_.journal().position() <= playback->checked_position))
        return;
    try {
        undo_after([&] {
            const ThreadId thread = machine_.thread();
            const Machine::Snapshot snapshot = machine_.snapshot();
            const auto come_back = [&] {
                machine_.core().set_pause({});
                machine_.restore(snapshot, {});
                machine_.select_thread(thread);
            };
            machine_.core().recorder().limit_epoch(~u64{0});
            try {
                play_to_next_check(machine_, *playback);
            } catch (const Divergence&) {
                come_back();
                throw;
            }
            come_back();
        });
    } catch (const Divergence& cause) {
        cut_off(cause);
    }
}

void Timeline::cut_off(const Divergence& cause) {
    Journal& journal = machine_.journal();
    if (!journal.playback()) throw cause;
    Playback& playback = *journal.playback();
    const Tick sound = playback.checked_tick;
    playback.is_showing = playback.ends_in_deadlock = false;
    if (earliest() <= sound && sound < now()) go_to(sound, {});
    journal.discard_future();
    playback.checked_position = journal.position();
    playback.checked_tick = now();
    std::erase_if(marks_, [&](const auto& mark) { return mark.second > now(); });
    throw Divergence(fmt::format("{}; the recording is good up to tick {}", cause.what(), sound));
}

}  // namespace targets::history

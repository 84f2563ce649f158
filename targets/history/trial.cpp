#include <utility>

#include "targets/history/checkpoints.hpp"
#include "targets/history/timeline.hpp"

namespace targets::history {
namespace {

// While one exists, the machine runs live with a blank journal. Then it is as it was.
class Trial {
public:
    explicit Trial(Machine& machine)
        : machine_(machine),
          thread_(machine.thread()),
          snapshot_(machine.snapshot()),
          journal_(std::exchange(machine.journal(), Journal(machine.state().tick))) {
        machine_.journal().set_source(journal_.source());
        machine_.core().recorder().limit_epoch(~u64{0});
        machine_.is_on_trial = true;
    }
    Trial(const Trial&) = delete;
    Trial& operator=(const Trial&) = delete;
    ~Trial() {
        machine_.restore(snapshot_, {});
        machine_.journal() = std::move(journal_);
        machine_.select_thread(thread_);
        machine_.is_on_trial = false;
    }

private:
    Machine& machine_;
    ThreadId thread_;
    Machine::Snapshot snapshot_;
    Journal journal_;
};

}  // namespace

// False if that was interrupted, and is still to be done.
bool Timeline::rehearse() {
    if (!machine_.devices() || !machine_.devices()->wanted_rehearsal() || machine_.journal().replaying() ||
        machine_.journal().playback())
        return true;
    Rehearsal rehearsal = std::exchange(machine_.devices()->wanted_rehearsal(), nullptr);
    std::optional<Lesson> lesson;
    run_and_undo([&] { lesson = rehearsal(machine_, [this] { return is_interrupted && is_interrupted(); }); });
    if (!lesson) machine_.devices()->wanted_rehearsal() = std::move(rehearsal);
    if (lesson) machine_.take(*lesson);
    return lesson.has_value();
}

void Timeline::run_and_undo(const std::function<void()>& act) {
    undo_after([&] {
        const Trial trial(machine_);
        act();
    });
}

// Gives `act` an epoch of memory to itself, so that it can end by restoring a snapshot with no logs.
void Timeline::undo_after(const std::function<void()>& act) {
    machine_.write_back();  // the trial's blank journal would not know that a replay's stores are old
    if (recording()) {
        checkpoints_->set_epoch_aside();
    } else {
        machine_.core().recorder().begin_epoch();
    }
    std::exception_ptr failure;
    try {
        act();
    } catch (const std::runtime_error&) {
        failure = std::current_exception();
    }
    if (recording()) {
        machine_.core().recorder().limit_epoch(checkpoints_->cap());
    } else {
        machine_.core().recorder().stop();
    }
    if (failure) std::rethrow_exception(failure);
}

}  // namespace targets::history

#include <memory>

#include "stub/timeline/checkpoints.hpp"
#include "stub/timeline/timeline.hpp"

namespace stub {
namespace {

using targets::Journal;
using targets::Machine;

// A journal is tied to its machine's clock, and so cannot be assigned to.
void replace(Journal& journal, Journal&& other) {
    std::destroy_at(&journal);
    std::construct_at(&journal, std::move(other));
}

// While one exists, the machine runs live with a blank journal. Then it is as it was.
class Trial {
public:
    explicit Trial(Machine& machine)
        : machine_(machine), snapshot_(machine.snapshot()), journal_(std::move(machine.journal())) {
        replace(machine_.journal(), Journal(machine_.state().tick));
        machine_.memory().limit_epoch(~u64{0});
    }
    Trial(const Trial&) = delete;
    Trial& operator=(const Trial&) = delete;
    ~Trial() {
        machine_.restore(snapshot_, {});
        replace(machine_.journal(), std::move(journal_));
    }

private:
    Machine& machine_;
    Machine::Snapshot snapshot_;
    Journal journal_;
};

}  // namespace

void Timeline::try_out(const std::function<void()>& act) {
    if (recording()) {
        checkpoints_->set_epoch_aside();
    } else {
        machine_.memory().begin_epoch();
    }
    std::exception_ptr failure;
    try {
        const Trial trial(machine_);
        act();
    } catch (const std::runtime_error&) {
        failure = std::current_exception();
    }
    if (recording()) {
        machine_.memory().limit_epoch(checkpoints_->cap());
    } else {
        machine_.memory().stop_recording();
    }
    // The machine has forgotten that it reported these, and learns it again without moving.
    targets::Observer observer{.all_syscalls = true};
    observer.signals.set();
    if (machine_.environment().pending_signal() || reported_ == targets::Event::Kind::SyscallEntry) {
        machine_.run(now() + 1, observer);
    }
    if (failure) std::rethrow_exception(failure);
}

}  // namespace stub

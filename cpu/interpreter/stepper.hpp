#pragma once

#include <memory>

#include "cpu/address_map.hpp"

#include "cpu/interpreter/program.hpp"

namespace cpu::interpreter {

// The one slow path: runs a single tick with faults, watches, devices and tracked writes in full.
class Stepper {
public:
    explicit Stepper(const EngineContext& parts) : parts_(parts), context_{.parts = parts, .alone = true} {}

    Stop step(bool stop_at_bad_return);
    Stop interrupt();  // that is due: a supervisor takes it, and any other CPU stops for it
    void clear() { lifted_.clear(); }
    bool failed_to_fetch() const { return failed_to_fetch_; }
    bool went_outside_window() const { return context_.outside_window; }

private:
    struct Lifted {
        ThreadedBlock program;
        u32 mode;
        u32 size;
        u64 origin;
    };

    Lifted& lift();
    Stop run_instruction();
    Stop run_privileged(Supervisor& supervisor);
    Stop with_watch(const Stop& stop, const WatchHit& earlier = {}) const;

    const EngineContext& parts_;
    Context context_;
    bool failed_to_fetch_ = false;
    AddressMap<std::unique_ptr<Lifted>> lifted_;
    size_t lifted_count_ = 0;
};

}  // namespace cpu::interpreter

#include "cpu/core.hpp"

#include "cpu/dispatcher.hpp"

namespace cpu {

std::string_view jit_obstacle() {
#ifdef EMUSTUB_JIT
    // Every CPU with these two also has the rest of x86-64-v3.
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? "" : "this CPU lacks AVX2 or BMI2";
#else
    return "it needs an x86-64 host";
#endif
}

Core::Core(const Architecture& architecture, EngineKind engine)
    : architecture_(architecture),
      state_(architecture.initial_state()),
      memory_(architecture.traits().address_bits, architecture.traits().byte_order),
      dispatcher_(std::make_unique<Dispatcher>(Parts{architecture, state_, memory_, calls_}, intercepts_, engine)) {}

Core::~Core() = default;

EngineKind Core::engine() const { return dispatcher_->kind(); }
Stop Core::run(Tick limit, const Probes& probes) { return dispatcher_->run(limit, probes, pause_); }
Stop Core::step(const Probes& probes) { return dispatcher_->step(probes); }

}  // namespace cpu

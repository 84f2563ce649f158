#include "stub/fuzz/feedback.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "targets/config/path.hpp"
#include "targets/hooks/hooks.hpp"

namespace stub::fuzz {
namespace {

using cpu::ir::Flow;
using cpu::ir::Helper;
using cpu::ir::Type;
using cpu::ir::Value;

// How the names of glibc's, musl's and uClibc's files begin, and those of emustub's own DLLs. Their paths mostly show
// lengths and alignments, and would fill the queue with inputs that do nothing new.
constexpr std::string_view kRuntimes[] = {
    "ld-",   "ld.so",      "ld64",      "libc-",  "libc.",           "libm-",
    "libm.", "libpthread", "libuClibc", "[vdso]", "emustub-crt.dll", "msvcp140.dll"};

bool is_in_runtime(const cpu::Memory& memory, Address pc) {
    const cpu::Region* region = memory.find(pc);
    return region != nullptr && is_runtime(region->name);
}

u32 hash_of(Address pc) {
    constexpr u64 kOdd = 0x9e37'79b9'7f4a'7c15;
    const u64 product = pc * kOdd;
    return (product ^ product >> 32) * kOdd >> 32;
}

// The fuzzer clears and scans the whole map at each run, so calls into little code get a small one. A whole program may
// load more code.
size_t map_size_for(const targets::Machine& machine, bool takes_libraries) {
    constexpr u64 kSmallest = 1 << 12, kLargest = 1 << 16;
    if (targets::hooks::hooks_of(machine).calls() == nullptr) return kLargest;
    u64 bytes = 0;
    for (const targets::Module& module : machine.inspection().modules(machine)) {
        if (takes_libraries || !is_runtime(module.path)) bytes += module.end - module.start;
    }
    return std::bit_ceil(std::clamp(bytes / 2, kSmallest, kLargest));
}

}  // namespace

bool is_runtime(std::string_view path) {
    const std::string_view name = targets::name_of(path);
    return std::ranges::any_of(kRuntimes, [&](std::string_view start) { return name.starts_with(start); });
}

Feedback::Feedback(targets::Machine& machine, std::span<u8> edges, std::span<u8> comparisons, bool takes_libraries)
    : machine_(machine), takes_libraries_(takes_libraries) {
    const size_t size = map_size_for(machine, takes_libraries);
    if (edges.size() < size) throw std::runtime_error("AFL_MAP_SIZE must be at least " + std::to_string(size));
    edges_ = edges.first(size);
    if (!comparisons.empty()) comparisons_.emplace(comparisons);
    machine_.core().set_instrument(this);
}

Feedback::~Feedback() { machine_.core().set_instrument(nullptr); }

u8 Feedback::begin_instruction(Address pc) {
    hash_ = hash_of(pc);
    is_wanted_ = takes_libraries_ || !is_in_runtime(machine_.memory(), pc);
    is_branch_ = false;
    return 0;
}

Value Feedback::edge_to(Value target) const {
    constexpr u32 kOdd = 0x9e37'79b1;
    return (trunc(Type::I32, target) * kOdd + hash_) >> (32 - std::countr_zero(edges_.size()));
}

void Feedback::before_early_finish(Value condition, Address next) {
    if (is_wanted_) ir_->count(edges_.data(), edge_to(ir_->address(next)), condition);
}

// A return goes where its call said, or else it is a crash.
void Feedback::end_instruction(Address next, const Flow& flow) {
    static constexpr Helper kLogArguments{log_arguments, Helper::Effect::Scratch};
    if (!is_wanted_ || flow.kind == Flow::Kind::Return || (flow.kind == Flow::Kind::Next && !is_branch_)) return;
    Value edge = edge_to(flow.kind == Flow::Kind::Next ? ir_->address(next) : flow.target);
    if (flow.kind == Flow::Kind::Branch) edge = select(flow.condition, edge, edge_to(ir_->address(next)));
    ir_->count(edges_.data(), edge);
    if (comparisons_ && flow.kind == Flow::Kind::Call) ir_->helper(kLogArguments, site(0));
}

Value Feedback::site(unsigned size) {
    const auto place = static_cast<u16>(hash_);
    const Site& site = sites_[{place, size}] = {this, place, size};
    return ir_->constant(Type::I64, reinterpret_cast<uintptr_t>(&site));
}

void Feedback::on_comparison(Value a, Value b) {
    static constexpr Helper kLogIntegers{log_integers, Helper::Effect::Scratch, 0, 0};
    if (is_wanted_ && comparisons_) ir_->helper(kLogIntegers, site(bytes_of(a.type)), a, b);
}

u64 Feedback::log_integers(cpu::State& /*state*/, u64 site, u64 a, u64 b) {
    const auto& [feedback, place, size] = *reinterpret_cast<const Site*>(site);
    feedback->comparisons_->add_integers(place, size, a, b);
    return 0;
}

// Stripped code does not say which function is strcmp or memcmp, so any that gets two pointers may be.
u64 Feedback::log_arguments(cpu::State& /*state*/, u64 site, u64 /*a*/, u64 /*b*/) {
    const auto& [feedback, place, unused] = *reinterpret_cast<const Site*>(site);
    const targets::Machine& machine = feedback->machine_;
    targets::abi::ArgumentReader arguments(machine.core(), targets::hooks::hooks_of(machine).convention());
    std::array<std::array<u8, ComparisonLog::kLongestText>, 2> texts;
    size_t size = ComparisonLog::kLongestText;
    for (auto& text : texts) {
        const Address start = arguments.next();
        size =
            machine.memory().peek(start, std::span(text).first(machine.memory().accessible(start, size, cpu::kRead)));
        if (size == 0) return 0;
    }
    feedback->comparisons_->add_texts(place, std::span(texts[0]).first(size), std::span(texts[1]).first(size));
    return 0;
}

}  // namespace stub::fuzz

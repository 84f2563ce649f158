#include "stub/stack/origins.hpp"

#include <algorithm>

namespace stub::stack {
namespace {

constexpr unsigned kMostHops = 16;
constexpr size_t kMostCallsCredited = 32;
constexpr size_t kMostAccesses = 8;  // more only save or restore the FPU, which changes nothing in the end
constexpr u64 kBelowStack = 128, kStackReach = u64{1} << 20;

}  // namespace

void Origins::enter(Behaviour& behaviour) {
    calls_.push_back({inspector_.machine.now(), inspector_.read(inspector_.sp), &behaviour});
}

void Origins::apply_hook(Tick since) {
    const targets::abi::Convention& rules = inspector_.convention;
    const Address pc = inspector_.machine.state().pc;
    const auto take = [&](const Stay& stay) {
        if (stay.holding.since > since) use(stay, pc);
        return stay.holding.since > since;
    };
    bool goes_on =
        std::all_of(rules.integer_registers.begin(), rules.integer_registers.end(),
                    [&](std::string_view name) { return take(in_register(inspector_.register_named(name))); });
    const Address first = inspector_.read(inspector_.sp) + rules.first_offset() + rules.home_size;
    for (u64 i = 0; goes_on && i < kMostAccesses; ++i) {
        goes_on =
            take(in_word(first + i * inspector_.word_size, {.size = inspector_.word_size, .base = inspector_.sp}));
    }
    registers_[inspector_.result_register] = copy_of(std::nullopt);
}

void Origins::forget() {
    registers_.clear();
    words_.clear();
    known_since_ = inspector_.machine.now();
}

bool Origins::is_written_since(Register which, Tick tick) const { return in_register(which).holding.since > tick; }

Origins::Stay Origins::in_register(Register which) const {
    const Tick now = inspector_.machine.now();
    const auto found = registers_.find(which);
    Stay stay{true, which, found == registers_.end() ? Holding{known_since_} : found->second, now};
    if (which == inspector_.sp) stay.holding = {now, now};
    return stay;
}

Origins::Stay Origins::in_word(Address address, const Effects::Access& access) const {
    const auto found = words_.find(address);
    return {false,
            address,
            found == words_.end() ? Holding{known_since_} : found->second,
            inspector_.machine.now(),
            access.base ? in_register(*access.base).holding.anchor : 0,
            access.size};
}

// None, unless it is in the stack.
std::vector<Address> Origins::words_of(const Effects::Access& access) const {
    std::vector<Address> words;
    if (!access.address || *access.address + kBelowStack - inspector_.read(inspector_.sp) > kStackReach) return words;
    const u64 size = inspector_.word_size;
    for (Address word = cpu::align_down(*access.address, size); word < *access.address + access.size; word += size) {
        words.push_back(word);
    }
    return words;
}

std::optional<Origins::Stay> Origins::source_of(const Effects& effects, const Datum& datum) const {
    if (datum.from == Datum::From::Held) return in_register(datum.index);
    if (datum.from != Datum::From::Load) return std::nullopt;
    const std::vector<Address> words = words_of(effects.loads[datum.index]);
    return words.empty() ? std::nullopt : std::optional(in_word(words[0], effects.loads[datum.index]));
}

Origins::Holding Origins::copy_of(const std::optional<Stay>& source) const {
    Holding holding{inspector_.machine.now() + 1};
    if (!source) return holding;
    holding.anchor = source->holding.anchor;
    Stay stay = *source;
    stay.hops = stay.holding.before ? stay.holding.before->hops + 1 : 0;
    if (stay.hops < kMostHops) holding.before = std::make_shared<const Stay>(std::move(stay));
    return holding;
}

std::optional<u64> Origins::argument_offset(const Call& call, const Stay& stay) const {
    const u64 offset = stay.place - call.base;
    const bool is_argument = stay.address_anchor >= call.entered && offset >= inspector_.convention.first_offset() &&
                             offset <= Behaviour::kMaxArgumentWords * inspector_.word_size;
    return is_argument ? std::optional(offset) : std::nullopt;
}

void Origins::credit(const Call& call, const Stay& stay, Address pc) const {
    if (call.entered < stay.holding.since || call.entered > stay.until) return;
    if (stay.in_register) {
        if (inspector_.may_carry_argument(stay.place)) call.behaviour->registers.try_emplace(stay.place, pc);
    } else if (const auto offset = argument_offset(call, stay)) {
        const bool is_new = call.behaviour->words.try_emplace(*offset, pc).second;
        if (is_new && stay.size < inspector_.word_size) call.behaviour->half_words.insert(*offset);
    }
}

void Origins::use(const Stay& stay, Address pc) const {
    const auto last = calls_.rbegin() + static_cast<std::ptrdiff_t>(std::min(calls_.size(), kMostCallsCredited));
    for (const Stay* at = &stay; at != nullptr; at = at->holding.before.get()) {
        for (auto call = calls_.rbegin(); call != last && call->entered >= at->holding.since; ++call)
            credit(*call, *at, pc);
    }
}

void Origins::store(const Effects& effects, const Effects::Access& access, const std::optional<Stay>& source) {
    const std::vector<Address> words = words_of(access);
    if (words.empty() && source) use(*source, effects.pc);
    // A store through a pointer or an index that reaches the caller's words has run off a buffer.
    const bool is_aimed = !access.is_indexed && (access.base == inspector_.sp || access.base == inspector_.fp);
    for (const Address word : words) {
        const auto offset =
            calls_.empty() || !is_aimed ? std::nullopt : argument_offset(calls_.back(), in_word(word, access));
        if (offset && !calls_.back().behaviour->words.contains(*offset)) {
            calls_.back().behaviour->written_words.try_emplace(*offset, effects.pc);
        }
        words_[word] = copy_of(source);
    }
}

void Origins::apply(const Effects& effects, bool is_own) {
    if (effects.loads.size() > kMostAccesses || effects.stores.size() > kMostAccesses) return;
    Tick anchor = 0;  // of what is computed
    for (const Register which : effects.used) {
        const Stay stay = in_register(which);
        use(stay, effects.pc);
        anchor = std::max(anchor, stay.holding.anchor);
    }
    for (const Register which : inspector_.syscall_arguments(effects)) use(in_register(which), effects.pc);
    for (const Effects::Access& load : effects.loads) {
        for (const Address word : words_of(load)) {
            const Stay stay = in_word(word, load);
            if (load.is_used) use(stay, effects.pc);
            if (is_own && !calls_.empty()) credit(calls_.back(), stay, effects.pc);
        }
    }
    const auto read = [&](const Datum& datum) {
        std::optional<Stay> source = source_of(effects, datum);
        if (source && is_own && !effects.moves_stack && !calls_.empty()) credit(calls_.back(), *source, effects.pc);
        return source;
    };
    std::vector<Holding> results;
    for (const auto& [which, datum] : effects.puts) {
        results.push_back(copy_of(read(datum)));
        if (datum.from == Datum::From::Elsewhere && effects.loads.empty()) results.back().anchor = anchor;
    }
    for (const Effects::Access& access : effects.stores) store(effects, access, read(access.datum));
    for (size_t i = 0; i < results.size(); ++i) registers_[effects.puts[i].first] = std::move(results[i]);
    if (effects.flow == Effects::Flow::Trap) registers_[inspector_.result_register] = copy_of(std::nullopt);
}

}  // namespace stub::stack

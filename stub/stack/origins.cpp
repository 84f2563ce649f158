#include "stub/stack/origins.hpp"

#include <algorithm>
#include <bit>

namespace stub::stack {
namespace {

constexpr unsigned kMostHops = 16;
constexpr size_t kMostCallsCredited = 32;
constexpr size_t kMostAccesses = 8;  // more only save or restore the FPU, which changes nothing in the end
constexpr u64 kBelowStack = 128, kStackReach = u64{1} << 20;

}  // namespace

void Origins::enter(Behaviour& behaviour) {
    calls_.push_back({inspector_.machine.now(), inspector_.read(inspector_.sp), &behaviour});
    for (const Register which : inspector_.followed_registers()) {
        if (!inspector_.may_carry_argument(which)) continue;
        const Holding holding = in_register(which).holding;
        if (holding.since <= last_return_ && last_return_ > known_since_ &&
            (!inspector_.is_float(which) || holding.is_read || holding.since <= known_since_))
            behaviour.leftovers.insert(which);
        if (inspector_.is_float(which) && holding.size >= sizeof(float)) behaviour.real_registers[which] = holding.size;
    }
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
    last_return_ = inspector_.machine.now() + 1;
}

void Origins::forget() {
    registers_.clear();
    words_.clear();
    known_since_ = inspector_.machine.now();
}

Origins::Write Origins::last_write(Register which) const {
    const Holding holding = in_register(which).holding;
    return {holding.since, holding.size, holding.is_read};
}

void Origins::note_read(Register which) {
    registers_.try_emplace(which, Holding{known_since_}).first->second.is_read = true;
}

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

Tick Origins::anchor_of(const Datum& computed) const {
    Tick anchor = 0;
    for (u64 bits = computed.made_from; bits != 0; bits &= bits - 1)
        anchor = std::max(anchor, in_register(std::countr_zero(bits)).holding.anchor);
    return anchor;
}

Origins::Holding Origins::copy_of(const std::optional<Stay>& source) const {
    Holding holding{inspector_.machine.now() + 1};
    if (!source) return holding;
    holding.anchor = source->holding.anchor;
    holding.size = source->holding.size >= sizeof(float) ? source->holding.size : 0;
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

void Origins::credit(const Call& call, const Stay& stay, Address pc, unsigned real_size) const {
    if (call.entered < stay.holding.since || call.entered > stay.until) return;
    if (stay.in_register) {
        if (inspector_.may_carry_argument(stay.place)) call.behaviour->registers.try_emplace(stay.place, pc);
        if (real_size != 0) call.behaviour->real_registers[stay.place] = real_size;
    } else if (const auto offset = argument_offset(call, stay)) {
        const bool is_new = call.behaviour->words.try_emplace(*offset, pc).second;
        if (is_new && stay.size < inspector_.word_size) call.behaviour->half_words.insert(*offset);
        if (real_size != 0) call.behaviour->real_words[*offset] = real_size;
    }
}

// A variadic function copies every register that might carry an argument.
void Origins::credit_copy(const Stay& stay, Address pc) const {
    if (calls_.empty() || (stay.in_register && calls_.back().behaviour->leftovers.contains(stay.place))) return;
    credit(calls_.back(), stay, pc);
}

void Origins::use(const Stay& stay, Address pc, unsigned real_size) const {
    const auto last = calls_.rbegin() + static_cast<std::ptrdiff_t>(std::min(calls_.size(), kMostCallsCredited));
    for (const Stay* at = &stay; at != nullptr; at = at->holding.before.get()) {
        for (auto call = calls_.rbegin(); call != last && call->entered >= at->holding.since; ++call)
            credit(*call, *at, pc, real_size);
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
    for (const Register which : effects.used) {
        use(in_register(which), effects.pc);
        note_read(which);
    }
    for (const auto& [which, size] : effects.used_reals) use(in_register(which), effects.pc, size);
    for (const Register which : inspector_.syscall_arguments(effects)) use(in_register(which), effects.pc);
    for (const Effects::Access& load : effects.loads) {
        for (const Address word : words_of(load)) {
            const Stay stay = in_word(word, load);
            if (load.is_used) use(stay, effects.pc, word == load.address ? load.real_size : 0);
            if (is_own) credit_copy(stay, effects.pc);
        }
    }
    const auto read = [&](const Datum& datum) {
        std::optional<Stay> source = source_of(effects, datum);
        if (source && is_own && !effects.moves_stack) credit_copy(*source, effects.pc);
        if (datum.from == Datum::From::Held) note_read(datum.index);
        return source;
    };
    std::vector<Holding> results;
    for (const auto& [which, datum] : effects.puts) {
        results.push_back(copy_of(read(datum)));
        // An integer register may hold half of a double.
        if (datum.size != 0 && (inspector_.is_float(which) || datum.from != Datum::From::Load))
            results.back().size = datum.size;
        if (datum.from == Datum::From::Elsewhere) results.back().anchor = anchor_of(datum);
    }
    for (const Effects::Access& access : effects.stores) store(effects, access, read(access.datum));
    for (size_t i = 0; i < results.size(); ++i) registers_[effects.puts[i].first] = std::move(results[i]);
    if (effects.flow == Effects::Flow::Trap) registers_[inspector_.result_register] = copy_of(std::nullopt);
    if (effects.flow == Effects::Flow::Return) last_return_ = inspector_.machine.now() + 1;
}

}  // namespace stub::stack

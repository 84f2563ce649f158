#include "cpu/dispatcher_pool.hpp"

#include <algorithm>

namespace cpu {
namespace {

constexpr size_t kMaxIdle = 32;

// Libraries lie above the program that they serve.
std::pair<Address, std::string> program_in(const Memory& memory) {
    for (const auto& [start, region] : memory.regions()) {
        if ((region.access & kExecute) != 0) return {start, region.name};
    }
    return {};
}

}  // namespace

void DispatcherPool::set_instrument(Instrument* instrument) {
    instrument_ = instrument;
    for (Entry& entry : entries_) entry.dispatcher->set_instrument(instrument);
}

std::shared_ptr<Dispatcher> DispatcherPool::take(Entry& entry) {
    entry.last_taken = ++takings_;
    return entry.dispatcher;
}

std::shared_ptr<Dispatcher> DispatcherPool::shared(const CodeForm& form, Memory& memory) {
    const Program program = program_in(memory);
    for (Entry& entry : entries_) {
        if (entry.form == form && entry.program == program) return take(entry);
    }
    return unused(form, memory);
}

std::shared_ptr<Dispatcher> DispatcherPool::unused(const CodeForm& form, Memory& memory) {
    const Program program = program_in(memory);
    std::vector<Entry*> idle;
    for (Entry& entry : entries_) {
        if (!entry.is_idle()) continue;
        if (entry.form == form && entry.program == program) return take(entry);
        idle.push_back(&entry);
    }
    std::sort(idle.begin(), idle.end(), [](const Entry* a, const Entry* b) { return a->last_taken > b->last_taken; });
    for (; idle.size() >= kMaxIdle; idle.pop_back()) {
        Entry& stalest = *idle.back();
        // Another program's blocks still serve for the loader, and mostly for the C library.
        if (idle.size() == kMaxIdle && stalest.form == form) {
            stalest.program = program;
            return take(stalest);
        }
        entries_.remove_if([&](const Entry& entry) { return &entry == &stalest; });
    }
    const EngineContext parts{*form.architecture, state_, &memory, calls_, supervisor_, instrument_};
    return take(entries_.emplace_back(Entry{form, program, std::make_shared<Dispatcher>(parts, form.engine)}));
}

}  // namespace cpu

// What is done to a machine from outside. Each change is applied by the same code when it is made and in each replay.
#include <fmt/core.h>

#include <algorithm>

#include "targets/encoding.hpp"
#include "targets/machine.hpp"

namespace targets {
namespace {

using Kind = Change::Kind;

// Linux puts nothing here unless asked, on any of the CPUs.
constexpr Address kTransientStart = 0x3800'0000;
constexpr Address kTransientEnd = 0x4000'0000;

std::vector<ThreadId> threads_in(ByteView list) {
    std::vector<ThreadId> threads;
    for (; !list.empty(); list = list.subspan(4))
        threads.push_back(static_cast<ThreadId>(cpu::decode_integer(list.first(4), ByteOrder::Little)));
    return threads;
}

cpu::Region transient_region(Address start, u64 size, cpu::Access access) {
    return {.start = start,
            .end = start + size,
            .access = access,
            .name = "[debugger]",
            .kind = cpu::Region::Kind::Transient};
}

void allocate_again(cpu::Memory& memory, Address start, ByteView data) {
    const auto [size, access] = decoded<std::pair<u64, cpu::Access>>(data);
    require_sound(start >= kTransientStart && start < kTransientEnd && size != 0 && size <= kTransientEnd - start &&
                  (start | size) % cpu::kGranuleSize == 0 && access <= (cpu::kRead | cpu::kWrite | cpu::kExecute));
    if (memory.is_free(start, size)) memory.map(transient_region(start, size, access));
}

}  // namespace

// A recording may hold anything.
bool Machine::can_apply(const Change& change) {
    const auto registers = architecture().registers();
    switch (change.kind) {
        case Kind::Register:
            return static_cast<u64>(change.value) < registers.size() &&
                   change.data.size() == registers[change.value].size;
        case Kind::TransientMemory: {
            const cpu::Region* region = memory().find(change.value);
            return region != nullptr && region->kind == cpu::Region::Kind::Transient;
        }
        case Kind::Signal:
        case Kind::Injection: return change.value >= 0 && change.value < kSignalCount;
        case Kind::AddHook:
        case Kind::RemoveHook: return hooks() != nullptr;
        case Kind::Traffic: return environment_->network_descriptor().has_value();
        case Kind::Hardware: return devices() != nullptr;
        case Kind::Hold: return change.data.size() % sizeof(u32) == 0;
        default: return change.kind <= Kind::Check;
    }
}

// Each is passed once, since one that takes in memory can be slow.
void Machine::check(const Change& change) {
    std::optional<Playback>& playback = journal_.playback();
    if (!playback || journal_.position() <= playback->checked_position) return;
    if (fingerprint(!change.data.empty()) != static_cast<u64>(change.value)) {
        throw Divergence(fmt::format("the replay has diverged from the recorded run by tick {}: its {} differ", now(),
                                     change.data.empty() ? "registers" : "registers or memory"));
    }
    playback->checked_position = journal_.position();
    playback->checked_tick = now();
}

void Machine::apply(const Change& change) {
    require_sound(change.thread == 0 || scheduler_.has_thread(change.thread));
    const ThreadId selected = thread();
    const bool is_about_thread = change.thread != 0 && change.kind != Kind::Wake;
    select_thread(is_about_thread ? change.thread : scheduler_.running());
    require_sound(can_apply(change));
    apply_here(change);
    select_thread(selected);
}

void Machine::apply_here(const Change& change) {
    const auto number = static_cast<int>(change.value);
    const auto address = static_cast<Address>(change.value);
    const auto text = [&] { return std::string(change.data.begin(), change.data.end()); };
    switch (change.kind) {
        case Kind::Register:
            scheduler_.wake(thread(), now());  // it may have been taken out of its call
            architecture().write_register(state(), number, change.data);
            if (core_.supervisor() != nullptr) core_.supervisor()->resync();
            return;
        case Kind::TransientMemory: memory().reset(address, memory().find(address)->end - address); [[fallthrough]];
        case Kind::Memory: memory().poke(address, change.data); return;
        case Kind::Signal: return environment_->raise(*this, number, change.thread);
        case Kind::Injection:
            scheduler_.wake(thread(), now());
            if (const auto event = environment_->deliver(*this, number); event && event->is_exit()) exit_ = event;
            return;
        case Kind::Timers: return environment_->fire_timers(*this, change.value);
        case Kind::AddHook: return hooks()->add(*this, text());
        case Kind::RemoveHook: return hooks()->remove(*this, text());
        case Kind::Wake: return scheduler_.wake(change.thread, now());
        case Kind::Traffic: return environment_->take_traffic(*this);
        case Kind::Hardware: return devices()->assume(*this, text());
        case Kind::Hold: return scheduler_.hold(threads_in(change.data));
        case Kind::Allocation: return allocate_again(memory(), address, change.data);
        case Kind::Check: return check(change);
    }
}

void Machine::leave_playback() {
    if (!journal_.playback()) return;
    write_back_.flush();  // while it is still known to be old
    journal_.playback().reset();
    notify(
        "from here on the guest leaves its recording; without --trust it has no network, and only the files that the "
        "recording holds whole");
}

void Machine::leave_past() {
    if (!journal_.replaying()) return leave_playback();
    write_back_.flush();  // while it is still known to be old
    const Tick discarded = journal_.frontier() - now();
    journal_.discard_future();
    if (discarded > 0) {
        notify(
            fmt::format("a new future starts at tick {}; the {} ticks recorded after it are gone", now(), discarded));
    }
    leave_playback();
}

void Machine::make(const Change& change) {
    journal_.record(change);
    apply(change);
}

void Machine::take(const Lesson& lesson) {
    for (const std::string& line : lesson.notices) notify(line);
    if (!lesson.hardware.empty())
        make({.kind = Kind::Hardware, .data = {lesson.hardware.begin(), lesson.hardware.end()}});
}

void Machine::intervene(Change change) {
    if (change.kind != Kind::Signal) change.thread = thread();
    if (before_intervention) before_intervention();
    leave_past();
    make(change);
}

// A debugger reuses its own memory, and a replay must find there the code and data that the guest ran with.
void Machine::record_transient_memory() {
    cpu::for_each_ram_part(
        memory().regions(), kTransientStart, kTransientEnd, [&](const cpu::Region& region, Address start, Address end) {
            if (region.kind != cpu::Region::Kind::Transient) return;
            Bytes contents(end - start);
            memory().peek(start, contents);
            contents.erase(std::find_if(contents.rbegin(), contents.rend(), [](u8 byte) { return byte != 0; }).base(),
                           contents.end());
            journal_.record(
                {Kind::Allocation, static_cast<i64>(start), encoded(std::pair(end - start, region.access)), thread()});
            journal_.record({Kind::TransientMemory, static_cast<i64>(start), std::move(contents), thread()});
        });
}

void Machine::resume_with(int signal, Reported& reported) {
    const bool is_kept = journal_.recording() || journal_.is_tapped();
    if (is_kept && !journal_.replaying() && !journal_.playback()) record_transient_memory();
    select_thread(scheduler_.running());
    if (signal != 0 || (reported.signal && environment_->pending_signal())) reported.chosen_signal = signal;
}

void Machine::raise(int signal, ThreadId thread) {
    intervene({.kind = Kind::Signal, .value = signal, .thread = thread});
}

void Machine::write_register(size_t index, ByteView value) {
    cpu::State before = state();
    architecture().normalize(before);
    cpu::State after = before;
    architecture().write_register(after, index, value);
    architecture().normalize(after);
    if (after == before) return;
    intervene({Kind::Register, static_cast<i64>(index), {value.begin(), value.end()}});
}

bool Machine::write_memory(Address start, ByteView bytes) {
    Bytes old(bytes.size());
    if (!memory().can_poke(start, bytes.size()) || memory().peek(start, old) != old.size()) return false;
    if (std::equal(old.begin(), old.end(), bytes.begin())) return true;
    if (memory().find(start)->kind == cpu::Region::Kind::Transient) return memory().poke(start, bytes);
    intervene({Kind::Memory, static_cast<i64>(start), {bytes.begin(), bytes.end()}});
    return true;
}

std::optional<Address> Machine::allocate_transient(u64 size, cpu::Access access) {
    if (size == 0 || size > kTransientEnd - kTransientStart) return std::nullopt;
    size = cpu::align_up(size, cpu::kGranuleSize);
    const auto start = memory().find_free_up(size, kTransientStart, kTransientEnd, cpu::kGranuleSize);
    if (!start) return std::nullopt;
    return memory().map(transient_region(*start, size, access)) ? start : std::nullopt;
}

bool Machine::free_transient(Address start) {
    const cpu::Region* region = memory().find(start);
    if (region == nullptr || region->kind != cpu::Region::Kind::Transient || region->start != start) return false;
    // History may hold a call of code there, and needs it to replay that.
    if (!journal_.recording()) memory().unmap(start, region->size());
    return true;
}

}  // namespace targets

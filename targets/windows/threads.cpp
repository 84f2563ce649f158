#include "targets/windows/threads.hpp"

#include <algorithm>

#include "cpu/x86/state.hpp"
#include "targets/windows/loans.hpp"
#include "targets/windows/notices.hpp"
#include "targets/windows/port.hpp"

namespace targets::windows {
namespace {

using cpu::kPageSize;

constexpr cpu::Access kData = cpu::kRead | cpu::kWrite;
constexpr u64 kTebSize = 2 * kPageSize;
constexpr u64 kBlockSize = kTebSize + kPageSize;  // with the vector of thread-local data
constexpr u64 kSmallestStack = 1 << 20, kLargestStack = 256 << 20;
// What is left unmapped on either side of a stack catches an overflow.
constexpr u64 kGap = cpu::kGranuleSize, kReserve = kGap / 2;

void put_word(Machine& machine, Address address, u64 value) {
    Bytes bytes(machine.traits().word_size());
    cpu::encode_integer(bytes, ByteOrder::Little, value);
    machine.memory().poke(address, bytes);
}

Address field_of(const Machine& machine, const WindowsThread& thread, TebField field) {
    return thread.teb + u64{field} * machine.traits().word_size();
}

bool map_stack(Machine& machine, const Process& process, WindowsThread& thread, u64 wanted) {
    const image::Pe& pe = *process.images->front().pe;
    const u64 size = cpu::align_up(std::clamp(std::max(wanted, pe.stack_size), kSmallestStack, kLargestStack), kGap);
    const auto place = machine.memory().find_free_up(size + 2 * kGap, kSmallestStack, hooks::Heap::kStart, kGap);
    const Address low = place.value_or(0) + kGap;
    const cpu::Access access = pe.forbids_executing_data ? kData : kData | cpu::kExecute;
    if (!place || !machine.memory().map({low, low + size, access, "[stack]"})) return false;
    std::tie(thread.stack_start, thread.stack_end) = std::pair(low, low + size);
    return true;
}

void free_thread(ImportContext& call, const WindowsThread& thread) {
    cpu::Memory& memory = call.machine.memory();
    for (size_t index = 0; thread.teb != 0 && index < call.process.images->size(); ++index) {
        const Address block =
            memory.peek_integer(thread.tls_vector + index * call.word_size(), call.word_size()).value_or(0);
        if (call.runtime.heap.size_of(memory, block)) call.runtime.heap.release(memory, block);
    }
    if (thread.teb != 0 && thread.teb != kFirstTeb) memory.unmap(thread.teb, kBlockSize);
    if (thread.stack_end != 0) memory.unmap(thread.stack_start, thread.stack_end - thread.stack_start);
}

u64 leave(ImportContext& call, u32 code) {
    Process& process = call.process;
    if (process.threads.size() == 1) return exit_process(call, code);
    const WindowsThread thread = std::move(call.thread());
    for (auto& [number, object] : process.objects.all()) {
        const bool is_owned = object.kind == SyncObject::Kind::Mutex && object.thread == process.selected;
        if (is_owned) std::tie(object.count, object.thread, object.is_abandoned) = std::tuple(0, 0, true);
        if (number == thread.object) std::tie(object.count, object.exit_code) = std::pair(1, code);
        if (is_owned || number == thread.object) call.wake_all(SyncObjects::key_of(number));
    }
    process.objects.close(thread.own_handle);
    process.objects.release(thread.object);
    free_thread(call, thread);
    return call.end_thread();
}

u64 destroy_fiber_values(ImportContext& call, u32 code) {
    for (const auto& [index, destructor] : call.process.fiber_slots) {
        const u64 value = take_fiber_value(call, call.thread(), index);
        if (value == 0 || destructor == 0) continue;
        return call.call_back(destructor, {value},
                              [code](ImportContext& again, u64) { return destroy_fiber_values(again, code); });
    }
    return notify_images(call, Notice::ThreadDetach, [code](ImportContext& again, u64) { return leave(again, code); });
}

}  // namespace

bool give_thread_data(Machine& machine, Process& process, const WindowsThread& thread, size_t image) {
    const LoadedImage& loaded = (*process.images)[image];
    const std::optional<image::Pe::Tls>& tls = loaded.pe->tls;
    if (!tls) return true;
    cpu::Memory& memory = machine.memory();
    const Address block = process.runtime.heap.allocate(memory, tls->data.size + tls->zero_fill);
    if (block == 0) return false;
    Bytes data(tls->data.size + tls->zero_fill);
    memory.peek(loaded.base + tls->data.start, std::span(data).first(tls->data.size));
    memory.poke(block, data);
    put_word(machine, thread.tls_vector + image * machine.traits().word_size(), block);
    return true;
}

bool set_up_thread(Machine& machine, Process& process, ThreadId id, u64 stack_size, cpu::State& state) {
    constexpr u32 kDoublePrecision = 0x27f;
    constexpr u64 kHeadroom = 0x80;
    WindowsThread& thread = process.threads[id];
    cpu::Memory& memory = machine.memory();
    const bool is_first = id == kPid;
    const auto teb = is_first ? kFirstTeb : memory.find_free_down(kBlockSize, kVariables, kFirstTeb);
    if (!teb || !memory.map({*teb, *teb + (is_first ? kTebSize : kBlockSize), kData, "[teb]"})) return false;
    thread.teb = *teb;
    thread.tls_vector = is_first ? kPeb + kPageSize : *teb + kTebSize;
    if (!map_stack(machine, process, thread, stack_size)) return false;
    for (size_t image = 0; image < process.images->size(); ++image) {
        if (!give_thread_data(machine, process, thread, image)) return false;
    }
    const Port port = port_for(machine.traits().model.abi);
    const std::pair<TebField, u64> fields[] = {{kHandlers, port.no_handler},
                                               {kStackBase, thread.stack_end},
                                               {kStackLimit, thread.stack_start},
                                               {kSelf, *teb},
                                               {kProcess, kPid},
                                               {kThread, id},
                                               {kTlsVector, thread.tls_vector},
                                               {kPebPointer, kPeb}};
    for (const auto& [field, value] : fields) put_word(machine, field_of(machine, thread, field), value);
    thread.object = process.objects.add({.kind = SyncObject::Kind::Thread, .thread = id, .references = 1});

    cpu::x86::Registers& registers = cpu::x86::registers(state);
    (port.teb_segment == cpu::x86::kFs ? registers.fs_base : registers.gs_base) = *teb;
    registers.selector[port.teb_segment] = port.teb_selector;
    registers.x87.control = kDoublePrecision;
    registers.gpr[cpu::x86::kRsp] = thread.stack_end - kHeadroom - machine.traits().word_size();
    return true;
}

u64 take_fiber_value(ImportContext& call, const WindowsThread& thread, u32 index) {
    const Address place = thread.teb + kFiberValues + u64{index} * call.word_size();
    const u64 value = call.load_word(place);
    call.store_word(place, 0);
    return value;
}

void map_stack_reserve(ImportContext& call) {
    WindowsThread& thread = call.thread();
    const cpu::Region* stack = call.machine.memory().find(thread.stack_start);
    const Address start = thread.stack_start - kReserve;
    if (stack == nullptr || thread.stack_start % kGap != 0 || !call.machine.memory().is_free(start, kReserve) ||
        !call.machine.memory().map({start, thread.stack_start, stack->access, stack->name}))
        return;
    thread.stack_start = start;
    put_word(call.machine, call.teb(kStackLimit), start);
}

ThreadId start_thread(ImportContext& call, Address function, u64 argument, u64 stack_size, bool is_suspended) {
    constexpr size_t kMostThreads = 512, kLongestLineage = 16;
    Machine& machine = call.machine;
    Process& process = call.process;
    if (process.threads.size() == kMostThreads) return 0;
    take_back_buffers(call);
    const ThreadId id = process.last_thread += 4;
    Thread made{machine.core().space_id(), machine.architecture().initial_state()};
    if (!set_up_thread(machine, process, id, stack_size, made.state)) {
        free_thread(call, process.threads.extract(id).mapped());
        return 0;
    }
    made.state.pc = kThreadEntry;
    cpu::x86::registers(made.state).gpr[cpu::x86::kRax] = function;
    cpu::x86::registers(made.state).gpr[cpu::x86::kRbx] = argument;
    WindowsThread& thread = process.threads.at(id);
    thread.suspensions = is_suspended ? 1 : 0;
    thread.lineage = call.thread().lineage;
    thread.lineage.insert(thread.lineage.begin(), {id, kPid, machine.now() + 1, kThreadEntry,
                                                   machine.architecture().stack_pointer(made.state)});
    if (thread.lineage.size() > kLongestLineage) thread.lineage.erase(thread.lineage.end() - 2);
    machine.scheduler().add_thread(id, std::move(made), machine.now());
    return id;
}

// As on 32-bit Windows, it gets the function in eax and its argument in ebx.
u64 run_thread(ImportContext& call) {
    const auto& registers = cpu::x86::registers(call.machine.state()).gpr;
    const Address function = registers[cpu::x86::kRax];
    const u64 argument = registers[cpu::x86::kRbx];
    return notify_images(call, Notice::ThreadAttach, [=](ImportContext& attached, u64) {
        return attached.call_back(function, {argument},
                                  [](ImportContext& last, u64 code) { return exit_thread(last, code); });
    });
}

u64 exit_thread(ImportContext& call, u32 code) { return destroy_fiber_values(call, code); }

}  // namespace targets::windows

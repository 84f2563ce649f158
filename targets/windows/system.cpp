#include "targets/windows/system.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <csignal>

#include "cpu/digest.hpp"
#include "targets/analysis/completion.hpp"
#include "targets/analysis/main_function.hpp"
#include "targets/analysis/symbols.hpp"
#include "targets/config/regions.hpp"
#include "targets/hooks/sites.hpp"
#include "targets/image/elf_writer.hpp"
#include "targets/image/file.hpp"
#include "targets/windows/buffers.hpp"
#include "targets/windows/exceptions/faults.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/imports/table.hpp"
#include "targets/windows/loans.hpp"
#include "targets/windows/unserved.hpp"

namespace targets::windows {
namespace {

constexpr std::string_view kImportsPath = "/windows/imports";

FileContents contents_of(std::string_view text) { return {std::make_shared<const Bytes>(text.begin(), text.end())}; }

Event explain_unserved(const Machine& machine, const ImportStub& entry) {
    const Address back =
        abi::return_address(machine.core(), abi::default_convention(machine.traits().model.abi, true)).value_or(0);
    const std::string place = Symbols(machine).describe(back).value_or("no module");
    const std::string name = entry.name.starts_with('#') ? entry.library + '!' + entry.name : entry.name;
    const bool needs_size = !entry.knows_popped_bytes && !hooks::infer_popped_bytes(machine, back);
    return {.kind = Event::Kind::Stopped,
            .number = SIGILL,
            .message = fmt::format(
                "{}!{} is not emulated; its caller goes on at {:#x} ({}). To get past it, add --hook '{}{}=0'{}",
                entry.library, entry.name, back, place, name, needs_size ? "@N" : "",
                needs_size ? ", with N the bytes of arguments that it pops" : "")};
}

Bytes describe_image(const LoadedImage& loaded) {
    Bytes file = image::convert_to_elf(*loaded.pe);
    if (!loaded.pe->symbols.empty()) return file;
    const image::Elf elf = image::read_elf(std::make_shared<const Bytes>(std::move(file)), loaded.path);
    std::vector<image::Symbol> symbols = image::read_symbols(elf);
    analysis::name_main(symbols, elf, analysis::find_mingw_main);
    return analysis::complete(elf, std::move(symbols), true).value().file;
}

Bytes describe_entries(const Machine& machine, const std::vector<ImportStub>& entries) {
    Bytes code(entries.size() * kEntrySize), unserved(code.size());
    machine.memory().peek(kEntries, code);
    machine.memory().peek(kUnservedEntries, unserved);
    std::vector<image::Symbol> symbols;
    for (size_t i = 0; i < entries.size(); ++i) {
        const ImportStub& entry = entries[i];
        const Address address = address_of(entry, i);
        const std::string whole = entry.library + '!' + entry.name;
        const bool has_one_name = entry.name.starts_with('#') || !entry.is_imported;
        if (entry.code != 0) {
            if (entry.is_imported) symbols.push_back({whole, address});
            continue;
        }
        symbols.push_back({has_one_name ? whole : entry.name, address, kEntrySize, image::Symbol::Kind::Function});
        if (!has_one_name && !entry.library.empty()) symbols.push_back({whole, address});
    }
    const image::Section text{".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, kEntries, 0, code.size()};
    const image::Section rest{".unserved", SHT_PROGBITS, text.flags, kUnservedEntries, 0, code.size()};
    return image::build_elf(machine.traits(), kEntries, {{text, code}, {rest, unserved}}, symbols);
}

}  // namespace

Address Subsystem::first_stop(bool for_call) const {
    const LoadedImage& program = process_.images->front();
    return program.pe->entry == 0 || (program.pe->is_dll && for_call) ? kExitEntry : program.base + program.pe->entry;
}

std::string Subsystem::buffered_output(const Machine& machine) const { return peek_stdout_buffer(machine, process_); }

files::View Subsystem::view(const Machine& machine) const {
    files::View copy = process_.view;
    write_lent_output(machine, process_, copy, false);
    return copy;
}

files::Error Subsystem::write_file_buffers(const Machine& machine) const {
    files::View copy = process_.view;
    return write_lent_output(machine, process_, copy, true);
}

std::unique_ptr<Environment> Subsystem::clone() const { return std::make_unique<Subsystem>(*this); }

u64 Subsystem::bytes_apart_from(const Environment& older) const {
    const Process& old = static_cast<const Subsystem&>(older).process_;
    u64 bytes = sizeof(Subsystem) + old.view.bytes_not_in(process_.view) + old.names.bytes_not_in(process_.names);
    for (const auto& [number, file] : old.open_files) bytes += sizeof(file) + file.ahead.size() + file.held.size();
    for (const auto& [id, one] : old.threads) bytes += sizeof(one) + one.callbacks.size() * sizeof(Callback);
    if (!old.desktop.is_shared_with(process_.desktop)) bytes += old.desktop->bytes();
    if (!old.registry.is_shared_with(process_.registry)) bytes += old.registry->bytes;
    return bytes + old.objects.all().size() * 2 * sizeof(SyncObject);
}

void Subsystem::add_to(cpu::Digest& digest) const {
    process_.runtime.add_to(digest);
    digest.add(process_.folder, *process_.libraries, process_.to_attach, process_.at_exit, process_.signal_handlers,
               *process_.constants, process_.allocations, process_.attached, *process_.searches, process_.tls_slots,
               process_.fiber_slots, process_.unnotified_images, process_.vectored_handlers, process_.exception_filter,
               process_.function_tables);
    for (const auto& [id, one] : process_.threads) {
        digest.add(id, one.teb, one.suspensions, one.waiting.has_value(), one.sleep, one.callbacks.size(),
                   one.pending ? one.pending->signal.number : 0, one.catches.size());
    }
    for (const auto& [number, object] : process_.objects.all())
        digest.add(number, object.count, object.thread, object.exit_code, object.references);
    digest.add(*process_.atoms, process_.control_handlers, process_.runtime_locks, process_.invalid_parameter_handler,
               process_.error_mode);
    for (const u64 handle : process_.standard_handles) digest.add(handle);
    process_.view.add_to(digest);
    process_.desktop->add_to(digest);
    digest.add(process_.registry->keys, process_.registry->handles);
    for (const auto& [number, file] : process_.open_files)
        digest.add(number, file.identity, file.handle.entry.path, file.offset, file.ahead, file.held, file.taken,
                   file.at_end, file.is_text, file.console_mode, file.is_unbuffered, file.loan, file.lent_size);
    for (const LoadedImage& image : *process_.images) digest.add(image.path, image.base, image.references);
    for (const ImportStub& entry : *process_.entries) digest.add(entry.library, entry.name);
}

std::optional<Event> Subsystem::handle(Machine& machine, const cpu::Stop& stop) {
    const Address pc = machine.state().pc;
    if (stop.kind == cpu::Stop::Kind::Trap) {
        if (stop.trap == cpu::Trap::Protected && stop.access != cpu::kExecute) {
            if (auto event = explain_unserved_data(machine, process_, stop.address)) return event;
        }
        TrapSignal trap = signal_for_(machine, stop);
        thread().pending = Fault{std::move(trap.signal), exception_for(machine, thread(), stop)};
        if (stop.is(cpu::Trap::Interrupt) && stop.code == kFastFail)
            thread().pending->signal = explain_fast_fail(machine);
        if (trap.is_after_instruction) machine.core().retire(stop.next_pc);
        return std::nullopt;
    }
    if (stop.kind == cpu::Stop::Kind::Limit)
        return Event{.kind = Event::Kind::Blocked, .wait = {.keys = {thread().teb}, .can_deadlock = true}};
    if (pc == kCallbackReturn) return resume_after_callback(machine, process_);
    const u64 index = (pc - kEntries) / kEntrySize % (kMaxEntries / 2);
    if (index >= process_.entries->size() || address_of((*process_.entries)[index], index) != pc)
        return machine.run_intercepted();
    return serve(machine, (*process_.entries)[index]);
}

// A call that is tried again does not meet its breakpoint again. Limit stands for a thread that is suspended.
std::optional<cpu::Stop> Subsystem::unfinished_stop(const Machine& machine) const {
    if (thread().suspensions != 0) return cpu::Stop{};
    if (!is_waiting_here(machine, thread())) return std::nullopt;
    return cpu::Stop{.kind = cpu::Stop::Kind::Intercept, .address = machine.state().pc};
}

std::optional<Event> Subsystem::pending_signal() const {
    return thread().pending ? std::optional(thread().pending->signal) : std::nullopt;
}

std::vector<ThreadInfo> Subsystem::threads(const Machine& /*machine*/) const {
    std::vector<ThreadInfo> list;
    for (const auto& [id, one] : process_.threads) {
        list.push_back({id, kPid, std::string(name_of(process_.images->front().path)),
                        one.suspensions != 0 ? "ResumeThread"
                        : one.waiting        ? one.waiting->activity
                                             : ""});
    }
    return list;
}

std::optional<Event> Subsystem::serve(Machine& machine, const ImportStub& entry) {
    const Import* import = entry.import;
    if (import == nullptr) return explain_unserved(machine, entry);
    ImportContext call(machine, process_);
    const u64 result = import->serve != nullptr ? import->serve(call) : import->shared->serve(call);
    return call.conclude(result, abi::callees_may_pop(call.convention.abi) ? call.word_size() * import->words : 0);
}

std::optional<Event> Subsystem::deliver(Machine& machine, int signal) {
    const std::optional<Fault> taken = std::exchange(thread().pending, std::nullopt);
    if (signal == 0) return std::nullopt;
    ImportContext call(machine, process_);
    if (taken && taken->signal.number == signal && enter_dispatcher(call, *taken)) return std::nullopt;
    close_named_files(call);
    return Event{.kind = Event::Kind::Killed,
                 .number = signal,
                 .message = taken && taken->signal.number == signal ? taken->signal.message : ""};
}

void Subsystem::raise(Machine& /*machine*/, int signal, ThreadId /*thread*/) {
    thread().pending = Fault{{.kind = Event::Kind::Signal, .number = signal}};
}

// Debuggers are told of a library only if it has a link map; any address will do.
std::vector<Module> Subsystem::modules(const Machine& /*machine*/) const {
    std::vector<Module> list;
    for (const LoadedImage& image : *process_.images) {
        if (image.is_empty()) continue;
        list.push_back({image.path, image.base - image.pe->base, image.base, image.base + image.pe->size,
                        list.empty() ? 0 : image.base});
    }
    list.push_back({std::string(kImportsPath), 0, kEntries, kVariables, kEntries});
    return list;
}

FileContents Subsystem::read_file(const Machine& machine, const std::string& path) const {
    for (const LoadedImage& image : *process_.images) {
        if (image.is_empty() || image.path != path) continue;
        std::shared_ptr<const Bytes>& file = (*converted_)[path];
        if (!file) file = std::make_shared<const Bytes>(describe_image(image));
        return {file};
    }
    if (path == kImportsPath) return {std::make_shared<const Bytes>(describe_entries(machine, *process_.entries))};
    if (path.starts_with("/proc/") && path.ends_with("/maps")) return contents_of(list_regions(machine.memory()));
    if (path == fmt::format("/proc/{}/cmdline", kPid)) return contents_of(process_.images->front().path + '\0');
    const std::string whole = path.starts_with('/') ? path : join(process_.folder, path);
    auto bytes = process_.view.read_file(files::Host::unrecorded(), whole, image::kLargestFile);
    if (!bytes) return {nullptr, static_cast<int>(bytes.error())};
    return {std::make_shared<const Bytes>(std::move(*bytes))};
}

FileContents Subsystem::read_link(const Machine& /*machine*/, const std::string& path) const {
    if (path == fmt::format("/proc/{}/exe", kPid)) return contents_of(process_.images->front().path);
    if (path == fmt::format("/proc/{}/cwd", kPid)) return contents_of(process_.folder);
    return {nullptr, EINVAL};
}

std::vector<std::string> Subsystem::closing_notes(bool failed) const { return process_.view.closing_notes(failed); }

}  // namespace targets::windows

#include "targets/hooks/caller.hpp"

#include <elf.h>
#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstring>
#include <utility>

#include "targets/abi/global_pointer.hpp"
#include "targets/analysis/main_function.hpp"
#include "targets/analysis/symbols.hpp"
#include "targets/config/path.hpp"
#include "targets/config/plan.hpp"
#include "targets/files/standard_streams.hpp"
#include "targets/hooks/hooks.hpp"
#include "targets/hooks/sites.hpp"
#include "targets/time_units.hpp"

namespace targets::hooks {
namespace {

using Kind = Event::Kind;
using Match = analysis::NamePattern::Match;

constexpr Tick kTicksPerSlice = 1 << 20;
constexpr int kStartUpSeconds = 30;
constexpr int kHelperSeconds = 2;
constexpr std::string_view kStartUp = "the start-up code";

int quit_descriptor = -1;

// The subject's own functions come first.
std::optional<image::Symbol> find_named(const Machine& machine, std::string_view name, Match least = Match::Symbol) {
    std::vector<Module> modules = machine.inspection().modules(machine);
    if (const Module* subject = find_subject(modules)) std::swap(modules[0], modules[subject - modules.data()]);
    const PlacePattern pattern(name);
    analysis::BestMatches best;
    for (const Module& module : modules) {
        analysis::BestMatches own = pattern.among(read_functions(machine, module), module);
        if (own.match == Match::Symbol) return own.symbols[0];
        if (own.match > best.match) best = std::move(own);
    }
    if (auto listed = pattern.among(hooks_of(machine).listed()); listed.match > best.match) best = std::move(listed);
    const image::Symbol* symbol = best.match >= least ? best.only(name) : nullptr;
    return symbol != nullptr ? std::optional(*symbol) : std::nullopt;
}

std::optional<Address> find_global_pointer(const Machine& machine, Address function) {
    if (!machine.architecture().find_register(hooks_of(machine).convention().global_pointer)) return std::nullopt;
    const bool is_firmware = !machine.inspection().is_linux();
    std::vector<Module> modules = machine.inspection().modules(machine);
    if (!is_firmware) std::reverse(modules.begin(), modules.end());  // a library may lie in a gap of the loader's
    for (const Module& module : modules) {
        if (!is_firmware && (function < module.start || function >= module.end)) continue;
        const FileContents file = machine.inspection().read_file(machine, module.path);
        const auto value =
            file.bytes ? abi::find_global_pointer(image::read_elf(file.bytes, module.path)) : std::nullopt;
        if (value) return *value + module.bias;
    }
    return std::nullopt;
}

Invocation prepare(Machine& machine, const abi::Convention& convention, Address function,
                   const std::vector<Argument>& arguments, ResultType type = {}) {
    Invocation call(machine, convention, function, arguments, type);
    call.global_pointer = find_global_pointer(machine, function);
    return call;
}

void enter(Machine& machine, const abi::Convention& convention, Address function,
           const std::vector<Argument>& arguments) {
    hooks_of(machine).await(CallSequence(machine, {prepare(machine, convention, function, arguments)}));
}

u64 call_helper(Machine& machine, const image::Symbol& function) {
    const abi::Convention& convention = hooks_of(machine).convention();
    enter(machine, convention, function.address, {Argument{}});
    run_to_finish(machine, function.name, kHelperSeconds);
    return abi::read_result(machine.core(), convention, abi::Type::Word);
}

Address locate(Machine& machine, const std::string& text) {
    if (const auto symbol = find_named(machine, text, Match::Short)) {
        return symbol->is_indirect ? call_helper(machine, *symbol) : symbol->address;
    }
    const std::vector<Module> modules = machine.inspection().modules(machine);
    const auto address = place_address(machine, modules, text, hooks_of(machine).listed().image_base);
    if (address && machine.memory().accessible(*address, 1, cpu::kExecute) == 1) return *address;
    const Module& subject = find_subject(modules) ? *find_subject(modules) : modules[0];
    throw std::runtime_error(
        fmt::format("'{}' is neither a function's name nor an address of code; {} lies at {:#x}-{:#x}, and --symbols "
                    "gives it names",
                    printable(text), name_of(subject.path), subject.start, subject.end));
}

std::string describe_end(const Machine& machine, const Event& event) {
    const Address pc = machine.state().pc;
    const std::string place = Symbols(machine).describe(pc).value_or(fmt::format("{:#x}", pc));
    if (event.kind == Kind::Exited) return fmt::format("exited with status {}", event.number);
    if (event.kind == Kind::Paused) return "is still running, at " + place;
    if (event.kind == Kind::Blocked) return "is still waiting, at " + place;
    return fmt::format("stopped at {}: {}", place, event.message.empty() ? strsignal(event.number) : event.message);
}

// For the selected thread's process. The other threads stand still, until that thread has to wait.
Observer favour_selected(Machine& machine, const Observer& own) {
    static const Observer kNone;
    const ProcessId process = machine.inspection().pid();
    Observer observer{.focus = [&own, process](const Machine& now) -> const Observer& {
        return now.inspection().pid() == process ? own : kNone;
    }};
    for (const ThreadInfo& thread : machine.inspection().threads(machine)) {
        if (thread.id != machine.thread()) observer.held.push_back(thread.id);
    }
    machine.scheduler().wake(machine.thread(), machine.now());
    return observer;
}

// Hooks that only stop are passed.
void run_until(Machine& machine, Kind wanted, const Observer& own, std::string_view what, int seconds) {
    Observer observer = favour_selected(machine, own);
    const HostTime deadline = host_now() + seconds * kSecond;
    Reported reported;
    while (true) {
        Event event = machine.run(machine.now() + kTicksPerSlice, observer, reported);
        if (event.kind == wanted && (wanted != Kind::Finished || hooks_of(machine).result(machine))) return;
        if (event.kind == Kind::Blocked && !std::exchange(observer.held, {}).empty()) continue;
        const bool is_stop = event.kind == Kind::Stopped && event.number == 0;
        if (event.kind != Kind::Paused && event.kind != Kind::Blocked && !is_stop) {
            throw std::runtime_error(fmt::format("{} {}", what, describe_end(machine, event)));
        }
        if (host_now() >= deadline) {
            throw std::runtime_error(
                fmt::format("after {} seconds {} {}", seconds, what, describe_end(machine, event)));
        }
        if (pollfd quit{quit_descriptor, POLLIN, 0}; poll(&quit, 1, 0) > 0)
            throw std::runtime_error(fmt::format("a signal has ended {}", what));
        event.wait.readable.push_back(quit_descriptor);
        event.wait.deadline = std::min(event.wait.deadline.value_or(deadline), deadline);
        if (event.kind == Kind::Blocked) wait_for(event.wait);
    }
}

std::optional<Address> program_entry(const Machine& machine) {
    const Bytes auxv = machine.inspection().auxv();
    const size_t size = machine.traits().word_size();
    const auto word = [&](size_t index) {
        return cpu::decode_integer(ByteView(auxv).subspan(index * size, size), machine.traits().byte_order);
    };
    for (size_t i = 0; i + 1 < auxv.size() / size; i += 2) {
        if (word(i) == AT_ENTRY) return word(i + 1);
    }
    return std::nullopt;
}

// musl leaves the libraries' constructors to this function, and the others finish their own set-up in it.
void start_libc(Machine& machine, u64 argc, Address argv) {
    auto start = find_named(machine, "__libc_start_main");
    if (!start) start = find_named(machine, "__uClibc_main");
    if (!start) return;
    const Address main = machine.state().pc;
    std::vector<Argument> arguments;
    for (const u64 value : {main, argc, argv, u64{0}, u64{0}, u64{0}, argv})
        arguments.push_back({.value = {.bits = value}});
    enter(machine, abi::default_convention(machine.traits().model.abi, false), start->address, arguments);
    run_to(machine, main);
}

void add_names(BufferNames& names, const Invocation& call) {
    for (const Invocation::Buffer& buffer : call.buffers()) {
        if (!buffer.name.empty() && !names.emplace(buffer.name, buffer.start).second)
            throw std::runtime_error(fmt::format("two buffers have the name '{}'", buffer.name));
    }
}

Argument parse_earlier_result(const std::string& text, std::span<const Invocation> earlier) {
    size_t number = 0;
    const char* end = std::from_chars(text.data() + 1, text.data() + text.size(), number).ptr;
    if (*end != '\0' || number == 0 || number > earlier.size()) {
        throw std::runtime_error(
            fmt::format("'{}' is not the result of an earlier call; $1 is that of the first", printable(text)));
    }
    if (earlier[number - 1].result_type().form == ResultType::Form::Nothing)
        throw std::runtime_error(fmt::format("{} has no value, since that call returns void", text));
    return {.result_of = number};
}

// A buffer that the user has named so comes first.
bool is_about_input(std::string_view text, const BufferNames& names) {
    const std::string_view word = text == "ref(size)" ? "size" : text;
    return (word == "input" || word == "size") && !names.contains(word);
}

CallInput place_input(Machine& machine, const std::function<Bytes()>& read_input) {
    if (!read_input)
        throw std::runtime_error("only --call has `input` and `size`; for a symbol's address, put & before it");
    const Bytes bytes = read_input();
    const u64 room = std::max<u64>(bytes.size(), CallInput::kLeastRoom) + cpu::kPageSize;
    const Address start = map_for_calls(machine.memory(), room, cpu::kRead | cpu::kWrite, "[input]");
    if (!bytes.empty()) machine.memory().poke(start, bytes);
    return {start, bytes.size()};
}

Argument parse_input_word(const Machine& machine, std::string_view text, const CallInput& input) {
    if (text == "input") return {.value = {.bits = input.start}};
    Argument size = parse_value_in(machine, text == "size" ? "0" : "ref(0)");
    size.is_input_size = true;
    return size;
}

std::vector<Argument> parse_arguments(const Machine& machine, const CallText& call, const BufferNames& names,
                                      std::span<const Invocation> earlier, const CallInput& input) {
    std::vector<Argument> arguments;
    for (const std::string& text : call.arguments) {
        Argument argument = text.starts_with('$')         ? parse_earlier_result(text, earlier)
                            : is_about_input(text, names) ? parse_input_word(machine, text, input)
                                                          : parse_value_in(machine, text, names);
        argument.name = call.names[arguments.size()];
        if (!argument.name.empty() &&
            (argument.kind == Argument::Kind::Plain || argument.bytes.size() > kLargestBuffer)) {
            throw std::runtime_error(fmt::format("'{}' can name only a buffer of up to 64M, as in {}=out(16)",
                                                 argument.name, argument.name));
        }
        arguments.push_back(std::move(argument));
    }
    return arguments;
}

}  // namespace

QuitWhenReadable::QuitWhenReadable(int descriptor) { quit_descriptor = descriptor; }
QuitWhenReadable::~QuitWhenReadable() { quit_descriptor = -1; }

Argument parse_value_in(const Machine& machine, std::string_view text, const BufferNames& buffers) {
    return parse_argument(text, machine.memory(), [&](std::string_view name) {
        if (const auto buffer = buffers.find(name); buffer != buffers.end()) return std::optional(buffer->second);
        if (const auto function = find_named(machine, name)) return std::optional(function->address);
        Symbols symbols(machine);
        if (const auto address = symbols.find(name)) return address;
        const analysis::BestMatches best = symbols.matches(name);
        const image::Symbol* symbol = best.only(name);
        return symbol != nullptr ? std::optional(symbol->address) : std::nullopt;
    });
}

// All are prepared first, so that a mistake shows at once, and no later tick reads a host file.
void enter_calls(Machine& machine, std::span<const CallText> texts, const std::function<Bytes()>& read_input) {
    BufferNames names;
    CallInput input;
    if (const CallSequence* running = hooks_of(machine).calls()) {
        for (const Invocation& call : running->calls()) add_names(names, call);
        input = running->input();
    }
    std::vector<Invocation> calls;
    for (const CallText& text : texts) {
        const abi::Convention& convention = text.abi.empty()
                                                ? hooks_of(machine).convention()
                                                : abi::find_convention(text.abi, machine.traits().model.abi);
        const bool takes_input =
            std::ranges::any_of(text.arguments, [&](const std::string& one) { return is_about_input(one, names); });
        if (takes_input && input.start == 0) input = place_input(machine, read_input);
        const std::vector<Argument> arguments = parse_arguments(machine, text, names, calls, input);
        calls.push_back(prepare(machine, convention, locate(machine, text.function), arguments, text.result));
        calls.back().takes_input = takes_input;
        add_names(names, calls.back());
    }
    hooks_of(machine).await(CallSequence(machine, std::move(calls), input));
}

Bytes read_whole_input(Machine& machine, const LaunchOptions& options) {
    constexpr u64 kPieceSize = 64 << 10;
    const std::shared_ptr<files::HostStream> stream = files::open_streams(options)[0];
    Bytes whole;
    if (!stream) return whole;
    if (stream->is_terminal())
        throw std::runtime_error("`input` and `size` come from stdin, which is a terminal; add --stdin FILE");
    for (u64 bookmark = stream->first_offset(); whole.size() <= kLargestBuffer;) {
        const files::Result<Bytes> piece = stream->read(machine.journal(), bookmark, kPieceSize);
        if (piece && piece->empty()) return whole;
        if (piece) {
            whole.insert(whole.end(), piece->begin(), piece->end());
        } else if (piece.error() != files::Error::resource_unavailable_try_again) {
            throw std::runtime_error("cannot read `input` from stdin: " +
                                     std::make_error_code(piece.error()).message());
        } else if (!machine.journal().replaying()) {
            wait_for({.readable = {stream->descriptor(), quit_descriptor}});
            if (pollfd quit{quit_descriptor, POLLIN, 0}; poll(&quit, 1, 0) > 0)
                throw std::runtime_error("a signal has ended the reading of `input`");
        }
    }
    throw std::runtime_error("`input` may have up to 64M");
}

void run_to_finish(Machine& machine, std::string_view what, int seconds) {
    Observer observer;
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) observer.signals.set(signal);
    run_until(machine, Kind::Finished, observer, what, seconds);
}

void run_to(Machine& machine, Address address) {
    Observer observer;
    observer.probes.breakpoints.insert(address);
    run_until(machine, Kind::Breakpoint, observer, kStartUp, kStartUpSeconds);
}

void initialise(Machine& machine) {
    const auto entry = program_entry(machine);
    if (!entry) return;
    run_to(machine, *entry);
    const Address stack = machine.architecture().stack_pointer(machine.state());
    const u64 argc = machine.memory().peek_integer(stack, machine.traits().word_size()).value_or(0);
    const Address argv = stack + machine.traits().word_size();
    const Module program = machine.inspection().modules(machine)[0];
    if (program.path == kCallerPath) return start_libc(machine, argc, argv);
    // Code with no C library needs no initialising.
    const FileContents file = machine.inspection().read_file(machine, program.path);
    if (const auto main =
            file.bytes ? analysis::find_linux_main(image::read_elf(file.bytes, program.path)) : std::nullopt)
        run_to(machine, *main + program.bias);
}

bool flush_output(Machine& machine) {
    if (!machine.inspection().is_linux()) return true;
    const auto function = find_named(machine, "fflush");
    return !function || static_cast<i32>(call_helper(machine, *function)) == 0;
}

}  // namespace targets::hooks

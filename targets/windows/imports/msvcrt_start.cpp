// What a C program's start-up and exit need, from msvcrt.dll and from the Universal CRT.
#include <fmt/core.h>

#include <csignal>

#include "targets/windows/imports/table.hpp"
#include "targets/windows/imports/text.hpp"
#include "targets/windows/notices.hpp"

namespace targets::windows {
namespace {

using enum CrtVariable;

template <CrtVariable kVariable>
u64 value(ImportContext& call) {
    return call.load_word(address_of(kVariable));
}

template <CrtVariable kVariable>
u64 place(ImportContext& /*call*/) {
    return address_of(kVariable);
}

template <bool kIsWide>
u64 get_main_arguments(ImportContext& call) {
    const auto [argc, argv, environment] = call.words<3>();
    call.store(argc, 4, call.load(address_of(Argc), 4));
    call.store_word(argv, value < kIsWide ? WideArgv : Argv > (call));
    call.store_word(environment, value < kIsWide ? WideEnvironment : Environment > (call));
    return 0;
}

u64 run_table(ImportContext& call, Address next, Address end, bool heeds_failure) {
    for (; next < end && !call.failed(); next += call.word_size()) {
        const Address function = call.load_word(next);
        if (function == 0) continue;
        return call.call_back(function, {}, [=](ImportContext& again, u64 result) {
            if (heeds_failure && static_cast<u32>(result) != 0) return result;
            return run_table(again, next + again.word_size(), end, heeds_failure);
        });
    }
    return 0;
}

template <bool kHeedsFailure>
u64 initterm(ImportContext& call) {
    const auto [first, end] = call.words<2>();
    return run_table(call, first, end, kHeedsFailure);
}

u64 run_exit_handlers(ImportContext& call, std::optional<u64> status) {
    std::vector<Address>& handlers = call.process.at_exit;
    if (handlers.empty()) return status ? exit_process(call, *status) : 0;
    const Address handler = handlers.back();
    handlers.pop_back();
    return call.call_back(handler, {},
                          [status](ImportContext& again, u64) { return run_exit_handlers(again, status); });
}

u64 add_exit_handler(ImportContext& call, Address function) {
    constexpr size_t kMaxHandlers = 1 << 16;
    return call.process.at_exit.size() < kMaxHandlers ? call.process.at_exit.emplace_back(function) : 0;
}

u64 onexit(ImportContext& call) { return add_exit_handler(call, call.word()); }

u64 serve_atexit(ImportContext& call) { return onexit(call) == 0; }

// A module's own table of functions, from `first` up to `last`, which are places of pointers.
bool append_to_table(ImportContext& call, Address first, Address last, Address function) {
    const Address old = call.load_word(first);
    const u64 size = call.load_word(last) - old;
    const Address table = call.failed() ? 0 : hooks::reallocate(call, old, size + call.word_size());
    if (table == 0) return false;
    call.store_word(table + size, function);
    call.store_word(first, table);
    call.store_word(last, table + size + call.word_size());
    return true;
}

u64 register_in_table(ImportContext& call) {
    const auto [table, function] = call.words<2>();
    return append_to_table(call, table, table + call.word_size(), function) ? 0 : ~u64{0};
}

// The runtimes since 2005 encode the two pointers, so their functions run with the program's.
u64 register_for_dll(ImportContext& call) {
    const auto [function, first, last] = call.words<3>();
    if (call.runtime.heap.size_of(call.machine.memory(), call.load_word(first)))
        return append_to_table(call, first, last, function) ? function : 0;
    return add_exit_handler(call, function);
}

u64 execute_table(ImportContext& call, Address table) {
    const Address last = call.load_word(table + call.word_size());
    if (last <= call.load_word(table)) return 0;
    const Address function = call.load_word(last - call.word_size());
    call.store_word(table + call.word_size(), last - call.word_size());
    return call.call_back(function, {}, [table](ImportContext& again, u64) { return execute_table(again, table); });
}

u64 initialize_table(ImportContext& call) {
    const Address table = call.word();
    const u64 word = call.word_size();
    if (call.load_word(table) == call.load_word(table + 2 * word)) call.fill(table, 3 * word, 0);
    return 0;
}

u64 die(ImportContext& call, std::string message) {
    call.interrupt({.kind = Event::Kind::Killed, .number = SIGABRT, .message = std::move(message)});
    return 0;
}

template <bool kIsWide>
u64 fail_assertion(ImportContext& call) {
    const std::string condition = call.text(kIsWide);
    const std::string file = call.text(kIsWide);
    return die(call, fmt::format("assertion failed: {}, file {}, line {}", condition, file, call.integer()));
}

u64 set_signal_handler(ImportContext& call) {
    constexpr i32 kSignals = 23;
    const i32 number = call.integer();
    if (number <= 0 || number >= kSignals) return call.fail_errno(files::Error::invalid_argument);
    return std::exchange(call.process.signal_handlers[number], call.word());
}

u64 raise_signal(ImportContext& call) {
    constexpr u64 kIgnore = 1;
    const u64 number = static_cast<u32>(call.integer());
    const auto handler = call.process.signal_handlers.find(static_cast<int>(number));
    if (handler == call.process.signal_handlers.end() || handler->second == 0)
        return die(call, fmt::format("it raised signal {}", number));
    if (handler->second == kIgnore) return 0;
    return call.call_back(std::exchange(handler->second, 0), {number}, [](ImportContext&, u64) { return 0; });
}

u64 serve_abort(ImportContext& call) {
    constexpr u64 kAbort = 22, kIgnore = 1;
    const Sequel end = [](ImportContext& last, u64) { return die(last, "it called abort"); };
    Address& handler = call.process.signal_handlers[kAbort];
    return handler > kIgnore ? call.call_back(std::exchange(handler, 0), {kAbort}, end) : end(call, 0);
}

// All threads have the "C" locale either way.
u64 configure_thread_locale(ImportContext& call) {
    constexpr u32 kOwn = 1, kShared = 2;
    const u32 wanted = call.integer();
    if (wanted > kShared) return refuse_parameter(call, EINVAL, ~u64{0});
    const u64 old = value<ThreadLocale>(call) != 0 ? kOwn : kShared;
    if (wanted != 0) call.store_word(address_of(ThreadLocale), wanted == kOwn);
    return old;
}

// It says whether malloc calls the handler of `new`, and none can be set.
u64 set_new_mode(ImportContext& call) {
    const u32 wanted = call.integer();
    if (wanted > 1) return refuse_parameter(call, EINVAL, ~u64{0});
    const u64 old = value<NewMode>(call);
    return call.store_word(address_of(NewMode), wanted), old;
}

// The command line after the program's name.
template <bool kIsWide>
u64 get_arguments(ImportContext& call) {
    const Address start = call.load_word(address_of(kIsWide ? WideCommandLine : CommandLine));
    const Units line = read_units(call, start, kIsWide);
    const size_t name_end = line.find(' ', line.starts_with('"') ? line.find('"', 1) : 0);
    return start + std::min(line.find_first_not_of(' ', name_end), line.size()) * unit_size(kIsWide);
}

// The registers that a callee preserves, the stack pointer, and the return address. Only longjmp reads them.
template <class Visit>
Address visit_jump_buffer(ImportContext& call, Address buffer, Visit visit) {
    const cpu::Architecture& architecture = call.machine.architecture();
    for (const std::string_view name : call.convention.preserved_registers) {
        const size_t index = architecture.find_register(name).value_or(0);
        const unsigned size = architecture.registers()[index].size;
        visit(index, std::exchange(buffer, buffer + size), size);
    }
    visit(architecture.traits().sp_register, buffer, call.word_size());
    return buffer + call.word_size();
}

u64 set_jump(ImportContext& call) {
    const Address end = visit_jump_buffer(call, call.word(), [&](size_t index, Address at, unsigned size) {
        const Bytes value = call.machine.architecture().register_bytes(call.machine.state(), index);
        for (unsigned i = 0; i < size; ++i) call.store(at + i, 1, value[i]);
    });
    call.store_word(end, abi::return_address(call.machine.core(), call.convention).value_or(0));
    return 0;
}

// It returns from setjmp again.
u64 long_jump(ImportContext& call) {
    const Address buffer = call.word();
    const i32 result = call.integer();
    const cpu::Architecture& architecture = call.machine.architecture();
    cpu::State state = call.machine.state();
    const Address end = visit_jump_buffer(call, buffer, [&](size_t index, Address at, unsigned size) {
        Bytes value(size);
        for (unsigned i = 0; i < size; ++i) value[i] = static_cast<u8>(call.load(at + i, 1));
        architecture.write_register(state, index, value);
    });
    call.store_word(architecture.stack_pointer(state), call.load_word(end));
    // The handlers of the frames that it leaves go too.
    for (Address first = call.load_word(call.teb(kHandlers)); first != 0 && first < architecture.stack_pointer(state);)
        call.store_word(call.teb(kHandlers), first = call.load_word(first));
    if (call.failed()) return 0;
    call.machine.state() = state;
    call.machine.core().calls().unwind_to(architecture.stack_pointer(state) + 1);
    return result == 0 ? 1 : result;
}

constexpr Import kRows[] = {
    {.name = "__argc", .variable = Argc},
    {.name = "__argv", .variable = Argv},
    {.name = "__wargv", .variable = WideArgv},
    {.name = "__initenv", .variable = Environment},
    {.name = "__winitenv", .variable = WideEnvironment},
    {.name = "_environ", .variable = Environment},
    {.name = "_acmdln", .variable = CommandLine},
    {.name = "_wcmdln", .variable = WideCommandLine},
    {.name = "_fmode", .variable = FileMode},
    {.name = "_commode", .variable = CommitMode},
    {.name = "__mb_cur_max", .variable = LongestCharacter},
    {.name = "_iob", .variable = Files},
    {"__p___argc", place<Argc>},
    {"__p___argv", place<Argv>},
    {"__p___wargv", place<WideArgv>},
    {"__p___initenv", place<Environment>},
    {"__p___winitenv", place<WideEnvironment>},
    {"__p__environ", place<Environment>},
    {"__p__wenviron", place<WideEnvironment>},
    {"__p__acmdln", place<CommandLine>},
    {"__p__wcmdln", place<WideCommandLine>},
    {"__p__fmode", place<FileMode>},
    {"__p__commode", place<CommitMode>},
    {"__p___mb_cur_max", place<LongestCharacter>},
    {"__p__iob", place<Files>},
    {"_get_initial_narrow_environment", value<Environment>},
    {"_get_initial_wide_environment", value<WideEnvironment>},
    {"__getmainargs", get_main_arguments<false>},
    {"__wgetmainargs", get_main_arguments<true>},
    {"_initterm", initterm<false>},
    {"_initterm_e", initterm<true>},
    {"_onexit", onexit},
    {"atexit", serve_atexit},
    {"_crt_atexit", serve_atexit},
    {"exit", [](ImportContext& call) { return run_exit_handlers(call, call.word()); }},
    {"_cexit", [](ImportContext& call) { return run_exit_handlers(call, std::nullopt); }},
    {"_exit", [](ImportContext& call) { return exit_process(call, call.word()); }},
    {"_amsg_exit",
     [](ImportContext& call) { return die(call, fmt::format("runtime error R60{:02}", call.integer())); }},
    {"_assert", fail_assertion<false>},
    {"_wassert", fail_assertion<true>},
    {"signal", set_signal_handler},
    {"raise", raise_signal},
    {"_setjmp", set_jump},
    {"_setjmp3", set_jump},
    {"__intrinsic_setjmpex", set_jump},
    {"longjmp", long_jump},
    {"_getpid", returns<kPid>},
    {"abort", serve_abort},
    {"_Exit", [](ImportContext& call) { return exit_process(call, call.word()); }},
    {"_purecall", [](ImportContext& call) { return die(call, "it called a pure virtual function"); }},
    {"__dllonexit", register_for_dll},
    {"_initialize_onexit_table", initialize_table},
    {"_register_onexit_function", register_in_table},
    {"_execute_onexit_table", [](ImportContext& call) { return execute_table(call, call.word()); }},
    {"_set_invalid_parameter_handler",
     [](ImportContext& call) { return std::exchange(call.process.invalid_parameter_handler, call.word()); }},
    {"_invalid_parameter_noinfo", [](ImportContext& call) { return refuse_parameter(call, EINVAL, 0); }},
    {"_invalid_parameter_noinfo_noreturn",
     [](ImportContext& call) { return die(call, "it gave the C runtime an invalid parameter"); }},
    {"_get_narrow_winmain_command_line", get_arguments<false>},
    {"_get_wide_winmain_command_line", get_arguments<true>},
    {"_encode_pointer", [](ImportContext& call) { return call.word(); }},
    {"_decode_pointer", [](ImportContext& call) { return call.word(); }},
    {"__crtSetUnhandledExceptionFilter",
     [](ImportContext& call) { return std::exchange(call.process.exception_filter, call.word()); }},
    {"__p__pctype", place<TypesPointer>},
    {.name = "_pctype", .variable = TypesPointer},
    {.name = "_ctype", .variable = Types},
    {.name = "_wenviron", .variable = WideEnvironment},
    {.name = "_adjust_fdiv", .variable = DivisionFlaw},
    {"_configthreadlocale", configure_thread_locale},
    {"_set_new_mode", set_new_mode},
    {"_invoke_watson", [](ImportContext& call) { return die(call, "it gave the C runtime an invalid parameter"); }},
    // These have nothing to do here.
    {"__set_app_type", returns<0>},
    {"_set_app_type", returns<0>},
    {"__setusermatherr", returns<0>},
    {"__lconv_init", returns<0>},
    {"_configure_narrow_argv", returns<0>},
    {"_configure_wide_argv", returns<0>},
    {"_initialize_narrow_environment", returns<0>},
    {"_initialize_wide_environment", returns<0>},
    {"_register_thread_local_exe_atexit_callback", returns<0>},  // which is among the TLS callbacks too
    {"_c_exit", returns<0>},
    {"__std_type_info_destroy_list", returns<0>},  // no names of types are kept
};

}  // namespace

std::span<const Import> msvcrt_start() { return kRows; }

}  // namespace targets::windows

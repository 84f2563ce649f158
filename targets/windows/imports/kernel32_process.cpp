// The process, and time.
#include "targets/time_units.hpp"
#include "targets/windows/buffers.hpp"
#include "targets/windows/imports/table.hpp"
#include "targets/windows/imports/waits.hpp"
#include "targets/windows/notices.hpp"

namespace targets::windows {
namespace {

u64 get_startup_info(ImportContext& call) {
    const Address start = call.word();
    const size_t size = call.word_size() == 4 ? 68 : 104;
    call.write(start, static_cast<char>(size) + std::string(size - 1, '\0'));
    return 0;
}

u64 terminate_process(ImportContext& call) {
    flush_stdout(call);
    return call.exit(call.words<2>()[1]);
}

u64 get_tick_count(ImportContext& call) {
    call.result_type = abi::Type::Long;
    return call.clock() / kMillisecond;
}

u64 store_count(ImportContext& call, u64 count) {
    call.store(call.word(), 8, count);
    return 1;
}

// In tenths of microseconds since 1601.
u64 get_file_time(ImportContext& call) {
    constexpr u64 kSecondsTo1970 = 11'644'473'600;
    const files::Time now = call.host().now();
    return store_count(call, (now.seconds + kSecondsTo1970) * 10'000'000 + now.nanoseconds / 100);
}

template <bool kIsWide>
u64 output_debug_string(ImportContext& call) {
    call.print(2, call.text(kIsWide));
    return 0;
}

constexpr Import kRows[] = {
    {"ExitProcess", [](ImportContext& call) { return exit_process(call, call.word()); }, 1},
    {"TerminateProcess", terminate_process, 2},
    {"GetCurrentProcess", returns<kOwnProcess>},
    {"GetCurrentProcessId", returns<kPid>},
    {"GetCommandLineA", [](ImportContext& call) { return call.load_word(address_of(CrtVariable::CommandLine)); }},
    {"GetCommandLineW", [](ImportContext& call) { return call.load_word(address_of(CrtVariable::WideCommandLine)); }},
    {"GetStartupInfoA", get_startup_info, 1},
    {"GetStartupInfoW", get_startup_info, 1},
    {"GetTickCount", [](ImportContext& call) -> u64 { return static_cast<u32>(call.clock() / kMillisecond); }},
    {"GetTickCount64", get_tick_count},
    {"QueryPerformanceCounter", [](ImportContext& call) { return store_count(call, call.clock() / 100); }, 1},
    {"QueryPerformanceFrequency", [](ImportContext& call) { return store_count(call, 10'000'000); }, 1},
    {"GetSystemTimeAsFileTime", get_file_time, 1},
    {"GetSystemTimePreciseAsFileTime", get_file_time, 1},
    {"OutputDebugStringA", output_debug_string<false>, 1},
    {"OutputDebugStringW", output_debug_string<true>, 1},
};

}  // namespace

std::span<const Import> kernel32_process() { return kRows; }

}  // namespace targets::windows

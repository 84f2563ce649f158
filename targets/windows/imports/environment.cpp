// Environment variables. kernel32 and the C runtime share one list of them.
#include <algorithm>

#include "targets/config/text.hpp"
#include "targets/windows/error_codes.hpp"
#include "targets/windows/imports/table.hpp"
#include "targets/windows/imports/text.hpp"

namespace targets::windows {
namespace {

// A name may begin with '=', as those of the drives' current folders do.
bool set_variable(ImportContext& call, const std::string& name, const std::optional<std::string>& value) {
    if (name.empty() || name.find('=', 1) != std::string::npos) return false;
    std::vector<std::string> list = list_variables(call);
    if (call.failed()) return false;
    std::erase_if(list, [&](const std::string& one) { return lower_case(one).starts_with(lower_case(name) + '='); });
    if (value) list.push_back(name + '=' + *value);
    store_list(call, CrtVariable::Environment, list, false);
    store_list(call, CrtVariable::WideEnvironment, list, true);
    return true;
}

template <bool kIsWide>
u64 get_environment_variable(ImportContext& call) {
    const Address value = call.find_variable(call.text(kIsWide));
    const auto [buffer, capacity] = call.words<2>();
    return value == 0 ? call.fail(kErrorEnvvarNotFound)
                      : call.give_text(call.read_text(value), kIsWide, buffer, capacity);
}

template <bool kIsWide>
u64 set_environment_variable(ImportContext& call) {
    const std::string name = call.text(kIsWide);
    const Address value = call.word();
    return set_variable(call, name, value == 0 ? std::nullopt : std::optional(call.text_at(value, kIsWide)))
               ? 1
               : call.fail(kErrorInvalidParameter);
}

template <bool kIsWide>
u64 get_environment_strings(ImportContext& call) {
    std::string block;
    for (const std::string& variable : list_variables(call)) block += variable + '\0';
    return call.runtime.heap.store(call.machine.memory(), bytes_of(encode(block, kIsWide), kIsWide));
}

u64 free_environment_strings(ImportContext& call) {
    hooks::release(call, call.word());
    return 1;
}

template <bool kIsWide>
u64 get_temporary_path(ImportContext& call) {
    const auto [capacity, buffer] = call.words<2>();
    Address value = call.find_variable("TMP");
    if (value == 0) value = call.find_variable("TEMP");
    const std::string path = value != 0 ? call.read_text(value) : "C:\\Windows";
    return call.give_text(path.ends_with('\\') ? path : path + '\\', kIsWide, buffer, capacity);
}

u64 get_wide_variable(ImportContext& call) {
    const Address value = call.find_variable(call.text(true));
    return value == 0 ? 0 : call.constant(bytes_of(encode(call.read_text(value), true), true));
}

template <bool kIsWide>
u64 put_variable(ImportContext& call) {
    const std::string text = call.text(kIsWide);
    const size_t equals = text.find('=', 1);
    const auto value = equals + 1 == text.size() ? std::nullopt : std::optional(text.substr(equals + 1));
    return equals != std::string::npos && set_variable(call, text.substr(0, equals), value)
               ? 0
               : call.fail_errno(files::Error::invalid_argument);
}

constexpr Import kKernel32Rows[] = {
    {"GetEnvironmentVariableA", get_environment_variable<false>, 3},
    {"GetEnvironmentVariableW", get_environment_variable<true>, 3},
    {"SetEnvironmentVariableA", set_environment_variable<false>, 2},
    {"SetEnvironmentVariableW", set_environment_variable<true>, 2},
    {"GetEnvironmentStrings", get_environment_strings<false>},
    {"GetEnvironmentStringsA", get_environment_strings<false>},
    {"GetEnvironmentStringsW", get_environment_strings<true>},
    {"FreeEnvironmentStringsA", free_environment_strings, 1},
    {"FreeEnvironmentStringsW", free_environment_strings, 1},
    {"GetTempPathA", get_temporary_path<false>, 2},
    {"GetTempPathW", get_temporary_path<true>, 2},
};

constexpr Import kMsvcrtRows[] = {
    {"getenv", [](ImportContext& call) { return call.find_variable(call.text()); }},
    {"_wgetenv", get_wide_variable},
    {"_putenv", put_variable<false>},
    {"_wputenv", put_variable<true>},
};

}  // namespace

std::span<const Import> kernel32_environment() { return kKernel32Rows; }
std::span<const Import> msvcrt_environment() { return kMsvcrtRows; }

}  // namespace targets::windows

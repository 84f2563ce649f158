#include "targets/windows/imports/table.hpp"

#include <algorithm>

namespace targets::windows {
namespace {

using enum SystemDll;

constexpr std::pair<std::string_view, SystemDll> kPrefixes[] = {
    {"kernel32.", Kernel32},     {"kernelbase.", Kernel32}, {"api-ms-win-core-", Kernel32},
    {"user32.", User32},         {"msvcr", Msvcrt},         {"ucrtbase", Msvcrt},
    {"api-ms-win-crt-", Msvcrt}, {"vcruntime", Msvcrt},     {"crtdll.", Msvcrt},
    {"gdi32.", Gdi32},           {"comctl32.", Comctl32},   {"advapi32.", Advapi32},
    {"ntdll.", Kernel32},        {"oleaut32.", Oleaut32},   {"ws2_32.", Ws2_32},
};

constexpr std::string_view kNotInMsvcrt[] = {"bzero", "strdup", "strcasecmp", "strncasecmp", "snprintf", "vsnprintf"};

auto key_of(const Import& import) { return std::pair(import.library, import.name); }

std::vector<Import> gather() {
    const std::pair<SystemDll, std::span<const Import>> families[] = {
        // clang-format off
        {Kernel32, kernel32_process()},
        {Kernel32, kernel32_libraries()},
        {Kernel32, kernel32_folders()},
        {Kernel32, kernel32_locale()},
        {Kernel32, kernel32_threads()},
        {Kernel32, kernel32_waits()},
        {Kernel32, kernel32_locks()},
        {Kernel32, kernel32_memory()},
        {Kernel32, kernel32_files()},
        {Kernel32, kernel32_text()},
        {Kernel32, kernel32_exceptions()},
        {Kernel32, kernel32_environment()},
        {Kernel32, kernel32_system()},
        {Kernel32, kernel32_time()},
        {Kernel32, kernel32_console()},
        {Kernel32, kernel32_guest_code()},
        {User32, user32_functions()},
        {Kernel32, kernel32_resources()},
        {User32, user32_windows()},
        {User32, user32_classes()},
        {User32, user32_relations()},
        {User32, user32_menus()},
        {User32, user32_messages()},
        {User32, user32_dialogs()},
        {User32, user32_resources()},
        {User32, user32_drawing()},
        {Gdi32, gdi32_functions()},
        {Comctl32, comctl32_functions()},
        {Advapi32, advapi32_functions()},
        {Oleaut32, oleaut32_functions()},
        {Ws2_32, ws2_32_functions()},
        {Msvcrt, msvcrt_start()},
        {Msvcrt, msvcrt_debug()},
        {Msvcrt, msvcrt_threads()},
        {Msvcrt, msvcrt_seh()},
        {Msvcrt, msvcrt_cpp()},
        {Msvcrt, msvcrt_stdio()},
        {Msvcrt, msvcrt_files()},
        {Msvcrt, msvcrt_status()},
        {Msvcrt, msvcrt_stdlib()},
        {Msvcrt, msvcrt_environment()},
        {Msvcrt, msvcrt_time()},
        {Msvcrt, msvcrt_strings()},
        {Msvcrt, msvcrt_control()},
        {Msvcrt, msvcrt_lines()},
        {Msvcrt, msvcrt_math()},
        {Msvcrt, msvcrt_guest_code()},
        // clang-format on
    };
    std::vector<Import> all;
    for (const auto& [library, rows] : families) {
        for (const Import& row : rows) all.emplace_back(row).library = library;
    }
    for (const hooks::LibcFunction& function : hooks::libc_functions()) {
        if (std::count(std::begin(kNotInMsvcrt), std::end(kNotInMsvcrt), function.name) == 0) {
            all.push_back({.name = function.name, .shared = &function});
        }
    }
    // Of two rows with one name the first stays, which is Windows's own.
    std::stable_sort(all.begin(), all.end(), [](const Import& a, const Import& b) { return key_of(a) < key_of(b); });
    all.erase(
        std::unique(all.begin(), all.end(), [](const Import& a, const Import& b) { return key_of(a) == key_of(b); }),
        all.end());
    return all;
}

}  // namespace

std::span<const Import> all_imports() {
    static const std::vector<Import> all = gather();
    return all;
}

std::string_view file_name(SystemDll library) {
    constexpr std::string_view kNames[] = {"kernel32.dll", "user32.dll",   "gdi32.dll",  "comctl32.dll",
                                           "advapi32.dll", "oleaut32.dll", "ws2_32.dll", "msvcrt.dll"};
    return kNames[static_cast<size_t>(library)];
}

std::optional<SystemDll> find_library(std::string_view library) {
    for (const auto& [prefix, known] : kPrefixes) {
        if (library.starts_with(prefix)) return known;
    }
    return std::nullopt;
}

bool is_export_of(std::string_view library, const Import& import) {
    return (library != "ntdll.dll" || import.name.starts_with("Rtl")) && find_library(library) == import.library;
}

const Import* find_import(std::string_view library, std::string_view name) {
    const auto family = find_library(library);
    if (!family) return nullptr;
    const auto all = all_imports();
    const std::pair key(*family, name);
    const auto found =
        std::partition_point(all.begin(), all.end(), [&](const Import& row) { return key_of(row) < key; });
    return found != all.end() && key_of(*found) == key && is_export_of(library, *found) ? &*found : nullptr;
}

}  // namespace targets::windows

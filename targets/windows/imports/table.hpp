#pragma once

#include "targets/hooks/libc.hpp"
#include "targets/windows/call.hpp"

// An import is a row in its family's file, and a function above that.
namespace targets::windows {

enum class SystemDll : u8 { Kernel32, User32, Gdi32, Comctl32, Advapi32, Oleaut32, Ws2_32, Msvcrt };

// Where dlls/crt/ has a function of this name, programs get that, and the row's is for it to fall back on.
struct Import {
    bool is_only_guest_code() const { return serve == nullptr && shared == nullptr && !variable; }

    std::string_view name;
    u64 (*serve)(ImportContext&) = nullptr;
    unsigned words = 0;  // of arguments that it pops on i386
    std::optional<CrtVariable> variable;
    const hooks::LibcFunction* shared = nullptr;  // serves it, if `serve` is null
    SystemDll library = SystemDll::Msvcrt;
};

template <u64 kValue>
u64 returns(ImportContext& /*call*/) {
    return kValue;
}

std::span<const Import> kernel32_process();
std::span<const Import> kernel32_libraries();
std::span<const Import> kernel32_folders();
std::span<const Import> kernel32_locale();
std::span<const Import> kernel32_memory();
std::span<const Import> kernel32_files();
std::span<const Import> kernel32_text();
std::span<const Import> kernel32_threads();
std::span<const Import> kernel32_waits();
std::span<const Import> kernel32_locks();
std::span<const Import> kernel32_exceptions();
std::span<const Import> kernel32_environment();
std::span<const Import> kernel32_system();
std::span<const Import> kernel32_time();
std::span<const Import> kernel32_console();
std::span<const Import> kernel32_guest_code();
std::span<const Import> user32_functions();
std::span<const Import> kernel32_resources();
std::span<const Import> user32_windows();
std::span<const Import> user32_classes();
std::span<const Import> user32_relations();
std::span<const Import> user32_menus();
std::span<const Import> user32_messages();
std::span<const Import> user32_dialogs();
std::span<const Import> user32_resources();
std::span<const Import> user32_drawing();
std::span<const Import> gdi32_functions();
std::span<const Import> comctl32_functions();
std::span<const Import> advapi32_functions();
std::span<const Import> oleaut32_functions();
std::span<const Import> ws2_32_functions();
std::span<const Import> msvcrt_start();
std::span<const Import> msvcrt_stdio();
std::span<const Import> msvcrt_files();
std::span<const Import> msvcrt_status();
std::span<const Import> msvcrt_stdlib();
std::span<const Import> msvcrt_environment();
std::span<const Import> msvcrt_time();
std::span<const Import> msvcrt_strings();
std::span<const Import> msvcrt_control();
std::span<const Import> msvcrt_lines();
std::span<const Import> msvcrt_math();
std::span<const Import> msvcrt_threads();
std::span<const Import> msvcrt_debug();
std::span<const Import> msvcrt_seh();
std::span<const Import> msvcrt_cpp();
std::span<const Import> msvcrt_guest_code();

std::span<const Import> all_imports();  // by library, and then by name
std::string_view file_name(SystemDll library);
// `library` is in lower case. Newer names for the same functions count, such as ucrtbase.dll.
std::optional<SystemDll> find_library(std::string_view library);
bool is_export_of(std::string_view library, const Import& import);
const Import* find_import(std::string_view library, std::string_view name);

// Of the stdcall functions that are not served, but that are often hooked.
std::optional<unsigned> find_argument_words(std::string_view name);

}  // namespace targets::windows

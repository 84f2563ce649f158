#include "targets/assembly/binutils.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <system_error>

#include "targets/config/path.hpp"
#include "targets/config/text.hpp"
#include "targets/files/descriptor.hpp"
#include "targets/files/host_record.hpp"
#include "targets/files/programs.hpp"
#include "targets/files/view.hpp"
#include "targets/image/file.hpp"
#include "targets/linux/loader.hpp"
#include "targets/machine.hpp"

namespace targets::assembly {
namespace {

// Each of these serves both widths and byte orders.
std::string triplet_of(cpu::Family family) {
    switch (family) {
        case cpu::Family::X86: return "x86_64-linux-gnu";
        case cpu::Family::Mips: return "mips-linux-gnu";
    }
    __builtin_unreachable();
}

std::string find_tool(const Job& job) {
    std::string triplet = triplet_of(job.family);
    const std::string name = fmt::format("{}-{}", triplet, job.tool);
    if (std::string path = files::locate_program(name); !path.empty()) return path;
    std::ranges::replace(triplet, '_', '-');
    throw std::runtime_error(
        fmt::format("an assembly file needs {}, which is not on PATH: sudo apt install binutils-{}", name, triplet));
}

// Its number is above those that the tool gets.
files::Descriptor memory_file(ByteView contents = {}) {
    constexpr int kLowest = 10;
    const files::Descriptor file(memfd_create("binutils", MFD_CLOEXEC));
    if (!file || write(file.get(), contents.data(), contents.size()) != std::ssize(contents))
        throw std::system_error(errno, std::generic_category(), "cannot make a file for the assembler");
    return files::Descriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, kLowest));
}

Event run_within_limits(Machine& machine, const std::string& what) {
    constexpr Tick kSlice = 1 << 20, kMostTicks = 2'000'000'000;
    constexpr u64 kMostBytes = 256 << 20;
    Reported reported;
    while (true) {
        Event event = machine.run(machine.now() + kSlice, {}, reported);
        if (event.is_exit()) return event;
        const bool goes_on = event.kind == Event::Kind::Paused || event.kind == Event::Kind::Blocked;
        if (!goes_on || machine.now() > kMostTicks || (event.kind == Event::Kind::Blocked && event.wait.deadline != 0))
            throw std::runtime_error(what + " does not end; look at its .rept, .macro and .include lines");
        if (machine.core().touched_bytes() + machine.inspection().view(machine).bytes_held() > kMostBytes)
            throw std::runtime_error(what + " takes more than 256M; look at its .space, .rept and .macro lines");
    }
}

Product spawn(const Job& job, ByteView first, ByteView second) {
    // The tool's descriptors from 2 on.
    const std::array files{memory_file(), memory_file(first), memory_file(second), memory_file()};
    std::vector<std::string> words{find_tool(job), "-o", "/dev/fd/5"};
    words.insert(words.end(), job.arguments.begin(), job.arguments.end());
    std::vector<char*> pointers(words.size() + 1);
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < std::ssize(files); ++i) posix_spawn_file_actions_adddup2(&actions, files[i].get(), 2 + i);
    pid_t child = 0;
    std::array<char*, 1> no_variables{};  // so that its messages are in English
    const int error = posix_spawn(&child, pointers[0], &actions, nullptr, pointers.data(), no_variables.data());
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + words[0]);
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;

    const auto read = [](const files::Descriptor& file) {
        Bytes bytes(lseek(file.get(), 0, SEEK_END));
        bytes.resize(std::max<ssize_t>(pread(file.get(), bytes.data(), bytes.size(), 0), 0));
        return bytes;
    };
    return {status == 0 ? std::optional(read(files.back())) : std::nullopt, std::string(text_of(read(files.front())))};
}

Product emulate(const Job& job, const LaunchOptions& guest) {
    const std::string output = "/dev/output", messages = "/dev/messages";  // no mount is likely to cover these
    // A root with binutils that emustub can run, for a host whose own it cannot.
    const char* root = std::getenv("EMUSTUB_BINUTILS");
    const std::string sysroot = root != nullptr && *root != 0 ? files::real_path(root) : "";
    if (root != nullptr && *root != 0 && !files::is_folder(sysroot))
        throw std::runtime_error(fmt::format("EMUSTUB_BINUTILS names {}, which is not a folder", printable(root)));
    LaunchOptions options{.file = sysroot.empty() ? find_tool(job)
                                                  : files::real_path(fmt::format("{}/usr/bin/{}-{}", sysroot,
                                                                                 triplet_of(job.family), job.tool)),
                          .arguments = job.arguments,
                          .variables = {"LANG"},
                          .host_folder = guest.host_folder,
                          .mounts = guest.mounts,
                          .extra_files = guest.extra_files,
                          .input = -1,
                          .output = -1,
                          .errors = -1,
                          .redirections = {{2, Redirection::Kind::Write, messages}}};
    options.sysroot = sysroot;
    options.arguments.insert(options.arguments.end(), {"-o", output});
    for (Mount& mount : options.mounts) mount.writable = false;
    const auto tool = std::make_shared<const Bytes>(image::read_file(options.file));
    if (!image::read_elf_header(*tool)) {
        throw std::runtime_error(
            fmt::format("{} is not a program that emustub can confine; assemble and link {} yourself, or set "
                        "EMUSTUB_BINUTILS to a root with binutils for x86-64 (see assembly.md)",
                        options.file, printable(guest.file)));
    }
    const std::unique_ptr<Machine> machine = linux::start_program(image::read_elf(tool, options.file), options);
    const Event end = run_within_limits(*machine, "assembling " + printable(guest.file));

    const auto read = [&](const std::string& path) {
        const FileContents file = machine->inspection().read_file(*machine, path);
        return file.bytes ? std::optional(*file.bytes) : std::nullopt;
    };
    return {end.kind == Event::Kind::Exited && end.number == 0 ? read(output) : std::nullopt,
            std::string(text_of(read(messages).value_or(Bytes{})))};
}

// A recording holds what a tool made, and so needs neither the tool nor the files that it read.
Product remembered(const Job& job, const std::function<Product()>& run) {
    if (files::HostRecord::present == nullptr) return run();
    return files::host_fact(fmt::format("{} {}", job.tool, files::HostRecord::present->next_number()), run);
}

}  // namespace

Product run_on_host(const Job& job, ByteView first, ByteView second) {
    return remembered(job, [&] { return spawn(job, first, second); });
}

Product run_as_guest(const Job& job, const LaunchOptions& guest) {
    return remembered(job, [&] { return emulate(job, guest); });
}

}  // namespace targets::assembly

#include "targets/linux/pseudo_files.hpp"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "targets/files/host_record.hpp"
#include "targets/linux/router/devices.hpp"
#include "targets/linux/router/missing.hpp"
#include "targets/linux/terminals/pty.hpp"

namespace targets::linux {
namespace {

using files::FileType;
using files::View;
using files::Writes;

struct Device {
    const char* path;
    u32 major;
    u32 minor;
    Tag tag;
};

constexpr std::array kDevices{
    Device{"/dev/null", 1, 3, kNullTag},      Device{"/dev/zero", 1, 5, kZeroTag},
    Device{"/dev/full", 1, 7, kFullTag},      Device{"/dev/random", 1, 8, kRandomTag},
    Device{"/dev/urandom", 1, 9, kRandomTag}, Device{"/dev/tty", 5, 0, kTerminalTag},
    Device{"/dev/ptmx", 5, 2, kPtyMasterTag},
};

// The sysroot's files and the user's mounts come first.
bool is_vacant(const View& view, std::string_view path) {
    return view.find(files::Host::unrecorded(), path).error() == Error::no_such_file_or_directory;
}

void offer_file(View& view, std::string_view path, std::string_view text, u32 permissions = 0444) {
    if (is_vacant(view, path)) view.add_file(path, as_bytes(text), permissions);
}

void add_system_files(View& view, cpu::Model model) {
    offer_file(view, "/proc/version", fmt::format("Linux version {}\n", kKernelRelease));
    const Port& port = port_for(model);
    offer_file(
        view, "/proc/cpuinfo",
        fmt::format("processor\t: 0\nmodel name\t: emustub {}\n{}\n", port.platform().machine, port.cpu_lines(model)));
    offer_file(view, "/proc/meminfo",
               fmt::format("MemTotal:       {0:8} kB\nMemFree:        {0:8} kB\nMemAvailable:   {0:8} kB\n",
                           kMemoryLimit >> 10));
    offer_file(view, "/proc/mounts", "overlay / overlay rw 0 0\nproc /proc proc rw 0 0\n");
    if (is_vacant(view, "/etc/mtab")) view.add_link("/etc/mtab", "/proc/mounts");
    offer_file(view, "/proc/sys/kernel/osrelease", fmt::format("{}\n", kKernelRelease));
    offer_file(view, "/proc/sys/kernel/pid_max", "32768\n");
    offer_file(view, "/proc/sys/kernel/threads-max", fmt::format("{}\n", kMaxTasks));
    offer_file(view, "/proc/sys/kernel/randomize_va_space", "0\n");
}

void add_devices(View& view) {
    for (const Device& device : kDevices) {
        const files::Status status{
            .type = FileType::CharacterDevice, .permissions = 0666, .major = device.major, .minor = device.minor};
        view.add_special(device.path, status, device.tag);
    }
    view.add_directory("/dev/pts", Writes::Refused);
    view.add_link("/dev/fd", "/proc/self/fd");
    view.add_link("/dev/stdin", "/proc/self/fd/0");
    view.add_link("/dev/stdout", "/proc/self/fd/1");
    view.add_link("/dev/stderr", "/proc/self/fd/2");
    if (is_vacant(view, "/dev/shm")) view.add_directory("/dev/shm", Writes::Scratch, 01777);
}

void add_accounts(View& view, const Owner& owner) {
    std::string users = fmt::format("root:x:0:0:root:{}:/bin/sh\n", owner.user == 0 ? kHome : "/root");
    std::string groups = "root:x:0:\n";
    if (owner.user != 0) {
        const std::string name = files::host_fact("user's name", [&]() -> std::string {
            const passwd* user = owner.user == getuid() ? getpwuid(owner.user) : nullptr;
            return user ? user->pw_name : "user";
        });
        users += fmt::format("{}:x:{}:{}::{}:/bin/sh\n", name, owner.user, owner.group, kHome);
    }
    if (owner.group != 0) {
        const std::string name = files::host_fact("group's name", [&]() -> std::string {
            const group* named = owner.group == getgid() ? getgrgid(owner.group) : nullptr;
            return named ? named->gr_name : "user";
        });
        groups += fmt::format("{}:x:{}:\n", name, owner.group);
    }
    offer_file(view, "/etc/passwd", users, 0644);
    offer_file(view, "/etc/group", groups, 0644);
    if (is_vacant(view, kHome)) view.add_directory(kHome, Writes::Private);
}

}  // namespace

Tag tag_of_device(const files::Status& status) {
    if (is_flash(status)) return kFlashTag;
    if (status.type == FileType::CharacterDevice && status.major == kConsoleMajor && status.minor == kConsoleMinor)
        return kConsoleTag;
    const auto is_it = [&](const Device& device) {
        return device.major == status.major && device.minor == status.minor;
    };
    const auto* found = std::find_if(kDevices.begin(), kDevices.end(), is_it);
    return status.type == FileType::CharacterDevice && found != kDevices.end() ? found->tag : kNoDriverTag;
}

void add_pseudo_files(View& view, cpu::Model model, const Owner& owner) {
    add_system_files(view, model);
    add_devices(view);
    add_accounts(view, owner);
}

Error connect_device(SyscallContext& call, OpenFile& file) {
    using Kind = OpenFile::Kind;
    switch (file.handle.entry.tag) {
        case kCannedTag:
        case kNullTag: file.kind = Kind::Null; return kOk;
        case kZeroTag: file.kind = Kind::Zero; return kOk;
        case kFullTag: file.kind = Kind::Full; return kOk;
        case kRandomTag: file.kind = Kind::Random; return kOk;
        case kPtyMasterTag: return connect_new_pty(call, file);
        case kPtyTag: return connect_pty(call, file);
        case kConsoleTag: return connect_console(call, file);
        case kNvramTag: return connect_nvram(call, file);
        case kFlashTag: return connect_flash(call, file);
        case kNoDriverTag: note_missing_device(call, file.handle.entry.path); return Error::no_such_device_or_address;
        case kTerminalTag:
            if (call.process.session != kOutsidePid) return connect_own_pty(call, file);
            file.kind = Kind::Stream;
            file.stream = call.kernel.settings->console;
            return file.stream ? kOk : Error::no_such_device_or_address;
        default: return kOk;
    }
}

}  // namespace targets::linux

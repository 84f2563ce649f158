// The launch options in a recording. Each structure is taken apart whole, so that a new member does not compile until
// it has been given a place here, or left out on purpose.
#include "targets/recording/records.hpp"

namespace targets {

void fields(auto& codec, Setting& setting) {
    // A recording has every file that its settings led to, and can reach no other.
    auto& [kind, key, text, items, file, line, check_reach] = setting;
    codec(kind, key, text, items, file, line);
    require_sound(kind <= Setting::Kind::Table);
}

void fields(auto& codec, Hook& hook) {
    auto& [at, value, table, key, into, like, writes, jump, log, stops, ends, abi, pops] = hook;
    codec(at, value, table, key, into, like, writes, jump, log, stops, ends, abi, pops);
}

void fields(auto& codec, Plan& plan) {
    auto& [calls, abi, until, registers, patches, hooks] = plan;
    codec(calls, abi, until, registers, patches, hooks);
}

void fields(auto& codec, Redirection& redirection) {
    auto& [descriptor, kind, path, source] = redirection;
    codec(descriptor, kind, path, source);
    require_sound(descriptor >= 0 && kind <= Redirection::Kind::Close && source >= 0);
}

void fields(auto& codec, Owner& owner) { codec(owner.user, owner.group); }
void fields(auto& codec, Mount& mount) { codec(mount.host, mount.guest, mount.writable); }
void fields(auto& codec, Publication& port) { codec(port.host, port.guest_port, port.is_udp); }
void fields(auto& codec, Reach& reach) { codec(reach.host, reach.port); }

namespace recording {
namespace {

// Whoever opens a recording chooses its streams, its engine and its logs.
void transfer(auto& codec, Launch& launch) {
    auto& [file, guest_file, bytes, offset, argv0, arguments, variables, host_folder, guest_folder, user, sysroot,
           mounts, network, nvram, partitions, ioctls, extra_files, input, output, errors, input_file, redirections,
           arch, base, entry, symbols, maps, bare, deliver_exceptions, memories, devices, assumptions, learns_devices,
           on_learned, log_devices, board, ram, initrd, append, disks, console, plan, cpu, engine, repeatability,
           log_commands, log_syscalls] = launch.options;
    auto& [seed, is_chaotic, counts_ticks, prepare_journal] = repeatability;
    std::optional<Bytes> program = bytes ? std::optional(*bytes) : std::nullopt;
    std::string cpu_name(cpu != nullptr ? cpu->name : "");

    codec(file, guest_file, program, offset, argv0, arguments, variables, host_folder, guest_folder, user, sysroot);
    codec(mounts, network.published, network.reached, nvram, partitions, ioctls, extra_files, input_file, redirections);
    codec(arch, base, entry, symbols, maps, bare, deliver_exceptions, memories, devices, assumptions, learns_devices);
    codec(board, ram, initrd, append, disks, console, plan, cpu_name, seed, is_chaotic, counts_ticks, launch.follow);

    if (program) bytes = std::make_shared<const Bytes>(std::move(*program));
    if (!cpu_name.empty()) cpu = &parse_cpu(cpu_name);
}

}  // namespace

void write_launch(Encoder& encoder, const Launch& launch) {
    Launch copy = launch;
    transfer(encoder, copy);
}

Launch read_launch(Decoder& decoder) {
    Launch launch;
    transfer(decoder, launch);
    return launch;
}

}  // namespace recording
}  // namespace targets

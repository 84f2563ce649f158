#include "stub/commands/recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "stub/record_replay.hpp"
#include "stub/report/messages.hpp"
#include "stub/report/report.hpp"
#include "targets/config/path.hpp"
#include "targets/launch/begin.hpp"
#include "targets/recording/parts.hpp"
#include "targets/recording/reader.hpp"

namespace stub {
namespace {

using targets::printable;
using targets::recording::Recording;
using Holding = targets::files::HostRecord::Holding;

// Those that only say how a run is watched.
constexpr std::string_view kOptionsForPlayback[] = {"--engine",   "--history",      "--limit",        "--keep",
                                                    "--discard",  "--log-syscalls", "--log-commands", "--log-devices",
                                                    "--coverage", "--follow"};

std::string_view extent_of(const Holding& holding) {
    return holding.is_listing ? "names" : holding.is_whole ? "whole" : "as read";
}

std::string command_of(const targets::LaunchOptions& launch) {
    std::vector<std::string> words{launch.guest_file.empty() ? launch.file : launch.guest_file};
    words.insert(words.end(), launch.arguments.begin(), launch.arguments.end());
    return targets::command_line(words);
}

}  // namespace

void take_recording(GuestOptions& guest, const std::vector<std::string>& words, const std::vector<const Option*>& given,
                    bool is_trusted) {
    const auto refuse = [&](std::string_view what) {
        throw std::runtime_error(
            fmt::format("{} is a recording, which runs as it was recorded; leave {} out", printable(words[0]), what));
    };
    for (const Option* option : given) {
        if (std::ranges::count(kOptionsForPlayback, option->names) == 0) refuse(option->names);
    }
    if (words.size() > 1) refuse("the arguments after it");
    if (std::error_code ignored; std::filesystem::equivalent(guest.coverage, words[0], ignored))
        throw std::runtime_error("--coverage would overwrite the recording");
    guest.recording = std::make_shared<RecordingFile>(words[0], is_trusted);
    const Recording& recording = guest.recording->contents();
    const auto& [recorded, follow] = recording.launch();
    // What is done to the followed program is part of the run.
    const bool has_plan = targets::has_plan_for_followed(recorded) || !recorded.plan.hooks.empty();
    if (guest.follow.empty()) guest.follow = follow;
    if (guest.follow != follow && has_plan) refuse("--follow");
    if (!guest.keep.folder.empty() && !recorded.disks.empty())
        throw std::runtime_error("a recording holds only what was read of a disk, so --keep cannot write the disk out");
    guest.keep.discards = guest.keep.folder.empty();

    const targets::LaunchOptions own = std::exchange(guest.launch, recorded);
    guest.launch.engine = own.engine;
    guest.launch.log_syscalls = own.log_syscalls;
    guest.launch.log_commands = own.log_commands;
    guest.launch.log_devices = own.log_devices;
    if (recording.is_cut_short())
        say(fmt::format("{} is cut short, and opens up to tick {}", printable(words[0]), recording.last_tick()));
}

std::string inspect_recording(const std::string& path, bool as_json) {
    RecordingFile file(path, false);
    Recording& recording = file.contents();
    const targets::LaunchOptions& launch = recording.launch().options;
    Json files = Json::array();
    std::string text =
        fmt::format("a recording of version {}: {} ticks{} of {}\n", targets::recording::kVersion,
                    recording.last_tick(), recording.is_cut_short() ? ", cut short," : "", command_of(launch));
    for (const std::string& variable : launch.variables) text += fmt::format("  with {}\n", printable(variable));
    if (!launch.sysroot.empty()) text += fmt::format("  with --sysroot {}\n", printable(launch.sysroot));
    for (const targets::Mount& mount : launch.mounts)
        text += printable(fmt::format("  with --mount {}:{}{}", mount.host, mount.guest, mount.writable ? ":rw" : "")) +
                '\n';
    for (const targets::Publication& port : launch.network.published)
        text +=
            fmt::format("  with --publish {}:{}{}\n", to_text(port.host), port.guest_port, port.is_udp ? "/udp" : "");
    for (const targets::Reach& reach : launch.network.reached)
        text += fmt::format("  with --reach {}:{}\n", printable(reach.host), reach.port);
    for (const auto& [name, tick] : recording.notes().marks)
        text += fmt::format("  with the mark {} at tick {}\n", printable(name), tick);
    text += "\nWhoever has it can read all of this:\n";
    for (const Holding& holding : recording.host().holdings()) {
        text += fmt::format("  {:8}{:>11}  {}\n", extent_of(holding),
                            holding.is_whole ? std::to_string(holding.bytes) : "", printable(holding.path));
        files.push_back({{"path", holding.path}, {"extent", extent_of(holding)}});
    }
    if (!as_json) return harmless(text);
    const Json part{{"offset", 0}, {"size", std::filesystem::file_size(path)}, {"kind", "recording"}};
    const Json all{{"arch", nullptr},
                   {"base", nullptr},
                   {"entry", nullptr},
                   {"parts", Json::array({part})},
                   {"ticks", recording.last_tick()},
                   {"complete", !recording.is_cut_short()},
                   {"files", files}};
    return all.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace stub

#include <fmt/core.h>
#include <sys/mman.h>

#include "stub/record_replay.hpp"
#include "targets/recording/parts.hpp"
#include "targets/recording/reader.hpp"
#include "tests/fuzz/guest.hpp"
#include "tests/fuzz/targets.hpp"

namespace fuzz {
namespace {

using targets::files::Descriptor;

void play(const std::string& path) {
    constexpr Tick kMostTicks = 200'000;
    constexpr int kMostSlices = 1000;
    const auto file = std::make_shared<stub::RecordingFile>(path, false);
    file->contents().host().holdings();
    stub::GuestOptions options = QuietGuest::quietly(file->contents().launch().options);
    options.keep.discards = true;
    options.recording = file;
    stub::Guest guest(std::move(options), false);
    stub::Timeline& timeline = guest.timeline();
    for (int slices = 0; slices < kMostSlices && timeline.now() < kMostTicks; ++slices) {
        if (timeline.run(kMostTicks, {}).kind != targets::Event::Kind::Paused) break;
    }
    if (timeline.latest() <= kMostTicks) timeline.seek(timeline.now() / 2);
}

}  // namespace

// Mutations would never get past the checksums, so an input that is not a whole file is taken as its records.
void recording(ByteView input) try {
    const Descriptor file(memfd_create("recording", MFD_CLOEXEC));
    if (targets::recording::is_recording(input)) {
        if (write(file.get(), input.data(), input.size()) != std::ssize(input)) throw std::logic_error("no room");
    } else {
        targets::recording::PartWriter parts{Descriptor(dup(file.get()))};
        parts.add(input);
        parts.end_part();
    }
    play(fmt::format("/proc/self/fd/{}", file.get()));
} catch (const targets::Divergence& refusal) {
    throw std::runtime_error(refusal.what());  // elsewhere that is a fault of emustub's own
}

}  // namespace fuzz

#include "targets/windows/notices.hpp"

#include <fmt/core.h>

#include "targets/config/text.hpp"
#include "targets/windows/buffers.hpp"
#include "targets/windows/files.hpp"

namespace targets::windows {
namespace {

// Its TLS callbacks from `step` on, and then its DllMain, whose result the sequel gets.
u64 notify(ImportContext& call, const LoadedImage& image, Notice notice, u64 step, const Sequel& sequel) {
    const image::Pe& pe = *image.pe;
    const bool is_exiting = notice == Notice::ProcessDetach && image.references == 0;
    const std::vector<u64> arguments{image.base, static_cast<u64>(notice), is_exiting};
    const Address callback =
        pe.tls && pe.tls->callbacks != 0 ? call.load_word(image.base + pe.tls->callbacks + step * call.word_size()) : 0;
    if (call.failed()) return 0;
    if (callback != 0) {
        return call.call_back(callback, arguments, [=](ImportContext& again, u64) {
            return notify(again, image, notice, step + 1, sequel);
        });
    }
    return !pe.is_dll || pe.entry == 0 ? sequel(call, 1) : call.call_back(image.base + pe.entry, arguments, sequel);
}

// The program was loaded first, and is told last.
u64 notify_from(ImportContext& call, Notice notice, size_t count, const Sequel& sequel) {
    const std::vector<LoadedImage>& images = *call.process.images;
    while (count > 0 && call.process.unnotified_images.contains(images[count - 1].base)) --count;
    if (count == 0) return sequel(call, 0);
    return notify(call, images[count - 1], notice, 0,
                  [=](ImportContext& again, u64) { return notify_from(again, notice, count - 1, sequel); });
}

}  // namespace

u64 attach_images(ImportContext& call, const Sequel& sequel) {
    std::vector<size_t>& waiting = call.process.to_attach;
    if (waiting.empty()) return sequel(call, 0);
    const LoadedImage image = (*call.process.images)[waiting.front()];
    call.process.attached.push_back(waiting.front());
    waiting.erase(waiting.begin());
    return notify(call, image, Notice::ProcessAttach, 0, [image, sequel](ImportContext& again, u64 result) {
        if (static_cast<u32>(result) == 0) {
            again.machine.notify(
                fmt::format("the DllMain of {} failed; going on all the same", printable(name_of(image.path))));
        }
        return attach_images(again, sequel);
    });
}

u64 notify_images(ImportContext& call, Notice notice, const Sequel& sequel) {
    return notify_from(call, notice, call.process.images->size(), sequel);
}

u64 detach_image(ImportContext& call, size_t index, const Sequel& sequel) {
    if (std::erase(call.process.attached, index) == 0) return sequel(call, 0);
    return notify(call, (*call.process.images)[index], Notice::ProcessDetach, 0, sequel);
}

u64 exit_process(ImportContext& call, u64 status) {
    for (int descriptor = 0; descriptor < kStandardFiles; ++descriptor) flush(call, find_file(call, descriptor));
    if (call.failed() || call.process.attached.empty()) return call.exit(status);
    const size_t index = call.process.attached.back();
    call.process.images.edit()[index].references = 0;
    // The other threads are as good as gone.
    for (auto& [id, thread] : call.process.threads) thread.suspensions += id != call.process.selected;
    return detach_image(call, index, [status](ImportContext& again, u64) { return exit_process(again, status); });
}

}  // namespace targets::windows

#include "stub/coverage/coverage.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <stdexcept>

#include "stub/coverage/formats.hpp"
#include "stub/report/messages.hpp"
#include "targets/config/path.hpp"
#include "targets/image/file.hpp"

namespace stub::coverage {
namespace {

using targets::files::Descriptor;

Descriptor create(const Descriptor& folder, const std::string& path, int flags) {
    return Descriptor(openat(folder.get(), std::string(targets::name_of(path)).c_str(),
                             O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | flags, 0666));
}

// It may be a pipe, which cannot be emptied.
bool replace_contents(const Descriptor& file, std::string_view text) {
    if (!file || (lseek(file.get(), 0, SEEK_SET) == 0 && ftruncate(file.get(), 0) != 0 && errno != EINVAL))
        return false;
    while (!text.empty()) {
        const ssize_t count = ::write(file.get(), text.data(), text.size());
        if (count < 0) return false;
        text.remove_prefix(count);
    }
    return true;
}

std::string failure(const std::string& path) {
    return fmt::format("--coverage {}: {}", targets::printable(path), std::strerror(errno));
}

}  // namespace

// A new file is made only at the end, so that the guest does not find it in its folder.
Coverage::Coverage(std::string path, const targets::LaunchOptions& launch)
    : path_(std::move(path)), is_lcov_(path_.ends_with(".info")), counter_(is_lcov_) {
    for (const std::string* input : {&launch.file, &launch.symbols, &launch.input_file}) {
        if (std::error_code ignored; std::filesystem::equivalent(path_, *input, ignored))
            throw std::runtime_error(
                fmt::format("--coverage {} would overwrite what the run reads", targets::printable(path_)));
    }
    if (is_lcov_ && targets::image::is_elf(targets::image::read_start(launch.symbols)))
        symbols_ = std::make_shared<const Bytes>(targets::image::read_file(launch.symbols));
    file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
    if (file_) return;
    if (errno == ENOENT)
        folder_ = Descriptor(open((std::filesystem::path(path_).parent_path() / ".").c_str(), O_PATH | O_CLOEXEC));
    if (!folder_ || !create(folder_, path_, O_EXCL)) throw std::runtime_error(failure(path_));
    unlink(path_.c_str());
}

void Coverage::attach(targets::Machine& machine) {
    counter_.attach(machine, symbols_);
    is_attached_ = true;
}

bool Coverage::write() {
    if (!is_attached_) return true;
    std::string text = (is_lcov_ ? format_lcov : format_drcov)(counter_.files(), counter_.stretches());
    if (text == written_) return true;
    if (text.empty())
        say("--coverage found no DWARF lines in the code that ran; build it with -g, or leave .info out of the name "
            "for drcov");
    written_ = std::move(text);
    if (!file_) file_ = create(folder_, path_, O_NONBLOCK);
    if (replace_contents(file_, *written_)) return true;
    say(failure(path_));
    return false;
}

}  // namespace stub::coverage

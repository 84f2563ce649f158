#include "stub/fuzz/input_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "targets/config/text.hpp"

namespace stub::fuzz {

using targets::files::Descriptor;

// It is known only by the names that the tools give it.
std::string show_input_path(targets::LaunchOptions& launch) {
    for (const std::string& word : launch.arguments) {
        if (word.find("/.cur_input") == std::string::npos && word.find("/.afl-") == std::string::npos) continue;
        std::string path = word.substr(word.find('/'));
        launch.mounts.push_back({path, path});
        return path;
    }
    return {};
}

// What is mounted must exist, but the tools expect to make their file themselves.
InputFile::InputFile(targets::LaunchOptions& launch) : path_(show_input_path(launch)) {
    if (is_named()) {
        has_placeholder_ = static_cast<bool>(Descriptor(open(path_.c_str(), O_CREAT | O_EXCL | O_CLOEXEC, 0600)));
        launch.input = -1;
        return;
    }
    file_ = Descriptor(memfd_create("input", MFD_CLOEXEC));
    stdin_ = Descriptor(open(fmt::format("/proc/self/fd/{}", file_.get()).c_str(), O_RDONLY | O_CLOEXEC));
    if (!stdin_) throw std::system_error(errno, std::generic_category(), "cannot make a file for the input");
    launch.input = stdin_.get();
}

void InputFile::remove_placeholder() {
    if (std::exchange(has_placeholder_, false)) unlink(path_.c_str());
}

void InputFile::await_first_run(bool may_read, const std::function<void()>& run_there) {
    remove_placeholder();
    if (is_named() || may_read) return run_there();
    fill(targets::as_bytes("\n"));
    run_there();
    if (lseek(stdin_.get(), 0, SEEK_CUR) != 0)
        throw std::runtime_error("the guest reads its input before runs begin; set AFL_ENTRYPOINT to an earlier place");
    fill({});
}

bool InputFile::is_in_use() const {
    struct stat status {};
    return is_named() || (fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode));
}

void InputFile::fill(ByteView bytes) {
    if (!file_) file_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    const auto size = static_cast<ssize_t>(bytes.size());
    // afl-fuzz's second fork server writes a named file too, so its size is not known.
    const bool may_shrink = is_named() || size < size_;
    if (pwrite(file_.get(), bytes.data(), bytes.size(), 0) != size || (may_shrink && ftruncate(file_.get(), size) != 0))
        throw std::system_error(errno, std::generic_category(), "cannot write the input's file");
    size_ = size;
}

}  // namespace stub::fuzz

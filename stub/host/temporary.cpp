#include "stub/host/temporary.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <system_error>

namespace stub {
namespace {

std::string make_folder() {
    const char* variable = std::getenv("TMPDIR");
    const std::string parent = variable && variable[0] == '/' ? variable : "/tmp";
    std::string path = parent + "/emustub-XXXXXX";
    if (!mkdtemp(path.data())) {
        throw std::system_error(errno, std::generic_category(),
                                fmt::format("cannot make a folder in {} (set TMPDIR to another place)", parent));
    }
    return path;
}

}  // namespace

std::atomic<TemporaryPath*> TemporaryPath::newest;

TemporaryPath::TemporaryPath(std::string path) : path_(std::move(path)), older_(newest.load()) {
    newest = this;
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        struct sigaction present {};
        sigaction(signal, nullptr, &present);
        if (present.sa_handler == SIG_DFL) std::signal(signal, remove_all_and_die);
    }
}

TemporaryPath::~TemporaryPath() {
    remove();
    std::atomic<TemporaryPath*>* link = &newest;
    while (*link != this) link = &link->load()->older_;
    *link = older_.load();
}

void TemporaryPath::remove_all_and_die(int signal) {
    for (const TemporaryPath* item = newest; item; item = item->older_) item->remove();
    std::signal(signal, SIG_DFL);
    std::raise(signal);
}

void TemporaryPath::remove() const {
    if (unlink(path_.c_str()) != 0) rmdir(path_.c_str());
}

PlainName::PlainName(std::string path) : path_(std::move(path)) {
    constexpr size_t kLongest = 80;  // which leaves a socket's name room in the 107 bytes of its address
    const auto is_plain = [](u8 c) { return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '_' || c == '-'; };
    if (path_.size() <= kLongest && std::all_of(path_.begin(), path_.end(), is_plain)) return;
    folder_ = targets::files::Descriptor(open(path_.c_str(), O_PATH | O_CLOEXEC));
    path_ = fmt::format("/proc/{}/fd/{}", getpid(), folder_.get());
}

TemporaryFolder::TemporaryFolder() : folder_(make_folder()) {}

const std::string& TemporaryFolder::reserve(std::string_view name) {
    return files_.emplace_front(fmt::format("{}/{}", path(), name)).path();
}

const std::string& TemporaryFolder::write(std::string_view name, ByteView bytes) {
    const std::string& file = reserve(name);
    unlink(file.c_str());  // whoever has the old one open keeps it whole
    std::ofstream out(file, std::ios::binary);
    out.write(reinterpret_cast<const char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
    if (!out.flush()) throw std::system_error(errno, std::generic_category(), "cannot write " + file);
    return file;
}

void TemporaryFolder::write_with_folders(const std::string& inside, ByteView bytes) {
    for (size_t end = inside.find('/', 1); end != std::string::npos; end = inside.find('/', end + 1)) {
        const std::string folder = inside.substr(0, end);
        if (access((path() + folder).c_str(), F_OK) != 0) mkdir(reserve(folder).c_str(), S_IRWXU);
    }
    write(inside, bytes);
}

void TemporaryFolder::clear() {
    while (!files_.empty()) files_.pop_front();
}

}  // namespace stub

#include "stub/record_replay.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>
#include <tuple>

#include "stub/closing.hpp"
#include "stub/host/temporary.hpp"
#include "stub/report/messages.hpp"
#include "stub/sources.hpp"
#include "targets/config/path.hpp"
#include "targets/image/file.hpp"
#include "targets/recording/reader.hpp"
#include "targets/recording/writer.hpp"

namespace stub {
namespace {

namespace fs = std::filesystem;
using namespace targets;
using files::HostRecord;

class Recorder final : public RecordReplay {
public:
    Recorder(const std::string& path, const LaunchOptions& launch, const std::string& follow)
        : name_(printable(path)), launch_(launch), writer_({launch, follow}) {
        const HostRecord::Scope own_files(nullptr);
        std::error_code error;
        path_ = fs::weakly_canonical(fs::absolute(path), error);
        const bool is_free =
            !fs::exists(path_, error) || (fs::is_regular_file(path_, error) && fs::is_empty(path_, error));
        if (!is_free && !RecordingFile::is_one(path_))
            throw std::runtime_error(
                fmt::format("--record {}: it exists, and is no recording; choose another name", name_));
        // It takes its name once the guest has been loaded. Only its owner can read it, whoever could read the last.
        std::string draft = path_ + ".XXXXXX";
        file_ = files::Descriptor(mkostemp(draft.data(), O_CLOEXEC));
        if (!file_) throw std::system_error(errno, std::generic_category(), "--record " + name_);
        draft_.emplace(draft);
        writer_.on_failure = [this](const std::string& cause) {
            say(fmt::format("cannot write any more of {}: {}", name_, cause));
            Closing::note_failure();
        };
    }

    HostRecord* host() override { return &writer_.host(); }
    void prepare(Journal& journal) override { journal.set_tap(&writer_); }

    void begin_history(Timeline& timeline) override {
        timeline.after_run = [this, &timeline](Event& event, bool has_arrived) {
            writer_.keep_up(timeline, event, has_arrived);
        };
        if (!draft_) return;
        if (std::rename(draft_->path().c_str(), path_.c_str()) != 0)
            throw std::system_error(errno, std::generic_category(), "--record " + name_);
        draft_.reset();
        writer_.begin(std::move(file_), timeline);
    }

    // Reading is enough, since the present record keeps what is read.
    void note_program(const Machine& machine) override {
        if (!launch_.symbols.empty()) std::ignore = image::read_file(launch_.symbols);
        if (machine.core().supervisor() != nullptr) return;  // which has no files, and would unpack its kernel
        for (const std::string& path : source_paths(machine)) std::ignore = read_source(machine, launch_, path);
    }

    void save(Timeline& timeline) override { writer_.save(timeline); }
    void end(Timeline& timeline) override { writer_.end(timeline); }

    void close(Timeline& timeline, bool is_replaced) override {
        writer_.end(timeline);
        if (is_replaced && writer_.saved_tick() == 0) return;
        const std::string name = is_replaced ? move_aside() : name_;
        say(fmt::format("recorded {} ticks in {} ({} KiB), with what the guest read; `emustub inspect` lists that",
                        writer_.saved_tick(), name, (writer_.saved_bytes() + 1023) >> 10));
    }

private:
    std::string move_aside() const {
        for (unsigned number = 1;; ++number) {
            const std::string suffix = fmt::format(".{}", number);
            if (std::error_code ignored; fs::exists(fs::symlink_status(path_ + suffix, ignored))) continue;
            if (std::rename(path_.c_str(), (path_ + suffix).c_str()) == 0) return printable(path_ + suffix);
            return name_ + ", which the next run replaces";
        }
    }

    std::string name_;
    std::string path_;
    LaunchOptions launch_;
    recording::Writer writer_;
    files::Descriptor file_;
    std::optional<TemporaryPath> draft_;
};

class Replayer final : public RecordReplay {
public:
    explicit Replayer(RecordingFile& file) : recording_(file.take()) {}

    HostRecord* host() override { return &recording_->host(); }
    void prepare(Journal& journal) override { recording_->play_start_up(journal); }
    void end_start_up(Machine& machine) override { recording_->play_run(machine); }

    void begin_history(Timeline& timeline) override {
        timeline.marks() = recording_->notes().marks;
        timeline.inferior_calls().spans() = recording_->notes().calls;
    }

private:
    std::unique_ptr<recording::Recording> recording_;
};

}  // namespace

bool RecordingFile::is_one(const std::string& path) { return recording::is_recording(image::read_start(path)); }

RecordingFile::RecordingFile(std::string path, bool is_trusted)
    : path_(std::move(path)), is_trusted_(is_trusted), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (!file_) throw std::system_error(errno, std::generic_category(), "cannot read " + printable(path_));
    contents();
}

RecordingFile::~RecordingFile() = default;

recording::Recording& RecordingFile::contents() {
    if (!contents_) contents_ = std::make_unique<recording::Recording>(file_.get(), path_);
    contents_->host().is_trusted = is_trusted_;
    return *contents_;
}

std::unique_ptr<recording::Recording> RecordingFile::take() {
    contents();
    return std::move(contents_);
}

std::unique_ptr<RecordReplay> RecordReplay::record(const std::string& path, const LaunchOptions& launch,
                                                   const std::string& follow) {
    return std::make_unique<Recorder>(path, launch, follow);
}

std::unique_ptr<RecordReplay> RecordReplay::replay(RecordingFile& file) { return std::make_unique<Replayer>(file); }

}  // namespace stub

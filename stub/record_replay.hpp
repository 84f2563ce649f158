#pragma once

#include "targets/config/launch_options.hpp"
#include "targets/files/descriptor.hpp"
#include "targets/history/timeline.hpp"

namespace targets::files {
class HostRecord;
}
namespace targets::recording {
class Recording;
}

namespace stub {

// A recording that was given as FILE. It is held open, since each run of it reads it anew.
class RecordingFile {
public:
    static bool is_one(const std::string& path);
    RecordingFile(std::string path, bool is_trusted);  // throws if it is damaged
    ~RecordingFile();

    const std::string& path() const { return path_; }
    targets::recording::Recording& contents();
    std::unique_ptr<targets::recording::Recording> take();

private:
    std::string path_;
    bool is_trusted_;
    targets::files::Descriptor file_;
    std::unique_ptr<targets::recording::Recording> contents_;
};

// What one run has to do with a recording, in the order of its life. This class itself is for a run that has none.
class RecordReplay {
public:
    using Timeline = targets::history::Timeline;

    // Throws if the file cannot be written, or is in use for something else.
    static std::unique_ptr<RecordReplay> record(const std::string& path, const targets::LaunchOptions& launch,
                                                const std::string& follow);
    static std::unique_ptr<RecordReplay> replay(RecordingFile& file);
    virtual ~RecordReplay() = default;

    virtual targets::files::HostRecord* host() { return nullptr; }
    virtual void prepare(targets::Journal& /*journal*/) {}
    virtual void end_start_up(targets::Machine& /*machine*/) {}
    virtual void begin_history(Timeline& /*timeline*/) {}              // again if --follow begins it anew
    virtual void note_program(const targets::Machine& /*machine*/) {}  // that the user is about to see
    virtual void save(Timeline& /*timeline*/) {}
    virtual void end(Timeline& /*timeline*/) {}                          // the run may yet go on
    virtual void close(Timeline& /*timeline*/, bool /*is_replaced*/) {}  // by the next run
};

}  // namespace stub

#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "gdbproto/link.hpp"
#include "gdbproto/target.hpp"

namespace gdbproto {

struct SessionOptions {
    FileView file_view = FileView::ProgramOnly;
    std::FILE* packet_log = nullptr;
};

// One client's time with the target. The public members are the state that packet handlers share.
class Session final : public Console {
public:
    Session(Stream& stream, Target& subject, const SessionOptions& options)
        : target(subject), link(stream, options.packet_log), file_view(options.file_view) {}

    void answer(std::string_view packet);

    // Resumes the target and runs it to its next stop, watching the link meanwhile.
    Stop run(const Resume& resume);
    // Runs a target that awaits its inferior. False if the client gave up, or none came. With `reassures` the client
    // gets notifications meanwhile, which mean nothing but keep gdb from timing out.
    bool await_inferior(bool reassures);

    void print(std::string_view text) override;
    bool interrupted() override;
    bool belongs_to_lldb() const override { return is_lldb; }

    void close();  // the client has gone
    void forget_process(Word process);
    bool has_process() const { return !awaits_launch && target.has_inferior(); }

    Target& target;
    Link link;
    const FileView file_view;
    Triggers triggers;
    std::map<Word, std::unique_ptr<File>> files;
    Range last_file_read;

    struct {
        bool multiprocess = false;
        bool swbreak = false;
        bool hwbreak = false;
        bool assumes_layout = false;  // it has greeted us as gdb does, and has not read the description
        Events events;
    } client;
    std::set<Word> known_processes;  // that the client takes to be inferiors, which a move in history may have ended
    ThreadId resumed_threads;        // by packets that name none
    Word file_process = 0;           // whose view of files is meant, if not the selected one's
    // Whether the selected thread is sure to be the user's. gdb does not say which thread a reverse step is for.
    enum class Selection : Byte { Sure, Unsure, Asked } selection = Selection::Sure;
    Launch launch;  // as the packets before `vRun` have set it up
    bool is_lldb = false;
    // What lldb is told at its next resume, which is not carried out.
    struct StagedStop {
        ThreadId thread;
        std::string reason;
    };
    std::optional<StagedStop> staged_stop;
    struct SelectedFrame {
        size_t number = 0;
        bool is_shown = false;  // and else the target is in the present for a while
        bool is_whole = false;  // the target is at its moment
    };
    std::optional<SelectedFrame> frame;  // of a trace run
    bool has_told_of_lost_frame = false;
    std::deque<std::string> uploads;  // the rest of the list that `qTfP` or `qTfV` began
    bool extended = false;
    bool awaits_launch = false;  // the client wants a stub with no process, until it starts one or attaches
    bool finished = false;       // the stub is to hang up
};

}  // namespace gdbproto

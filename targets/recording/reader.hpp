#pragma once

#include "targets/files/host_record.hpp"
#include "targets/recording/records.hpp"

namespace targets::recording {

// A recording, read whole into memory. It can be played once: make its `host` the present record, and load a machine
// from its `launch`.
class Recording {
public:
    Recording(int file, const std::string& name);  // throws one message with the name and the cause
    ~Recording();

    const Launch& launch() const { return launch_; }
    files::HostRecord& host() { return host_; }
    const Notes& notes() const { return notes_; }
    Tick last_tick() const { return checks_.back().tick; }
    bool is_cut_short() const { return is_cut_short_; }

    void play_start_up(Journal& journal);  // of the new machine
    void play_run(Machine& machine);       // where start-up ends. Throws Divergence.

private:
    using Data = std::shared_ptr<const Bytes>;
    struct Check {
        Journal::Position position;
        Tick tick;
        Times times;
    };

    void read(int file);
    void take(Record kind, Decoder& records);
    ByteView next_data(Decoder& records, Data* blob = nullptr);
    void move_to(Tick tick);
    void take_check(Decoder& records);
    void take_back(Tick tick, u64 entries);
    void cut_at(Journal::Position position, Tick tick);

    Launch launch_;
    files::HostRecord host_;
    Tick clock_ = 0;
    Journal start_up_{clock_};
    Journal run_{clock_};
    Notes notes_;
    bool is_cut_short_ = true;
    bool ends_in_deadlock_ = false;
    std::vector<Check> checks_;
    std::unique_ptr<Source> source_;

    // While it is read.
    Journal* journal_ = nullptr;  // none before the launch
    std::vector<Data> blobs_;
    std::array<i64, kQuestionCount> values_{};
};

}  // namespace targets::recording

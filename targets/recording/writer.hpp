#pragma once

#include <unordered_map>

#include "targets/files/host_record.hpp"
#include "targets/history/timeline.hpp"
#include "targets/recording/parts.hpp"
#include "targets/recording/records.hpp"

namespace targets::recording {

// Writes one run down as it goes. Make it before the machine, with its `host` as the present record, and tap the
// machine's journal with it. What it hears stays in memory until `begin`, so a run that fails to load leaves no file.
class Writer final : public JournalTap {
public:
    explicit Writer(const Launch& launch);

    files::HostRecord& host() { return host_; }
    void begin(files::Descriptor file, history::Timeline& timeline);  // where start-up ends, and history begins

    // Each brings the file up to date: when that is due; at once; and for good, unless the run goes on after all.
    void keep_up(history::Timeline& timeline, Event& event, bool has_arrived);
    void save(history::Timeline& timeline);
    void end(history::Timeline& timeline);

    // Is called once if the file cannot be written or has reached its limit. Nothing more is written then.
    std::function<void(const std::string& cause)> on_failure;
    Tick saved_tick() const { return saved_tick_; }
    u64 saved_bytes() const { return parts_ ? parts_->bytes_written() : 0; }

private:
    void add(Tick tick, Question question, const Answer& answer) override;
    void add(Tick tick, const Change& change) override;
    void take_back(u64 entries, Tick tick) override;

    template <class... Fields>
    void put(Record kind, const Fields&... fields);
    template <class... Fields>
    void put_with(ByteView data, Record kind, const Fields&... fields);
    i64 step_to(Tick tick) { return static_cast<i64>(tick - std::exchange(tick_, tick)); }
    void check(Machine& machine, bool with_memory);
    bool lags_behind(const Machine& machine) const;
    void pass_on(ByteView more = {});
    void end_part();
    void fail(const std::string& cause);

    files::HostRecord host_;
    Encoder records_;  // that the compressor has yet to get
    std::optional<PartWriter> parts_;
    bool has_failed_ = false;
    u64 weight_ = 0;  // against kLargestRecording
    u64 weight_at_part_ = 0;
    std::unordered_map<u64, std::pair<u64, size_t>> blobs_;  // by hash: each one's number and size
    u64 blob_count_ = 0;
    Tick tick_ = 0;                             // of the latest record that has one
    std::array<i64, kQuestionCount> values_{};  // of the latest answer to each
    Notes notes_;

    bool has_unchecked_entries_ = false;
    bool has_ended_ = false;
    Event::Kind last_event_ = Event::Kind::Paused;
    Tick checked_tick_ = 0;
    Tick saved_tick_ = 0;
    HostTime next_save_ = 0;
    HostTime next_memory_check_ = 0;
};

}  // namespace targets::recording

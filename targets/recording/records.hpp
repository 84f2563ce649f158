#pragma once

#include <array>
#include <ctime>

#include "targets/config/launch_options.hpp"
#include "targets/encoding.hpp"
#include "targets/history/inferior_calls.hpp"

// What the parts of a recording hold. docs/recordings.md describes each record; a change to any needs a new kVersion,
// and a reader for the old one.
namespace targets::recording {

enum class Record : u8 { Launch, Blob, Host, Answer, Change, Start, Check, TakeBack, Notes, End };

// Bytes of at least this length are written once, as a Blob, and then named by number.
constexpr size_t kSmallestBlob = 256;
// What an entry of the journal counts for against kLargestRecording, beside its bytes.
constexpr u64 kEntryWeight = 32, kChangeWeight = 160;
constexpr size_t kQuestionCount = static_cast<size_t>(Question::Memory) + 1;

// Each Check has their times, from which they go on in a new future.
constexpr std::array kClocks{CLOCK_MONOTONIC, CLOCK_REALTIME, CLOCK_PROCESS_CPUTIME_ID};
using Times = std::array<i64, kClocks.size()>;

// What the user asked for, as far as it decides the run.
struct Launch {
    LaunchOptions options;
    std::string follow;
};
void write_launch(Encoder& encoder, const Launch& launch);
Launch read_launch(Decoder& decoder);

// What a debugger has added to history.
struct Notes {
    std::map<std::string, Tick> marks;
    std::vector<history::InferiorCalls::Span> calls;

    bool operator==(const Notes&) const = default;
};
void fields(auto& codec, Notes& notes) { codec(notes.marks, notes.calls); }

}  // namespace targets::recording

#include "gdbproto/conform/runner.hpp"

#include <unistd.h>

#include <cerrno>
#include <stdexcept>
#include <utility>

#include "gdbproto/conform/probe.hpp"
#include "gdbproto/conform/spawned.hpp"
#include "gdbproto/text.hpp"
#include "gdbproto/transport/connect.hpp"

namespace gdbproto::conform {
namespace {

constexpr int kStartMs = 10'000;
constexpr int kReconnectMs = 300;

// Other checks do without acknowledgements, as debuggers do, so that one fault in those does not fail them all.
bool is_about_the_link(const Check& check) {
    return check.name.starts_with("framing/") || check.name.starts_with("no-ack/");
}

}  // namespace

// Those that disturb a live stub least come first.
std::vector<Check> all_checks() {
    std::vector<Check> checks;
    for (const auto family : {framing_checks, query_checks, register_checks, memory_checks, object_checks, lldb_checks,
                              breakpoint_checks, execution_checks, session_checks}) {
        for (const Check& check : family()) checks.push_back(check);
    }
    return checks;
}

std::string_view name_of(Level level) {
    constexpr std::string_view kNames[] = {"required", "practice", "robustness"};
    return kNames[level];
}

Runner::Runner(Plan plan) : plan_(std::move(plan)) {}

Runner::~Runner() = default;

std::unique_ptr<Wire> Runner::dial() {
    constexpr int kPauseMs = 2;
    const int patience_ms = std::exchange(patience_ms_, kReconnectMs);
    for (int waited = 0; waited <= patience_ms; waited += kPauseMs) {
        const int socket = connect_to(spawned_ ? spawned_->endpoint() : plan_.endpoint, plan_.timeout_ms);
        if (socket >= 0) return std::make_unique<Wire>(socket, plan_.timeout_ms, transcript_);
        if (socket == -ETIMEDOUT || (spawned_ && spawned_->ends_within(0))) break;
        usleep(kPauseMs * 1000);
    }
    return nullptr;
}

// A live stub keeps its connection for as long as that works, since many take only one.
void Runner::open() {
    if (probe_ && probe_->connected()) {
        try {
            probe_->wire().discard_input();
            probe_->greet();
            if (is_stop(probe_->first_stop)) return;
        } catch (const Failure&) {
            transcript_.clear();
        }
    }
    if (!plan_.command.empty()) spawned_ = std::make_unique<Spawned>(plan_.command, plan_.socket);
    patience_ms_ = spawned_ ? kStartMs : kReconnectMs;
    probe_ = std::make_unique<Probe>([this] { return dial(); }, plan_.cpu);
    if (!probe_->connect() && !ever_reached_) {
        throw std::runtime_error(
            spawned_ ? fmt::format("the --spawn command did not listen on {}; it printed:\n{}",
                                   spawned_->endpoint().to_string(), spawned_->output())
                     : fmt::format("cannot connect to {}: start the stub, or use --spawn", plan_.endpoint.to_string()));
    }
    ever_reached_ = true;
    try {
        require(probe_->connected(), "the stub takes no connection");
        probe_->greet();
    } catch (const Failure& failure) {
        throw Failure{"before the check: " + failure.reason};
    }
}

// It is asked first, as its program may be outside its process group.
void Runner::end_spawned() {
    constexpr int kGraceMs = 100;
    try {
        if (probe_->connected()) probe_->wire().write("\x03" + frame("k") + "+");
    } catch (const Failure&) {
        transcript_.clear();
    }
    spawned_->ends_within(kGraceMs);
    probe_.reset();
    spawned_.reset();
}

Outcome Runner::run(const Check& check) {
    Outcome outcome{check};
    transcript_.clear();
    try {
        if (plan_.command.empty()) {
            skip_unless(check.effect != kEnds, "may end the stub: needs --spawn");
            skip_unless(check.effect != kChanges || plan_.allow_changes, "writes or resumes: needs --allow-changes");
        }
        open();
        if (!is_about_the_link(check)) probe_->stop_acknowledging();
        check.run(*probe_);
    } catch (const Failure& failure) {
        outcome = {check, Result::Fail, printable(failure.reason)};
    } catch (const Skip& skip) {
        outcome = {check, Result::Skip, printable(skip.reason)};
    }
    outcome.exchange = std::move(transcript_);
    if (spawned_) end_spawned();
    return outcome;
}

}  // namespace gdbproto::conform

#include "gdbproto/conform/runner.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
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
    for (const auto family :
         {framing_checks, query_checks, register_checks, memory_checks, object_checks, lldb_checks, breakpoint_checks,
          execution_checks, thread_checks, process_checks, tracepoint_checks, exit_checks, session_checks}) {
        for (const Check& check : family()) checks.push_back(check);
    }
    return checks;
}

std::string_view name_of(Level level) {
    constexpr std::string_view kNames[] = {"required", "practice", "robustness"};
    return kNames[level];
}

CheckRunner::CheckRunner(CheckPlan plan) : plan_(std::move(plan)) {}

CheckRunner::~CheckRunner() = default;

std::unique_ptr<Wire> CheckRunner::dial() {
    constexpr int kPauseMs = 3;
    const int timeout_ms = std::exchange(timeout_ms_, kReconnectMs);
    for (int waited = 0; waited <= timeout_ms; waited += kPauseMs) {
        const int socket = connect_to(spawned_ ? spawned_->endpoint() : plan_.endpoint, plan_.timeout_ms);
        if (socket >= 0) return std::make_unique<Wire>(socket, plan_.timeout_ms, transcript_);
        connect_error_ = -socket;
        if (socket == -ETIMEDOUT || (spawned_ && spawned_->ends_within(0))) break;
        usleep(kPauseMs * 1000);
    }
    return nullptr;
}

// A live stub keeps its connection for as long as that works, since many take only one.
bool CheckRunner::greets_again() {
    if (!probe_ || !probe_->connected()) return false;
    try {
        probe_->wire().discard_input();
        probe_->greet();
        return is_stop(probe_->first_stop);
    } catch (const Failure&) {
        transcript_.clear();
        return false;
    }
}

void CheckRunner::start(const Check& check) {
    const int start_ms = std::max(kStartMs, plan_.timeout_ms);
    if (!plan_.command.empty()) spawned_ = std::make_unique<Spawned>(plan_.command, plan_.socket);
    timeout_ms_ = spawned_ ? start_ms : kReconnectMs;
    probe_ = std::make_unique<Probe>([this] { return dial(); }, plan_.cpu);
    probe_->entries = plan_.entries;
    if (!probe_->connect()) {
        if (!spawned_) {
            throw Failure{
                fmt::format("cannot connect to {}: {}", plan_.endpoint.to_string(), std::strerror(connect_error_))};
        }
        const std::string endpoint = spawned_->endpoint().to_string();
        require(!spawned_->ends_within(0), "the --spawn command ended without listening on " + endpoint);
        throw Failure{fmt::format("the --spawn command did not listen on {} within {} s", endpoint, start_ms / 1000)};
    }
    if (spawned_) probe_->wire().allow(start_ms);  // some listen before they have loaded their program
    probe_->greet(check.offers);
    probe_->wire().allow(plan_.timeout_ms);
}

// Every check would fail in the same way, so it is said once.
void CheckRunner::give_up(const Failure& failure) {
    constexpr size_t kShown = 12;
    std::string message = printable(failure.reason);
    if (probe_->connected()) {
        message = "the stub did not answer the opening packets, qSupported and `?`: " + message;
    } else if (!spawned_) {
        message += "; start the stub, or use --spawn";
    }
    transcript_.resize(std::min(transcript_.size(), kShown));
    for (const std::string& line : transcript_) message += "\n    " + line;
    for (const std::string& line : last_words()) message += "\n    it printed: " + line;
    throw std::runtime_error(message);
}

// A stub that has died or hangs for good must not cost a time-out for each check that is left.
void CheckRunner::open(const Check& check) {
    constexpr int kMostFailedOpenings = 3;
    require(failed_openings_ < kMostFailedOpenings, "not run: the stub no longer answers");
    if (greets_again()) return;
    try {
        start(check);
    } catch (const Failure& failure) {
        if (!ever_opened_) give_up(failure);
        ++failed_openings_;
        throw Failure{"before the check: " + failure.reason};
    }
    ever_opened_ = true;
    failed_openings_ = 0;
    if (spawned_) spawned_->new_output();
}

// One that has crashed may still be saying why.
std::vector<std::string> CheckRunner::last_words() {
    constexpr int kDyingMs = 200;
    if (!spawned_) return {};
    if (probe_->connected() && probe_->wire().has_hung_up()) spawned_->ends_within(kDyingMs);
    return spawned_->new_output();
}

// It is asked first, so that it can release a board or a program on another machine.
void CheckRunner::end_spawned() {
    constexpr int kGraceMs = 10;
    try {
        if (probe_->connected()) probe_->wire().write("\x03" + frame("k") + "+");
    } catch (const Failure&) {
        transcript_.clear();
    }
    probe_.reset();
    spawned_->ends_within(kGraceMs);
    spawned_.reset();
}

Outcome CheckRunner::run(const Check& check) {
    Outcome outcome{check};
    transcript_.clear();
    try {
        if (plan_.command.empty()) {
            skip_unless(check.effect != kEnds, "may end the stub: needs --spawn");
            skip_unless(check.effect != kChanges || plan_.allow_changes, "writes or resumes: needs --allow-changes");
        }
        open(check);
        if (!is_about_the_link(check)) probe_->stop_acknowledging();
        check.run(*probe_);
    } catch (const Failure& failure) {
        outcome = {check, CheckResult::Fail, printable(failure.reason), {}, last_words()};
    } catch (const Skip& skip) {
        outcome = {check, CheckResult::Skip, printable(skip.reason)};
    }
    outcome.exchange = std::move(transcript_);
    if (spawned_) end_spawned();
    return outcome;
}

}  // namespace gdbproto::conform

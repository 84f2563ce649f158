#include "gdbproto/session.hpp"

#include <algorithm>
#include <chrono>

#include "gdbproto/handlers/handlers.hpp"
#include "gdbproto/packets.hpp"
#include "gdbproto/trace/run.hpp"

namespace gdbproto {
namespace {

// Only the reply to a resume or a monitor command may follow text.
struct NoConsole final : Console {
    void print(std::string_view /*text*/) override {}
    bool interrupted() override { return false; }
};

}  // namespace

void Session::answer(std::string_view packet) {
    const Reply reply = dispatch(*this, packet);
    if (reply.payload()) link.send(*reply.payload());
}

Stop Session::run(const Resume& resume) {
    // lldb interrupts a run to get a packet in, and is content with any stop. If that came first, it wants no other.
    if (is_lldb) link.forget_past_interrupt();
    target.resume(resume, triggers);
    // A signal is delivered before any interrupt is heeded, so that it is not lost.
    const bool has_signal = std::any_of(resume.actions.begin(), resume.actions.end(),
                                        [](const Action& action) { return action.signal != kNoSignal; });
    for (bool must_run = has_signal; must_run || !(link.take_interrupt() || link.closed()); must_run = false) {
        const Progress progress = target.run_slice(*this);
        if (const auto* stop = std::get_if<Stop>(&progress)) return *stop;
        const auto* wait = std::get_if<Wait>(&progress);
        link.poll(wait && !must_run ? *wait : Wait{.timeout_ms = 0});
    }
    return target.interrupt();
}

bool Session::await_inferior(bool reassures) {
    using Clock = std::chrono::steady_clock;
    constexpr int kIntervalMs = 500;
    if (!target.awaits_inferior()) return true;
    NoConsole console;
    target.resume({}, triggers);
    for (Clock::time_point next = Clock::now(); !link.take_interrupt() && !link.closed();) {
        const Progress progress = target.run_slice(console);
        if (std::holds_alternative<Stop>(progress)) return target.has_inferior();
        if (reassures && Clock::now() >= next) {
            link.notify("emustub:waiting");
            next = Clock::now() + std::chrono::milliseconds(kIntervalMs);
        }
        Wait wait = std::holds_alternative<Wait>(progress) ? std::get<Wait>(progress) : Wait{.timeout_ms = 0};
        wait.timeout_ms = wait.timeout_ms == Wait::kForever ? kIntervalMs : std::min(wait.timeout_ms, kIntervalMs);
        link.poll(wait);
    }
    target.interrupt();
    return false;
}

void Session::close() {
    handlers::leave_frame(*this);
    link.flush();
    if (Tracing* tracing = target.tracing(); tracing != nullptr && !tracing->run.outlives_client)
        tracing->run.stop(TraceRun::State::Disconnected);
    target.forget_client();
}

void Session::forget_process(Word process) {
    known_processes.erase(process);
    triggers.forget_points(process);
}

void Session::print(std::string_view text) {
    constexpr size_t kPiece = 1024;
    for (size_t offset = 0; offset < text.size(); offset += kPiece)
        link.send("O" + to_hex(text.substr(offset, kPiece)));
}

bool Session::interrupted() {
    link.poll({.timeout_ms = 0});
    return link.take_interrupt() || link.closed();
}

}  // namespace gdbproto

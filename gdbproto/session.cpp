#include "gdbproto/session.hpp"

#include "gdbproto/packets.hpp"

namespace gdbproto {

void Session::answer(std::string_view packet) {
    const Reply reply = dispatch(*this, packet);
    if (reply.payload()) link.send(*reply.payload());
}

Stop Session::run(const Resume& resume) {
    target.resume(resume, triggers);
    // A signal is delivered before any interrupt is heeded, so that it is not lost.
    for (bool must_run = resume.signal != kNoSignal; must_run || !(link.take_interrupt() || link.closed());
         must_run = false) {
        const Progress progress = target.run_slice(*this);
        if (const auto* stop = std::get_if<Stop>(&progress)) return *stop;
        const auto* wait = std::get_if<Wait>(&progress);
        link.poll(wait && !must_run ? *wait : Wait{.timeout_ms = 0});
    }
    return target.interrupt();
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

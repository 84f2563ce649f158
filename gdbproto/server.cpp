#include "gdbproto/server.hpp"

#include <sys/eventfd.h>

#include <utility>

#include "gdbproto/session.hpp"
#include "gdbproto/transport/busy_wait.hpp"
#include "gdbproto/transport/quittable.hpp"

namespace gdbproto {

void Server::serve(Listener& listener, int until) {
    run_free();
    while (!is_readable(quit_)) {
        Wait wait = advance();
        if (until < 0 && target_.has_ended()) return;
        wait.readable.insert(wait.readable.end(), {until, quit_});
        if (wait_readable(listener.descriptor(), wait)) {
            const Client client = listener.accept();
            if (client.stream) {
                talk(client);
            } else {
                console_.print("emustub: refused a connection that could not be traced to this user or root\n");
            }
        } else if (is_readable(until)) {
            return;
        }
    }
}

void Server::serve(Client client) {
    talk(client);
    client.stream.reset();
    run_to_stop();
}

void Server::await_inferior() {
    run_free();
    run_to_stop();
}

void Server::run_to_stop() {
    while (running_ && !is_readable(quit_)) {
        const Wait wait = advance();
        if (running_) wait_readable(quit_, wait);
    }
}

// A target with no inferior runs until a packet comes, so a mere connection does not disturb it.
void Server::talk(const Client& client) {
    const FileView view = client.trusted ? FileView::Guest : FileView::ProgramOnly;
    QuittableStream inner(*client.stream, quit_);
    QuittableStream outer(inner, launch_requests_);
    BusyWaitingStream stream(outer);
    const auto awkward = quirks_.any() ? with_quirks(stream, quirks_) : nullptr;
    Session session(awkward ? *awkward : stream, target_, {view, packet_log_});
    eventfd_t requests = 0;
    session.awaits_launch = launch_requests_ >= 0 && eventfd_read(launch_requests_, &requests) == 0;
    for (bool is_first = true; !session.finished; is_first = false) {
        while (running_ && session.link.idle()) session.link.poll(advance());
        const auto packet = session.link.receive();
        if (!packet) break;
        pause();
        const bool is_gdb = packet->starts_with("qSupported");
        if (is_first && session.await_inferior(is_gdb) && !target_.has_inferior()) target_.attach(0);
        session.answer(*packet);
        run_free();
    }
    session.close();
}

void Server::run_free() {
    if (running_ || target_.has_inferior() || target_.has_ended()) return;
    target_.resume({}, no_triggers_);
    running_ = true;
    advance();  // delivers the signal that a detached process stopped for, before anything can pause the target
}

void Server::pause() {
    if (std::exchange(running_, false)) target_.interrupt();
}

// Runs one slice if the target is running, and says what to wait for before the next.
Wait Server::advance() {
    if (!running_) return {};
    const Progress progress = target_.run_slice(console_);
    running_ = !std::holds_alternative<Stop>(progress);
    const auto* wait = std::get_if<Wait>(&progress);
    return wait ? *wait : Wait{.timeout_ms = 0};
}

}  // namespace gdbproto

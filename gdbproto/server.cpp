#include "gdbproto/server.hpp"

#include "gdbproto/session.hpp"

namespace gdbproto {

void Server::serve(Listener& listener, int quit) {
    while (true) {
        Wait wait = advance();
        if (ended()) return;
        wait.readable.push_back(quit);
        if (wait_readable(listener.descriptor(), wait)) {
            const Client client = listener.accept();
            if (client.stream) {
                talk(client);
            } else {
                console_.print("emustub: refused a connection that could not be traced to this user or root\n");
            }
        } else if (quit >= 0 && wait_readable(quit, {.timeout_ms = 0})) {
            return;
        }
    }
}

void Server::serve(Client client) {
    talk(client);
    client.stream.reset();
    while (running_) {
        const Wait wait = advance();
        if (running_) wait_readable(-1, wait);
    }
}

void Server::talk(const Client& client) {
    if (running_) {
        target_.interrupt();
        target_.forget_client();
    }
    const FileView view = client.trusted ? FileView::Guest : FileView::ProgramOnly;
    const Departure departure = Session(*client.stream, target_, {view, packet_log_}).serve();
    if (departure != Departure::Silent) running_ = departure == Departure::Detached;
    if (!running_) return;

    // As after PTRACE_DETACH, the program gets the signal that it stopped for, unless that was the debugger's own.
    const Signal signal = target_.last_stop().signal;
    no_triggers_.passed_signals.set();
    target_.resume({.signal = signal == kSigTrap || signal == kSigInt ? kNoSignal : signal}, no_triggers_);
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

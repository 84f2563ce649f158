#include <fmt/core.h>

#include "gdbproto/handlers/handlers.hpp"
#include "gdbproto/packets.hpp"

namespace gdbproto::handlers {

Reply negotiate(Session& session, Parser args) {
    session.client = {};
    session.client.assumes_layout = true;
    Events& events = session.client.events;
    while (args.skip(":") || args.skip(";")) {
        const std::string_view feature = args.until(';');
        session.client.multiprocess |= feature == "multiprocess+";
        session.client.swbreak |= feature == "swbreak+";
        session.client.hwbreak |= feature == "hwbreak+";
        events.fork |= feature == "fork-events+";
        events.vfork |= feature == "vfork-events+";
        events.exec |= feature == "exec-events+";
        events.none_resumed |= feature == "no-resumed+";
    }
    if (!session.client.multiprocess) events.fork = events.vfork = false;  // it could not name the child
    return supported_features(session.target);
}

Reply start_no_ack(Session& session, Parser args) {
    if (!args.complete()) return Error::Malformed;
    session.link.send("OK");  // the last packet that the client acknowledges
    session.link.stop_acknowledging();
    return Reply::none();
}

Reply enable_extended(Session& session, Parser args) {
    if (!args.complete()) return Error::Malformed;
    session.extended = true;
    return Reply::ok();
}

Reply attach(Session& session, Parser args) {
    const Word process = args.expect(";").number();
    if (!args.complete()) return Error::Malformed;
    if (process == 0 || !session.target.attach(process)) return Error::NoProcess;
    session.awaits_launch = false;
    return stop_reply(session, session.target.last_stop());
}

Reply detach(Session& session, Parser args) {
    const Word process = args.skip(";") ? args.number() : session.target.selected().process;
    if (!args.complete()) return Error::Malformed;
    if (!session.target.detach(process) && !session.known_processes.contains(process)) return Error::NoProcess;
    session.forget_process(process);
    return Reply::ok();
}

// The manual gives `k` no reply, and lldb waits for one. gdb sends it only where `vKill` is missing.
Reply kill(Session& session, Parser args) {
    if (!args.complete()) return Error::Malformed;
    for (const Thread& thread : session.has_process() ? session.target.threads() : std::vector<Thread>{})
        session.target.kill(thread.id.process);
    session.finished = !session.extended;
    return session.extended ? Reply::none() : report_stop(session, args);
}

// Without multiprocess ids gdb makes up a pid.
Reply kill_process(Session& session, Parser args) {
    const Word process = args.expect(";").number();
    if (!args.complete()) return Error::Malformed;
    const Word meant = session.client.multiprocess ? process : session.target.selected().process;
    if (!session.target.kill(meant) && !session.known_processes.contains(meant)) return Error::NoProcess;
    session.forget_process(meant);
    return Reply::ok();
}

// The stub started the process, so gdb's `quit` kills it.
Reply query_attached(Session& /*session*/, Parser /*args*/) { return "0"; }

Reply query_offsets(Session& session, Parser /*args*/) {
    const auto bias = session.target.load_bias();
    return bias ? fmt::format("Text={0:x};Data={0:x};Bss={0:x}", *bias) : Reply::unsupported();
}

Reply decline_symbols(Session& /*session*/, Parser /*args*/) { return Reply::ok(); }

Reply monitor(Session& session, Parser args) {
    const std::string command = args.expect(",").hex_text();
    if (!args.complete()) return Error::Malformed;
    session.link.flush();  // the acknowledgement, ahead of a command that may take long
    if (Parser request(command); session.is_lldb && request.skip("lldb ")) return script_request(session, request);
    if (session.frame && !session.frame->is_whole) {
        session.print("emustub: history does not hold this trace frame's tick; `tfind none` leaves the frame\n");
        return Error::Refused;
    }
    return Reply::ok_or(session.target.monitor(command, session), Error::Refused);
}

}  // namespace gdbproto::handlers

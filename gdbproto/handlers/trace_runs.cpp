#include <fmt/core.h>

#include <algorithm>

#include "gdbproto/handlers/handlers.hpp"
#include "gdbproto/trace/run.hpp"

// Starting and stopping a trace run, its settings and status, and its buffer as a whole.
namespace gdbproto::handlers {
namespace {

std::string stop_reason(const TraceRun& run) {
    switch (run.state) {
        case TraceRun::State::Stopped: return fmt::format("tstop:{}:0", to_hex(run.stop_note));
        case TraceRun::State::Full: return "tfull:0";
        case TraceRun::State::Disconnected: return "tdisconnected:0";
        case TraceRun::State::PassCount: return fmt::format("tpasscount:{:x}", run.stopping_tracepoint);
        case TraceRun::State::Error: return fmt::format("terror:{}:{:x}", to_hex(run.error), run.stopping_tracepoint);
        default: return "tnotrun:0";
    }
}

}  // namespace

Reply start_trace(Session& session, Parser args) {
    if (!args.complete()) return Error::Malformed;
    trace_run(session).start(session.target.description(), known_registers(session).size());
    session.target.tracing()->start();
    return Reply::ok();
}

Reply stop_trace(Session& session, Parser args) {
    if (!args.complete()) return Error::Malformed;
    trace_run(session).stop(TraceRun::State::Stopped);
    return Reply::ok();
}

Reply trace_status(Session& session, Parser args) {
    if (!args.complete()) return Error::Malformed;
    const TraceRun& run = trace_run(session);
    const TraceBuffer& buffer = run.buffer;
    return fmt::format(
        "T{:d};{};tframes:{:x};tcreated:{:x};tfree:{:x};tsize:{:x};circular:{:d};disconn:{:d};starttime:{:x};"
        "stoptime:{:x};username:{};notes:{}",
        run.is_running(), stop_reason(run), buffer.size(), buffer.created(), buffer.free(), buffer.capacity,
        buffer.is_circular, run.outlives_client, run.start_time, run.stop_time, to_hex(run.user), to_hex(run.notes));
}

Reply tracepoint_status(Session& session, Parser args) {
    const Word number = args.expect(":").number();
    const Tracepoint* tracepoint = trace_run(session).find(number, args.expect(":").number());
    if (!args.complete()) return Error::Malformed;
    // gdb takes an error here for a failure of the whole command, and asks about locations that it never sent.
    return tracepoint == nullptr ? "V0:0" : fmt::format("V{:x}:{:x}", tracepoint->hits, tracepoint->usage);
}

Reply set_trace_buffer(Session& session, Parser args) {
    TraceBuffer& buffer = trace_run(session).buffer;
    if (args.skip(":circular:")) {
        const bool is_circular = args.number_up_to(1) == 1;
        if (args.complete()) buffer.is_circular = is_circular;
    } else {
        const Word size = args.expect(":size:").skip("-1") ? TraceBuffer::kDefaultCapacity : args.number();
        if (args.complete()) buffer.capacity = std::min(size, TraceBuffer::kMaxCapacity);
    }
    return Reply::ok_or(args.complete(), Error::Malformed);
}

Reply set_trace_notes(Session& session, Parser args) {
    constexpr size_t kLongestNote = 4096;  // so that the status fits in a packet
    TraceRun& run = trace_run(session);
    std::vector<std::pair<std::string*, std::string>> changes;
    for (args.expect(":"); args.more(); args.skip(";")) {
        std::string* note = args.skip("user:") ? &run.user : args.skip("notes:") ? &run.notes : &run.stop_note;
        if (note == &run.stop_note) args.expect("tstop:");
        changes.emplace_back(note, args.hex_text().substr(0, kLongestNote));
    }
    if (!args.complete()) return Error::Malformed;
    for (auto& [note, text] : changes) *note = std::move(text);
    return Reply::ok();
}

Reply set_disconnected_tracing(Session& session, Parser args) {
    const bool goes_on = args.expect(":").number_up_to(1) == 1;
    if (!args.complete()) return Error::Malformed;
    trace_run(session).outlives_client = goes_on;
    return Reply::ok();
}

Reply read_trace_buffer(Session& session, Parser args) {
    const Range part = args.expect(":").range();
    if (!args.complete() || part.length == 0) return Error::Malformed;
    const TraceRun& run = trace_run(session);
    const Bytes bytes = run.buffer.read(run.description, {part.start, std::min<Word>(part.length, kMaxReplyData)});
    return bytes.empty() ? "l" : to_hex(bytes);
}

// A client reaches no more than the guest does, and may be anyone.
Reply refuse_trace_save(Session& session, Parser /*args*/) {
    session.print("emustub: a debugger may not write the host's files; `tsave` without -r saves the same\n");
    return Error::Refused;
}

}  // namespace gdbproto::handlers

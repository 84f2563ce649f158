#include <fmt/core.h>

#include "gdbproto/handlers/handlers.hpp"

// The one thread has the id of its process, as a main thread has on Linux.
namespace gdbproto::handlers {
namespace {

// -1 means all, and 0 any.
bool read_id(const Session& session, Parser& args) {
    if (args.skip("-1")) return true;
    const Word id = args.number();
    return id == 0 || id == session.target.process_id();
}

}  // namespace

std::string thread_id(const Session& session) {
    const Word id = session.target.process_id();
    return session.client.multiprocess ? fmt::format("p{0:x}.{0:x}", id) : fmt::format("{:x}", id);
}

bool read_thread_id(const Session& session, Parser& args) {
    if (!args.skip("p")) return read_id(session, args);
    const bool process = read_id(session, args);
    const bool thread = !args.skip(".") || read_id(session, args);
    return process && thread;
}

Reply select_thread(Session& session, Parser args) {
    args.require(args.skip("g") || args.skip("c"));
    return check_thread(session, args);
}

Reply check_thread(Session& session, Parser args) {
    const bool ours = read_thread_id(session, args);
    if (!args.complete()) return Error::Malformed;
    return Reply::ok_or(ours, Error::NoProcess);
}

Reply current_thread(Session& session, Parser /*args*/) { return "QC" + thread_id(session); }

Reply first_threads(Session& session, Parser /*args*/) {
    return session.has_process() ? "m" + thread_id(session) : "l";
}

Reply more_threads(Session& /*session*/, Parser /*args*/) { return "l"; }

}  // namespace gdbproto::handlers

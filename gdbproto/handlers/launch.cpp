#include "gdbproto/handlers/handlers.hpp"

// `vRun`, and the packets that set it up.
namespace gdbproto::handlers {
namespace {

// For a setting whose only argument is a string in hexadecimal, which a C string must be able to hold.
std::optional<std::string> read_text(Parser args) {
    const std::string text = args.expect(":").hex_text();
    return args.complete() && text.find('\0') == std::string::npos ? std::optional(text) : std::nullopt;
}

Reply set_text(std::string& setting, const Parser& args) {
    const auto text = read_text(args);
    if (text) setting = *text;
    return Reply::ok_or(text.has_value(), Error::Malformed);
}

Reply add_variable(Session& session, const std::string& variable) {
    constexpr size_t kMaxBytes = size_t{4} << 20;  // more than Linux lets a program start with
    if (variable.empty() || variable.starts_with('=')) return Error::Malformed;
    size_t total = variable.size();
    for (const std::string& other : session.launch.variables) total += sizeof(std::string) + other.size();
    if (total > kMaxBytes) return Error::TooBig;
    session.launch.variables.push_back(variable);
    return Reply::ok();
}

}  // namespace

Reply run_program(Session& session, Parser args) {
    Launch launch = session.launch;
    launch.program = args.expect(";").hex_text();
    while (args.skip(";")) launch.words.push_back(args.hex_text());
    if (!args.complete()) return Error::Malformed;
    if (session.is_lldb) launch.syntax = Launch::Syntax::Redirections;
    if (!session.target.restart(launch)) return Error::Refused;
    session.awaits_launch = false;
    session.resumed_threads = {};
    session.file_process = 0;
    session.known_processes.clear();
    session.triggers.forget_points();
    if (!session.await_inferior(!session.is_lldb)) return Error::Refused;
    return stop_reply(session, session.target.last_stop());
}

Reply launch_success(Session& /*session*/, Parser /*args*/) { return Reply::ok(); }

Reply use_shell(Session& session, Parser args) {
    const bool wanted = args.expect(":").number_up_to(1) != 0;
    if (!args.complete()) return Error::Malformed;
    session.launch.syntax = wanted ? Launch::Syntax::Shell : Launch::Syntax::Literal;
    return Reply::ok();
}

Reply reset_variables(Session& session, Parser args) {
    if (!args.complete()) return Error::Malformed;
    session.launch.variables.clear();
    return Reply::ok();
}

Reply set_variable(Session& session, Parser args) { return add_variable(session, read_text(args).value_or("")); }

Reply set_plain_variable(Session& session, Parser args) {
    return add_variable(session, std::string(args.expect(":").rest()));
}

Reply set_folder(Session& session, Parser args) { return set_text(session.launch.folder, args); }

Reply set_input(Session& session, Parser args) { return set_text(session.launch.streams[0], args); }

Reply set_output(Session& session, Parser args) { return set_text(session.launch.streams[1], args); }

Reply set_errors(Session& session, Parser args) { return set_text(session.launch.streams[2], args); }

}  // namespace gdbproto::handlers

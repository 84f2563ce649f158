#include <fmt/core.h>

#include "gdbproto/handlers/handlers.hpp"
#include "gdbproto/trace/run.hpp"

// Defining tracepoints and state variables, and uploading them to a client that lacks them.
namespace gdbproto::handlers {
namespace {

constexpr size_t kMaxDefinitionSize = 4 << 20;
constexpr size_t kMaxTracepoints = 16384, kMaxVariables = 1024;
constexpr Word kMaxNumber = 0xffff;  // a frame has two bytes for a tracepoint's, and bytecode for a variable's

bool has_room(TraceRun& run, Parser args) {
    const size_t size = run.definition_size + args.rest().size();
    if (size <= kMaxDefinitionSize) run.definition_size = size;
    return size <= kMaxDefinitionSize;
}

Tracepoint* read_tracepoint(TraceRun& run, Parser& args) {
    const Word number = args.number();
    return run.find(number, args.expect(":").number());
}

void read_action(const Description& description, Parser& args, TraceActions& actions) {
    if (args.skip("R")) {
        args.require(!args.hex_digits().empty());  // the mask: a frame has room only for all registers or none
        actions.registers = true;
    } else if (args.skip("M")) {
        std::optional<unsigned> base;
        if (!args.skip("-1")) base = args.number_up_to(description.registers.size() - 1);
        args.require(!base || description.registers[*base].size <= sizeof(Word));
        actions.memory.push_back({base, args.expect(",").range()});
    } else if (!args.skip("L")) {  // a static tracepoint's data, of which there is none
        if (auto expression = read_expression(args)) actions.expressions.push_back(std::move(*expression));
    }
}

Reply add_actions(Session& session, Parser args) {
    Tracepoint* tracepoint = read_tracepoint(trace_run(session), args);
    const bool begins_steps = args.expect(":").skip("S");
    std::string_view text = args.rest();
    if (text.ends_with('-')) text.remove_suffix(1);  // more packets follow
    TraceActions added;
    Parser list(text);
    while (list.more()) read_action(session.target.description(), list, added);
    if (!args.complete() || !list.complete()) return Error::Malformed;
    if (tracepoint == nullptr) return Error::Refused;

    tracepoint->has_step_actions |= begins_steps;
    TraceActions& actions = tracepoint->has_step_actions ? tracepoint->at_step : tracepoint->at_hit;
    actions.registers |= added.registers;
    actions.memory.insert(actions.memory.end(), added.memory.begin(), added.memory.end());
    actions.expressions.insert(actions.expressions.end(), added.expressions.begin(), added.expressions.end());
    tracepoint->pieces.emplace_back(tracepoint->has_step_actions ? 'S' : 'A', text);
    return Reply::ok();
}

Reply add_tracepoint(Session& session, Parser args) {
    TraceRun& run = trace_run(session);
    Tracepoint tracepoint{.number = args.number_up_to(kMaxNumber)};
    tracepoint.address = args.expect(":").number();
    tracepoint.is_enabled = args.expect(":").skip("E");
    if (!tracepoint.is_enabled) args.expect("D");
    tracepoint.step_count = args.expect(":").number();
    tracepoint.pass_count = args.expect(":").number();
    if (args.skip(":F")) tracepoint.fast_length = args.number();
    if (args.skip(":")) tracepoint.condition = read_expression(args);
    args.skip("-");
    if (!args.complete() || tracepoint.number == 0) return Error::Malformed;
    const auto place = session.target.description().address(tracepoint.address);
    if (!place) return Error::BadAddress;
    tracepoint.place = *place;
    // gdb 13 sends a running trace's tracepoints again whenever a library is loaded.
    Tracepoint* known = run.find(tracepoint.number, tracepoint.address);
    if (known != nullptr && !run.is_running()) return Error::Refused;
    if (known == nullptr && run.tracepoints.size() == kMaxTracepoints) return Error::TooBig;
    if (known != nullptr) {
        tracepoint.hits = known->hits;
        tracepoint.usage = known->usage;
    }
    (known != nullptr ? *known : run.tracepoints.emplace_back()) = std::move(tracepoint);
    return Reply::ok();
}

Reply switch_tracepoint(Session& session, Parser args, bool enable) {
    Tracepoint* tracepoint = read_tracepoint(trace_run(session), args.expect(":"));
    if (!args.complete()) return Error::Malformed;
    if (tracepoint != nullptr) tracepoint->is_enabled = enable;
    return Reply::ok_or(tracepoint != nullptr, Error::Refused);
}

std::string describe(const Tracepoint& tracepoint) {
    std::string out = fmt::format("T{:x}:{:x}:{}:{:x}:{:x}", tracepoint.number, tracepoint.address,
                                  tracepoint.is_enabled ? 'E' : 'D', tracepoint.step_count, tracepoint.pass_count);
    if (tracepoint.fast_length) out += fmt::format(":F{:x}", *tracepoint.fast_length);
    if (const auto& condition = tracepoint.condition)
        out += fmt::format(":X{:x},{}", condition->code().size(), to_hex(condition->code()));
    return out;
}

}  // namespace

TraceRun& trace_run(const Session& session) { return session.target.tracing()->run; }

Reply clear_tracepoints(Session& session, Parser args) {
    if (!args.complete()) return Error::Malformed;
    trace_run(session).reset();
    return Reply::ok();
}

Reply define_tracepoint(Session& session, Parser args) {
    if (!has_room(trace_run(session), args)) return Error::TooBig;
    return args.expect(":").skip("-") ? add_actions(session, args) : add_tracepoint(session, args);
}

Reply define_source(Session& session, Parser args) {
    if (!has_room(trace_run(session), args)) return Error::TooBig;
    Tracepoint* tracepoint = read_tracepoint(trace_run(session), args.expect(":"));
    const std::string_view text = Parser(args.expect(":")).rest();
    args.require(args.skip("at:") || args.skip("cond:") || args.skip("cmd:"));
    args.number();
    args.expect(":").number();
    args.expect(":").hex_text();
    if (!args.complete()) return Error::Malformed;
    if (tracepoint != nullptr) tracepoint->pieces.emplace_back('Z', text);
    return Reply::ok_or(tracepoint != nullptr, Error::Refused);
}

Reply define_variable(Session& session, Parser args) {
    TraceRun& run = trace_run(session);
    if (!has_room(run, args)) return Error::TooBig;
    TraceVariable variable{.number = args.expect(":").number_up_to(kMaxNumber)};
    variable.value = variable.initial = args.expect(":").number();
    const bool is_builtin = args.expect(":").number_up_to(1) == 1;
    variable.name = args.expect(":").hex_text();
    variable.is_builtin = is_builtin && variable.name == TraceRun::kBuiltinVariable;
    if (!args.complete()) return Error::Malformed;
    // Frames keep the values by their place in the list.
    TraceVariable* known = run.find_variable(variable.number);
    if (known == nullptr && variable.is_builtin && run.variables[0].is_builtin) known = run.variables.data();
    if (known == nullptr && run.variables.size() == kMaxVariables) return Error::TooBig;
    (known != nullptr ? *known : run.variables.emplace_back()) = std::move(variable);
    return Reply::ok();
}

Reply define_read_only(Session& session, Parser args) {
    std::vector<Range> ranges;
    while (args.skip(":")) {
        const Address start = args.number();
        const Address end = args.expect(",").number();
        if (const auto range = session.target.description().range({start, end - start})) ranges.push_back(*range);
    }
    if (!args.complete()) return Error::Malformed;
    trace_run(session).read_only = std::move(ranges);
    return Reply::ok();
}

Reply enable_tracepoint(Session& session, Parser args) { return switch_tracepoint(session, args, true); }

Reply disable_tracepoint(Session& session, Parser args) { return switch_tracepoint(session, args, false); }

// Nothing is patched, so a fast tracepoint fits on any instruction.
Reply shortest_fast_tracepoint(Session& /*session*/, Parser /*args*/) { return "1"; }

Reply first_tracepoint(Session& session, Parser args) {
    session.uploads.clear();
    for (const Tracepoint& tracepoint : trace_run(session).tracepoints) {
        session.uploads.push_back(describe(tracepoint));
        for (const auto& [letter, text] : tracepoint.pieces)
            session.uploads.push_back(
                fmt::format("{}{:x}:{:x}:{}", letter, tracepoint.number, tracepoint.address, text));
    }
    return next_upload(session, args);
}

Reply first_variable(Session& session, Parser args) {
    session.uploads.clear();
    for (const TraceVariable& variable : trace_run(session).variables) {
        session.uploads.push_back(fmt::format("{:x}:{:x}:{:d}:{}", variable.number, variable.initial,
                                              variable.is_builtin, to_hex(variable.name)));
    }
    return next_upload(session, args);
}

Reply next_upload(Session& session, Parser args) {
    if (!args.complete()) return Error::Malformed;
    if (session.uploads.empty()) return "l";
    std::string piece = std::move(session.uploads.front());
    session.uploads.pop_front();
    return piece;
}

}  // namespace gdbproto::handlers

#include <algorithm>
#include <utility>

#include "gdbproto/handlers/handlers.hpp"

namespace gdbproto::handlers {
namespace {

// `Z` and `z` number software and hardware breakpoints 0 and 1, and write, read and access watchpoints 2 to 4.
constexpr Word kFirstWatchType = 2;
constexpr Word kLastType = 4;

Points& points_of(Session& session) { return session.triggers.edit_points(session.target.selected().process); }

bool may_loop(const Expression& condition) {
    for (size_t offset = 0; offset < condition.code().size();) {
        const auto [code, operand, next] = condition.instruction_at(offset);
        if ((code == Bytecode::Goto || code == Bytecode::IfGoto) && operand <= offset) return true;
        offset = next;
    }
    return false;
}

std::vector<Expression> read_conditions(Parser& args) {
    std::vector<Expression> conditions;
    while (args.more()) {
        args.skip(";");
        if (auto condition = read_expression(args)) conditions.push_back(std::move(*condition));
    }
    return conditions;
}

Reply change_breakpoint(Session& session, Parser args, BreakpointKind kind, bool insert) {
    const auto address = session.target.description().address(args.range().start);
    std::vector<Expression> conditions = insert ? read_conditions(args) : std::vector<Expression>{};
    if (!args.complete()) return Error::Malformed;
    if (!address) return Error::BadAddress;
    // Each could take as long as a hit may. gdb makes no loops, and tests the conditions again after a stop.
    if (std::count_if(conditions.begin(), conditions.end(), may_loop) > 1) conditions.clear();
    if (insert) {
        points_of(session).breakpoints.insert_or_assign({*address, kind}, std::move(conditions));
    } else if (points_of(session).breakpoints.erase({*address, kind}) == 0) {
        // gdb inserts one with the ISA bit, and removes it without.
        points_of(session).breakpoints.erase({*address | session.target.description().isa_bit, kind});
    }
    return Reply::ok();
}

Reply change_watchpoint(Session& session, Parser args, WatchKind kind, bool insert) {
    const auto range = session.target.description().range(args.range());
    if (!args.complete()) return Error::Malformed;
    if (!range || range->length == 0) return Error::BadAddress;
    if (insert) {
        points_of(session).watchpoints.insert({range->start, range->length, kind});
    } else {
        points_of(session).watchpoints.erase({range->start, range->length, kind});
    }
    return Reply::ok();
}

Reply change_point(Session& session, Parser args, bool insert) {
    const Word type = args.number();
    args.expect(",");
    if (type > kLastType) return Reply::unsupported();
    if (type < kFirstWatchType) return change_breakpoint(session, args, static_cast<BreakpointKind>(type), insert);
    return change_watchpoint(session, args, static_cast<WatchKind>(type - kFirstWatchType), insert);
}

}  // namespace

std::optional<Expression> read_expression(Parser& args) {
    const Word size = args.expect("X").number();
    Bytes code = args.expect(",").hex_bytes();
    args.require(code.size() == size);
    auto expression = Expression::parse(std::move(code));
    args.require(expression.has_value());
    return expression;
}

Reply insert_point(Session& session, Parser args) { return change_point(session, args, true); }

Reply remove_point(Session& session, Parser args) { return change_point(session, args, false); }

Reply catch_syscalls(Session& session, Parser args) {
    std::optional<std::set<Word>> numbers;
    if (args.expect(":").number_up_to(1) == 1) {
        numbers.emplace();
        while (args.skip(";")) numbers->insert(args.number());
    }
    if (!args.complete()) return Error::Malformed;
    session.triggers.syscalls = std::move(numbers);
    return Reply::ok();
}

Reply pass_signals(Session& session, Parser args) {
    decltype(Triggers::passed_signals) signals;
    for (args.expect(":"); args.more(); args.skip(";")) signals.set(args.number_up_to(signals.size() - 1));
    if (!args.complete()) return Error::Malformed;
    session.triggers.passed_signals = signals;
    return Reply::ok();
}

}  // namespace gdbproto::handlers

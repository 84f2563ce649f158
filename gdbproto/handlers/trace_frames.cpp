#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "gdbproto/handlers/handlers.hpp"
#include "gdbproto/trace/run.hpp"

// Selecting a trace frame, and looking at it. A frame is whole if the target can go to its moment. Any other has only
// what was collected.
namespace gdbproto::handlers {
namespace {

using FrameTest = std::function<bool(const TraceFrame&)>;

const TraceFrame& selected_frame(const Session& session) { return trace_run(session).buffer[session.frame->number]; }

Collected collected(const Session& session) {
    const TraceRun& run = trace_run(session);
    return {selected_frame(session), run.description, run.register_size};
}

// The notification means nothing, but keeps gdb from timing out.
std::function<void()> reassurance(Session& session) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::milliseconds kInterval{500};
    return [&session, kInterval, next = Clock::now() + kInterval]() mutable {
        if (Clock::now() < next) return;
        next = Clock::now() + kInterval;
        session.link.notify("emustub:waiting");
        session.link.flush();
    };
}

// Nothing if the packet gives a frame's number.
FrameTest read_search(const Description& description, Parser& args) {
    const auto address = [&] {
        const Word sent = args.number();
        return description.address(sent).value_or(sent);
    };
    if (args.skip("tdp:")) return [number = args.number()](const TraceFrame& one) { return one.tracepoint == number; };
    if (args.skip("pc:")) return [pc = address()](const TraceFrame& one) { return one.pc == pc; };
    const bool inside = args.skip("range:");
    if (!inside && !args.skip("outside:")) return nullptr;
    const Address first = address();
    args.expect(":");
    return [=, last = address()](const TraceFrame& one) { return (one.pc >= first && one.pc <= last) == inside; };
}

// gdb keeps a length in an int, and sign-extends the addresses of some CPUs.
void list_memory(std::string& xml, const Description& description, Range range) {
    constexpr Word kLongest = Word{1} << 30;
    for (Word length = 0; range.length != 0; range = {range.start + length, range.length - length}) {
        length = std::min(range.length, kLongest - range.start % kLongest);
        xml += fmt::format(R"(<memory start="{:#x}" length="{:#x}"/>)", range.start, length);
        if (description.pointer_size == 4 && range.start >> 31 == 1)
            xml += fmt::format(R"(<memory start="{:#x}" length="{:#x}"/>)", range.start | ~Word{0} << 32, length);
    }
}

// A string ends where its action's limit cut it, as `tdump` has to show. So that one byte is left out of a whole frame.
void list_around(std::string& xml, const Description& description, Range range, std::vector<Address> cuts) {
    std::ranges::sort(cuts);
    for (const Address cut : cuts) {
        if (!range.contains(cut)) continue;
        list_memory(xml, description, {range.start, cut - range.start});
        range = {cut + 1, range.length - (cut + 1 - range.start)};
    }
    list_memory(xml, description, range);
}

}  // namespace

void show_frame(Session& session) {
    if (!session.frame || std::exchange(session.frame->is_shown, true)) return;
    session.frame->is_whole = session.target.tracing()->show(selected_frame(session), reassurance(session));
}

void show_present(Session& session) {
    if (session.frame && std::exchange(session.frame->is_shown, false))
        session.target.tracing()->show_present(reassurance(session));
}

void leave_frame(Session& session) {
    show_present(session);
    session.frame.reset();
}

Reply select_frame(Session& session, Parser args) {
    constexpr Word kNone = 0xffffffff;
    const TraceBuffer& buffer = trace_run(session).buffer;
    const FrameTest test = read_search(session.target.description(), args.expect(":"));
    Word number = test ? (session.frame ? session.frame->number + 1 : 0) : args.skip("-1") ? kNone : args.number();
    if (!args.complete()) return Error::Malformed;
    if (number == kNone) {
        leave_frame(session);
        return Reply::ok();
    }
    while (test && number < buffer.size() && !test(buffer[number])) ++number;
    if (number >= buffer.size()) return "F-1";
    session.frame = {.number = number};
    show_frame(session);
    if (!session.frame->is_whole && !std::exchange(session.has_told_of_lost_frame, true))
        session.print("emustub: history does not hold this frame's tick, so it has only what was collected\n");
    return fmt::format("F{:x}T{:x}", number, buffer[number].tracepoint);
}

// What was collected has the last word, since a debugger may have changed the machine later in the same tick.
void append_frame_register(std::string& out, Session& session, unsigned number) {
    const TraceRun& run = trace_run(session);
    const std::vector<Register>& registers = session.target.description().registers;
    const ByteView all = collected(session).registers;
    size_t offset = 0;
    for (unsigned before = 0; before < number; ++before) offset += registers[before].size;
    Bytes value(registers[number].size);
    if (offset + value.size() <= all.size()) return append_hex(out, all.subspan(offset, value.size()));
    if (number == run.pc_register) {
        run.description.encode(value, selected_frame(session).pc);
        return append_hex(out, value);
    }
    if (session.frame->is_whole) return append_register(out, session.target, number);
    out.append(2 * value.size(), 'x');
}

size_t read_frame_memory(Session& session, Address address, std::span<Byte> bytes) {
    const TraceRun& run = trace_run(session);
    Word known = session.frame->is_whole ? bytes.size() : 0;
    for (const Address cut : selected_frame(session).cuts) known = std::min(known, cut - address);
    for (const Range& range : run.read_only) {
        if (range.contains(address)) known = std::max(known, range.length - (address - range.start));
    }
    known = session.target.read_memory(address, bytes.first(std::min<Word>(known, bytes.size())));
    std::vector<Collected::Memory> blocks = collected(session).memory;
    for (Collected::Memory& block : blocks) block.address = run.description.address(block.address).value();
    std::ranges::sort(blocks, {}, &Collected::Memory::address);
    for (const auto& [start, contents] : blocks) {
        const Word skipped = address - std::min(address, start), at = start - std::min(address, start);
        if (at > known || at >= bytes.size() || skipped >= contents.size()) continue;
        const size_t count = std::min<Word>(contents.size() - skipped, bytes.size() - at);
        std::ranges::copy(contents.subspan(skipped, count), bytes.subspan(at).begin());
        known = std::max(known, at + count);
    }
    return known;
}

// gdb reads only what is listed, unless the reply is an error.
Reply read_frame_info(Session& session, Parser args) {
    if (!session.frame) return Error::Refused;
    const Description& description = session.target.description();
    const Collected contents = collected(session);
    std::string xml = "<traceframe-info>";
    if (session.frame->is_whole) {
        std::vector<Region> regions = session.target.regions();
        if (regions.empty() && description.pointer_size > 4) return Error::TooBig;
        if (regions.empty()) regions.push_back({{0, Word{1} << 32}});
        for (const Region& region : regions) list_around(xml, description, region.range, selected_frame(session).cuts);
    }
    for (const auto& [address, bytes] : contents.memory)
        list_memory(xml, description, {description.address(address).value(), bytes.size()});
    for (const auto& [number, value] : contents.variables) xml += fmt::format(R"(<tvar id="{}"/>)", number);
    return send_part(args, "", xml + "</traceframe-info>");
}

Reply read_variable(Session& session, Parser args) {
    TraceRun& run = trace_run(session);
    const TraceVariable* variable = run.find_variable(args.expect(":").number());
    if (!args.complete()) return Error::Malformed;
    if (variable == nullptr || run.state == TraceRun::State::NotRun) return "U";
    if (!session.frame)
        return fmt::format("V{:x}", variable->is_builtin ? session.target.tracing()->now() : variable->value);
    const auto taken = collected(session).variables;
    for (auto one = taken.rbegin(); one != taken.rend(); ++one) {
        if (one->first == variable->number) return fmt::format("V{:x}", one->second);
    }
    const std::vector<Word>& values = selected_frame(session).variables;
    const size_t index = variable - run.variables.data();
    return index < values.size() ? fmt::format("V{:x}", values[index]) : "U";
}

}  // namespace gdbproto::handlers

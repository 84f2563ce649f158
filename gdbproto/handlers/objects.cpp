#include <fmt/core.h>

#include <algorithm>

#include "gdbproto/handlers/handlers.hpp"

// `qXfer:OBJECT:read:ANNEX:OFFSET,LENGTH`
namespace gdbproto::handlers {
namespace {

constexpr const char* kBadRequest = "E00";  // the manual's reply to a malformed request or an unknown annex

}  // namespace

Reply send_part(Parser args, std::string_view annex, std::string_view object) {
    const Range part = args.expect(":").expect(annex).expect(":").range();
    if (!args.complete()) return kBadRequest;
    if (part.start >= object.size()) return "l";
    const std::string_view data = object.substr(part.start, std::min<Word>(part.length, kMaxReplyData - 1));
    return (part.start + data.size() == object.size() ? "l" : "m") + escape(as_bytes(data));
}

Reply read_features(Session& session, Parser args) {
    session.client.assumes_layout = false;
    return send_part(args, "target.xml", session.target.description().xml());
}

Reply read_threads(Session& session, Parser args) {
    std::string xml = "<threads>";
    for (const Thread& thread : session.has_process() ? session.target.threads() : std::vector<Thread>{}) {
        xml += fmt::format(R"(<thread id="{}" name="{}")", thread_id(session, thread.id),
                           escape_xml(printable(thread.name)));
        xml += thread.activity.empty() ? "/>" : fmt::format(">{}</thread>", escape_xml(printable(thread.activity)));
    }
    return send_part(args, "", xml + "</threads>");
}

// With the prefix gdb fetches the file from the stub, whatever its sysroot is.
Reply read_exec_file(Session& session, Parser args) {
    const std::string_view annex = Parser(args).expect(":").until(':');
    Parser process(annex);
    const Visit visit(session.target, {process.more() ? process.number() : 0});
    if (!process.complete() || (!annex.empty() && !visit)) return kBadRequest;
    return send_part(args, annex, "target:" + session.target.symbol_file());
}

Reply read_auxv(Session& session, Parser args) { return send_part(args, "", as_text(session.target.auxv())); }

Reply read_static_data(Session& session, Parser args) {
    return send_part(args, "", session.frame && !session.frame->is_whole ? "" : session.target.static_data());
}

Reply read_siginfo(Session& session, Parser args) { return send_part(args, "", as_text(session.target.siginfo())); }

Reply write_siginfo(Session& session, Parser args) {
    const Word offset = args.expect("::").number();
    const Bytes bytes = args.expect(":").binary();
    if (!args.complete()) return kBadRequest;
    return offset == 0 && session.target.restore_siginfo(bytes) ? fmt::format("{:x}", bytes.size()) : "E01";
}

// gdb 13 requires `lmid`. `main-lm` is left out: lldb 14 mistakes it for another address, and then finds no library.
Reply read_libraries(Session& session, Parser args) {
    std::string xml = R"(<library-list-svr4 version="1.0">)";
    for (const Library& library : session.target.libraries()) {
        xml += fmt::format(R"(<library name="{}" lm="{:#x}" l_addr="{:#x}" l_ld="{:#x}" lmid="0x0"/>)",
                           escape_xml(library.path), library.link_map, library.bias, library.dynamic);
    }
    return send_part(args, "", xml + "</library-list-svr4>");
}

}  // namespace gdbproto::handlers

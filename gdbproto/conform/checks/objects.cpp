#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/probe.hpp"
#include "gdbproto/text.hpp"

namespace gdbproto::conform {
namespace {

constexpr const char* kQueries = "General Query Packets";
constexpr const char* kHostIo = "Host I/O Packets";
constexpr const char* kFileError = "F-1,[0-9a-fA-F]+";

std::string description_part(Probe& p, size_t offset, size_t length) {
    p.need("qXfer:features:read");
    return p.ask("qXfer:features:read:target.xml:{:x},{:x}", offset, length);
}

std::string executable(Probe& p) {
    const std::string path = p.object("exec-file", p.process());
    return path.starts_with("target:") ? path.substr(path.find(':') + 1) : path;
}

std::string open_executable(Probe& p) {
    const std::string reply = p.ask_optional("vFile:open:{},0,0", to_hex(executable(p)));
    skip_unless(!matches(reply, kFileError), "the program's own file may not be opened");
    require(matches(reply, "F[0-9a-fA-F]+"), "expected F and a descriptor");
    return reply.substr(1);
}

std::string attachment(const std::string& reply) {
    const size_t end = reply.find(';');
    require(reply.starts_with('F') && end != std::string::npos, "expected F, a count and data");
    std::string data = unescaped(reply.substr(end + 1));
    require(number(reply.substr(1, end - 1)) == data.size(), "the count is not that of the data");
    return data;
}

std::string read_file(Probe& p, const std::string& file, size_t size, Word offset) {
    return attachment(p.ask("vFile:pread:{},{:x},{:x}", file, size, offset));
}

// An error will do, as an object may be absent just now. Only the empty reply disowns the packet.
void read_advertised(Probe& p) {
    constexpr std::pair<const char*, const char*> kObjects[] = {
        {"auxv", ""},      {"exec-file", ""},      {"features", "target.xml"},
        {"libraries", ""}, {"libraries-svr4", ""}, {"memory-map", ""},
        {"osdata", ""},    {"siginfo", ""},        {"threads", ""}};
    bool any = false;
    for (const auto& [name, annex] : kObjects) {
        if (!p.offers(fmt::format("qXfer:{}:read", name))) continue;
        const std::string reply = p.ask("qXfer:{}:read:{}:0,10", name, annex);
        require(reply.starts_with('m') || reply.starts_with('l') || is_error(reply),
                fmt::format("{} is advertised, but got neither data nor an error", name));
        any = true;
    }
    skip_unless(any, "no object is advertised");
}

constexpr Check kChecks[] = {
    {"qxfer/pieces-agree", kRequired, kReads, kQueries,
     [](Probe& p) {
         require(p.object("features", "target.xml", 0x7b) == p.object("features", "target.xml"), "the pieces differ");
     }},
    {"qxfer/respects-length", kRequired, kReads, kQueries,
     [](Probe& p) { require(matches(description_part(p, 0, 5), "m.{1,5}"), "expected 'm' and up to five bytes"); }},
    {"qxfer/at-end", kRequired, kReads, kQueries,
     [](Probe& p) {
         require(description_part(p, p.object("features", "target.xml").size(), 0x10) == "l", "expected a bare 'l'");
     }},
    {"qxfer/past-end", kRobustness, kReads, kQueries,
     [](Probe& p) { require(matches(description_part(p, 0x7fffff00, 0x10), "l|E.*"), "expected 'l' or an error"); }},
    {"qxfer/unknown-annex", kRobustness, kReads, kQueries,
     [](Probe& p) {
         p.need("qXfer:features:read");
         require(is_error(p.ask("qXfer:features:read:absent.xml:0,10")), "expected an error");
     }},
    {"qxfer/unknown-object", kRequired, kReads, kQueries,
     [](Probe& p) { require(p.ask("qXfer:absent:read::0,10").empty(), "expected the empty reply"); }},
    {"qxfer/advertised", kRequired, kReads, kQueries, read_advertised},
    {"qxfer/malformed", kRobustness, kReads, kQueries,
     [](Probe& p) {
         p.need("qXfer:features:read");
         require(matches(p.ask("qXfer:features:read:target.xml"), "(E.*)?"), "expected an error");
     }},
    {"qxfer/auxv", kPractice, kReads, kQueries,
     [](Probe& p) {
         const std::string auxv = p.object("auxv");
         skip_unless(!auxv.empty(), "the vector is empty");
         require(auxv.size() % (2 * p.word_size()) == 0, "expected pairs of words");
     }},
    {"qxfer/threads", kRequired, kReads, "Thread List Format",
     [](Probe& p) {
         const std::vector<Element> list = parse_xml(p.object("threads"));
         require(list[0].name == "threads", "the root must be <threads>");
         for (const Element& each : list) require(each.name != "thread" || !each["id"].empty(), "a thread has no id");
     }},
    {"qxfer/libraries", kRequired, kReads, "Library List Format for SVR4 Targets",
     [](Probe& p) {
         p.need("qXfer:libraries-svr4:read");
         skip_unless(!is_error(p.ask("qXfer:libraries-svr4:read::0,10")), "the program has no list of libraries");
         require(parse_xml(p.object("libraries-svr4"))[0].name == "library-list-svr4", "the wrong root element");
     }},
    {"qxfer/exec-file", kRequired, kReads, kQueries,
     [](Probe& p) { require(matches(executable(p), "/.+|.:.+"), "expected an absolute path"); }},
    {"qxfer/siginfo", kPractice, kChanges, kQueries,
     [](Probe& p) {
         p.need("qXfer:siginfo:read");
         p.scout([&] { p.step(); });
         require(!p.object("siginfo").empty(), "a stop by SIGTRAP has no siginfo");
     }},

    {"vfile/setfs", kRequired, kReads, kHostIo,
     [](Probe& p) {
         const std::string reply = p.ask_optional("vFile:setfs:0");
         require(reply == "F0" || matches(reply, kFileError), "expected F0, or F-1 and an errno");
     }},
    {"vfile/open-missing", kRequired, kReads, kHostIo,
     [](Probe& p) {
         require(matches(p.ask_optional("vFile:open:{},0,0", to_hex("/no such file")), kFileError),
                 "expected F-1 and an errno");
     }},
    {"vfile/open-twice", kPractice, kReads, kHostIo,
     [](Probe& p) {
         const std::string first = open_executable(p);
         require(open_executable(p) != first, "two open files share a descriptor");
     }},
    {"vfile/read", kRequired, kReads, kHostIo,
     [](Probe& p) {
         const size_t size = read_file(p, open_executable(p), 0x100, 0).size();
         require(size > 0 && size <= 0x100, "expected 1 to 256 bytes");
     }},
    {"vfile/read-at-offset", kRequired, kReads, kHostIo,
     [](Probe& p) {
         const std::string file = open_executable(p);
         const std::string first = read_file(p, file, 1, 0);
         const std::string second = read_file(p, file, 1, 1);
         require((first + second).starts_with(read_file(p, file, 2, 0)), "two reads of the same bytes differ");
     }},
    {"vfile/read-past-end", kRequired, kReads, kHostIo,
     [](Probe& p) { require(read_file(p, open_executable(p), 0x10, 0x7fff0000).empty(), "expected no data"); }},
    {"vfile/status", kRequired, kReads, "struct stat",
     [](Probe& p) {
         const std::string file = open_executable(p);
         const std::string status = attachment(p.ask_optional("vFile:fstat:{}", file));
         require(status.size() == 64, "the protocol's struct stat has 64 bytes");
         const Word size = number(to_hex(status.substr(28, 8)));
         require(size > 0 && read_file(p, file, 2, size - 1).size() == 1, "the file does not end at st_size");
     }},
    {"vfile/close", kRequired, kReads, kHostIo,
     [](Probe& p) {
         const std::string file = open_executable(p);
         require(p.ask("vFile:close:{}", file) == "F0", "expected F0");
         require(p.ask("vFile:pread:{},1,0", file).starts_with("F-1"), "a closed file can be read");
     }},
    {"vfile/close-unopened", kRobustness, kReads, kHostIo,
     [](Probe& p) { require(p.ask_optional("vFile:close:7fff").starts_with("F-1,"), "expected F-1 and an errno"); }},
};

}  // namespace

std::span<const Check> object_checks() { return kChecks; }

}  // namespace gdbproto::conform

#include <fmt/core.h>

#include "stub/messages.hpp"
#include "stub/monitor/command.hpp"

namespace stub::monitor {
namespace {

std::string access_letters(cpu::Access access) {
    return {access & cpu::kRead ? 'r' : '-', access & cpu::kWrite ? 'w' : '-', access & cpu::kExecute ? 'x' : '-'};
}

std::string_view kind_name(cpu::Region::Kind kind) {
    if (kind == cpu::Region::Kind::Ram) return "memory";
    return kind == cpu::Region::Kind::Device ? "device" : "debugger";
}

std::string size_text(u64 size) {
    for (const char* unit : {"", "K", "M"}) {
        if (size % 1024 != 0) return fmt::format("{}{}", size, unit);
        size /= 1024;
    }
    return fmt::format("{}G", size);
}

}  // namespace

Report map(const Request& request) {
    const targets::Machine& machine = request.guest.machine();
    const unsigned width = machine.traits().word_size();
    Report report{.json = {{"regions", Json::array()}}};
    for (const auto& [start, region] : machine.memory().regions()) {
        const std::string access = access_letters(region.access);
        const std::string_view kind = kind_name(region.kind);
        report.text += fmt::format("{}-{} {:>7} {} {}{}\n", hex_word(start, width), hex_word(region.end, width),
                                   size_text(region.size()), access, region.name,
                                   region.kind == cpu::Region::Kind::Ram ? "" : fmt::format(" ({})", kind));
        report.json["regions"].push_back({{"start", Request::json_word(start)},
                                          {"end", Request::json_word(region.end)},
                                          {"access", access},
                                          {"kind", kind},
                                          {"name", region.name}});
    }
    return report;
}

}  // namespace stub::monitor

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstring>

#include "stub/commands/command.hpp"
#include "stub/commands/recording.hpp"
#include "stub/commands/target_file.hpp"
#include "stub/record_replay.hpp"
#include "stub/report/messages.hpp"
#include "stub/report/report.hpp"
#include "targets/assembly/language.hpp"
#include "targets/bare/boards/identify.hpp"
#include "targets/bare/boards/loader.hpp"
#include "targets/config/numbers.hpp"
#include "targets/config/path.hpp"
#include "targets/config/settings.hpp"
#include "targets/files/host.hpp"
#include "targets/image/boot_image.hpp"
#include "targets/image/file.hpp"
#include "targets/image/survey.hpp"
#include "targets/image/text_file.hpp"

namespace stub {
namespace {

using targets::image::Finding;

// To be pasted into a shell. A name in an image is the guest's, so it must not drive the terminal either.
std::string pasteable(std::string_view word) {
    const auto is_plain = [](u8 c) { return std::isalnum(c) || (c != 0 && std::strchr("_-./@:+,=%", c)); };
    if (std::ranges::all_of(word, is_plain)) return std::string(word);
    const bool has_controls = harmless(word) != word || word.find('\n') != std::string_view::npos;
    std::string quoted = has_controls ? "$'" : "'";
    for (const u8 c : word) {
        quoted += has_controls && !is_plain(c) ? fmt::format("\\x{:02x}", c)
                  : c == '\''                  ? "'\\''"
                                               : std::string(1, static_cast<char>(c));
    }
    return quoted + "'";
}

// `start` is where the outermost part that holds it lies in the file.
struct Place {
    std::string file;
    u64 origin = 0;  // of the search
    u64 start = 0;
};

std::string command_for(const Finding& finding, const Place& place) {
    std::vector<std::string> words{"emustub", "run"};
    words.insert(words.end(), finding.options.begin(), finding.options.end());
    if (finding.use == Finding::Use::Sysroot) {
        const bool is_found = finding.is_only_root && place.origin == 0;
        const std::string root = is_found ? place.file : fmt::format("{}@{:#x}", place.file, place.start);
        words.insert(words.end(), {"--sysroot", root, finding.program});
    } else {
        if (place.start != 0) words.insert(words.end(), {"--offset", fmt::format("{:#x}", place.start)});
        words.push_back(place.file);
    }
    std::ranges::transform(words, words.begin(), pasteable);
    return fmt::format("{}", fmt::join(words, " "));
}

// The offset of what lies in a stream has a + for each stream around it.
std::string describe(const Finding& finding, const Place& place, unsigned depth) {
    std::vector<std::string> facts = finding.details;
    if (finding.processor) facts.emplace_back(finding.processor->traits().name);
    if (finding.base) facts.push_back(fmt::format("base {:#x}", *finding.base));
    if (finding.entry) facts.push_back(fmt::format("entry {:#x}", *finding.entry));
    const std::string offset = fmt::format("{:+<{}}{:#x}", "", depth, depth == 0 ? place.start : finding.offset);
    std::string text = fmt::format("{:>11} {:>10}  {:{}}", offset, finding.size, finding.kind, facts.empty() ? 1 : 10);
    text += fmt::format("{}\n", fmt::join(facts, ", "));
    if (!finding.remark.empty()) text += fmt::format("{:34}{}\n", "", finding.remark);
    if (finding.use != Finding::Use::None) text += fmt::format("{:34}{}\n", "", command_for(finding, place));
    for (const Finding& inner : finding.inner) text += describe(inner, place, depth + 1);
    return text;
}

// Source code, which either runs as it is or needs a compiler.
std::optional<Finding> describe_source(ByteView bytes, const std::string& file) {
    namespace assembly = targets::assembly;
    if (bytes.size() > assembly::kLargestSource ||
        (!assembly::has_source_name(file) && !targets::image::is_text(bytes)))
        return std::nullopt;
    const std::optional<std::string> text = assembly::plain_text(bytes);
    if (!text) return std::nullopt;
    Finding finding{.size = bytes.size(), .kind = "source"};
    try {
        const std::optional<assembly::Language> language = assembly::language_of({file, file, *text}, "");
        if (!language) return std::nullopt;
        finding.details = {language->gnu ? "GNU assembly" : "assembly for SPIM or MARS"};
        finding.processor = language->gnu;
        finding.use = Finding::Use::Run;
    } catch (const std::runtime_error& cause) {
        finding.remark = cause.what();
    }
    return finding;
}

// Its tables are checked only when it is run.
Finding describe_target_file(ByteView bytes, const std::string& file) {
    Finding finding{.size = bytes.size(), .kind = "target"};
    try {
        const targets::Setting settings = targets::parse_settings(file, bytes, nullptr);
        if (const targets::Setting* board = settings.find("board"))
            finding.details.push_back("the board " + targets::printable(board->scalar()));
        for (const char* key : {"memory", "device"}) {
            if (const targets::Setting* tables = settings.find(key))
                finding.details.push_back(fmt::format("{} [[{}]]", tables->each().size(), key));
        }
        finding.use = Finding::Use::Run;
    } catch (const std::runtime_error& cause) {
        finding.remark = cause.what();
    }
    return finding;
}

// Of a disk image that is too large to search, only the first sector is read.
targets::image::Survey examine(const std::string& file, u64 origin) {
    namespace image = targets::image;
    const auto status = targets::files::Host::unrecorded().status(targets::files::real_path(file));
    if (origin == 0 && status && status->size > image::kLargestImage) {
        if (const Bytes start = image::read_start(file); targets::board::is_disk_image(start))
            return {{targets::board::describe_disk(start, status->size)}};
    }
    const auto bytes =
        std::make_shared<const Bytes>(image::from_offset(image::read_file(file, image::kLargestImage), origin, file));
    if (bytes->empty()) throw std::runtime_error(targets::printable(file) + " is empty");
    if (origin == 0 && is_target_file(file) && bytes->size() <= targets::kLargestSettings)
        return {{describe_target_file(*bytes, file)}};
    if (const std::optional<Finding> source = origin == 0 ? describe_source(*bytes, file) : std::nullopt)
        return {{*source}};
    image::Survey survey = image::survey(bytes, file);
    targets::board::identify(*bytes, survey.findings);
    return survey;
}

const Finding* first_with_processor(const std::vector<Finding>& findings) {
    for (const Finding& finding : findings) {
        if (const Finding* found = finding.processor ? &finding : first_with_processor(finding.inner)) return found;
    }
    return nullptr;
}

Json as_json(const std::vector<Finding>& findings, u64 origin) {
    const Finding* main = first_with_processor(findings);
    const Finding none;
    if (!main) main = findings.empty() ? &none : &findings.front();
    const auto address = [](std::optional<Address> value) {
        return value ? Json(fmt::format("{:#x}", *value)) : Json();
    };
    Json parts = Json::array();
    for (const Finding& part : findings)
        parts.push_back({{"offset", origin + part.offset}, {"size", part.size}, {"kind", part.kind}});
    return {{"arch", main->processor ? Json(main->processor->traits().name) : Json()},
            {"base", address(main->base)},
            {"entry", address(main->entry)},
            {"parts", parts}};
}

}  // namespace

int inspect_command(CommandLine& line) {
    bool wants_json = false;
    u64 origin = 0;
    const std::vector<std::string> words =
        line.parse({flag("--json", "Print the CPU, the addresses and the parts as one line of JSON", wants_json),
                    {"--offset", "N", "Where in FILE to begin",
                     [&](const std::string& text) { origin = targets::parse_number(text); }}});
    if (words.size() != 1) throw std::runtime_error("name one file, as in `emustub inspect router.bin`");
    const std::string& file = words[0];
    if (origin == 0 && RecordingFile::is_one(file)) {
        print_output(inspect_recording(file, wants_json));
        return 0;
    }
    const auto [findings, limit] = examine(file, origin);
    if (!limit.empty()) say(fmt::format("the search ended at the limit of {}; --offset can go on from there", limit));
    if (wants_json) {
        print_output(as_json(findings, origin).dump() + '\n');
        return 0;
    }
    Place place{file.starts_with('-') || !is_host_path(file) ? "./" + file : file, origin};
    std::string text = findings.empty() ? "it is all erased flash or zeros\n" : "     offset       size  kind\n";
    for (const Finding& finding : findings) {
        place.start = origin + finding.offset;
        text += describe(finding, place, 0);
    }
    print_output(harmless(text));
    return 0;
}

}  // namespace stub

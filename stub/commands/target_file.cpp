#include "stub/commands/target_file.hpp"

#include <algorithm>

#include "targets/config/text.hpp"
#include "targets/hooks/hook_text.hpp"
#include "targets/hooks/syntax.hpp"
#include "targets/image/file.hpp"
#include "targets/windows/system.hpp"

namespace stub {
namespace {

using targets::LaunchOptions;
using targets::Setting;
using targets::Use;

// A key that no option has. `read` gets each item if the value is a list. It wins over an option of the same name.
struct Section {
    std::string_view key;
    void (*read)(const Setting&, LaunchOptions&);
};

void read_hook(const Setting& setting, LaunchOptions& launch) {
    const auto parse = [&] { return targets::hooks::parse_hook(setting.text, &setting); };
    launch.plan.hooks.push_back(setting.kind == Setting::Kind::Table ? targets::hooks::read_hook(setting)
                                                                     : setting.check(parse));
}

void read_registers(const Setting& table, LaunchOptions& launch) {
    if (table.kind != Setting::Kind::Table) table.refuse("registers must be a table, with lines like a0 = 1");
    for (const Setting& entry : table.items)
        launch.plan.registers.emplace_back(entry.key, targets::hooks::value_of(entry));
}

void read_partition(const Setting& setting, LaunchOptions& launch) {
    const size_t equals = setting.text.find('=');
    if (equals == std::string::npos) setting.refuse(R"(mtd is a list of NAME=FILE, like ["Config=config.bin"])");
    const std::string path = setting.beside(setting.text.substr(equals + 1));
    setting.check([&] { setting.admit(path, Use::Read); });
    launch.partitions.emplace_back(setting.text.substr(0, equals), path);
}

constexpr Section kSections[] = {
    {"hook", read_hook},
    {"registers", read_registers},
    {"file", [](const Setting& s,
                LaunchOptions& launch) { launch.file = is_host_path(s.scalar()) ? s.beside(s.text) : s.text; }},
    {"args", [](const Setting& s, LaunchOptions& launch) { launch.arguments.push_back(s.scalar()); }},
    {"memory", [](const Setting& s, LaunchOptions& launch) { launch.memories.push_back(s); }},
    {"device", [](const Setting& s, LaunchOptions& launch) { launch.devices.push_back(s); }},
    {"assume", [](const Setting& s, LaunchOptions& launch) { launch.assumptions.push_back(s); }},
    {"mtd", read_partition},
    {"ioctl", [](const Setting& s, LaunchOptions& launch) { launch.ioctls.push_back(s); }},
};

std::string_view key_of(const Option& option) { return std::string_view(option.names).substr(2); }

Use use_of(const Setting& setting) {
    for (const char* key : {"keep", "save-target", "coverage", "record"}) {
        if (setting.has_key(key)) return Use::Write;
    }
    return setting.has_key("symbols") ? Use::Load : Use::Read;
}

// The paths that are only a part of a key's value, once its option has taken that apart.
void admit_parts(const Setting& setting, const LaunchOptions& launch) {
    if (setting.has_key("mount"))
        setting.admit(launch.mounts.back().host, launch.mounts.back().writable ? Use::Write : Use::Read);
    if ((setting.has_key("publish") || setting.has_key("reach")) && setting.check_reach != nullptr)
        throw std::runtime_error("this would use the host's network; if you trust the target file, add --trust");
    std::vector<std::string> values;
    if (setting.has_key("call") && !setting.text.empty()) values = targets::hooks::parse_call(setting.text).arguments;
    if (setting.has_key("reg")) values = {launch.plan.registers.back().second};
    for (const std::string& value : values) {
        if (const auto path = targets::hooks::file_in(value)) setting.admit(*path, Use::Read);
    }
}

// The name that the help gives an option's value says how to read it.
void apply(const Option& option, const Setting& setting, const LaunchOptions& launch) {
    const std::string& kind = option.value;
    if (kind.empty() && !setting.boolean()) return;
    const std::string text = kind == "FILE" || kind.starts_with("DIR") ? setting.path(use_of(setting))
                             : kind.starts_with("HOST:GUEST")          ? setting.beside(setting.scalar())
                             : kind.starts_with("ADDR")                ? setting.address_text()
                                                                       : setting.scalar();
    setting.check([&] {
        option.take(text);
        admit_parts(setting, launch);
    });
}

// --keep and --discard are two answers to one question.
bool overrides(const Option& option, const Setting& entry) {
    const bool is_about_keeping = key_of(option) == "keep" || key_of(option) == "discard";
    return entry.has_key(key_of(option)) || (is_about_keeping && (entry.has_key("keep") || entry.has_key("discard")));
}

bool is_repeatable(const Setting& entry, const std::vector<Option>& options) {
    for (const Section& section : kSections) {
        if (entry.has_key(section.key)) return section.key != "file";
    }
    return std::any_of(options.begin(), options.end(), [&](const Option& option) {
        return entry.has_key(key_of(option)) && option.help.ends_with("repeatable");
    });
}

void apply(const Setting& setting, const std::vector<Option>& options, LaunchOptions& launch) {
    for (const Section& section : kSections) {
        if (setting.has_key(section.key)) return section.read(setting, launch);
    }
    for (const Option& option : options) {
        if (setting.has_key(key_of(option))) return apply(option, setting, launch);
    }
}

}  // namespace

bool is_target_file(const std::string& path) { return targets::lower_case(path).ends_with(".toml"); }

bool is_host_path(std::string_view file) {
    return !file.empty() && !file.starts_with("hex:") && !file.starts_with("example:");
}

void admit_program(const Setting& file, const LaunchOptions& launch) {
    if (!is_host_path(launch.file) || !launch.guest_file.empty()) return;
    const Setting& key = file.need("file");
    key.check([&] {
        key.admit(launch.file, Use::Load);
        if (!targets::image::is_pe(targets::image::read_start(launch.file))) return;
        for (const std::string& path : targets::windows::libraries_beside(launch.file)) key.admit(path, Use::Load);
    });
}

void apply_target_file(const Setting& file, const std::vector<Option>& options, const std::vector<const Option*>& given,
                       LaunchOptions& launch) {
    if (const Setting* trust = file.find("trust")) trust->refuse("only the command line can give --trust");
    std::vector<std::string_view> keys;
    for (const Section& section : kSections) keys.push_back(section.key);
    for (const Option& option : options) {
        if (std::find(keys.begin(), keys.end(), key_of(option)) == keys.end()) keys.push_back(key_of(option));
    }
    file.allow_only(keys);
    for (const Setting& entry : file.items) {
        if (!is_repeatable(entry, options)) {
            entry.scalar();
            if (std::ranges::any_of(given, [&](const Option* option) { return overrides(*option, entry); })) continue;
        }
        for (const Setting& setting : entry.each()) apply(setting, options, launch);
    }
    const auto has_file = [](const Setting& memory) { return memory.find("file") != nullptr; };
    if (launch.file.empty() && std::none_of(launch.memories.begin(), launch.memories.end(), has_file)) {
        file.refuse("there is nothing to run: add file = \"NAME\" at the top, or to a [[memory]]");
    }
}

}  // namespace stub

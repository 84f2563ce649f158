#include "stub/commands/target_file.hpp"

#include <algorithm>

#include "targets/text.hpp"

namespace stub {
namespace {

using targets::LaunchOptions;
using targets::Setting;

// A key that no option has. `read` gets each item if the value is a list. It wins over an option of the same name.
struct Section {
    std::string_view key;
    void (*read)(const Setting&, LaunchOptions&);
};

bool is_host_path(std::string_view file) { return !file.starts_with("hex:") && !file.starts_with("example:"); }

void read_hook(const Setting& setting, LaunchOptions& launch) {
    const auto parse = [&] { return targets::hooks::parse_hook(setting.text); };
    launch.plan.hooks.push_back(setting.kind == Setting::Kind::Table ? targets::hooks::read_hook(setting)
                                                                     : setting.check(parse));
}

void read_registers(const Setting& table, LaunchOptions& launch) {
    if (table.kind != Setting::Kind::Table) table.refuse("registers must be a table, with lines like a0 = 1");
    for (const Setting& entry : table.items)
        launch.plan.registers.emplace_back(entry.key, targets::hooks::value_of(entry));
}

constexpr Section kSections[] = {
    {"hook", read_hook},
    {"registers", read_registers},
    {"file",
     [](const Setting& s, LaunchOptions& launch) { launch.file = is_host_path(s.scalar()) ? s.path() : s.text; }},
    {"args", [](const Setting& s, LaunchOptions& launch) { launch.arguments.push_back(s.scalar()); }},
    {"memory", [](const Setting& s, LaunchOptions& launch) { launch.memories.push_back(s); }},
    {"device", [](const Setting& s, LaunchOptions& launch) { launch.devices.push_back(s); }},
};

std::string_view key_of(const Option& option) { return std::string_view(option.names).substr(2); }

// The name that the help gives an option's value says how to read it.
void apply(const Option& option, const Setting& setting) {
    const std::string& kind = option.value;
    if (kind.empty() && !setting.boolean()) return;
    const bool is_path = kind == "FILE" || kind == "DIR" || kind.starts_with("HOST:");
    const std::string text = is_path                    ? setting.path()
                             : kind.starts_with("ADDR") ? setting.address_text()
                                                        : setting.scalar();
    setting.check([&] { option.take(text); });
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
        if (setting.has_key(key_of(option))) return apply(option, setting);
    }
}

}  // namespace

bool is_target_file(const std::string& path) { return targets::lower_case(path).ends_with(".toml"); }

void apply_target_file(const std::string& path, const std::vector<Option>& options, LaunchOptions& launch) {
    const Setting file = targets::read_settings(path);
    std::vector<std::string_view> keys;
    for (const Section& section : kSections) keys.push_back(section.key);
    for (const Option& option : options) {
        if (std::find(keys.begin(), keys.end(), key_of(option)) == keys.end()) keys.push_back(key_of(option));
    }
    file.allow_only(keys);
    for (const Setting& entry : file.items) {
        if (!is_repeatable(entry, options)) entry.scalar();
        for (const Setting& setting : entry.each()) apply(setting, options, launch);
    }
    const auto has_file = [](const Setting& memory) { return memory.find("file") != nullptr; };
    if (launch.file.empty() && std::none_of(launch.memories.begin(), launch.memories.end(), has_file)) {
        file.refuse("there is nothing to run: add file = \"NAME\" at the top, or to a [[memory]]");
    }
}

}  // namespace stub

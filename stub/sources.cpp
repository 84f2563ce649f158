#include "stub/sources.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <filesystem>
#include <set>

#include "stub/examples.hpp"
#include "targets/config/path.hpp"
#include "targets/image/elf_file.hpp"

namespace stub {

std::vector<std::string> source_paths(const targets::Machine& machine) {
    const auto bytes = machine.inspection().read_file(machine, machine.inspection().modules(machine).at(0).path).bytes;
    if (!bytes) return {};
    const targets::image::ElfFile file(*bytes);
    const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(
        file.header() ? dwarf_begin_elf(file.get(), DWARF_C_READ, nullptr) : nullptr, dwarf_end);
    std::set<std::string> paths;
    Dwarf_Die unit;
    for (Dwarf_CU* next = nullptr;
         dwarf && dwarf_get_units(dwarf.get(), next, &next, nullptr, nullptr, &unit, nullptr) == 0;) {
        Dwarf_Attribute attribute;
        const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
        Dwarf_Files* files = nullptr;
        size_t count = 0;
        if (dwarf_getsrcfiles(&unit, &files, &count) != 0) continue;
        for (size_t i = 0; i < count; ++i) {
            const char* name = dwarf_filesrc(files, i, nullptr, nullptr);
            if (name == nullptr || std::string_view(name) == "???") continue;  // libdw's name for DWARF 4's file 0
            const std::string path = (std::filesystem::path(folder != nullptr ? folder : "") / name).lexically_normal();
            if (!targets::is_within(path, "/usr/include") && !targets::is_within(path, "/usr/lib")) paths.insert(path);
        }
    }
    return {paths.begin(), paths.end()};
}

std::shared_ptr<const Bytes> read_source(const targets::Machine& machine, const targets::LaunchOptions& launch,
                                         const std::string& path) {
    for (const Example& example : examples()) {
        if (launch.bytes && example.name == launch.file)
            return std::make_shared<const Bytes>(example.source.begin(), example.source.end());
    }
    // The second as gdb does, for a program that was compiled somewhere else.
    const auto bytes = machine.inspection().read_file(machine, path).bytes;
    return bytes ? bytes : machine.inspection().read_file(machine, std::string(targets::name_of(path))).bytes;
}

}  // namespace stub

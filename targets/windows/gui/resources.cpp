#include "targets/windows/gui/resources.hpp"

#include <fmt/core.h>

#include "targets/config/text.hpp"
#include "targets/hooks/wide_text.hpp"
#include "targets/windows/error_codes.hpp"
#include "targets/windows/gui/messages.hpp"

namespace targets::windows::gui {
namespace {

constexpr u64 kHighBit = 0x8000'0000;

// What a directory's entry of that name leads to, or 0. An empty name takes the first.
Address find_entry(ImportContext& call, Address root, Address directory, std::string_view name) {
    const u64 count = call.load(directory + 12, 2) + call.load(directory + 14, 2);
    for (u64 i = 0; i < count && !call.failed(); ++i) {
        const Address entry = directory + 16 + 8 * i;
        const u64 id = call.load(entry, 4);
        const Address text = root + (id & ~kHighBit);
        const std::string own = (id & kHighBit) != 0 ? hooks::from_utf16(call.read(text + 2, 2 * call.load(text, 2)))
                                                     : fmt::format("#{}", id);
        if (name.empty() || lower_case(own) == lower_case(name)) return root + (call.load(entry + 4, 4) & ~kHighBit);
    }
    return 0;
}

std::vector<MenuItem> read_menu(TemplateReader reader) {
    constexpr u32 kHasSubmenu = 0x10, kIsLast = 0x80, kStates = 0xb;
    const bool is_extended = reader.number(2) == 1;
    const u32 offset = reader.number(2);
    reader.place += offset;
    std::vector<MenuItem> items;
    // Each level that is open has one last item still to come.
    for (size_t levels = 1; levels > 0 && items.size() < Desktop::kMaxObjects && !reader.call.failed();) {
        MenuItem item;
        if (is_extended) {
            reader.align();
            reader.number(4);
            item.state = reader.number(4) & kStates;
            item.id = reader.number(4);
        }
        const u32 flags = reader.number(2);
        const bool has_submenu = (flags & (is_extended ? 1 : kHasSubmenu)) != 0;
        if (!is_extended) item = {has_submenu ? 0 : reader.number(2), "", flags & kStates};
        item.text = reader.text();
        if (is_extended && has_submenu) reader.place += 4;
        levels = levels + (has_submenu ? 1 : 0) - ((flags & kIsLast) != 0 ? 1 : 0);
        if (!has_submenu && !item.text.empty()) items.push_back(std::move(item));
    }
    return items;
}

}  // namespace

std::string name_at(ImportContext& call, Address name, bool is_wide) {
    return name <= UINT16_MAX ? fmt::format("#{}", name) : call.text_at(name, is_wide);
}

Address base_of(const ImportContext& call, Address module) {
    return module != 0 ? module : call.process.images->front().base;
}

Address find_resource(ImportContext& call, Address module, std::string_view type, std::string_view name) {
    const Address base = base_of(call, module);
    if (call.machine.memory().find(base) == nullptr || call.load(base, 2) != 0x5a4d)
        return call.fail(kErrorResourceDataNotFound);
    const u64 offset = call.load(base + call.load(base + 0x3c, 4) + (call.word_size() == 4 ? 0x88 : 0x98), 4);
    if (offset == 0) return call.fail(kErrorResourceDataNotFound);
    const Address root = base + offset;
    const Address names = type.empty() ? 0 : find_entry(call, root, root, type);
    if (names == 0) return call.fail(kErrorResourceTypeNotFound);
    const Address languages = name.empty() ? 0 : find_entry(call, root, names, name);
    if (languages == 0) return call.fail(kErrorResourceNameNotFound);
    for (const std::string_view language : {"#0", "#1033", "#9"}) {  // neutral, and then English
        if (const Address entry = find_entry(call, root, languages, language); entry != 0) return entry;
    }
    return find_entry(call, root, languages, "");
}

Address load_resource(ImportContext& call, Address module, std::string_view type, std::string_view name) {
    const Address entry = find_resource(call, module, type, name);
    return entry == 0 ? 0 : base_of(call, module) + call.load(entry, 4);
}

Handle load_menu(ImportContext& call, Address module, std::string_view name) {
    const Address start = name.empty() ? 0 : load_resource(call, module, kMenuType, name);
    if (start == 0) return 0;
    std::vector<MenuItem> items = read_menu({call, start});
    Desktop& desktop = desktop_of(call);
    if (call.failed() || desktop.menus.size() >= Desktop::kMaxObjects) return 0;
    return desktop.menus.emplace(desktop.new_handle(), std::move(items)).first->first;
}

std::string TemplateReader::text() {
    const std::string bytes = call.read_wide(place, kLongestWindowText);
    place += bytes.size() + 2;
    return hooks::from_utf16(bytes);
}

std::string TemplateReader::name() {
    if (call.load(place, 2) != UINT16_MAX) return text();
    return fmt::format("#{}", number(4) >> 16);
}

}  // namespace targets::windows::gui

#include "gdbproto/conform/layout.hpp"

#include <expat.h>
#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "gdbproto/conform/wire.hpp"

namespace gdbproto::conform {
namespace {

struct BuiltIn {
    std::string_view cpu;
    size_t word_size;
    unsigned sp, pc;
    bool big_endian;
};

constexpr BuiltIn kBuiltIns[] = {{"i386", 4, 4, 8, false},    {"x86-64", 8, 7, 16, false},
                                 {"mips", 4, 29, 37, true},   {"mipsel", 4, 29, 37, false},
                                 {"mips64", 8, 29, 37, true}, {"mips64el", 8, 29, 37, false}};

constexpr std::string_view kPcNames[] = {"pc", "rip", "eip"};
constexpr std::string_view kSpNames[] = {"sp", "rsp", "esp"};

void XMLCALL on_element(void* data, const char* name, const char** attributes) {
    Element element{name};
    for (; *attributes; attributes += 2) element.attributes.emplace_back(attributes[0], attributes[1]);
    static_cast<std::vector<Element>*>(data)->push_back(std::move(element));
}

void XMLCALL on_text(void* data, const char* text, int size) {
    static_cast<std::vector<Element>*>(data)->back().text.append(text, size);
}

std::vector<Element> with_includes(const std::function<std::string(const std::string&)>& fetch) {
    constexpr int kMostIncludes = 100;
    std::vector<Element> elements = parse_xml(fetch("target.xml"));
    int includes = 0;
    for (size_t i = 0; i < elements.size(); ++i) {
        if (elements[i].name != "xi:include") continue;
        if (++includes > kMostIncludes) throw Failure{"the description includes itself"};
        const std::vector<Element> included = parse_xml(fetch(elements[i]["href"]));
        elements.insert(elements.begin() + static_cast<std::ptrdiff_t>(i) + 1, included.begin(), included.end());
    }
    return elements;
}

size_t number_or(const std::string& text, size_t otherwise) {
    return text.empty() ? otherwise : std::strtoul(text.c_str(), nullptr, 0);
}

template <size_t N>
bool is_called(const Element& reg, const std::string_view (&names)[N]) {
    return std::any_of(names, names + N, [&](std::string_view name) {
        return reg["name"] == name || reg["altname"] == name || reg["generic"] == name;
    });
}

}  // namespace

std::string Element::operator[](std::string_view attribute) const {
    for (const auto& [key, value] : attributes) {
        if (key == attribute) return value;
    }
    return "";
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // Debian 12's Expat has no XML_GetCurrentLineNumber64
std::vector<Element> parse_xml(std::string_view document) {
    std::vector<Element> elements;
    const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(XML_ParserCreate(nullptr), XML_ParserFree);
    XML_SetUserData(parser.get(), &elements);
    XML_SetStartElementHandler(parser.get(), on_element);
    XML_SetCharacterDataHandler(parser.get(), on_text);
    if (XML_Parse(parser.get(), document.data(), static_cast<int>(document.size()), 1) != XML_STATUS_OK) {
        throw Failure{fmt::format("bad XML in line {}: {}", XML_GetCurrentLineNumber(parser.get()),
                                  XML_ErrorString(XML_GetErrorCode(parser.get())))};
    }
    return elements;
}

RegisterLayout RegisterLayout::described(const std::function<std::string(const std::string&)>& fetch) {
    RegisterLayout layout{.is_described = true};
    std::vector<std::pair<unsigned, Element>> numbered;
    unsigned next = 0;
    for (const Element& element : with_includes(fetch)) {
        if (element.name == "architecture") layout.architecture = element.text;
        if (element.name != "reg") continue;
        next = number_or(element["regnum"], next);
        if (element["value_regnums"].empty()) numbered.emplace_back(next, element);  // lldb lists parts, as ax of eax
        ++next;
    }
    std::stable_sort(numbered.begin(), numbered.end(), [](auto& a, auto& b) { return a.first < b.first; });
    size_t offset = 0;
    for (const auto& [number, reg] : numbered) {
        const Slot slot{reg["name"], number, number_or(reg["bitsize"], 0) / 8, number_or(reg["offset"], offset)};
        offset = slot.offset + slot.size;
        layout.registers.push_back(slot);
        const bool is_mips_sp = layout.architecture.starts_with("mips") && slot.name == "r29";
        if (!layout.pc && is_called(reg, kPcNames)) layout.pc = slot;
        if (!layout.sp && (is_called(reg, kSpNames) || is_mips_sp)) layout.sp = slot;
    }
    return layout;
}

RegisterLayout RegisterLayout::built_in(std::string_view cpu) {
    RegisterLayout layout{std::string(cpu)};
    for (const BuiltIn& row : kBuiltIns) {
        if (row.cpu != cpu) continue;
        for (unsigned number = 0; number <= row.pc; ++number) {
            layout.registers.push_back({std::to_string(number), number, row.word_size, number * row.word_size});
        }
        layout.pc = layout.registers[row.pc];
        layout.sp = layout.registers[row.sp];
        layout.big_endian = row.big_endian;
    }
    return layout;
}

}  // namespace gdbproto::conform

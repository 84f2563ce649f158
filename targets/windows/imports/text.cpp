#include "targets/windows/imports/text.hpp"

#include <algorithm>
#include <cctype>
#include <csignal>
#include <cstring>

#include "targets/config/text.hpp"
#include "targets/hooks/libc.hpp"
#include "targets/hooks/wide_text.hpp"
#include "targets/windows/error_codes.hpp"

namespace targets::windows {

Units units_of(std::string_view bytes, bool is_wide) {
    Units units(bytes.size() / unit_size(is_wide), 0);
    for (size_t i = 0; i < units.size(); ++i) {
        units[i] = is_wide ? static_cast<u8>(bytes[2 * i]) | static_cast<u8>(bytes[2 * i + 1]) << 8
                           : static_cast<u8>(bytes[i]);
    }
    return units;
}

std::string bytes_of(std::u16string_view units, bool is_wide) {
    std::string bytes;
    for (const char16_t unit : units) {
        bytes += static_cast<char>(unit);
        if (is_wide) bytes += static_cast<char>(unit >> 8);
    }
    return bytes;
}

Units read_units(ImportContext& call, Address start, bool is_wide, u64 limit) {
    return units_of(is_wide ? call.read_wide(start, limit) : call.read_text(start, limit), is_wide);
}

void write_units(ImportContext& call, Address start, const Units& units, bool is_wide) {
    call.write(start, bytes_of({units.c_str(), units.size() + 1}, is_wide));
}

Units encode(std::string_view text, bool is_wide) {
    return is_wide ? units_of(hooks::to_utf16(text), true) : units_of(text, false);
}

std::string decode(std::u16string_view units, bool is_wide) {
    return is_wide ? hooks::from_utf16(bytes_of(units, true)) : bytes_of(units, false);
}

u64 give_name(ImportContext& call, const std::string& variable, const std::string& usual, bool is_wide,
              bool counts_nul) {
    const auto [buffer, size] = call.words<2>();
    const Address value = call.find_variable(variable);
    const u64 capacity = call.load(size, 4);
    const u64 length = call.give_text(value != 0 ? call.read_text(value) : usual, is_wide, buffer, capacity);
    const bool fits = length < capacity;
    call.store(size, 4, length + (fits && counts_nul));
    return fits ? 1 : call.fail(counts_nul ? kErrorInsufficientBuffer : kErrorBufferOverflow);
}

u64 find_atom(ImportContext& call, const std::string& name, bool adds) {
    constexpr size_t kLongestName = 255;
    if (call.failed() || name.empty() || name.size() > kLongestName) return call.fail(kErrorInvalidParameter);
    const std::vector<std::string>& atoms = *call.process.atoms;
    const u64 index =
        std::ranges::find(atoms, lower_case(name), [](const std::string& one) { return lower_case(one); }) -
        atoms.begin();
    if (index < atoms.size()) return kFirstNamedAtom + index;
    if (!adds || kFirstNamedAtom + index > kLastAtom) return call.fail(kErrorFileNotFound);
    call.process.atoms.edit().push_back(name);
    return kFirstNamedAtom + index;
}

u16 ascii_type(u32 c) {
    constexpr int (*kClasses[])(int) = {::isupper, ::islower, ::isdigit,  ::isspace, ::ispunct,
                                        ::iscntrl, ::isblank, ::isxdigit, ::isalpha};
    u16 type = 0;
    for (size_t bit = 0; c < 0x80 && bit < std::size(kClasses); ++bit)
        type |= (kClasses[bit](static_cast<int>(c)) != 0) << bit;
    return type;
}

// The others are worded as the host's are.
std::string describe_errno(int error) {
    constexpr std::pair<int, const char*> kOwn[] = {{0, "No error"},
                                                    {4, "Interrupted function call"},
                                                    {7, "Arg list too long"},
                                                    {12, "Not enough space"},
                                                    {15, "Unknown error"},
                                                    {16, "Resource device"},
                                                    {18, "Improper link"},
                                                    {25, "Inappropriate I/O control operation"},
                                                    {26, "Unknown error"},
                                                    {29, "Invalid seek"},
                                                    {33, "Domain error"},
                                                    {34, "Result too large"},
                                                    {36, "Resource deadlock avoided"},
                                                    {38, "Filename too long"},
                                                    {39, "No locks available"},
                                                    {40, "Function not implemented"},
                                                    {41, "Directory not empty"},
                                                    {42, "Illegal byte sequence"}};
    for (const auto& [number, text] : kOwn) {
        if (number == error) return text;
    }
    return error > 0 && error < ERANGE ? std::strerror(error) : "Unknown error";
}

// msvcrt.dll lets the program go on, and every later runtime ends it.
u64 refuse_parameter(ImportContext& call, int error, u64 result) {
    call.store(call.errno_place(), 4, error);
    if (const Address handler = call.process.invalid_parameter_handler)
        return call.call_back(handler, {0, 0, 0, 0, 0}, [result](ImportContext&, u64) { return result; });
    if (!call.process.libraries->contains("msvcrt.dll")) {
        call.interrupt({.kind = Event::Kind::Killed,
                        .number = SIGABRT,
                        .message = error == ERANGE ? "it gave the C runtime a buffer that is too small"
                                                   : "it gave the C runtime an invalid parameter"});
    }
    return result;
}

std::vector<std::string> list_variables(ImportContext& call) {
    std::vector<std::string> list;
    for (Address slot = call.load_word(address_of(CrtVariable::Environment)); call.load_word(slot) != 0;
         slot += call.word_size())
        list.push_back(call.read_text(call.load_word(slot)));
    return list;
}

void store_list(ImportContext& call, CrtVariable variable, const std::vector<std::string>& list, bool is_wide) {
    const Address vector = hooks::allocate_zeroed(call, (list.size() + 1) * call.word_size());
    for (size_t i = 0; i < list.size(); ++i)
        call.store_word(vector + i * call.word_size(),
                        call.runtime.heap.store(call.machine.memory(), is_wide ? hooks::to_utf16(list[i]) : list[i]));
    call.store_word(address_of(variable), vector);
}

}  // namespace targets::windows

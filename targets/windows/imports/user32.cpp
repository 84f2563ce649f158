#include <fmt/core.h>

#include "targets/windows/buffers.hpp"
#include "targets/windows/gui/messages.hpp"
#include "targets/windows/imports/print.hpp"
#include "targets/windows/imports/table.hpp"

namespace targets::windows {
namespace {

// It answers with the first button.
template <bool kIsWide>
u64 message_box(ImportContext& call) {
    constexpr u64 kOk = 1, kAbort = 3, kRetry = 4, kYes = 6, kCancel = 2;
    constexpr std::array<u64, 8> kFirstButtons{kOk, kOk, kAbort, kYes, kYes, kRetry, kCancel, kOk};
    const auto [owner, text, caption, style] = call.words<4>();
    const std::string title = caption == 0 ? "Error" : call.text_at(caption, kIsWide);
    print_after_stdout(call, fmt::format("[{}] {}\n", title, text == 0 ? "" : call.text_at(text, kIsWide)));
    return kFirstButtons[style % kFirstButtons.size()];
}

template <bool kIsWide, bool kTakesList>
u64 print_to_buffer(ImportContext& call) {
    constexpr u64 kCapacity = 1025;
    const Address buffer = call.word();
    const std::string pattern = call.text(kIsWide);
    const hooks::Varargs values = kTakesList ? hooks::from_va_list(call, call.word()) : hooks::rest_of(call);
    return gui::copy_text(call, format_text(call, pattern, values, {kIsWide}), kIsWide, buffer, kCapacity);
}

// Of ASCII's letters.
template <char kFirst>
u64 change(u64 c) {
    return c - kFirst < 26 ? c ^ ('a' ^ 'A') : c;
}

// The argument is a string, or one character.
template <char kFirst>
u64 change_case(ImportContext& call) {
    const Address start = call.word();
    if (start <= UINT16_MAX) return change<kFirst>(start);
    std::string text = call.read_text(start);
    for (char& c : text) c = static_cast<char>(change<kFirst>(c));
    call.write(start, text);
    return start;
}

template <char kFirst>
u64 change_case_of_buffer(ImportContext& call) {
    const Address start = call.word();
    std::string text = call.read(start, static_cast<u32>(call.word()));
    for (char& c : text) c = static_cast<char>(change<kFirst>(c));
    call.write(start, text);
    return text.size();
}

u64 next_character(ImportContext& call) {
    const Address place = call.word();
    return place + (call.load(place, 1) != 0);
}

// Both code pages are the same.
u64 copy_text(ImportContext& call) {
    const std::string text = call.text();
    return call.write_text(call.word(), text), 1;
}

// An enhanced keyboard, with twelve function keys.
u64 get_keyboard_type(ImportContext& call) {
    const i32 question = call.integer();
    return question == 0 ? 4 : question == 2 ? 12 : 0;
}

constexpr u64 kAmericanLayout = 0x409'0409;

u64 list_layouts(ImportContext& call) {
    if (call.integer() > 0) call.store_word(call.word(), kAmericanLayout);
    return 1;
}

constexpr Import kRows[] = {
    {"MessageBoxA", message_box<false>, 4},
    {"MessageBoxW", message_box<true>, 4},
    {"MessageBeep", returns<1>, 1},
    {"MessageBoxExA", message_box<false>, 5},
    {"MessageBoxExW", message_box<true>, 5},
    {"MessageBoxTimeoutA", message_box<false>, 6},
    {"MessageBoxTimeoutW", message_box<true>, 6},
    {"wsprintfA", print_to_buffer<false, false>},
    {"wsprintfW", print_to_buffer<true, false>},
    {"wvsprintfA", print_to_buffer<false, true>, 3},
    {"wvsprintfW", print_to_buffer<true, true>, 3},
    {"CharUpperA", change_case<'a'>, 1},
    {"CharUpperBuffA", change_case_of_buffer<'a'>, 2},
    {"CharLowerBuffA", change_case_of_buffer<'A'>, 2},
    {"CharNextA", next_character, 1},
    {"OemToCharA", copy_text, 2},
    {"CharToOemA", copy_text, 2},
    {"GetKeyboardType", get_keyboard_type, 1},
    {"GetKeyboardLayout", returns<kAmericanLayout>, 1},
    {"GetKeyboardLayoutList", list_layouts, 2},
    {"CharLowerA", change_case<'A'>, 1},
};

}  // namespace

std::span<const Import> user32_functions() { return kRows; }

}  // namespace targets::windows

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <sstream>
#include <stdexcept>

#include "targets/config/path.hpp"
#include "targets/config/text.hpp"
#include "targets/windows/buffers.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/gui/messages.hpp"
#include "targets/windows/gui/user.hpp"

namespace targets::windows::gui {
namespace {

using Kind = Part::Kind;
using Messages = std::vector<Message>;

// Labels are the same in either letter case, and with or without what is printed around them.
std::string key_of(std::string_view label) {
    const size_t first = std::min(label.find_first_not_of("< "), label.size());
    return lower_case(label.substr(first, label.find_last_not_of(">.: ") + 1 - first));
}

const Part* find_part(const std::vector<Part>& parts, std::string_view name, bool is_field) {
    const std::string key = key_of(name);
    for (const Part& part : parts) {
        if (part.kind == Kind::Text || (part.kind == Kind::Field) != is_field || key.empty()) continue;
        if (key == key_of(part.label) || key == fmt::format("#{}", static_cast<i32>(part.id))) return &part;
    }
    return nullptr;
}

Messages press(const Desktop& desktop, Handle top, const Part& part) {
    constexpr u64 kSelectionChanged = 1;
    if (part.kind == Kind::Choice) {
        const Window& list = desktop.windows.at(part.control);
        return {{part.control, list.kind == Window::Kind::ListBox ? kListSetSelection : kComboSetSelection, part.index},
                {list.parent, kCommand, pack(part.id, kSelectionChanged), part.control}};
    }
    return {part.kind == Kind::Command ? Message{top, kCommand, part.id} : Message{part.control, kButtonClick}};
}

// Over what the field holds, and key by key, so that its limit and a program's own procedure have their say.
Messages type(Desktop& desktop, Handle top, const Part& field, std::string_view text) {
    desktop.windows.at(top).last_field = desktop.focus = field.control;
    Messages messages{{field.control, kEditSetSelection, 0, ~u64{0}}, {field.control, kClear}};
    const size_t unit = desktop.windows.at(field.control).is_wide ? 2 : 1;
    const std::string bytes = encode(std::string(text.substr(0, kLongestWindowText)), unit == 2);
    for (size_t i = 0; i + unit < bytes.size(); i += unit) {
        const u64 character = cpu::decode_integer(as_bytes(bytes).subspan(i, unit), ByteOrder::Little);
        messages.push_back({field.control, kCharacter, character, 1});
    }
    return messages;
}

const Part* next_field(const std::vector<Part>& parts, u64 last) {
    const Part* first = nullptr;
    for (const Part& part : parts) {
        if (part.kind != Kind::Field || !part.is_enabled) continue;
        if (part.control > last) return &part;
        if (first == nullptr) first = &part;
    }
    return first;
}

Messages press_enter(const Desktop& desktop, Handle top, const std::vector<Part>& parts) {
    constexpr u32 kDefaultButton = 1, kReturn = 13;
    for (const Part& part : parts) {
        if (part.kind == Kind::Button && desktop.windows.at(part.control).button_type() == kDefaultButton)
            return part.is_enabled ? press(desktop, top, part) : Messages{};
    }
    if (desktop.windows.at(top).dialog_procedure != 0) return {{top, kCommand, kIdOk, desktop.find_child(top, kIdOk)}};
    return {{top, kKeyDown, kReturn, 1}, {top, kCharacter, kReturn, 1}, {top, kKeyUp, kReturn, 1}};
}

Messages use_window_itself(Handle top, const std::string& line) {
    std::istringstream words(line);
    std::string verb;
    words >> verb;
    if (lower_case(line) == "close") return {{top, kSystemCommand, kCloseCommand}};
    if (u32 x = 0, y = 0; verb == "click" && words >> x >> y)
        return {{top, kLeftButtonDown, 1, pack(x, y)}, {top, kLeftButtonUp, 0, pack(x, y)}};
    if (verb != "key" || line.size() != verb.size() + 2) return {};
    const auto character = static_cast<u8>(line.back());
    if (std::isalnum(character) == 0) return {{top, kCharacter, character, 1}};
    const auto key = static_cast<u64>(std::toupper(character));
    return {{top, kKeyDown, key, 1}, {top, kCharacter, character, 1}, {top, kKeyUp, key, 1}};
}

// None if the line means nothing here.
Messages interpret(Desktop& desktop, Handle top, std::string_view line) {
    const std::vector<Part> parts = parts_of(desktop, top);
    if (line.empty()) return press_enter(desktop, top, parts);
    if (const Part* button = find_part(parts, line, false))
        return button->is_enabled ? press(desktop, top, *button) : Messages{};
    if (const size_t end = line.find_first_of("=:"); end != std::string_view::npos) {
        if (const Part* field = find_part(parts, line.substr(0, end), true)) {
            std::string_view text = line.substr(end + 1);
            if (line[end] == ':') take_prefix(text, " ");
            return field->is_enabled ? type(desktop, top, *field, text) : Messages{};
        }
    }
    if (Messages messages = use_window_itself(top, std::string(trim(line))); !messages.empty()) return messages;
    const Part* field = next_field(parts, desktop.windows.at(top).last_field);
    return field != nullptr ? type(desktop, top, *field, line) : Messages{};
}

std::string read_mailbox(const Machine& machine, const Desktop& desktop) {
    Bytes bytes(Desktop::kMailboxSize);
    if (desktop.mailbox != 0) machine.memory().peek(desktop.mailbox, bytes);
    return {bytes.begin(), std::find(bytes.begin(), bytes.end(), 0)};
}

// Empty at the end of the input.
std::optional<std::string> take_line(ImportContext& call, const Desktop& desktop) {
    if (const std::string lines = read_mailbox(call.machine, desktop); !lines.empty()) {
        const size_t length = std::min(lines.find('\n'), lines.size() - 1) + 1;
        call.machine.memory().poke(desktop.mailbox, as_bytes(lines.substr(length) + '\0'));
        return lines.substr(0, length);
    }
    OpenFile* file = find_file(call, 0);
    if (file != nullptr && file->at_end) return "";
    if (file != nullptr && file->stream && file->unread() == 0 && file->stream->can_read() &&
        file->stream->ready(call.machine.journal(), files::kReadable) == 0)
        return std::nullopt;
    Input input(call, file);
    std::string line = input.read(ImportContext::kUnlimited, '\n');
    input.commit();
    return call.failed() ? std::nullopt : std::optional(std::move(line));
}

Handle active_here(const ImportContext& call) {
    const Desktop& desktop = *call.process.desktop;
    const Handle top = desktop.active();
    return top != 0 && desktop.windows.at(top).thread == call.process.selected ? top : 0;
}

}  // namespace

bool ask_user(ImportContext& call) {
    const Handle top = active_here(call);
    if (top == 0) return false;
    Desktop& desktop = desktop_of(call);
    if (std::string text = describe(desktop, top); text != desktop.printed) {
        print_after_stdout(call, changes_between(desktop.printed, text));
        if (call.failed()) return false;
        desktop.printed = std::move(text);
    }
    const std::optional<std::string> line = take_line(call, desktop);
    if (!line) return false;
    if (line->empty()) {
        if (std::exchange(desktop.windows.at(top).has_seen_end_of_input, true)) return false;
        post(call, call.process.selected, {top, kSystemCommand, kCloseCommand});
        return true;
    }
    std::string_view answer = text_of(as_bytes(*line));
    answer = answer.substr(0, answer.find_last_not_of("\r\n") + 1);
    const Messages messages = interpret(desktop, top, answer);
    if (messages.empty()) {
        call.machine.notify(
            fmt::format("nothing in the window takes the answer '{}'", printable(std::string(answer.substr(0, 80)))));
        post(call, call.process.selected, {top, kNull});  // so that endless input does not make one endless call
    }
    for (const Message& message : messages) post(call, call.process.selected, message);
    return true;
}

std::optional<int> descriptor_of_answers(ImportContext& call) {
    const OpenFile* file = find_file(call, 0);
    if (active_here(call) == 0 || file == nullptr || !file->stream || file->at_end || file->has_error)
        return std::nullopt;
    return file->stream->descriptor();
}

void leave_answer(Machine& machine, const Desktop& desktop, std::string_view line) {
    if (desktop.mailbox == 0) throw std::runtime_error("the program has made no window yet");
    const std::string lines = read_mailbox(machine, desktop) + std::string(line) + '\n' + '\0';
    if (lines.size() > Desktop::kMailboxSize || !machine.write_memory(desktop.mailbox, as_bytes(lines)))
        throw std::runtime_error(fmt::format("only {} bytes of answers can wait", Desktop::kMailboxSize - 1));
    const ThreadId selected = machine.thread();
    for (const ThreadInfo& thread : machine.inspection().threads(machine)) {
        if (thread.activity != kWaitsForMessage) continue;
        machine.select_thread(thread.id);
        machine.intervene({.kind = Change::Kind::Wake});
    }
    machine.select_thread(selected);
}

}  // namespace targets::windows::gui

#include "targets/windows/gui/messages.hpp"

#include <algorithm>
#include <memory>

#include "targets/hooks/wide_text.hpp"
#include "targets/time_units.hpp"
#include "targets/windows/gui/user.hpp"
#include "targets/windows/linker.hpp"

namespace targets::windows::gui {
namespace {

constexpr WaitKey kMessageKey = kEntries;  // no object of the guest's lies there

u64 call_procedure(ImportContext& call, Address procedure, const Message& message, const Sequel& sequel) {
    return call.call_back(procedure, {message.window, message.number, message.wparam, message.lparam}, sequel);
}

// For a procedure that spells text the other way.
u64 send_converted(ImportContext& call, const Window& window, Message message, const Sequel& sequel) {
    const bool is_wide = window.is_wide;
    if (message.number != kGetText) {
        const std::string text = call.text_at(message.lparam, !is_wide).substr(0, kLongestWindowText);
        const std::string bytes = encode(text, is_wide);
        call.write(message.lparam = call.reserve(bytes.size()), bytes);
        return call_procedure(call, window.procedure, message, sequel);
    }
    const Message asked = message;
    message.wparam = std::min(u64{3} * static_cast<u32>(asked.wparam), kLongestWindowText) + 1;
    const Address buffer = message.lparam = call.reserve(2 * message.wparam);
    call.store(buffer, 2, 0);
    return call_procedure(call, window.procedure, message, [=](ImportContext& next, u64 /*length*/) {
        return sequel(next, copy_text(next, next.text_at(buffer, is_wide), !is_wide, asked.lparam, asked.wparam));
    });
}

// Past those whose windows have gone meanwhile.
u64 send_from(ImportContext& call, const std::shared_ptr<const std::vector<Message>>& messages, size_t index,
              const Sequel& sequel) {
    while (index < messages->size() && !call.process.desktop->windows.contains((*messages)[index].window)) ++index;
    if (index == messages->size()) return sequel(call, 0);
    return send(call, (*messages)[index],
                [=](ImportContext& next, u64 /*result*/) { return send_from(next, messages, index + 1, sequel); });
}

bool passes(const Desktop& desktop, const Filter& filter, const Message& message) {
    if ((filter.first != 0 || filter.last != 0) && (message.number < filter.first || message.number > filter.last))
        return false;
    if (filter.window == 0) return true;
    if (filter.window == ~Handle{0}) return message.window == 0;
    return message.window == filter.window || desktop.is_inside(message.window, filter.window);
}

std::optional<Message> next_posted(ImportContext& call, const Filter& filter, bool removes) {
    Desktop& desktop = desktop_of(call);
    std::deque<Message>& queue = desktop.queues[call.process.selected];
    const auto found =
        std::find_if(queue.begin(), queue.end(), [&](const Message& one) { return passes(desktop, filter, one); });
    std::optional<Message> message;
    if (found != queue.end()) {
        message = *found;
        if (removes) queue.erase(found);
    } else if (const auto code = desktop.exit_codes.find(call.process.selected); code != desktop.exit_codes.end()) {
        message = {0, kQuit, code->second};
        if (removes) desktop.exit_codes.erase(code);
    }
    return message;
}

// Unlike Windows it is given once, even to a procedure that does not paint, which would otherwise never be idle.
std::optional<Message> next_paint(ImportContext& call, const Filter& filter, bool removes) {
    Desktop& desktop = desktop_of(call);
    for (auto& [handle, window] : desktop.windows) {
        const Message message{handle, kPaint};
        if (!window.needs_paint || window.thread != call.process.selected) continue;
        if (!desktop.is_shown(handle) || !passes(desktop, filter, message)) continue;
        window.needs_paint = !removes;
        return message;
    }
    return std::nullopt;
}

// The timer that is due first, or null, and its message.
std::pair<Timer*, Message> first_timer(ImportContext& call, const Filter& filter) {
    Desktop& desktop = desktop_of(call);
    std::pair<Timer*, Message> first;
    for (auto& [key, timer] : desktop.timers) {
        const Message message{key.first, kTimer, key.second, timer.procedure};
        if (timer.thread != call.process.selected || !passes(desktop, filter, message)) continue;
        if (first.first == nullptr || timer.due < first.first->due) first = {&timer, message};
    }
    return first;
}

}  // namespace

Desktop& desktop_of(ImportContext& call) { return call.process.desktop.edit(); }

Window* find_window(ImportContext& call, u64 handle) {
    auto& windows = desktop_of(call).windows;
    const auto found = windows.find(static_cast<Handle>(handle));
    if (found != windows.end() && !call.failed()) return &found->second;
    call.fail(kInvalidWindow);
    return nullptr;
}

Message take_message(ImportContext& call) {
    const auto [window, number, wparam, lparam] = call.words<4>();
    return {static_cast<Handle>(window), static_cast<u32>(number), wparam, lparam};
}

Address entry_of(ImportContext& call, const std::string& name, std::optional<bool> is_wide) {
    Linker linker(call.machine, call.process, call.host());
    return linker.find_served(linker.system_handle("user32.dll"), name + (!is_wide   ? ""
                                                                          : *is_wide ? "W"
                                                                                     : "A"))
        .value_or(0);
}

std::string encode(const std::string& text, bool is_wide) {
    return is_wide ? hooks::to_utf16(text + '\0') : text + '\0';
}

u64 copy_text(ImportContext& call, const std::string& text, bool is_wide, Address buffer, u64 capacity) {
    if (static_cast<i32>(capacity) <= 0 || buffer == 0) return 0;
    const u64 unit = is_wide ? 2 : 1;
    const std::string bytes = encode(text, is_wide);
    const u64 count = std::min<u64>(bytes.size() / unit, static_cast<u32>(capacity)) - 1;
    call.write(buffer, bytes.substr(0, count * unit) + std::string(unit, '\0'));
    return count;
}

u64 send(ImportContext& call, Message message, const Sequel& sequel, std::optional<bool> is_wide) {
    const Window* window = find_window(call, message.window);
    if (window == nullptr) return call.failed() ? 0 : sequel(call, 0);
    const bool has_text =
        message.number == kSetText || message.number == kGetText || message.number == kEditReplaceSelection;
    if (has_text && message.lparam != 0 && is_wide == !window->is_wide)
        return send_converted(call, *window, message, sequel);
    return call_procedure(call, window->procedure, message, sequel);
}

u64 send_each(ImportContext& call, std::vector<Message> messages, const Sequel& sequel) {
    return send_from(call, std::make_shared<const std::vector<Message>>(std::move(messages)), 0, sequel);
}

u64 dispatch(ImportContext& call, const Message& message, const Sequel& sequel) {
    if (message.number != kTimer || message.lparam == 0) return send(call, message, sequel);
    const auto time = static_cast<u32>(call.clock() / kMillisecond);
    return call_procedure(call, message.lparam, {message.window, kTimer, message.wparam, time}, sequel);
}

void post(ImportContext& call, ThreadId thread, const Message& message) {
    desktop_of(call).queues[thread].push_back(message);
    wake_message_loops(call);
}

void wake_message_loops(ImportContext& call) { call.wake_all(kMessageKey); }

Message load_message(ImportContext& call, Address address) {
    const u64 word = call.word_size();
    return {static_cast<Handle>(call.load(address, 4)), static_cast<u32>(call.load(address + word, 4)),
            call.load_word(address + 2 * word), call.load_word(address + 3 * word)};
}

void store_message(ImportContext& call, Address address, const Message& message) {
    call.fill(address, message_size(call), 0);
    for (const u64 field : {u64{message.window}, u64{message.number}, message.wparam, message.lparam})
        call.store_word(std::exchange(address, address + call.word_size()), field);
}

// The user answers only a program that has nothing else to do, but does not wait for its timers.
std::optional<Message> next_message(ImportContext& call, const Filter& filter, bool removes) {
    for (bool has_answer = true; has_answer && call.step(); has_answer = ask_user(call)) {
        if (const auto message = next_posted(call, filter, removes)) return message;
        if (const auto message = next_paint(call, filter, removes)) return message;
    }
    const auto [timer, message] = first_timer(call, filter);
    if (timer == nullptr || call.failed()) return std::nullopt;
    const HostTime now = call.clock();
    if (now < timer->due) return std::nullopt;
    if (removes) timer->due = now + timer->period;
    return message;
}

void wait_for_message(ImportContext& call, const Filter& filter) {
    if (call.failed()) return;
    Wait wait{.keys = {kMessageKey}};
    if (const Timer* timer = first_timer(call, filter).first) wait.deadline = timer->due;
    if (const auto descriptor = descriptor_of_answers(call)) wait.readable = {*descriptor};
    wait.can_deadlock = !wait.is_for_host();
    call.thread().waiting = {call.machine.state().pc, call.machine.architecture().stack_pointer(call.machine.state()),
                             wait.deadline, std::string(kWaitsForMessage)};
    call.interrupt({.kind = Event::Kind::Blocked, .wait = std::move(wait)});
}

}  // namespace targets::windows::gui

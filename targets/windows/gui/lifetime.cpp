#include "targets/windows/gui/lifetime.hpp"

#include <algorithm>
#include <set>

#include "targets/config/path.hpp"
#include "targets/config/text.hpp"
#include "targets/windows/error_codes.hpp"
#include "targets/windows/gui/messages.hpp"
#include "targets/windows/gui/resources.hpp"

namespace targets::windows::gui {
namespace {

constexpr Handle kMessageOnly = ~Handle{2};  // HWND_MESSAGE

constexpr std::pair<std::string_view, Window::Kind> kControls[] = {
    {"button", Window::Kind::Button},
    {"edit", Window::Kind::Edit},
    {"static", Window::Kind::Static},
    {"richedit", Window::Kind::Edit},
    {"richedit20a", Window::Kind::Edit},
    {"richedit20w", Window::Kind::Edit},
    {"listbox", Window::Kind::ListBox},
    {"combobox", Window::Kind::ComboBox},
    {"scrollbar", Window::Kind::Other},
    {"syslink", Window::Kind::Static},
    {"msctls_statusbar32", Window::Kind::Static},
    {"msctls_progress32", Window::Kind::Other},
    {"tooltips_class32", Window::Kind::Other},
};

// Gives false if there is no such class.
bool take_class(ImportContext& call, const Creation& creation, Window& window) {
    window.class_name = lower_case(creation.class_name);
    u64 atom = kFirstAtom;
    for (const WindowClass& known : desktop_of(call).classes) {
        if (window.class_name != '#' + std::to_string(atom++) && window.class_name != known.name) continue;
        std::tie(window.class_name, window.procedure, window.is_wide) =
            std::tie(known.name, known.procedure, known.is_wide);
        if (!window.is_child() && window.id == 0) window.id = load_menu(call, creation.instance, known.menu);
        return true;
    }
    if (window.class_name == kDialogClass) {
        window.is_wide = creation.is_wide;
        window.procedure = entry_of(call, "DefDlgProc", window.is_wide);
    }
    if (const auto kind = find_control(window.class_name))
        std::tie(window.kind, window.procedure) = std::pair(*kind, entry_of(call, procedure_name(*kind), false));
    return window.procedure != 0;
}

// With a CREATESTRUCT.
u64 send_creation(ImportContext& call, Handle handle, u32 number, const Creation& creation, const Sequel& sequel) {
    const Window* window = find_window(call, handle);
    if (window == nullptr) return sequel(call, 0);
    const u64 word = call.word_size();
    const u64 size = 8 * word + 16;
    const std::string text = encode(creation.text, window->is_wide);
    const std::string names = text + encode(creation.class_name, window->is_wide);
    const Address start = call.reserve(size + names.size());
    Address place = start;
    const auto put = [&](u64 length, std::initializer_list<u64> values) {
        for (const u64 value : values) call.store(std::exchange(place, place + length), length, value);
    };
    const auto [x, y, width, height] = window->place;
    put(word, {creation.parameter, creation.instance, window->id, creation.parent});
    for (const i32 value : {height, width, y, x}) put(4, {static_cast<u32>(value)});
    put(word, {creation.style, start + size, start + size + text.size(), creation.extended_style});
    call.write(place, names);
    return send(call, {handle, number, 0, start}, sequel);
}

void add_size(std::vector<Message>& messages, Handle handle, Window& window) {
    if (!std::exchange(window.needs_size, false)) return;
    messages.push_back({handle, kSize, 0, pack(window.place.width, window.place.height)});
    messages.push_back({handle, kMove, 0, pack(window.place.x, window.place.y)});
}

// Of the window and those below it, parents first.
std::vector<Handle> family_of(const Desktop& desktop, Handle handle) {
    std::set<Handle> family{handle};
    for (const auto& [other, window] : desktop.windows) {
        if (family.contains(window.parent)) family.insert(other);
    }
    return {family.begin(), family.end()};
}

u64 release(ImportContext& call, Handle handle, const Sequel& sequel) {
    const std::vector<Handle> family = family_of(desktop_of(call), handle);
    std::vector<Message> messages;
    for (size_t i = family.size(); i-- > 0;) messages.push_back({family[i], kNcDestroy});
    return send_each(call, messages, [=](ImportContext& next, u64 /*result*/) {
        Desktop& desktop = desktop_of(next);
        for (const Handle one : family_of(desktop, handle)) {
            if (const auto gone = desktop.windows.extract(one); gone && !gone.mapped().is_child())
                desktop.menus.erase(static_cast<Handle>(gone.mapped().id));
            std::erase_if(desktop.timers, [&](const auto& timer) { return timer.first.first == one; });
            for (auto& [thread, queue] : desktop.queues)
                std::erase_if(queue, [&](const Message& message) { return message.window == one; });
            if (desktop.focus == one) desktop.focus = 0;
        }
        wake_message_loops(next);
        return sequel(next, 0);
    });
}

// An overlapped window learns its size only when it is first shown.
u64 finish_creation(ImportContext& call, Handle handle, bool shows, const Sequel& sequel) {
    Window* window = find_window(call, handle);
    if (window == nullptr) return sequel(call, 0);
    std::vector<Message> messages;
    if ((window->style & (kChild | kPopup)) != 0) add_size(messages, handle, *window);
    const Sequel done = [=](ImportContext& next, u64 /*result*/) { return sequel(next, handle); };
    return send_each(call, messages, [=](ImportContext& next, u64 /*result*/) {
        return shows ? show_window(next, handle, true, done) : done(next, 0);
    });
}

void open_mailbox(ImportContext& call) {
    constexpr Address kLowest = 0x7000'0000;
    cpu::Memory& memory = call.machine.memory();
    const auto start = memory.find_free_up(cpu::kGranuleSize, kLowest, kEntries, cpu::kGranuleSize);
    if (start &&
        memory.map({.start = *start, .end = *start + cpu::kGranuleSize, .access = cpu::kRead, .name = "[answers]"}))
        desktop_of(call).mailbox = *start;
}

}  // namespace

std::string procedure_name(Window::Kind kind) {
    constexpr const char* kNames[] = {"DefWindowProc", "ButtonWndProc",  "EditWndProc",
                                      "StaticWndProc", "ListBoxWndProc", "ComboBoxWndProc"};
    return kNames[static_cast<size_t>(kind)];
}

std::optional<Window::Kind> find_control(std::string_view class_name) {
    for (const auto& [name, kind] : kControls) {
        if (name == class_name) return kind;
    }
    return std::nullopt;
}

u64 create_window(ImportContext& call, const Creation& creation, const Sequel& sequel) {
    Desktop& desktop = desktop_of(call);
    Window window{.thread = call.process.selected,
                  .id = creation.id,
                  .style = creation.style & ~kVisible,
                  .place = creation.place,
                  .words = {{kInstanceIndex, creation.instance}, {kExtendedStyleIndex, creation.extended_style}}};
    if (desktop.windows.contains(creation.parent)) window.parent = creation.parent;
    if (window.is_child() && window.parent == 0 && creation.parent != kMessageOnly)
        return sequel(call, call.fail(creation.parent == 0 ? kErrorTlwWithWschild : kInvalidWindow));
    if (desktop.windows.size() >= Desktop::kMaxObjects) return sequel(call, call.fail(kErrorNoMoreUserHandles));
    if (!take_class(call, creation, window)) {
        if (window.class_name.starts_with("sys") || window.class_name.starts_with("msctls_") ||
            window.class_name.ends_with("32"))
            call.abort("the window class " + printable(creation.class_name) + " is not emulated");
        return call.failed() ? 0 : sequel(call, call.fail(kErrorCannotFindWndClass));
    }
    if (call.failed()) return 0;
    if (window.place.x == INT32_MIN) window.place.x = window.place.y = 0;  // CW_USEDEFAULT
    if (window.place.width == INT32_MIN) std::tie(window.place.width, window.place.height) = std::pair(640, 480);
    if (desktop.mailbox == 0) open_mailbox(call);
    const Handle handle = desktop.new_handle();
    desktop.windows[handle] = std::move(window);
    return send_creation(call, handle, kNcCreate, creation, [=](ImportContext& next, u64 accepts) {
        if (static_cast<u32>(accepts) == 0) return release(next, handle, sequel);
        return send_creation(next, handle, kCreate, creation, [=](ImportContext& last, u64 status) {
            if (static_cast<i32>(status) == -1) return release(last, handle, sequel);
            return finish_creation(last, handle, (creation.style & kVisible) != 0, sequel);
        });
    });
}

u64 show_window(ImportContext& call, Handle handle, bool shows, const Sequel& sequel) {
    const Window* before = find_window(call, handle);
    if (before == nullptr || ((before->style & kVisible) != 0) == shows) return sequel(call, 0);
    return send(call, {handle, kShowWindow, shows}, [=](ImportContext& next, u64 /*result*/) {
        std::vector<Message> messages;
        if (Window* window = find_window(next, handle)) {
            window->style = shows ? window->style | kVisible : window->style & ~kVisible;
            window->needs_paint = shows;
            window->was_shown = true;
            add_size(messages, handle, *window);
            wake_message_loops(next);
        }
        return send_each(next, messages, sequel);
    });
}

u64 destroy_window(ImportContext& call, Handle handle, const Sequel& sequel) {
    const Window* window = find_window(call, handle);
    if (window == nullptr || window->is_dying) return sequel(call, 0);
    Desktop& desktop = desktop_of(call);
    std::vector<Message> messages;
    for (const Handle one : family_of(desktop, handle)) {
        if (!std::exchange(desktop.windows.at(one).is_dying, true)) messages.push_back({one, kDestroy});
    }
    return send_each(call, messages,
                     [=](ImportContext& next, u64 /*result*/) { return release(next, handle, sequel); });
}

}  // namespace targets::windows::gui

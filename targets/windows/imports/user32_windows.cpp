// Windows, one at a time.
#include "targets/config/text.hpp"
#include "targets/windows/error_codes.hpp"
#include "targets/windows/gui/lifetime.hpp"
#include "targets/windows/gui/procedures.hpp"
#include "targets/windows/gui/resources.hpp"
#include "targets/windows/imports/rows.hpp"

namespace targets::windows {
namespace {

using namespace gui;

constexpr i32 kProcedureIndex = -4, kParentIndex = -8, kIdIndex = -12, kStyleIndex = -16;

Rectangle take_place(ImportContext& call) { return {call.integer(), call.integer(), call.integer(), call.integer()}; }

u64 create(ImportContext& call, bool is_wide) {
    Creation creation{.is_wide = is_wide};
    creation.extended_style = call.integer();
    creation.class_name = name_at(call, call.word(), is_wide);
    if (const Address text = call.word(); text > UINT16_MAX)
        creation.text = call.text_at(text, is_wide).substr(0, kLongestWindowText);
    creation.style = call.integer();
    creation.place = take_place(call);
    creation.parent = call.integer();
    creation.id = call.word();
    creation.instance = call.word();
    creation.parameter = call.word();
    return call.failed() ? 0 : create_window(call, creation, pass_result);
}

u64 show(ImportContext& call, Handle handle, Window& window) {
    return show_window(call, handle, call.integer() != 0, giving((window.style & kVisible) != 0 ? 1 : 0));
}

u64 update(ImportContext& call, Handle handle, Window& window) {
    if (!desktop_of(call).is_shown(handle) || !std::exchange(window.needs_paint, false)) return 1;
    return send(call, {handle, kPaint}, giving(1));
}

u64 invalidate(ImportContext& call, Handle /*handle*/, Window& window) {
    window.needs_paint = true;
    wake_message_loops(call);
    return 1;
}

u64 redraw(ImportContext& call, Handle handle, Window& window) {
    constexpr u64 kInvalidate = 1, kInternalPaint = 2, kUpdateNow = 0x100;
    const u64 flags = call.words<3>()[2];
    if ((flags & (kInvalidate | kInternalPaint)) != 0) invalidate(call, handle, window);
    return (flags & kUpdateNow) != 0 ? update(call, handle, window) : 1;
}

u64 store_rectangle(ImportContext& call, Address address, const Rectangle& place) {
    const i64 x = place.x, y = place.y;
    for (const i64 edge : {x, y, x + place.width, y + place.height})
        call.store(std::exchange(address, address + 4), 4, edge);
    return 1;
}

u64 begin_paint(ImportContext& call, Handle /*handle*/, Window& window) {
    const Address paint = call.word();
    call.fill(paint, call.word_size() + 60, 0);
    call.store_word(paint, kDummyHandle);
    store_rectangle(call, paint + call.word_size() + 4, {0, 0, window.place.width, window.place.height});
    window.needs_paint = false;
    return kDummyHandle;
}

u64 move_to(ImportContext& call, Handle handle, Window& window, const Rectangle& place, const Sequel& sequel) {
    const Rectangle old = std::exchange(window.place, place);
    std::vector<Message> messages;
    if (place.x != old.x || place.y != old.y) messages.push_back({handle, kMove, 0, pack(place.x, place.y)});
    if (place.width != old.width || place.height != old.height) {
        messages.push_back({handle, kSize, 0, pack(place.width, place.height)});
        window.needs_paint = true;
    }
    return send_each(call, messages, sequel);
}

u64 move(ImportContext& call, Handle handle, Window& window) {
    return move_to(call, handle, window, take_place(call), giving(1));
}

u64 set_position(ImportContext& call, Handle handle, Window& window) {
    constexpr u64 kNoSize = 1, kNoMove = 2, kShow = 0x40, kHide = 0x80;
    call.word();
    Rectangle place = take_place(call);
    const u64 flags = call.word();
    if ((flags & kNoSize) != 0) std::tie(place.width, place.height) = std::tie(window.place.width, window.place.height);
    if ((flags & kNoMove) != 0) std::tie(place.x, place.y) = std::tie(window.place.x, window.place.y);
    return move_to(call, handle, window, place, [=](ImportContext& next, u64 /*result*/) {
        return (flags & (kShow | kHide)) == 0 ? 1 : show_window(next, handle, (flags & kShow) != 0, giving(1));
    });
}

template <bool kIsClient>
u64 get_rectangle(ImportContext& call) {
    const Handle handle = call.integer();
    const Window* window = handle == kDummyHandle ? nullptr : find_window(call, handle);
    if (window == nullptr && handle != kDummyHandle) return 0;
    Rectangle place = window != nullptr ? window->place : kScreen;
    const auto [x, y] = call.process.desktop->origin_of(kIsClient ? 0 : handle);
    std::tie(place.x, place.y) = std::pair(x, y);
    return store_rectangle(call, call.word(), place);
}

// A WINDOWPLACEMENT. No window is minimised or maximised.
u64 get_placement(ImportContext& call, Handle /*handle*/, Window& window) {
    const Address out = call.word();
    call.store(out + 4, 8, u64{1} << 32);
    call.fill(out + 12, 16, -1);
    return store_rectangle(call, out + 28, window.place);
}

u64 set_placement(ImportContext& call, Handle handle, Window& window) {
    const Address in = call.word();
    const auto field = [&](u64 offset) { return static_cast<u32>(call.load(in + offset, 4)); };
    const bool shows = field(8) != 0;
    const Rectangle place{static_cast<i32>(field(28)), static_cast<i32>(field(32)),
                          static_cast<i32>(field(36) - field(28)), static_cast<i32>(field(40) - field(32))};
    if (call.failed()) return 0;
    return move_to(call, handle, window, place,
                   [=](ImportContext& next, u64) { return show_window(next, handle, shows, giving(1)); });
}

// A name and its atom are the same key.
std::string take_property(ImportContext& call, bool is_wide) {
    const Address name = call.word();
    const std::vector<std::string>& atoms = *call.process.atoms;
    return lower_case(name - kFirstAtom < atoms.size() ? atoms[name - kFirstAtom] : name_at(call, name, is_wide));
}

u64 set_property(ImportContext& call, bool is_wide) {
    Window* window = find_window(call, call.word());
    const std::string name = take_property(call, is_wide);
    if (window == nullptr || call.failed() || window->properties.size() >= 256 || name.size() >= 256) return 0;
    return window->properties[name] = call.word(), 1;
}

template <bool kRemoves>
u64 get_property(ImportContext& call, bool is_wide) {
    Window* window = find_window(call, call.word());
    if (window == nullptr) return 0;
    const auto found = window->properties.find(take_property(call, is_wide));
    if (found == window->properties.end()) return 0;
    return kRemoves ? window->properties.extract(found).mapped() : found->second;
}

u64 get_thread(ImportContext& call, Handle /*handle*/, Window& window) {
    call.store_if_asked(call.word(), 4, kPid);
    return window.thread;
}

u64 enable(ImportContext& call, Handle /*handle*/, Window& window) {
    const u32 old =
        std::exchange(window.style, call.integer() != 0 ? window.style & ~kDisabled : window.style | kDisabled);
    return (old & kDisabled) != 0 ? 1 : 0;
}

// A control's own procedure has a form for each spelling of text, so a subclass gets the one that suits it.
u64 read_word(ImportContext& call, const Window& window, i32 index, bool is_wide) {
    if (index == kProcedureIndex && window.procedure == entry_of(call, procedure_name(window.kind), !is_wide))
        return entry_of(call, procedure_name(window.kind), is_wide);
    if (index == kProcedureIndex) return window.procedure;
    if (index == kParentIndex) return window.parent;
    if (index == kIdIndex) return window.id;
    if (index == kStyleIndex) return window.style;
    const auto found = window.words.find(index);
    return found != window.words.end() ? found->second : 0;
}

u64 get_word(ImportContext& call, bool is_wide) {
    const Window* window = find_window(call, call.word());
    return window != nullptr ? read_word(call, *window, call.integer(), is_wide) : 0;
}

template <bool kIsPointer>
u64 set_word(ImportContext& call, bool is_wide) {
    constexpr i32 kUserDataIndex = -21, kMostExtraBytes = 4096;
    Window* window = find_window(call, call.word());
    const i32 index = call.integer();
    const u64 value = kIsPointer ? call.word() : static_cast<u32>(call.word());
    if (window == nullptr) return 0;
    if (index < kUserDataIndex || index >= kMostExtraBytes) return call.fail(kErrorInvalidIndex);
    const u64 old = read_word(call, *window, index, is_wide);
    if (window->dialog_procedure != 0 && index == static_cast<i32>(call.word_size()))
        window->dialog_procedure = value;  // DWLP_DLGPROC
    switch (index) {
        case kProcedureIndex: std::tie(window->procedure, window->is_wide) = std::pair(value, is_wide); break;
        case kIdIndex: window->id = value; break;
        case kStyleIndex: window->style = (static_cast<u32>(value) & ~kChild) | (window->style & kChild); break;
        default: window->words[index] = value;
    }
    return old;
}

u64 destroy(ImportContext& call, Handle handle, Window& /*window*/) { return destroy_window(call, handle, giving(1)); }
u64 set_focus(ImportContext& call, Handle handle, Window& /*window*/) {
    return std::exchange(desktop_of(call).focus, handle);
}
u64 get_parent(ImportContext& /*call*/, Handle /*handle*/, Window& window) {
    return (window.style & (kChild | kPopup)) != 0 ? window.parent : 0;
}
u64 get_id(ImportContext& /*call*/, Handle /*handle*/, Window& window) { return window.id; }
u64 is_enabled(ImportContext& /*call*/, Handle /*handle*/, Window& window) { return (window.style & kDisabled) == 0; }
u64 set_menu(ImportContext& call, Handle /*handle*/, Window& window) {
    if (!window.is_child()) window.id = call.word();
    return !window.is_child();
}

void fill(Rows& rows) {
    rows.add_both<create>("CreateWindowEx", 12);
    rows.add_both<get_word>("GetWindowLong GetWindowLongPtr", 2);
    rows.add_both<set_word<false>>("SetWindowLong", 3);
    rows.add_both<set_word<true>>("SetWindowLongPtr", 3);
    rows.add("DestroyWindow", 1, of_window<destroy>);
    rows.add("ShowWindow", 2, of_window<show>);
    rows.add("UpdateWindow", 1, of_window<update>);
    rows.add("InvalidateRect InvalidateRgn", 3, of_window<invalidate>);
    rows.add("RedrawWindow", 4, of_window<redraw>);
    rows.add("BeginPaint", 2, of_window<begin_paint>);
    rows.add("MoveWindow", 6, of_window<move>);
    rows.add("SetWindowPos", 7, of_window<set_position>);
    rows.add("GetClientRect", 2, get_rectangle<true>);
    rows.add("GetWindowRect", 2, get_rectangle<false>);
    rows.add("GetWindowPlacement", 2, of_window<get_placement>);
    rows.add("SetWindowPlacement", 2, of_window<set_placement>);
    rows.add_both<set_property>("SetProp", 3);
    rows.add_both<get_property<false>>("GetProp", 2);
    rows.add_both<get_property<true>>("RemoveProp", 2);
    rows.add("GetWindowThreadProcessId", 2, of_window<get_thread>);
    rows.add("SetCapture", 1,
             [](ImportContext& call) -> u64 { return std::exchange(desktop_of(call).capture, call.integer()); });
    rows.add("ReleaseCapture", 0, [](ImportContext& call) -> u64 { return desktop_of(call).capture = 0, 1; });
    rows.add("GetCapture", 0, [](ImportContext& call) -> u64 { return call.process.desktop->capture; });
    rows.add("ShowCursor", 1, [](ImportContext& call) -> u64 {
        i32& count = desktop_of(call).cursor_count;
        return count = std::clamp(count + (call.integer() != 0 ? 1 : -1), -INT16_MAX, +INT16_MAX);
    });
    rows.add("SetActiveWindow", 1, [](ImportContext& call) -> u64 { return call.process.desktop->active(); });
    rows.add("EnableWindow", 2, of_window<enable>);
    rows.add("IsWindowEnabled", 1, of_window<is_enabled>);
    rows.add("SetFocus", 1, of_window<set_focus>);
    rows.add("GetParent", 1, of_window<get_parent>);
    rows.add("GetDlgCtrlID GetMenu", 1, of_window<get_id>);
    rows.add("SetMenu", 2, of_window<set_menu>);
    rows.add("IsWindow", 1, [](ImportContext& call) -> u64 { return find_window(call, call.word()) != nullptr; });
    rows.add("IsWindowVisible", 1,
             [](ImportContext& call) -> u64 { return call.process.desktop->is_shown(call.integer()); });
    rows.add("GetFocus", 0, [](ImportContext& call) -> u64 { return call.process.desktop->focus; });
    rows.add("GetActiveWindow GetForegroundWindow", 0,
             [](ImportContext& call) -> u64 { return call.process.desktop->active(); });
    rows.add("GetDesktopWindow", 0, returns<kDummyHandle>);
}

}  // namespace

std::span<const Import> user32_windows() {
    static const Rows rows(fill);
    return rows.all();
}

}  // namespace targets::windows

// Dialogs, and the text and state of controls.
#include <charconv>

#include "targets/config/text.hpp"
#include "targets/windows/error_codes.hpp"
#include "targets/windows/gui/procedures.hpp"
#include "targets/windows/gui/resources.hpp"
#include "targets/windows/imports/rows.hpp"

namespace targets::windows {
namespace {

using namespace gui;

template <bool kIsModal, bool kIsIndirect>
u64 open_dialog(ImportContext& call, bool is_wide) {
    const auto [instance, name, owner, procedure, parameter] = call.words<5>();
    const Address layout =
        kIsIndirect ? name : load_resource(call, instance, kDialogType, name_at(call, name, is_wide));
    if (layout == 0) return kIsModal ? ~u64{0} : 0;
    const Dialog dialog{instance, layout, static_cast<Handle>(owner), procedure, parameter, is_wide};
    return kIsModal ? run_dialog(call, dialog) : create_dialog(call, dialog, pass_result);
}

u64 end_dialog(ImportContext& call) {
    const Handle handle = call.integer();
    Window* window = find_window(call, handle);
    if (window == nullptr) return 0;
    window->result = call.word();
    window->style &= ~kVisible;
    if (window->thread != call.process.selected) post(call, window->thread, {handle, kNull});
    return 1;
}

u64 is_dialog_message(ImportContext& call) {
    const Handle dialog = call.integer();
    const Message message = load_message(call, call.word());
    const Window* window = message.window == 0 ? nullptr : find_window(call, message.window);
    if (window == nullptr || (message.window != dialog && !(window->is_child() && window->parent == dialog))) return 0;
    return dispatch(call, message, giving(1));
}

// From a window's handle, or from a dialog's and an id.
template <bool kIsItem = true>
Handle take_window(ImportContext& call) {
    const Handle handle = call.integer();
    if (!kIsItem) return handle;
    const Handle child = call.process.desktop->find_child(handle, call.integer());
    if (child == 0) call.fail(kErrorControlIdNotFound);
    return child;
}

template <bool kIsItem>
u64 get_text(ImportContext& call, bool is_wide) {
    const Handle handle = take_window<kIsItem>(call);
    const Address buffer = call.word();
    const i32 capacity = call.integer();
    if (buffer == 0 || capacity <= 0) return 0;
    copy_text(call, "", is_wide, buffer, 1);
    return handle == 0 ? 0 : send(call, {handle, kGetText, static_cast<u64>(capacity), buffer}, pass_result, is_wide);
}

template <bool kIsItem>
u64 set_text(ImportContext& call, bool is_wide) {
    return send(call, {take_window<kIsItem>(call), kSetText, 0, call.word()}, pass_result, is_wide);
}

u64 get_text_length(ImportContext& call, bool is_wide) {
    return send(call, {take_window<false>(call), kGetTextLength}, pass_result, is_wide);
}

u64 send_to_item(ImportContext& call, bool is_wide) {
    return send(call, {take_window(call), static_cast<u32>(call.word()), call.word(), call.word()}, pass_result,
                is_wide);
}

u64 get_integer(ImportContext& call) {
    const Window* window = find_window(call, take_window(call));
    const Address succeeded = call.word();
    const bool is_signed = call.integer() != 0;
    const std::string_view text = window != nullptr ? trim(window->text) : "";
    i64 value = 0;
    const bool fits = std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc{} &&
                      (is_signed ? std::in_range<i32>(value) : std::in_range<u32>(value));
    call.store_if_asked(succeeded, 4, fits ? 1 : 0);
    return fits ? static_cast<u32>(value) : 0;
}

u64 set_integer(ImportContext& call) {
    const Handle handle = take_window(call);
    const i32 value = call.integer();
    const std::string text = call.integer() != 0 ? std::to_string(value) : std::to_string(static_cast<u32>(value));
    const Window* window = find_window(call, handle);
    if (window == nullptr) return 0;
    const std::string bytes = encode(text, window->is_wide);
    const Address buffer = call.reserve(bytes.size());
    call.write(buffer, bytes);
    return send(call, {handle, kSetText, 0, buffer}, giving(1));
}

u64 check_radio_button(ImportContext& call) {
    const Handle dialog = call.integer();
    const i32 first = call.integer(), last = call.integer(), chosen = call.integer();
    std::vector<Message> messages;
    for (const Handle child : call.process.desktop->children_of(dialog)) {
        const auto id = static_cast<i32>(call.process.desktop->windows.at(child).id);
        if (id >= first && id <= last) messages.push_back({child, kButtonSetCheck, id == chosen});
    }
    return send_each(call, messages, giving(1));
}

void fill(Rows& rows) {
    rows.add_both<open_dialog<true, false>>("DialogBoxParam", 5);
    rows.add_both<open_dialog<true, true>>("DialogBoxIndirectParam", 5);
    rows.add_both<open_dialog<false, false>>("CreateDialogParam", 5);
    rows.add_both<open_dialog<false, true>>("CreateDialogIndirectParam", 5);
    rows.add("EndDialog", 2, end_dialog);
    rows.add_both("IsDialogMessage", 2, is_dialog_message);
    rows.add("GetDlgItem", 2, [](ImportContext& call) -> u64 { return take_window(call); });
    rows.add_both<get_text<true>>("GetDlgItemText", 4);
    rows.add_both<get_text<false>>("GetWindowText", 3);
    rows.add_both<set_text<true>>("SetDlgItemText", 3);
    rows.add_both<set_text<false>>("SetWindowText", 2);
    rows.add_both<get_text_length>("GetWindowTextLength", 1);
    rows.add_both<send_to_item>("SendDlgItemMessage", 5);
    rows.add("GetDlgItemInt", 4, get_integer);
    rows.add("SetDlgItemInt", 4, set_integer);
    rows.add("IsDlgButtonChecked", 2, [](ImportContext& call) {
        return send(call, {take_window(call), kButtonGetCheck});
    });
    rows.add("CheckDlgButton", 3, [](ImportContext& call) {
        return send(call, {take_window(call), kButtonSetCheck, static_cast<u32>(call.word())}, giving(1));
    });
    rows.add("CheckRadioButton", 4, check_radio_button);
}

}  // namespace

std::span<const Import> user32_dialogs() {
    static const Rows rows(fill);
    return rows.all();
}

}  // namespace targets::windows

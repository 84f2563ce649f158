// Messages, the message loop and timers.
#include <algorithm>

#include "targets/time_units.hpp"
#include "targets/windows/error_codes.hpp"
#include "targets/windows/gui/procedures.hpp"
#include "targets/windows/imports/rows.hpp"
#include "targets/windows/imports/text.hpp"

namespace targets::windows {
namespace {

using namespace gui;

Filter take_filter(ImportContext& call) {
    const auto [window, first, last] = call.words<3>();
    return {static_cast<Handle>(window), static_cast<u32>(first), static_cast<u32>(last)};
}

u64 get_message(ImportContext& call) {
    const Address place = call.word();
    const Filter filter = take_filter(call);
    if (!call.probe(place, message_size(call), cpu::kWrite)) return 0;
    if (filter.window != 0 && filter.window != ~Handle{0} && find_window(call, filter.window) == nullptr)
        return ~u64{0};
    const std::optional<Message> message = next_message(call, filter, true);
    message ? store_message(call, place, *message) : wait_for_message(call, filter);
    return message && message->number != kQuit;
}

u64 peek_message(ImportContext& call) {
    const Address place = call.word();
    const Filter filter = take_filter(call);
    const std::optional<Message> message = next_message(call, filter, (call.word() & 1) != 0);
    if (message) store_message(call, place, *message);
    return message.has_value();
}

u64 wait_message(ImportContext& call) {
    if (!next_message(call, {}, false)) wait_for_message(call, {});
    return 1;
}

u64 post_to(ImportContext& call, ThreadId thread, const Message& message) {
    if (!call.process.threads.contains(thread)) return call.fail(kErrorInvalidThreadId);
    if (call.failed() || desktop_of(call).queues[thread].size() >= Desktop::kMaxObjects)
        return call.fail(kErrorNotEnoughQuota);
    post(call, thread, message);
    return 1;
}

u64 post_message(ImportContext& call) {
    const Message message = take_message(call);
    if (message.window == 0) return post_to(call, call.process.selected, message);
    const Window* window = find_window(call, message.window);
    return window != nullptr ? post_to(call, window->thread, message) : 0;
}

u64 post_thread_message(ImportContext& call) {
    Message message = take_message(call);
    const auto thread = static_cast<ThreadId>(std::exchange(message.window, 0));
    return post_to(call, thread, message);
}

u64 post_quit(ImportContext& call) {
    desktop_of(call).exit_codes[call.process.selected] = call.integer();
    return 0;
}

u64 send_message(ImportContext& call, bool is_wide) { return send(call, take_message(call), pass_result, is_wide); }

u64 call_procedure(ImportContext& call) {
    const auto [procedure, window, number, wparam, lparam] = call.words<5>();
    return procedure == 0 ? 0 : call.call_back(procedure, {window, number, wparam, lparam}, pass_result);
}

template <u64 (*kProcedure)(ImportContext&, const Message&, bool)>
u64 procedure(ImportContext& call, bool is_wide) {
    return kProcedure(call, take_message(call), is_wide);
}

// A window of a program's own class becomes a control by passing its messages on to that control's procedure.
template <Window::Kind kKind>
u64 control(ImportContext& call, bool is_wide) {
    const Message message = take_message(call);
    if (Window* window = find_window(call, message.window)) window->kind = kKind;
    return control_procedure(call, message, is_wide);
}

u64 register_name(ImportContext& call, bool is_wide) { return find_atom(call, call.text(is_wide), true); }

u64 set_hook(ImportContext& call) {
    call.machine.notify("SetWindowsHookEx sets no hook, and fails");
    return call.fail(kErrorAccessDenied);
}

u64 set_timer(ImportContext& call) {
    constexpr u32 kShortest = 10, kLongest = INT32_MAX;
    const Handle handle = call.integer();
    u64 id = call.word();
    const HostTime period = std::clamp<u32>(call.integer(), kShortest, kLongest) * kMillisecond;
    Desktop& desktop = desktop_of(call);
    const Window* window = handle == 0 ? nullptr : find_window(call, handle);
    if ((handle != 0 && window == nullptr) || desktop.timers.size() >= Desktop::kMaxObjects) return 0;
    if (handle == 0 && !desktop.timers.contains({0, id})) id = desktop.new_handle();
    desktop.timers[{handle, id}] = {window != nullptr ? window->thread : call.process.selected, period,
                                    call.clock() + period, call.word()};
    wake_message_loops(call);
    return id != 0 ? id : 1;
}

u64 kill_timer(ImportContext& call) {
    const auto [handle, id] = call.words<2>();
    return desktop_of(call).timers.erase({static_cast<Handle>(handle), id});
}

void fill(Rows& rows) {
    rows.add_both("GetMessage", 4, get_message);
    rows.add_both("PeekMessage", 5, peek_message);
    rows.add("WaitMessage", 0, wait_message);
    rows.add_both("DispatchMessage", 1,
                  [](ImportContext& call) { return dispatch(call, load_message(call, call.word()), pass_result); });
    rows.add_both("PostMessage", 4, post_message);
    rows.add_both("PostThreadMessage", 4, post_thread_message);
    rows.add("PostQuitMessage", 1, post_quit);
    rows.add_both<send_message>("SendMessage", 4);
    rows.add_both("CallWindowProc", 5, call_procedure);
    rows.add_both<procedure<default_procedure>>("DefWindowProc", 4);
    rows.add_both<procedure<dialog_procedure>>("DefDlgProc", 4);
    // Windows does not export these.
    rows.add_both<control<Window::Kind::Button>>("ButtonWndProc", 4);
    rows.add_both<control<Window::Kind::Edit>>("EditWndProc", 4);
    rows.add_both<control<Window::Kind::Static>>("StaticWndProc", 4);
    rows.add_both<control<Window::Kind::ListBox>>("ListBoxWndProc", 4);
    rows.add_both<control<Window::Kind::ComboBox>>("ComboBoxWndProc", 4);
    rows.add_both<register_name>("RegisterWindowMessage RegisterClipboardFormat", 1);
    rows.add_both("SetWindowsHookEx", 4, set_hook);
    rows.add("SetTimer", 4, set_timer);
    rows.add("KillTimer", 2, kill_timer);
    // Answers come as characters and commands already.
    rows.add("TranslateMessage", 1, returns<0>);
    rows.add_both("TranslateAccelerator", 3, returns<0>);
}

}  // namespace

std::span<const Import> user32_messages() {
    static const Rows rows(fill);
    return rows.all();
}

}  // namespace targets::windows

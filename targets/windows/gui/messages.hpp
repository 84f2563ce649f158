#pragma once

#include "targets/windows/call.hpp"

// Every procedure is called as the guest's code, those that emustub serves too. So each message starts a tick of its
// own, and a debugger can stop at it.
namespace targets::windows::gui {

// WM_CREATE and so on.
enum MessageNumber : u16 {
    kNull = 0x00,
    kCreate = 0x01,
    kDestroy = 0x02,
    kMove = 0x03,
    kSize = 0x05,
    kSetText = 0x0c,
    kGetText = 0x0d,
    kGetTextLength = 0x0e,
    kPaint = 0x0f,
    kClose = 0x10,
    kQuit = 0x12,
    kShowWindow = 0x18,
    kSetFont = 0x30,
    kNcCreate = 0x81,
    kNcDestroy = 0x82,
    kEditSetSelection = 0xb1,
    kEditReplaceSelection = 0xc2,
    kEditLimitText = 0xc5,
    kEditSetReadOnly = 0xcf,
    kButtonGetCheck = 0xf0,
    kButtonSetCheck = 0xf1,
    kButtonClick = 0xf5,
    kKeyDown = 0x100,
    kKeyUp = 0x101,
    kCharacter = 0x102,
    kInitDialog = 0x110,
    kCommand = 0x111,
    kSystemCommand = 0x112,
    kTimer = 0x113,
    kComboSetSelection = 0x14e,
    kListSetSelection = 0x186,
    kLeftButtonDown = 0x201,
    kLeftButtonUp = 0x202,
    kClear = 0x303,
};

constexpr u64 kIdOk = 1, kIdCancel = 2, kCloseCommand = 0xf060;
constexpr u32 kReadOnly = 0x800;  // an edit control's style
constexpr u32 kInvalidWindow = 1400;
constexpr u64 kLongestWindowText = 0xffff;

constexpr u64 pack(u64 low, u64 high) { return (low & 0xffff) | (high & 0xffff) << 16; }
inline u64 pass_result(ImportContext& /*call*/, u64 result) { return result; }
inline Sequel giving(u64 value) {
    return [value](ImportContext& /*call*/, u64 /*result*/) { return value; };
}

Desktop& desktop_of(ImportContext& call);
Window* find_window(ImportContext& call, u64 handle);  // null if the call has failed, too
// For a function whose first argument is a window, and that gives 0 if it is none.
template <u64 (*kServe)(ImportContext&, Handle, Window&)>
u64 of_window(ImportContext& call) {
    const Handle handle = call.integer();
    Window* window = find_window(call, handle);
    return window != nullptr ? kServe(call, handle, *window) : 0;
}

Message take_message(ImportContext& call);  // from the next four arguments
// The address of a function of user32's. With `is_wide`, of its A or W form.
Address entry_of(ImportContext& call, const std::string& name, std::optional<bool> is_wide = {});

std::string encode(const std::string& text, bool is_wide);  // with its terminator
// As much as fits into `capacity` characters. Gives how many were copied.
u64 copy_text(ImportContext& call, const std::string& text, bool is_wide, Address buffer, u64 capacity);

// `is_wide` says how the sender spells text, if the message has any.
u64 send(ImportContext& call, Message message, const Sequel& sequel = pass_result, std::optional<bool> is_wide = {});
u64 send_each(ImportContext& call, std::vector<Message> messages, const Sequel& sequel);
u64 dispatch(ImportContext& call, const Message& message, const Sequel& sequel);
void post(ImportContext& call, ThreadId thread, const Message& message);
void wake_message_loops(ImportContext& call);

// A MSG.
inline u64 message_size(const ImportContext& call) { return u64{4} * call.word_size() + 12; }
Message load_message(ImportContext& call, Address address);
void store_message(ImportContext& call, Address address, const Message& message);

struct Filter {
    Handle window = 0;
    u32 first = 0;
    u32 last = 0;
};
std::optional<Message> next_message(ImportContext& call, const Filter& filter, bool removes);
void wait_for_message(ImportContext& call, const Filter& filter);

}  // namespace targets::windows::gui

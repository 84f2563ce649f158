#pragma once

#include "targets/windows/process.hpp"

namespace targets::windows {

// A call of an import.
class ImportContext : public hooks::HookContext {
public:
    ImportContext(Machine& guest, Process& state);

    unsigned word_size() const { return convention.word_size; }
    WindowsThread& thread() const { return process.threads.at(process.selected); }
    Address teb(TebField field) const { return thread().teb + u64{field} * word_size(); }
    Address errno_place() const;  // each thread has its own
    u64 load_word(Address address) { return load(address, word_size()); }
    void store_word(Address address, u64 value) { store(address, word_size(), value); }
    void store_if_asked(Address address, unsigned size, u64 value);  // unless the address is null
    files::Host host() { return files::Host(machine.journal()); }

    // A string argument of an A or a W function, in UTF-8.
    std::string text(bool is_wide = false) { return text_at(word(), is_wide); }
    std::string text_at(Address start, bool is_wide);
    // Copies it to a buffer of `capacity` characters if it fits, and gives its length; else the capacity that it needs.
    u64 give_text(const std::string& text, bool is_wide, Address buffer, u64 capacity);
    Address constant(const std::string& bytes);      // a copy that stays
    Address find_variable(const std::string& name);  // its value in the environment, or 0
    HostTime clock();

    // Each notes the cause for GetLastError or errno, and gives `result`.
    u64 fail(u32 error, u64 result = 0);
    u64 fail_errno(files::Error error, u64 result = ~u64{0});

    // Return this from a function to have it go on, as `sequel`, after one of the guest's.
    u64 call_back(Address function, std::vector<u64> arguments, Sequel sequel);
    bool is_calling_back() const { return callback_.sequel != nullptr; }
    Address reserve(u64 size);  // room on the stack, above the frame of the function that `call_back` calls
    Callback& next_callback() { return callback_; }
    std::optional<u64> callee_frame_pointer;  // for a part of a function, which uses that function's frame
    std::optional<u64> callee_object;         // in ecx, for a method on i386
    // Or one of these, if it does not return to its caller.
    u64 go_on_at(const cpu::State& state);
    u64 exit(u64 status);
    u64 end_thread();

    // Has the call tried again once a key is woken, and gives true; or gives false if its time is over.
    static constexpr u32 kForever = ~u32{0};
    bool wait(std::vector<WaitKey> keys, u32 milliseconds, std::string activity);
    bool is_retry() const { return waited_.has_value(); }
    void wake_all(WaitKey key) { machine.scheduler().wake_all(key, machine.now()); }

    // As `finish`, but it starts the callback if one was asked for.
    std::optional<Event> conclude(u64 result, u64 popped);

    Process& process;

    // For `update_streams`.
    bool has_used_files = false;
    struct {
        const OpenFile* file = nullptr;
        Loan loan = Loan::None;
    } offer;

private:
    Address callee_ = 0;
    std::vector<u64> callee_arguments_;
    Callback callback_;
    u64 reserved_ = 0;
    std::unique_ptr<cpu::State> destination_;
    std::optional<Waiting> waited_;
    bool ends_thread_ = false;
};

// Where callbacks return to: inside the second entry, after code that sets up a frame pointer for debuggers to follow.
constexpr Address kCallbackReturn = kCallbackEntry + 6;
std::optional<Event> resume_after_callback(Machine& machine, Process& process);
bool is_waiting_here(const Machine& machine, const WindowsThread& thread);  // and not in a debugger's call meanwhile

}  // namespace targets::windows

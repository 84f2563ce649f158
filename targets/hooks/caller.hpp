#pragma once

#include "targets/config/launch_options.hpp"
#include "targets/hooks/invocation.hpp"

// Calls the guest's functions, on a machine that has a Hooks. These run it directly, so no history may be recording.
// Each throws a message for the user.
namespace targets::hooks {

// While one exists, these functions give up once the descriptor is readable, which says that a signal has come.
class QuitWhenReadable {
public:
    explicit QuitWhenReadable(int descriptor);
    QuitWhenReadable(const QuitWhenReadable&) = delete;
    ~QuitWhenReadable();
};

using BufferNames = std::map<std::string, Address, std::less<>>;

// An argument, which may name one of those buffers or any of the machine's symbols.
Argument parse_value_in(const Machine& machine, std::string_view text, const BufferNames& buffers = {});

// Puts the machine at the first function's first instruction. The others follow as it runs. `read_input` is asked once,
// if they have the words `input` or `size`; without it, those mean what they do in the calls that are running.
void enter_calls(Machine& machine, std::span<const CallText> texts, const std::function<Bytes()>& read_input = {});
inline void enter_call(Machine& machine, const CallText& call) { enter_calls(machine, {&call, 1}); }

Bytes read_whole_input(Machine& machine, const LaunchOptions& options);  // the guest's stdin, up to its end

// Runs until the machine is Finished. `what` names the code for a message, in case something else ends it or
// `seconds` pass.
void run_to_finish(Machine& machine, std::string_view what, int seconds);

void run_to(Machine& machine, Address address);  // through start-up code

// Runs a Linux program as far as its main function, so that it and its libraries are initialised.
void initialise(Machine& machine);

// Has the guest's C library write out what it has buffered. False if the library fails to.
bool flush_output(Machine& machine);

}  // namespace targets::hooks

#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "gdbproto/description.hpp"
#include "gdbproto/triggers.hpp"

namespace gdbproto {

class Tracing;

// Signals carry GDB's own numbers, which are the same for every target.
using Signal = Byte;
constexpr Signal kNoSignal = 0;
constexpr Signal kSigInt = 2;
constexpr Signal kSigTrap = 5;
constexpr Signal kSigKill = 9;
constexpr Signal kSigStop = 17;

// In a request, 0 stands for any process or thread.
struct ThreadId {
    Word process = 0;
    Word thread = 0;

    bool covers(const ThreadId& one) const {
        return (process == 0 || process == one.process) && (thread == 0 || thread == one.thread);
    }
    bool operator==(const ThreadId&) const = default;
};

struct Thread {
    ThreadId id;
    std::string name;
    std::string activity;  // what it waits for, if anything
};

// What some threads are to do. One that steps or delivers a signal names a single thread.
struct Action {
    ThreadId threads;
    bool step = false;
    Range step_range;  // a step goes on while the pc is in here
    Signal signal = kNoSignal;
};

// The kinds of stop that a client has said it understands.
struct Events {
    bool fork = false;
    bool vfork = false;  // and VforkDone
    bool exec = false;
    bool none_resumed = false;
};

struct Resume {
    std::vector<Action> actions;  // a thread takes the first that covers it, and with none it stands still
    bool backwards = false;
    Events events;

    const Action* action_for(const ThreadId& thread) const {
        for (const Action& action : actions) {
            if (action.threads.covers(thread)) return &action;
        }
        return nullptr;
    }
};

// How a client wants the program started.
struct Launch {
    // Clients split the command line and drop its quotes before they send it.
    enum class Syntax : Byte {
        Literal,       // each word is an argument
        Redirections,  // lldb's: a word may also be a redirection
        Shell,         // gdb's: the words are meant for a shell
    };

    std::string program;  // empty for the default one
    std::vector<std::string> words;
    Syntax syntax = Syntax::Literal;
    std::vector<std::string> variables;  // NAME=VALUE sets one, and a bare NAME removes one
    std::string folder;
    std::array<std::string, 3> streams;  // the files for descriptors 0, 1 and 2, where not empty
};

struct Stop {
    enum class Kind : Byte {
        Signalled,  // which includes a finished step and an interrupt
        SoftwareBreakpoint,
        HardwareBreakpoint,
        WriteWatch,
        ReadWatch,
        AccessWatch,
        SyscallEntry,
        SyscallReturn,
        HistoryBegin,
        HistoryEnd,
        Fork,   // the child is an inferior too
        Vfork,  // and it shares the memory, until VforkDone
        VforkDone,
        Exec,         // the client is to read the program's symbols again
        Libraries,    // and its list of libraries; it then resumes as before
        NoneResumed,  // the last thread that was resumed has ended, and its process lives on
        Exited,       // the process is no longer an inferior
        Terminated,
    };

    Kind kind = Kind::Signalled;
    Signal signal = kSigTrap;
    Word value = 0;  // the watched address, the system call's number, the child or the exit status
    ThreadId thread;

    bool is_final() const { return kind == Kind::Exited || kind == Kind::Terminated; }
};

struct Running {};
using Progress = std::variant<Running, Wait, Stop>;

// The debugger's console.
class Console {
public:
    virtual ~Console() = default;
    virtual void print(std::string_view text) = 0;
    // Whether the user has given up or left. Long commands ask now and then.
    virtual bool interrupted() = 0;
    virtual bool belongs_to_lldb() const { return false; }  // so that advice names the right commands
};

struct Permissions {
    bool read = false;
    bool write = false;
    bool execute = false;
};

struct Region {
    Range range;
    Permissions permissions;
    std::string name;
};

// An entry of the dynamic loader's list, other than the program.
struct Library {
    std::string path;
    Address link_map = 0;
    Address bias = 0;
    Address dynamic = 0;
};

// GDB manual, "Errno Values".
enum class FileError : unsigned {
    NotFound = 2,
    BadDescriptor = 9,
    Denied = 13,
    NotDirectory = 20,
    IsDirectory = 21,
    Invalid = 22,
    TooManyOpen = 24,
    ReadOnly = 30,
    Unknown = 9999,
};

template <class T>
using FileResult = std::variant<T, FileError>;

class File {
public:
    virtual ~File() = default;
    virtual Word size() = 0;
    virtual Bytes read(Word offset, size_t length) = 0;
};

enum class FileView : Byte {
    Guest,        // whatever the program can read
    ProgramOnly,  // the program, its libraries and /proc, for a client that may be anyone
};

// The machine that a session drives. It is stopped except between `resume` and the `Stop` that `run_slice` gives.
// The processes under the debugger are its inferiors, and any others run unseen whenever the machine does. Where a
// thread or process is meant, it is the selected one. Addresses and register numbers have been checked against its
// description.
class Target {
public:
    virtual ~Target() = default;

    virtual std::vector<Thread> threads() const = 0;  // of the inferiors
    // One of those that `wanted` covers; the selected one if it will do.
    virtual std::optional<ThreadId> find_thread(const ThreadId& wanted) const = 0;
    virtual ThreadId selected() const = 0;
    virtual void select(const ThreadId& thread) = 0;  // one that `find_thread` gave

    virtual bool has_inferior() const = 0;
    virtual bool has_ended() const = 0;  // all of the machine
    // Whether it has to run before there is a process for the debugger. That ends with a stop.
    virtual bool awaits_inferior() const { return false; }
    // Makes a process an inferior, or with 0 the one that suits a new client. `last_stop` then names a thread of it.
    virtual bool attach(Word process) = 0;
    virtual bool detach(Word process) = 0;
    virtual bool kill(Word process) = 0;  // the machine ends with its last inferior

    virtual const Description& description() const = 0;
    virtual void read_register(unsigned number, std::span<Byte> value) = 0;
    virtual bool write_register(unsigned number, ByteView value) = 0;
    // Gives how many bytes were readable from the start.
    virtual size_t read_memory(Address address, std::span<Byte> bytes) = 0;
    // Writes all or nothing, whatever the pages' permissions.
    virtual bool write_memory(Address address, ByteView bytes) = 0;

    // Why it is stopped, or how an inferior ended.
    virtual Stop last_stop() const = 0;
    // `triggers` stays valid and unchanged until the next stop.
    virtual void resume(const Resume& resume, const Triggers& triggers) = 0;
    // Runs for a few milliseconds at most.
    virtual Progress run_slice(Console& console) = 0;
    // Ends a run between two slices.
    virtual Stop interrupt() = 0;
    // Starts the program afresh, but no other. With no words it gets the arguments that it first had.
    virtual bool restart(const Launch& launch) = 0;
    virtual bool can_reverse() const = 0;
    // Drops what only the last client cared about, such as its allocations, the breakpoint that it stopped at, and all
    // inferiors but one.
    virtual void forget_client() = 0;

    virtual std::string executable() const = 0;
    // The path of the file that the client should take for the program, for `open`.
    virtual std::string symbol_file() const { return executable(); }
    virtual std::optional<Word> load_bias() const = 0;  // nothing if the client should read it from auxv
    virtual Bytes auxv() = 0;
    // What gdb shows as $_sdata.
    virtual bool has_static_data() const { return false; }
    virtual std::string static_data() { return {}; }
    virtual Bytes siginfo() = 0;
    virtual bool restore_siginfo(ByteView earlier) = 0;  // as gdb does after it has called a function
    virtual std::vector<Library> libraries() = 0;
    // Where a library's thread-local variables begin, or with a link map of 0 the program's.
    virtual std::optional<Address> thread_storage(Address link_map) = 0;
    virtual std::vector<Region> regions() = 0;  // in ascending order
    virtual FileResult<std::unique_ptr<File>> open(const std::string& path, FileView view) = 0;
    virtual FileResult<std::string> read_link(const std::string& path, FileView view) = 0;

    // Whether lldb must be told to read `libraries`, since there is no dynamic loader for it to watch.
    virtual bool announces_libraries() const { return false; }
    // Where a client on this host can open a loaded library for itself.
    virtual std::optional<std::string> local_copy(const std::string& /*library*/) { return std::nullopt; }

    // Memory for the expressions that lldb compiles.
    virtual std::optional<Address> allocate(Word size, Permissions permissions) = 0;
    virtual bool deallocate(Address address) = 0;

    virtual Tracing* tracing() { return nullptr; }  // if it has tracepoints

    // Runs a `monitor` command and says whether it succeeded.
    virtual bool monitor(std::string_view command, Console& console) = 0;
};

}  // namespace gdbproto

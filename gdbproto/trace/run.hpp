#pragma once

#include <functional>
#include <string>

#include "gdbproto/agent.hpp"
#include "gdbproto/trace/buffer.hpp"

namespace gdbproto {

struct TraceActions {
    struct Memory {
        std::optional<unsigned> base;  // the register that the start is relative to
        Range range;
    };

    bool registers = false;
    std::vector<Memory> memory;
    std::vector<Expression> expressions;
};

// One location of a tracepoint. Several may share a number.
struct Tracepoint {
    Word number = 0;
    Address address = 0;  // as the client wrote it
    Address place = 0;    // and its plain form
    bool is_enabled = true;
    Word step_count = 0;
    Word pass_count = 0;
    std::optional<Word> fast_length;  // of the instruction, for one that the client takes to be a jump
    std::optional<Expression> condition;
    TraceActions at_hit;
    TraceActions at_step;
    bool has_step_actions = false;
    // The later packets of its definition, each with the letter that it is uploaded under.
    std::vector<std::pair<char, std::string>> pieces;
    Word hits = 0;
    Word usage = 0;  // of the buffer
};

struct TraceVariable {
    Word number = 0;
    std::string name;
    Word initial = 0;
    bool is_builtin = false;  // and so it reads as the tick
    Word value = 0;
};

// The tracepoints, and what they have collected (GDB manual, "Tracepoint Packets"). It outlasts a client.
class TraceRun {
public:
    static constexpr std::string_view kBuiltinVariable = "trace_timestamp";

    enum class State : Byte { NotRun, Running, Stopped, Full, Disconnected, PassCount, Error };

    TraceRun() { reset(); }

    void reset();
    // `registers` is how many of the description's the client knows.
    void start(const Description& of, size_t registers);
    void stop(State why, Word tracepoint = 0);
    bool is_running() const { return state == State::Running; }

    // The target stands at an enabled tracepoint. Says whether its condition held.
    bool hit(Tracepoint& tracepoint, Target& target, const Moment& moment);
    void step(Tracepoint& tracepoint, Target& target, const Moment& moment, bool is_last);

    Tracepoint* find(Word number, Address address);
    TraceVariable* find_variable(Word number);

    std::deque<Tracepoint> tracepoints;
    std::vector<TraceVariable> variables;
    std::vector<Range> read_only;
    size_t definition_size = 0;  // of the packets since the last reset
    TraceBuffer buffer;

    State state = State::NotRun;
    Word stopping_tracepoint = 0;
    std::string error;
    std::string user, notes, stop_note;
    Word start_time = 0, stop_time = 0;  // in microseconds of the calendar
    bool outlives_client = false;

    Description description;  // of the frames
    size_t register_count = 0;
    size_t register_size = 0;  // of them all
    unsigned pc_register = 0;

private:
    class Collection;

    void collect(Tracepoint& tracepoint, const TraceActions& actions, Collection& collection);
    void count_pass(const Tracepoint& tracepoint);
    void fail(const Tracepoint& tracepoint, Expression::Failure failure);
};

// What a target with tracepoints adds. It calls `hit` and `step` as it runs forward.
class Tracing {
public:
    virtual ~Tracing() = default;

    virtual void start() = 0;  // the run has just been started, in the selected process
    virtual Word now() const = 0;
    // Takes the machine there, to be looked at and not changed. False, and it is in the present, if history lacks that
    // moment. Both call `on_progress` often while they take long.
    virtual bool show(const TraceFrame& frame, const std::function<void()>& on_progress) = 0;
    virtual void show_present(const std::function<void()>& on_progress) = 0;

    TraceRun run;
};

}  // namespace gdbproto

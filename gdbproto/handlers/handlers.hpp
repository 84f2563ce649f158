#pragma once

#include "gdbproto/parser.hpp"
#include "gdbproto/reply.hpp"
#include "gdbproto/session.hpp"

namespace gdbproto {
class TraceRun;
}

// A handler gets what follows its packet's name. It reads all of it before it changes anything.
namespace gdbproto::handlers {

using Handler = Reply(Session& session, Parser args);

// The most data that a reply carries, since each byte may take two characters.
constexpr size_t kMaxReplyData = kMaxPacketSize / 2;

// registers.cpp
Handler read_registers, write_registers, read_register, write_register;
std::span<const Register> known_registers(const Session& session);
void append_register(std::string& out, Target& target, unsigned number);

// memory.cpp
Handler read_memory, read_memory_binary, write_memory, write_memory_binary;

// breakpoints.cpp
Handler insert_point, remove_point, catch_syscalls, pass_signals;
std::optional<Expression> read_expression(Parser& args);  // `Xlength,bytecode`

// execution.cpp
Handler list_resume_actions, resume_threads, continue_plain, continue_with_signal, step_plain, step_with_signal,
    reverse_step, reverse_continue;

// stops.cpp
Handler report_stop, thread_stop_info;
Reply stop_reply(Session& session, const Stop& stop);  // which selects its thread

// process.cpp
Handler negotiate, start_no_ack, enable_extended, attach, detach, kill, kill_process, query_attached, query_offsets,
    decline_symbols, monitor;

// launch.cpp
Handler run_program, launch_success, use_shell, reset_variables, set_variable, set_plain_variable, set_folder,
    set_input, set_output, set_errors;

// threads.cpp
Handler select_thread, check_thread, current_thread, first_threads, more_threads, thread_activity, thread_local_address;
std::string thread_id(const Session& session, const ThreadId& thread);
ThreadId read_thread_id(Parser& args);

// While one exists, another thread is selected, if there is one that `wanted` covers.
class Visit {
public:
    Visit(Target& target, const ThreadId& wanted);
    Visit(const Visit&) = delete;
    ~Visit();
    explicit operator bool() const { return has_arrived_; }

private:
    Target& target_;
    ThreadId home_;
    bool has_arrived_;
};

// objects.cpp
Handler read_features, read_threads, read_exec_file, read_auxv, read_static_data, read_siginfo, write_siginfo,
    read_libraries;
Reply send_part(Parser args, std::string_view annex, std::string_view object);

// tracepoints.cpp
Handler clear_tracepoints, define_tracepoint, define_source, define_variable, define_read_only, enable_tracepoint,
    disable_tracepoint, shortest_fast_tracepoint, first_tracepoint, first_variable, next_upload;
TraceRun& trace_run(const Session& session);

// trace_runs.cpp
Handler start_trace, stop_trace, trace_status, tracepoint_status, set_trace_buffer, set_trace_notes,
    set_disconnected_tracing, read_trace_buffer, refuse_trace_save;

// trace_frames.cpp
Handler select_frame, read_frame_info, read_variable;
// These three do nothing unless a frame is selected, and the other two need one.
void show_frame(Session& session);
void show_present(Session& session);
void leave_frame(Session& session);
void append_frame_register(std::string& out, Session& session, unsigned number);
size_t read_frame_memory(Session& session, Address address, std::span<Byte> bytes);

// files.cpp
Handler file_setfs, file_open, file_close, file_pread, file_fstat, file_readlink, file_refuse_change;

// lldb.cpp
std::string describe_host(const Description& description);
Handler host_info, process_info, module_info, region_info, watchpoint_info, allocate_memory, deallocate_memory;

// lldb_script.cpp
Reply script_request(Session& session, Parser args);  // what follows `monitor lldb `

}  // namespace gdbproto::handlers

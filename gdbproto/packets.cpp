#include "gdbproto/packets.hpp"

#include <fmt/core.h>

#include "gdbproto/handlers/handlers.hpp"

namespace gdbproto {
namespace {

enum class Needs : Byte { Nothing, Process, History, StaticData, Tracing, TracedProcess };

// What a packet does while a trace frame is selected.
enum class InFrame : Byte {
    Present,  // it is about the present, to which the target returns meanwhile
    Shows,    // it is about the frame
    Either,   // it does not look at the machine
    Refused,  // it would change the machine
    Leaves,   // it ends the selection
};

struct Packet {
    std::string_view name;
    Reply (*handle)(Session&, Parser);
    Needs needs = Needs::Process;
    std::string_view advertises;
    InFrame in_frame = InFrame::Present;
};

using namespace handlers;
using enum InFrame;

constexpr Packet kPackets[] = {
    {"g", read_registers, Needs::Process, "", Shows},
    {"G", write_registers, Needs::Process, "", Refused},
    {"p", read_register, Needs::Process, "", Shows},
    {"P", write_register, Needs::Process, "", Refused},
    {"m", read_memory, Needs::Process, "", Shows},
    {"x", read_memory_binary, Needs::Process, "binary-upload+", Shows},
    {"M", write_memory, Needs::Process, "", Refused},
    {"X", write_memory_binary, Needs::Process, "", Refused},

    {"Z", insert_point, Needs::Process, "swbreak+;hwbreak+;ConditionalBreakpoints+"},
    {"z", remove_point, Needs::Nothing},
    {"QCatchSyscalls", catch_syscalls, Needs::Nothing, "QCatchSyscalls+"},
    {"QPassSignals", pass_signals, Needs::Nothing, "QPassSignals+"},

    {"?", report_stop, Needs::Nothing},
    {"vCont?", list_resume_actions, Needs::Nothing, "vContSupported+"},
    {"vCont", resume_threads, Needs::Process, "", Refused},
    {"c", continue_plain, Needs::Process, "", Refused},
    {"C", continue_with_signal, Needs::Process, "", Refused},
    {"s", step_plain, Needs::Process, "", Refused},
    {"S", step_with_signal, Needs::Process, "", Refused},
    {"bs", reverse_step, Needs::History, "ReverseStep+", Refused},
    {"bc", reverse_continue, Needs::History, "ReverseContinue+", Refused},

    {"qSupported", negotiate, Needs::Nothing, "multiprocess+;fork-events+;vfork-events+;exec-events+;no-resumed+"},
    {"QStartNoAckMode", start_no_ack, Needs::Nothing, "QStartNoAckMode+"},
    {"!", enable_extended, Needs::Nothing},
    {"vAttach", attach, Needs::Nothing, "", Leaves},
    {"D", detach, Needs::Process, "", Leaves},
    {"k", kill, Needs::Nothing, "", Leaves},
    {"vKill", kill_process, Needs::Process, "", Leaves},
    {"qAttached", query_attached, Needs::Nothing},
    {"qOffsets", query_offsets},
    {"qSymbol", decline_symbols, Needs::Nothing},
    {"qRcmd", monitor, Needs::Nothing, "", Shows},

    {"vRun", run_program, Needs::Nothing, "", Leaves},
    {"QStartupWithShell", use_shell, Needs::Nothing, "QStartupWithShell+"},
    {"QEnvironmentReset", reset_variables, Needs::Nothing, "QEnvironmentReset+"},
    {"QEnvironmentHexEncoded", set_variable, Needs::Nothing, "QEnvironmentHexEncoded+"},
    {"QEnvironmentUnset", set_variable, Needs::Nothing, "QEnvironmentUnset+"},
    {"QSetWorkingDir", set_folder, Needs::Nothing, "QSetWorkingDir+"},

    {"H", select_thread, Needs::Nothing},
    {"T", check_thread},
    {"qC", current_thread},
    {"qfThreadInfo", first_threads, Needs::Nothing},
    {"qsThreadInfo", more_threads, Needs::Nothing},
    {"qThreadExtraInfo", thread_activity},
    {"qGetTLSAddr", thread_local_address},

    {"qXfer:features:read", read_features, Needs::Nothing, "qXfer:features:read+"},
    {"qXfer:threads:read", read_threads, Needs::Nothing, "qXfer:threads:read+"},
    {"qXfer:exec-file:read", read_exec_file, Needs::Nothing, "qXfer:exec-file:read+"},
    {"qXfer:auxv:read", read_auxv, Needs::Process, "qXfer:auxv:read+"},
    {"qXfer:statictrace:read", read_static_data, Needs::StaticData, "qXfer:statictrace:read+", Shows},
    {"qXfer:siginfo:read", read_siginfo, Needs::Process, "qXfer:siginfo:read+", Shows},
    {"qXfer:siginfo:write", write_siginfo, Needs::Process, "qXfer:siginfo:write+", Refused},
    {"qXfer:libraries-svr4:read", read_libraries, Needs::Process, "qXfer:libraries-svr4:read+"},

    {"vFile:setfs", file_setfs, Needs::Nothing},
    {"vFile:open", file_open, Needs::Nothing},
    {"vFile:close", file_close, Needs::Nothing},
    {"vFile:pread", file_pread, Needs::Nothing},
    {"vFile:fstat", file_fstat, Needs::Nothing},
    {"vFile:readlink", file_readlink, Needs::Nothing},
    {"vFile:pwrite", file_refuse_change, Needs::Nothing},
    {"vFile:unlink", file_refuse_change, Needs::Nothing},

    {"QTinit", clear_tracepoints, Needs::Tracing, "", Leaves},
    {"QTDP", define_tracepoint, Needs::Tracing, "ConditionalTracepoints+;InstallInTrace+;tracenz+"},
    {"QTDPsrc", define_source, Needs::Tracing, "TracepointSource+"},
    {"QTDV", define_variable, Needs::Tracing, "TraceStateVariables+"},
    {"QTro", define_read_only, Needs::Tracing},
    {"QTEnable", enable_tracepoint, Needs::Tracing, "EnableDisableTracepoints+", Either},
    {"QTDisable", disable_tracepoint, Needs::Tracing, "", Either},
    {"qTMinFTPILen", shortest_fast_tracepoint, Needs::Tracing, "FastTracepoints+", Either},
    {"qTfP", first_tracepoint, Needs::Tracing, "", Either},
    {"qTsP", next_upload, Needs::Tracing, "", Either},
    {"qTfV", first_variable, Needs::Tracing, "", Either},
    {"qTsV", next_upload, Needs::Tracing, "", Either},
    {"QTStart", start_trace, Needs::TracedProcess, "", Leaves},
    {"QTStop", stop_trace, Needs::Tracing, "", Either},
    {"qTStatus", trace_status, Needs::Tracing, "", Either},
    {"qTP", tracepoint_status, Needs::Tracing, "", Either},
    {"QTBuffer", set_trace_buffer, Needs::Tracing, "QTBuffer:size+", Either},
    {"QTNotes", set_trace_notes, Needs::Tracing, "", Either},
    {"QTDisconnected", set_disconnected_tracing, Needs::Tracing, "DisconnectedTracing+", Either},
    {"qTBuffer", read_trace_buffer, Needs::Tracing, "", Either},
    {"QTSave", refuse_trace_save, Needs::Tracing, "", Either},
    {"QTFrame", select_frame, Needs::Tracing, "", Either},
    {"qTV", read_variable, Needs::Tracing, "", Either},
    {"qXfer:traceframe-info:read", read_frame_info, Needs::Tracing, "qXfer:traceframe-info:read+", Shows},

    // lldb's own. QThreadSuffixSupported is left out: lldb takes it to mean native signal numbers in place of GDB's.
    {"qHostInfo", host_info, Needs::Nothing},
    {"qProcessInfo", process_info},
    {"qThreadStopInfo", thread_stop_info},
    {"qModuleInfo", module_info},
    {"qMemoryRegionInfo", region_info},
    {"qWatchpointSupportInfo", watchpoint_info, Needs::Nothing},
    {"QEnvironment", set_plain_variable, Needs::Nothing},
    {"QSetSTDIN", set_input, Needs::Nothing},
    {"QSetSTDOUT", set_output, Needs::Nothing},
    {"QSetSTDERR", set_errors, Needs::Nothing},
    {"qLaunchSuccess", launch_success},
    {"_M", allocate_memory, Needs::Process, "", Refused},
    {"_m", deallocate_memory, Needs::Process, "", Refused},
};

// The arguments of a word-like name begin with a separator, which keeps `qC` apart from `qCRC`. One of
// lldb's has none.
bool matches(std::string_view name, std::string_view packet) {
    if (!packet.starts_with(name)) return false;
    const bool is_word = (name[0] == 'q' || name[0] == 'Q' || name[0] == 'v') && name != "qThreadStopInfo";
    return !is_word || packet == name || std::string_view(":;,").find(packet[name.size()]) != std::string_view::npos;
}

bool is_offered(const Packet& row, Target& target) {
    return (row.needs != Needs::History || target.can_reverse()) &&
           (row.needs != Needs::StaticData || target.has_static_data()) &&
           ((row.needs != Needs::Tracing && row.needs != Needs::TracedProcess) || target.tracing() != nullptr);
}

}  // namespace

Reply dispatch(Session& session, std::string_view packet) {
    for (const Packet& row : kPackets) {
        if (!matches(row.name, packet) || !is_offered(row, session.target)) continue;
        if (row.needs != Needs::Nothing && row.needs != Needs::Tracing && !session.has_process())
            return Error::NoProcess;
        if (session.frame && row.in_frame == Refused) return Error::Refused;
        if (row.in_frame == Present) show_present(session);
        if (row.in_frame == Shows) show_frame(session);
        if (row.in_frame == Leaves) leave_frame(session);
        return row.handle(session, Parser(packet.substr(row.name.size())));
    }
    return Reply::unsupported();
}

std::string supported_features(Target& target) {
    std::string features = fmt::format("PacketSize={:x}", kMaxPacketSize);
    for (const Packet& row : kPackets) {
        if (!row.advertises.empty() && is_offered(row, target)) features.append(";").append(row.advertises);
    }
    return features;
}

}  // namespace gdbproto

// The handlers behind __try, __except and __finally, which read the table of scopes that a compiler makes for a
// function.
#include <csignal>

#include "cpu/x86/state.hpp"
#include "targets/windows/exceptions/dispatch.hpp"
#include "targets/windows/exceptions/unwind.hpp"
#include "targets/windows/imports/table.hpp"

namespace targets::windows {
namespace {

using cpu::x86::kRax;
using cpu::x86::kRbp;
using cpu::x86::kRsp;
using cpu::x86::registers;

// On i386 the registration record goes on with the table and the present scope, and the frame pointer comes next. Below
// it lie the EXCEPTION_POINTERS for a filter, and the function's stack pointer.
struct Registration {
    Address start = 0;
    Address table = 0;
    i32 outermost = -1;

    Address level_field() const { return start + 12; }
    Address frame_pointer() const { return start + 16; }

    struct Scope {
        i32 enclosing;
        Address filter;  // 0 for __finally
        Address handler;
    };
    Scope scope(ImportContext& call, i32 level) const {
        const Address place = table + u64{12} * static_cast<u32>(level);
        return {static_cast<i32>(call.load(place, 4)), call.load(place + 4, 4), call.load(place + 8, 4)};
    }
    i32 level(ImportContext& call) const { return static_cast<i32>(call.load(level_field(), 4)); }
};

Registration plain_registration(ImportContext& call, Address start) { return {start, call.load(start + 8, 4)}; }

// With /GS the table's address is encoded with the cookie, and its scopes follow the offsets of the frame's cookies.
Registration encoded_registration(ImportContext& call, Address cookie, Address start) {
    return {start, (call.load(start + 8, 4) ^ call.load(cookie, 4)) + 16, -2};
}

u64 leave_scopes(ImportContext& call, const Registration& frame, i32 target, const Sequel& sequel) {
    for (i32 level = frame.level(call); level != target && level != frame.outermost && !call.failed();
         level = frame.level(call)) {
        const Registration::Scope scope = frame.scope(call, level);
        call.store(frame.level_field(), 4, scope.enclosing);
        if (scope.filter != 0) continue;
        call.callee_frame_pointer = frame.frame_pointer();
        return call.call_back(scope.handler, {},
                              [=](ImportContext& again, u64) { return leave_scopes(again, frame, target, sequel); });
    }
    return sequel(call, 0);
}

u64 enter_except_block(ImportContext& call, const Registration& frame, i32 level) {
    const Registration::Scope scope = frame.scope(call, level);
    call.store(frame.level_field(), 4, scope.enclosing);
    cpu::State state = call.machine.state();
    state.pc = scope.handler;
    registers(state).gpr[kRbp] = frame.frame_pointer();
    registers(state).gpr[kRsp] = call.load(frame.start - 8, 4);
    return call.go_on_at(state);
}

u64 ask_filters(ImportContext& call, const Registration& frame, i32 level, Address record, Address context) {
    while (level != frame.outermost && !call.failed() && frame.scope(call, level).filter == 0)
        level = frame.scope(call, level).enclosing;
    if (level == frame.outermost) return kContinueSearch;
    call.store(frame.start - 4, 4, store_pointers(call, Scratch(call), record, context));
    call.callee_frame_pointer = frame.frame_pointer();
    return call.call_back(frame.scope(call, level).filter, {}, [=](ImportContext& again, u64 verdict) -> u64 {
        if (static_cast<i32>(verdict) < 0) return kContinueExecution;
        if (static_cast<i32>(verdict) == 0)
            return ask_filters(again, frame, frame.scope(again, level).enclosing, record, context);
        return unwind_chain(again, frame.start, 0, [=](ImportContext& unwound, u64) {
            return leave_scopes(unwound, frame, level,
                                [=](ImportContext& left, u64) { return enter_except_block(left, frame, level); });
        });
    });
}

u64 handle_registered(ImportContext& call, const Registration& frame, Address record, Address context) {
    if ((exception_flags(call, record) & (kUnwinding | kExitUnwind)) == 0)
        return ask_filters(call, frame, frame.level(call), record, context);
    return leave_scopes(call, frame, frame.outermost, [](ImportContext&, u64) -> u64 { return kContinueSearch; });
}

u64 except_handler3(ImportContext& call) {
    const auto [record, frame, context] = call.words<3>();
    return handle_registered(call, plain_registration(call, frame), record, context);
}

u64 except_handler4(ImportContext& call) {
    const auto [cookie, check, record, frame, context] = call.words<5>();
    return handle_registered(call, encoded_registration(call, cookie, frame), record, context);
}

u64 nothing_more(ImportContext& /*call*/, u64 /*result*/) { return 0; }

u64 local_unwind2(ImportContext& call) {
    const Registration frame = plain_registration(call, call.word());
    return leave_scopes(call, frame, call.integer(), nothing_more);
}

u64 local_unwind4(ImportContext& call) {
    const auto [cookie, start, level] = call.words<3>();
    return leave_scopes(call, encoded_registration(call, cookie, start), static_cast<i32>(level), nothing_more);
}

u64 jump_after_unwinding(ImportContext& call, Address frame, Address pc, Address record, u64 result) {
    return unwind_tables(call, frame, pc, record, [=](ImportContext& there, cpu::State& state) {
        state.pc = pc;
        registers(state).gpr[kRax] = result;
        return there.go_on_at(state);
    });
}

// On x86-64 a scope is a range of code, a filter or a __finally block, and for a filter its __except block.
u64 handle_scopes(ImportContext& call, const std::array<u64, 4>& arguments, u64 index) {
    const auto [record, frame, context, dispatcher] = arguments;
    const auto field = [&, start = dispatcher](DispatcherField which) {
        return call.load_word(field_at(start, which));
    };
    const Address base = field(kImageBase), table = field(kHandlerData);
    const u32 flags = exception_flags(call, record);
    for (; index < call.load(table, 4); ++index) {
        const auto part = [&](u64 which) { return call.load(table + 4 + 16 * index + 4 * which, 4); };
        const auto holds = [&](Address pc) { return pc - base >= part(0) && pc - base < part(1); };
        const Address handler = base + part(2), target = base + part(3);
        if (!holds(field(kControlPc))) continue;
        if ((flags & (kUnwinding | kExitUnwind)) != 0) {
            if ((flags & kTargetUnwind) != 0 && (holds(field(kTargetPc)) || target == field(kTargetPc))) break;
            if (target != base) continue;
            call.store(field_at(dispatcher, kScopeIndex), 4, index + 1);
            return call.call_back(handler, {1, frame}, [=](ImportContext& again, u64) {
                return handle_scopes(again, arguments, index + 1);
            });
        }
        if (target == base) continue;
        const auto decide = [=](ImportContext& again, u64 verdict) -> u64 {
            if (static_cast<i32>(verdict) < 0) return kContinueExecution;
            if (static_cast<i32>(verdict) == 0) return handle_scopes(again, arguments, index + 1);
            return jump_after_unwinding(again, arguments[1], target, arguments[0], again.load(arguments[0], 4));
        };
        if (part(2) == kExecuteHandler) return decide(call, kExecuteHandler);
        return call.call_back(handler, {store_pointers(call, Scratch(call), record, context), frame}, decide);
    }
    return kContinueSearch;
}

u64 c_specific_handler(ImportContext& call) {
    const std::array<u64, 4> arguments = call.words<4>();
    return handle_scopes(call, arguments, call.load(field_at(arguments[3], kScopeIndex), 4));
}

u64 local_unwind(ImportContext& call) {
    const auto [frame, pc] = call.words<2>();
    return jump_after_unwinding(call, frame, pc, 0, 0);
}

// The filter around main, which makes faults into the signals of C.
u64 filter_for_signals(ImportContext& call) {
    constexpr u64 kIgnore = 1;
    const u32 code = call.integer();
    const Address pointers = call.word();
    const int number = code == kAccessViolation                                        ? SIGSEGV
                       : code == kIllegalInstruction || code == kPrivilegedInstruction ? SIGILL
                       : code >= kFloatDivision && code <= kFloatUnderflow             ? SIGFPE
                                                                                       : 0;
    const auto handler = call.process.signal_handlers.find(number);
    const auto resume = [](ImportContext&, u64) { return static_cast<u64>(kResume); };
    if (handler == call.process.signal_handlers.end() || handler->second == 0) return kPassOn;
    if (handler->second == kIgnore || !call.probe(pointers, 1, cpu::kRead)) return resume(call, 0);
    return call.call_back(std::exchange(handler->second, 0), {static_cast<u64>(number)}, resume);
}

constexpr Import kRows[] = {
    {"_except_handler3", except_handler3},
    {"_except_handler4_common", except_handler4},
    {"_global_unwind2", [](ImportContext& call) { return unwind_chain(call, call.word(), 0, nothing_more); }},
    {"_local_unwind2", local_unwind2},
    {"_local_unwind4", local_unwind4},
    {"__C_specific_handler", c_specific_handler},
    {"_local_unwind", local_unwind},
    {"_XcptFilter", filter_for_signals},
    {"_seh_filter_exe", filter_for_signals},
};

}  // namespace

std::span<const Import> msvcrt_seh() { return kRows; }

}  // namespace targets::windows

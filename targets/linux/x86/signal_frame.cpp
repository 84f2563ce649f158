#include "targets/linux/x86/signal_frame.hpp"

#include "cpu/x86/state.hpp"

namespace targets::linux::x86 {
namespace {

using namespace cpu::x86;

constexpr u64 kFxsaveSize = sizeof(FxsaveImage);
constexpr u64 kFxsaveAlignment = 64;

// struct rt_sigframe: the return address, a ucontext, a siginfo.
constexpr u64 kRedZone = 128;
constexpr u64 kUcontextSize64 = 304;
constexpr u64 kContextOffset64 = 40;   // in the ucontext
constexpr u64 kSavesStackSegment = 6;  // UC_SIGCONTEXT_SS | UC_STRICT_RESTORE_SS
constexpr std::array kOrder64{kR8,  kR9,  kR10, kR11, kR12, kR13, kR14, kR15,
                              kRdi, kRsi, kRbp, kRbx, kRdx, kRax, kRcx, kRsp};

// struct sigframe_ia32: return address, signal, sigcontext, an unused FPU area, the mask's upper word, code.
constexpr u64 kContextSize32 = 88;
constexpr u64 kPlainFrameSize = 732;
constexpr u64 kPlainMaskOffset = 720;
// struct rt_sigframe_ia32: return address, signal, two pointers, siginfo, ucontext, code.
constexpr u64 kInfoFrameSize = 268;
constexpr u64 kInfoOffset32 = 16;
constexpr u64 kUcontextOffset32 = kInfoOffset32 + kSiginfoSize;
constexpr u64 kLegacyFpuSize = 112;  // an fsave image, the status word again and a zero, before the fxsave image
constexpr std::array kSegmentOrder32{kGs, kFs, kEs, kDs};
constexpr std::array kOrder32{kRdi, kRsi, kRbp, kRsp, kRbx, kRdx, kRcx, kRax};

// Debuggers and unwinders know a signal frame by these very bytes.
constexpr std::array<u8, 8> kPlainReturn{0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80};  // pop eax; mov eax, 119; int 0x80
constexpr std::array<u8, 8> kInfoReturn{0xb8, 173, 0, 0, 0, 0xcd, 0x80, 0};      // mov eax, 173; int 0x80
constexpr u64 kInfoReturnOffset = 16;

void prepare_handler(cpu::State& state, Address frame) {
    registers(state).gpr[kRsp] = frame;
    set_eflags(state, eflags(state) & ~(kDirection | kTrapFlag));

    reset_fpu(state);
}

// On hardware another selector faults on the way back to user mode, or changes to a mode that is not emulated.
bool keeps_code_segment(const cpu::State& state, u64 selector) {
    return ((selector & 0xffff) | 3) == registers(state).selector[kCs];
}

bool restore_fpu(Machine& machine, Address address, bool wide) {
    cpu::State& state = machine.state();
    if (address == 0) {
        reset_fpu(state);
        return true;
    }
    FxsaveImage image;
    if (!machine.memory().read(address + (wide ? 0 : kLegacyFpuSize), image) || !restore_fxsave(state, image, wide)) {
        return false;
    }
    if (wide) return true;
    FsaveImage legacy;
    if (!machine.memory().read(address, legacy)) return false;
    restore_fsave(state, legacy);
    return true;
}

void add_context_32(Record& frame, const cpu::State& state, const Delivery& delivery, Address fpu) {
    const Registers& r = registers(state);
    for (const Segment segment : kSegmentOrder32) frame.add_word(r.selector[segment]);
    for (const Gpr gpr : kOrder32) frame.add_word(r.gpr[gpr]);
    frame.add_word(delivery.trap.number).add_word(delivery.trap.error);
    frame.add_word(state.pc).add_word(r.selector[kCs]).add_word(eflags(state));
    frame.add_word(r.gpr[kRsp]).add_word(r.selector[kSs]);
    frame.add_word(fpu).add_word(static_cast<u64>(delivery.mask)).add_word(delivery.trap.address);
}

bool restore_context_32(Machine& machine, Record& frame) {
    cpu::State& state = machine.state();
    for (const Segment segment : kSegmentOrder32) {
        if (!load_segment(state, segment, static_cast<u16>(frame.next_word()))) load_segment(state, segment, 0);
    }
    for (const Gpr gpr : kOrder32) registers(state).gpr[gpr] = frame.next_word();
    frame.next(8);  // the trap's number and error code
    state.pc = frame.next_word();
    const u64 code_segment = frame.next_word();
    set_eflags(state, static_cast<u32>(frame.next_word()));
    frame.next(8);  // the stack pointer again, and its segment
    return restore_fpu(machine, frame.next_word(), false) && keeps_code_segment(state, code_segment);
}

bool write_fpu_32(Machine& machine, Address address) {
    constexpr size_t kStatusOffset = 4;
    Record image(ByteOrder::Little, 4);
    image.add_bytes(save_fsave(machine.state()));
    image.add(2, image.get(kStatusOffset, 2)).add(2, 0).add_bytes(save_fxsave(machine.state(), false));
    return machine.memory().write(address, image.view());
}

// A frame that starts on the alternate stack must not run off its end.
bool overflows(const Delivery& delivery, Address top, Address frame) {
    return delivery.stack.holds(top) && !delivery.stack.holds(frame);
}

}  // namespace

std::optional<cpu::CallFrame> push_frame_64(Machine& machine, const Delivery& delivery) {
    cpu::State& state = machine.state();
    Registers& r = registers(state);
    const Address top = delivery.frame_top(r.gpr[kRsp] - kRedZone);
    const Address fpu = cpu::align_down(top - kFxsaveSize, kFxsaveAlignment);
    const Address address = cpu::align_down(fpu - 8 - kUcontextSize64 - kSiginfoSize, 16) - 8;

    Record frame(ByteOrder::Little, 8);
    frame.add_word(delivery.action.restorer).add_word(kSavesStackSegment).add_word(0);
    add_stack(frame, kX86_64Abi, delivery.stack);
    for (const Gpr gpr : kOrder64) frame.add_word(r.gpr[gpr]);
    frame.add_word(state.pc).add_word(eflags(state)).add(2, r.selector[kCs]).add(4, 0).add(2, r.selector[kSs]);
    frame.add_word(delivery.trap.error).add_word(delivery.trap.number).add_word(static_cast<u64>(delivery.mask));
    frame.add_word(delivery.trap.address).add_word(fpu).pad_to(kUcontextSize64);
    add_signal_set(frame, kX86_64Abi, delivery.mask);
    if (delivery.action.flags & SignalAction::kWantsInfo) add_signal_info(frame, kX86_64Abi, delivery.info);

    if (!(delivery.action.flags & SignalAction::kHasRestorer) || overflows(delivery, top, address) ||
        !machine.memory().write(fpu, save_fxsave(state, true)) || !machine.memory().write(address, frame.view())) {
        return std::nullopt;
    }
    r.gpr[kRax] = 0;
    r.gpr[kRdi] = delivery.info.number;
    r.gpr[kRsi] = address + 8 + kUcontextSize64;
    r.gpr[kRdx] = address + 8;
    prepare_handler(state, address);
    return cpu::CallFrame{delivery.action.handler, delivery.action.restorer, address, address};
}

std::optional<Resumption> pop_frame_64(Machine& machine) {
    constexpr size_t kStackOffset = 16;
    constexpr size_t kFpuPointerOffset = kContextOffset64 + 184;
    cpu::State& state = machine.state();
    auto context = read_record(machine, kX86_64Abi, registers(state).gpr[kRsp], kUcontextSize64);
    if (!context) return std::nullopt;
    context->seek(kContextOffset64);
    for (const Gpr gpr : kOrder64) registers(state).gpr[gpr] = context->next_word();
    state.pc = context->next_word();
    set_eflags(state, static_cast<u32>(context->next_word()));
    if (!keeps_code_segment(state, context->next(2)) ||
        !restore_fpu(machine, context->get(kFpuPointerOffset, 8), true)) {
        return std::nullopt;
    }
    return Resumption{context->get(kUcontextSize64 - 8, 8), read_stack(*context, kStackOffset, kX86_64Abi)};
}

Bytes return_code_32() {
    Record code(ByteOrder::Little, 4);
    code.add_bytes(kPlainReturn).pad_to(kInfoReturnOffset).add_bytes(kInfoReturn);
    return {code.view().begin(), code.view().end()};
}

std::optional<cpu::CallFrame> push_frame_32(Machine& machine, const Delivery& delivery) {
    cpu::State& state = machine.state();
    Registers& r = registers(state);
    const bool with_info = delivery.action.flags & SignalAction::kWantsInfo;
    const Address top = delivery.frame_top(r.gpr[kRsp]);
    const Address fpu = cpu::align_down(top - kFxsaveSize, kFxsaveAlignment) - kLegacyFpuSize;
    const Address address = cpu::align_down(fpu - (with_info ? kInfoFrameSize : kPlainFrameSize) + 4, 16) - 4;
    const Address restorer = delivery.action.flags & SignalAction::kHasRestorer
                                 ? delivery.action.restorer
                                 : delivery.signal_page + (with_info ? kInfoReturnOffset : 0);

    Record frame(ByteOrder::Little, 4);
    frame.add_word(restorer).add_word(delivery.info.number);
    if (with_info) {
        frame.add_word(address + kInfoOffset32).add_word(address + kUcontextOffset32);
        add_signal_info(frame, kI386Abi, delivery.info);
        add_stack(frame.add_word(0).add_word(0), kI386Abi, delivery.stack);
        add_context_32(frame, state, delivery, fpu);
        add_signal_set(frame, kI386Abi, delivery.mask);
        frame.add_bytes(kInfoReturn);
    } else {
        add_context_32(frame, state, delivery, fpu);
        frame.pad_to(kPlainMaskOffset).add_word(static_cast<u64>(delivery.mask >> 32)).add_bytes(kPlainReturn);
    }
    if (overflows(delivery, top, address) || !write_fpu_32(machine, fpu) ||
        !machine.memory().write(address, frame.view())) {
        return std::nullopt;
    }
    r.gpr[kRax] = delivery.info.number;
    r.gpr[kRdx] = with_info ? address + kInfoOffset32 : 0;
    r.gpr[kRcx] = with_info ? address + kUcontextOffset32 : 0;
    prepare_handler(state, address);
    return cpu::CallFrame{delivery.action.handler, restorer, address, address};
}

// The stack pointer is past the return address and, in a plain frame, past the signal's number.
std::optional<Resumption> pop_frame_32(Machine& machine, bool with_info) {
    const Address stack_pointer = registers(machine.state()).gpr[kRsp];
    if (with_info) {
        constexpr size_t kStackOffset = 8;
        constexpr size_t kContextOffset = 20;
        constexpr size_t kMaskOffset = kContextOffset + kContextSize32;
        auto context = read_record(machine, kI386Abi, stack_pointer - 4 + kUcontextOffset32, kMaskOffset + 8);
        if (!context || !restore_context_32(machine, context->seek(kContextOffset))) return std::nullopt;
        return Resumption{context->get(kMaskOffset, 8), read_stack(*context, kStackOffset, kI386Abi)};
    }
    auto context = read_record(machine, kI386Abi, stack_pointer, kContextSize32);
    const auto upper_mask = machine.memory().read_integer(stack_pointer - 8 + kPlainMaskOffset, 4);
    if (!context || !upper_mask || !restore_context_32(machine, *context)) return std::nullopt;
    return Resumption{context->next_word() | *upper_mask << 32};
}

}  // namespace targets::linux::x86

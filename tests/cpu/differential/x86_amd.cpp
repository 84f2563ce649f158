#include "tests/cpu/differential/x86_amd.hpp"

#include <algorithm>

#include "tests/cpu/differential/x86_instructions.hpp"

namespace cpu::differential {
namespace {

#define M(name) ZYDIS_MNEMONIC_##name

bool host_is_amd() {
    static const bool is_amd = host_cpu_has("AuthenticAMD");
    return is_amd;
}

bool has_prefix(const X86Instruction& instruction, u8 value) {
    return std::ranges::any_of(std::span(instruction.info.raw.prefixes, instruction.info.raw.prefix_count),
                               [&](const auto& prefix) { return prefix.value == value; });
}

constexpr bool (*kEncodings[])(const X86Instruction&) = {
    // AMD zero-extends a selector to its 32-bit slot. Intel leaves the upper half.
    [](const X86Instruction& i) {
        return i.is({M(PUSH)}) && i.info.operand_width == 32 && i.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
               ZydisRegisterGetClass(i.operands[0].reg.value) == ZYDIS_REGCLASS_SEGMENT;
    },
    // With REX.B, AMD takes this for an exchange with r8.
    [](const X86Instruction& i) { return i.is({M(PAUSE)}) && i.info.raw.rex.B != 0; },
    // The prefetch group 0f 0d with a register operand is #UD on AMD, and a nop on Intel.
    [](const X86Instruction& i) { return i.is({M(NOP)}) && i.info.opcode == 0x0d && i.info.raw.modrm.mod == 3; },
    // In 32-bit code Intel ignores VEX.W here, and AMD raises #UD.
    [](const X86Instruction& i) {
        return i.is({M(VPINSRD), M(VPEXTRD)}) && i.info.raw.vex.W != 0;
    },
    // These prefixes are reserved here. Intel ignores them, and AMD tests the prefix's condition, not the opcode's.
    [](const X86Instruction& i) { return i.is({M(LOOPE)}) && has_prefix(i, 0xf2); },
    [](const X86Instruction& i) { return i.is({M(LOOPNE)}) && has_prefix(i, 0xf3); },
};

bool is_at(const X86Ending& ending, std::initializer_list<ZydisMnemonic> mnemonics) {
    return std::ranges::find(mnemonics, ending.mnemonic) != mnemonics.end();
}

bool has_pending_underflow(const HostEnding& host) {
    return (host.status_word & ~host.control_word & fp::kUnderflow) != 0;
}

// The first three are about which of an instruction's faults comes first, which Intel's manual leaves to the CPU.
constexpr bool (*kEndings[])(const X86Ending& ours, const HostEnding& host) = {
    // An unmasked exception cancels an x87 store. AMD faults on a bad address all the same, and Intel does not.
    [](const X86Ending& ours, const HostEnding& host) {
        constexpr u16 kCancelling = fp::kInvalid | fp::kOverflow | fp::kUnderflow;
        return is_at(host, {M(FST), M(FSTP), M(FIST), M(FISTP), M(FISTTP), M(FBSTP)}) && ours.pc != host.pc &&
               host.vector >= kStackFault && host.vector <= kPageFault && (~host.control_word & kCancelling) != 0;
    },
    // AMD checks an image's address before its alignment, and a call's stack before its target.
    [](const X86Ending& ours, const HostEnding& host) {
        return is_at(host, {M(FXSAVE), M(FXSAVE64), M(FXRSTOR), M(FXRSTOR64), M(CALL)}) && ours.pc == host.pc &&
               ours.vector == kGeneralProtection && host.vector == kStackFault;
    },
    // AMD's `enter` pushes before it reads the outer frames, so a bad rsp and a bad rbp fault in the other order.
    [](const X86Ending& ours, const HostEnding& host) {
        return is_at(host, {M(ENTER)}) && ours.pc == host.pc &&
               std::minmax(ours.vector, host.vector) == std::minmax(kStackFault, kPageFault);
    },
    // This bit of MXCSR allows misaligned operands on AMD, and is reserved on Intel.
    [](const X86Ending& ours, const HostEnding& host) {
        constexpr u32 kMisalignedMask = 1 << 17;
        return is_at(ours, {M(LDMXCSR), M(VLDMXCSR), M(FXRSTOR), M(FXRSTOR64)}) && ours.vector == kGeneralProtection &&
               (host.mxcsr & kMisalignedMask) != 0;
    },
    // AMD lets the operands of SHA lie anywhere.
    [](const X86Ending& ours, const HostEnding& host) {
        return is_at(ours, {M(SHA1RNDS4), M(SHA1NEXTE), M(SHA1MSG1), M(SHA1MSG2), M(SHA256RNDS2), M(SHA256MSG1),
                            M(SHA256MSG2)}) &&
               ours.vector == kGeneralProtection && (host.pc != ours.pc || host.vector != ours.vector);
    },
    // A denormal that these leave as it is raises an unmasked underflow on AMD, and passes through on Intel.
    [](const X86Ending&, const HostEnding& host) {
        const bool is_remainder = host.last_x87 == M(FPREM) || host.last_x87 == M(FPREM1);
        return is_remainder && host.st1.is_infinite() && has_pending_underflow(host);
    },
    [](const X86Ending&, const HostEnding& host) {
        return host.last_x87 == M(FSCALE) && host.st1.is_zero() && has_pending_underflow(host);
    },
};

}  // namespace

bool runs_differently_on_amd_host(const X86Instruction& instruction) {
    return host_is_amd() && std::ranges::any_of(kEncodings, [&](auto matches) { return matches(instruction); });
}

bool ends_differently_on_amd_host(const X86Ending& ours, const HostEnding& host) {
    return host_is_amd() && std::ranges::any_of(kEndings, [&](auto matches) { return matches(ours, host); });
}

}  // namespace cpu::differential

#include "tests/cpu/differential/x86_instructions.hpp"

#include <algorithm>
#include <cstdlib>

#include "cpu/x86/lifter.hpp"
#include "tests/cpu/differential/x86_amd.hpp"

namespace cpu::differential {
namespace {

std::optional<X86Family> family_of(const X86Instruction& instruction) {
    // Zydis 4.1 has a set for these, and 4.0 has not.
    if (instruction.is({ZYDIS_MNEMONIC_FCOMI, ZYDIS_MNEMONIC_FCOMIP, ZYDIS_MNEMONIC_FUCOMI, ZYDIS_MNEMONIC_FUCOMIP}))
        return X86Family::X87;
    switch (instruction.info.meta.isa_set) {
        case ZYDIS_ISA_SET_I86:
        case ZYDIS_ISA_SET_I186:
        case ZYDIS_ISA_SET_I286REAL:
        case ZYDIS_ISA_SET_I286PROTECTED:
        case ZYDIS_ISA_SET_I386:
        case ZYDIS_ISA_SET_I486:
        case ZYDIS_ISA_SET_I486REAL:
        case ZYDIS_ISA_SET_PENTIUMREAL:
        case ZYDIS_ISA_SET_PPRO:
        case ZYDIS_ISA_SET_CMOV:
        case ZYDIS_ISA_SET_FAT_NOP:
        case ZYDIS_ISA_SET_LAHF:
        case ZYDIS_ISA_SET_LONGMODE:
        case ZYDIS_ISA_SET_CMPXCHG16B:
        case ZYDIS_ISA_SET_POPCNT:
        case ZYDIS_ISA_SET_LZCNT:
        case ZYDIS_ISA_SET_BMI1:
        case ZYDIS_ISA_SET_BMI2:
        case ZYDIS_ISA_SET_ADOX_ADCX:
        case ZYDIS_ISA_SET_MOVBE:
        case ZYDIS_ISA_SET_PAUSE:
        case ZYDIS_ISA_SET_CLFSH:
        case ZYDIS_ISA_SET_PREFETCH_NOP:
        case ZYDIS_ISA_SET_SSE_PREFETCH: return X86Family::Integer;
        case ZYDIS_ISA_SET_PENTIUMMMX:
        case ZYDIS_ISA_SET_SSE:
        case ZYDIS_ISA_SET_SSE2:
        case ZYDIS_ISA_SET_SSE2MMX:
        case ZYDIS_ISA_SET_SSE3:
        case ZYDIS_ISA_SET_SSSE3:
        case ZYDIS_ISA_SET_SSSE3MMX:
        case ZYDIS_ISA_SET_SSE4:
        case ZYDIS_ISA_SET_SSE42:
        case ZYDIS_ISA_SET_SSEMXCSR:
        case ZYDIS_ISA_SET_FXSAVE:
        case ZYDIS_ISA_SET_FXSAVE64:
        case ZYDIS_ISA_SET_AES:
        case ZYDIS_ISA_SET_PCLMULQDQ: return X86Family::Simd;
        case ZYDIS_ISA_SET_SHA: return host_has_sha() ? std::optional(X86Family::Simd) : std::nullopt;
        case ZYDIS_ISA_SET_AVX:
        case ZYDIS_ISA_SET_AVX2:
        case ZYDIS_ISA_SET_AVX2GATHER:
        case ZYDIS_ISA_SET_AVXAES:
        case ZYDIS_ISA_SET_F16C:
        case ZYDIS_ISA_SET_FMA: return X86Family::Avx;
        case ZYDIS_ISA_SET_X87:
        case ZYDIS_ISA_SET_FCMOV:
        case ZYDIS_ISA_SET_SSE3X87: return X86Family::X87;
        default: return std::nullopt;
    }
}

// Those that enter the kernel, tell one machine from another, or use the descriptor tables.
bool depends_on_machine(const X86Instruction& instruction) {
    for (const ZydisDecodedOperand& operand : instruction.all_operands()) {
        const bool is_segment = operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
                                ZydisRegisterGetClass(operand.reg.value) == ZYDIS_REGCLASS_SEGMENT;
        if (is_segment && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) return true;
    }
    return instruction.info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
           instruction.is({ZYDIS_MNEMONIC_SYSCALL, ZYDIS_MNEMONIC_SYSENTER, ZYDIS_MNEMONIC_INT, ZYDIS_MNEMONIC_IRET,
                           ZYDIS_MNEMONIC_IRETD, ZYDIS_MNEMONIC_IRETQ, ZYDIS_MNEMONIC_CPUID, ZYDIS_MNEMONIC_RDTSC,
                           ZYDIS_MNEMONIC_LAR, ZYDIS_MNEMONIC_LSL, ZYDIS_MNEMONIC_VERR, ZYDIS_MNEMONIC_VERW,
                           ZYDIS_MNEMONIC_SGDT, ZYDIS_MNEMONIC_SIDT, ZYDIS_MNEMONIC_SLDT, ZYDIS_MNEMONIC_STR,
                           ZYDIS_MNEMONIC_SMSW});
}

bool is_undefined(const X86Instruction& instruction, bool long_mode) {
    const bool narrowed = (instruction.info.attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) != 0;
    const bool branches = instruction.info.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE;
    return narrowed && (instruction.is({ZYDIS_MNEMONIC_BSWAP}) || (long_mode && branches));
}

}  // namespace

// It asks another program, which runs where the oracle does even if this one is under qemu.
bool host_cpu_has(const std::string& word) { return std::system(("grep -qw " + word + " /proc/cpuinfo").c_str()) == 0; }

bool host_has_sha() {
    static const bool has_sha = host_cpu_has("sha_ni");
    return has_sha;
}

bool X86Instruction::is(std::initializer_list<ZydisMnemonic> mnemonics) const {
    return std::find(mnemonics.begin(), mnemonics.end(), info.mnemonic) != mnemonics.end();
}

X86Instructions::X86Instructions(bool long_mode) : long_mode_(long_mode) {
    ZydisDecoderInit(&decoder_, long_mode ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
                     long_mode ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    for (const u8 prefix : {0x00, 0x66, 0xf2, 0xf3}) {
        for (unsigned code = 0; code < 2048; ++code) {
            Seed seed{prefix, code >= 1024, static_cast<u8>(code / 256 % 4), static_cast<u8>(code)};
            if (long_mode || !seed.wide) consider_each_modrm(seed);
            for (seed.vex_bits = 128; seed.map != 0 && seed.vex_bits <= 256; seed.vex_bits += 128) {
                consider_each_modrm(seed);
            }
        }
    }
}

void X86Instructions::consider_each_modrm(Seed seed) {
    constexpr u8 kWithSib = 4;  // as gathers need
    const bool is_x87 = seed.map == 0 && seed.opcode / 8 == 0xd8 / 8;
    for (unsigned modrm = 0; modrm < 256; modrm += is_x87 && modrm >= 0xc0 ? 1 : 8) {
        seed.modrm = static_cast<u8>(modrm | (seed.vex_bits != 0 ? kWithSib : 0));
        if (modrm < 0x40 || modrm >= 0xc0) consider(seed);
    }
}

void X86Instructions::consider(Seed seed) {
    X86Instruction instruction;
    constexpr u64 kSib = 7 << 3;  // a gather's registers must all differ
    if (!decode({}, escape(seed, 0, 0), seed, seed.vex_bits != 0 ? kSib : 0, instruction)) return;
    const bool opcode_is_prefix = instruction.info.opcode != seed.opcode || instruction.info.opcode_map != seed.map;
    if (opcode_is_prefix) return;
    if (!seeds_.contains(instruction.info.mnemonic))
        families_[*family_of(instruction)].push_back(instruction.info.mnemonic);
    seeds_[instruction.info.mnemonic][seed.map << 8 | seed.opcode].push_back(seed);
}

// What comes just before the opcode.
Bytes X86Instructions::escape(Seed seed, u8 rex, u8 vex_register) const {
    if (seed.vex_bits != 0) {
        const unsigned implied = seed.prefix == 0x66 ? 1 : seed.prefix == 0xf3 ? 2 : seed.prefix == 0xf2 ? 3 : 0;
        const unsigned last = (~vex_register & 15) << 3 | seed.vex_bits / 256 << 2 | implied;
        const bool has_short_form = rex == 0 && seed.map == 1 && !seed.wide && (long_mode_ || vex_register < 8);
        if (has_short_form) return {0xc5, static_cast<u8>(0x80 | last)};
        return {0xc4, static_cast<u8>((~rex & 7) << 5 | seed.map), static_cast<u8>(seed.wide << 7 | last)};
    }
    Bytes bytes;
    if (seed.prefix != 0) bytes.push_back(seed.prefix);
    if (rex != 0 || seed.wide) bytes.push_back(rex | (seed.wide ? 0x48 : 0));
    if (seed.map != 0) bytes.push_back(0x0f);
    if (seed.map >= 2) bytes.push_back(seed.map == 2 ? 0x38 : 0x3a);
    return bytes;
}

bool X86Instructions::decode(Bytes bytes, const Bytes& escape, Seed seed, u64 tail, X86Instruction& instruction) const {
    bytes.insert(bytes.end(), escape.begin(), escape.end());
    bytes.push_back(seed.opcode);
    bytes.push_back(seed.modrm);
    instruction.bytes.fill(static_cast<u8>(tail));
    std::memcpy(instruction.bytes.data(), bytes.data(), bytes.size());
    std::memcpy(&instruction.bytes[bytes.size()], &tail,
                std::min(sizeof tail, instruction.bytes.size() - bytes.size()));
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder_, instruction.bytes.data(), instruction.bytes.size(),
                                               &instruction.info, instruction.operands)) &&
           family_of(instruction) && !depends_on_machine(instruction) && !is_undefined(instruction, long_mode_) &&
           !runs_differently_on_amd_host(instruction);
}

X86Instruction X86Instructions::draw(ZydisMnemonic mnemonic, Random& random) const {
    const auto& opcodes = seeds_.at(mnemonic);
    for (X86Instruction instruction;;) {
        const auto& seeds = std::next(opcodes.begin(), static_cast<long>(random.below(opcodes.size())))->second;
        Seed seed = seeds[random.below(seeds.size())];
        seed.modrm ^= random.below(8);
        if (seed.modrm < 0xc0) seed.modrm |= random.below(3) << 6;
        Bytes prefixes;
        if (random.one_in(12)) prefixes.push_back(0x67);
        if (random.one_in(12)) prefixes.push_back(0x66);
        if (random.one_in(12)) prefixes.push_back(0xf0);
        if (random.one_in(20)) prefixes.push_back(std::array<u8, 3>{0x26, 0x36, 0x3e}[random.below(3)]);
        const u8 rex = long_mode_ && random.one_in(2) ? 0x40 | random.below(8) : 0;
        const Bytes before = escape(seed, rex, random.one_in(4) ? 0 : random.below(16));
        if (!decode(prefixes, before, seed, random.below(~u64{0}), instruction) ||
            instruction.info.mnemonic != mnemonic)
            continue;
        x86::correct_operands(instruction.info, instruction.operands);
        if (const auto& immediate = instruction.info.raw.imm[0]; immediate.size != 0 && random.one_in(2)) {
            instruction.patch(immediate.offset, immediate.size, random.integer());
        }
        return instruction;
    }
}

}  // namespace cpu::differential

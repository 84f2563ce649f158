#include "tests/cpu/differential/x86_case.hpp"

#include <algorithm>

#include "cpu/x86/state.hpp"

namespace cpu::differential {
namespace {

#define M(name) ZYDIS_MNEMONIC_##name

constexpr size_t kControlWord = 0, kStatusWord = 2, kTags = 4, kMxcsr = 24, kStack = 32, kXmm = 160;
constexpr u64 kPastTheCode = 100;

// As a bit; none for other registers than the general ones.
u32 gpr_bit(ZydisRegister name) {
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? 1U << ZydisRegisterGetId(whole) : 0;
}

// Likewise, with the vector registers above them.
u32 register_bit(ZydisRegister name) {
    const ZydisRegisterClass kind = ZydisRegisterGetClass(name);
    const bool is_vector = kind == ZYDIS_REGCLASS_XMM || kind == ZYDIS_REGCLASS_YMM;
    return is_vector ? 0x10000U << ZydisRegisterGetId(name) : gpr_bit(name);
}

bool is_estimate(const X86Instruction& instruction) {
    return instruction.is({M(RCPPS), M(RCPSS), M(RSQRTPS), M(RSQRTSS), M(VRCPPS), M(VRCPSS), M(VRSQRTPS), M(VRSQRTSS),
                           M(F2XM1), M(FYL2X), M(FYL2XP1), M(FPATAN), M(FSIN), M(FCOS), M(FSINCOS), M(FPTAN)});
}

// These need a state made for them, or would show what earlier instructions left undefined.
bool must_come_first(const X86Instruction& instruction) {
    return is_estimate(instruction) || (instruction.is({M(SHLD), M(SHRD)}) && instruction.info.operand_width == 16) ||
           instruction.is({M(POPA), M(POPAD), M(POPF), M(POPFD), M(POPFQ), M(FNSTSW), M(FNSTENV), M(FNSAVE), M(FXSAVE),
                           M(FXSAVE64), M(DPPS), M(DPPD), M(VDPPS), M(VDPPD), M(FPREM), M(FPREM1)});
}

bool may_end_case(const X86Instruction& instruction) {
    return instruction.info.raw.imm[0].is_relative ||
           (instruction.info.attributes & ZYDIS_ATTRIB_HAS_ADDRESSSIZE) != 0 ||
           instruction.is({M(JMP), M(LDMXCSR), M(VLDMXCSR), M(FXRSTOR), M(FXRSTOR64), M(FLDCW), M(FLDENV), M(FRSTOR),
                           M(BT), M(BTS)});
}

Random::Flavour flavour_for(const X86Instruction& instruction) {
    if (instruction.is({M(PCMPISTRI), M(PCMPISTRM), M(PCMPESTRI), M(PCMPESTRM), M(VPCMPISTRI), M(VPCMPISTRM),
                        M(VPCMPESTRI), M(VPCMPESTRM)}) ||
        instruction.info.meta.category == ZYDIS_CATEGORY_STRINGOP) {
        return Random::kText;
    }
    const bool is_sse =
        instruction.info.meta.isa_ext != ZYDIS_ISA_EXT_X87 && instruction.info.operand_count_visible > 1;
    switch (instruction.operands[is_sse ? 1 : 0].element_type) {
        case ZYDIS_ELEMENT_TYPE_FLOAT32: return Random::kSingles;
        case ZYDIS_ELEMENT_TYPE_FLOAT64: return Random::kDoubles;
        case ZYDIS_ELEMENT_TYPE_FLOAT80: return Random::kExtendeds;
        default: return Random::kIntegers;
    }
}

void put(std::span<u8> bytes, size_t offset, size_t size, u64 value) {
    encode_integer(bytes.subspan(offset, size), ByteOrder::Little, value);
}

// Clears bits of every doubleword at first + n * stride.
void clear_bits(std::span<u8> bytes, size_t first, size_t stride, u32 bits) {
    for (size_t at = first; at + 4 <= bytes.size(); at += stride) {
        put(bytes, at, 4, decode_integer(bytes.subspan(at, 4), ByteOrder::Little) & ~bits);
    }
}

}  // namespace

X86Case::X86Case(bool long_mode, Random& random, bool calm)
    : long_mode_(long_mode),
      calm_(calm),
      random_(random),
      alignment_(calm               ? 32
                 : random.one_in(6) ? 1
                 : random.one_in(6) ? 16
                                    : 32) {
    std::memset(record.code, kX86Filler, sizeof record.code);
}

bool X86Case::append(X86Instruction instruction) {
    u32 needed =
        (instruction.info.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)) != 0
            ? gpr_bit(ZYDIS_REGISTER_ECX)
            : 0;
    if (instruction.is({M(ENTER)})) needed |= gpr_bit(ZYDIS_REGISTER_EBP);  // see tame_operands
    u32 written = 0;
    for (const ZydisDecodedOperand& operand : instruction.all_operands()) {
        if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY)
            needed |= gpr_bit(operand.mem.base) | register_bit(operand.mem.index);
        const bool moves_a_little = operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
                                    gpr_bit(operand.reg.value) == gpr_bit(ZYDIS_REGISTER_ESP);
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            !moves_a_little) {
            written |= register_bit(operand.reg.value);
        }
    }
    if (calm_ && (must_come_first(instruction) || may_end_case(instruction))) return false;
    if (size == 0) {
        randomise_state(instruction);
    } else if (must_come_first(instruction) || (needed & written_registers_) != 0 ||
               (instruction.info.cpu_flags->tested & undefined_flags) != 0) {
        return false;
    }
    aim_memory_operands(instruction);
    tame_operands(instruction);
    tame_fpu(instruction);
    std::memcpy(record.code + size, instruction.bytes.data(), instruction.info.length);
    note_undefined(instruction);
    mnemonics_[kEntry + size] = instruction.info.mnemonic;
    size += instruction.info.length;
    written_registers_ |= written;
    closed_ = must_come_first(instruction);
    return true;
}

ZydisMnemonic X86Case::mnemonic_at(Address pc) const {
    const auto found = mnemonics_.find(pc);
    return found != mnemonics_.end() ? found->second : M(INVALID);
}

void X86Case::randomise_state(const X86Instruction& first) {
    const Random::Flavour flavour = flavour_for(first);
    for (unsigned i = 0; i < (long_mode_ ? 16 : 8); ++i) {
        const u64 value = i > 0 && random_.one_in(10) ? record.gpr[random_.below(i)] : random_.integer();
        record.gpr[i] = value & low_bits(long_mode_ ? 64 : 32);
    }
    record.flags = (random_.below(0x1000) & (x86::kStatusFlags | x86::kDirection)) | x86::kInterruptFlag | 2;
    random_.fill(flavour, record.data);
    randomise_fpu(flavour);
}

void X86Case::randomise_fpu(Random::Flavour flavour) {
    const std::span<u8> image = record.fxsave;
    const auto masks = [&] { return !calm_ && random_.one_in(5) ? random_.below(64) : 63; };
    const u64 x87_masks = masks();
    const u64 sticky = random_.one_in(4) ? random_.below(128) & (random_.one_in(8) ? 127 : x87_masks) : 0;
    const u64 top = random_.below(8);
    const u64 used = random_.one_in(8) ? random_.below(256) : 0x7f7f << top >> 8;
    put(image, kControlWord, 2, x87_masks | 0x40 | (random_.one_in(2) ? 3 : random_.below(16)) << 8);
    put(image, kStatusWord, 2, sticky | (random_.below(0x8000) & 0x4700) | top << 11);
    put(image, kTags, 1, used);
    const u64 modes = random_.one_in(2) ? 0 : random_.below(0x10000) & 0xe07f;
    put(image, kMxcsr, 4, masks() << 7 | modes);
    random_.fill(Random::kExtendeds, image.subspan(kStack, 128));
    if (flavour == Random::kSingles || flavour == Random::kDoubles) random_.fill(flavour, image.subspan(kStack, 8));
    random_.fill(flavour, image.subspan(kXmm, long_mode_ ? 256 : 128));
    random_.fill(flavour, std::span(record.ymm_high).first(long_mode_ ? 256 : 128));
}

// The first instruction that needs a value in a register decides it.
void X86Case::set_register(ZydisRegister name, u64 value) {
    const u32 bit = gpr_bit(name);
    if ((bit & ~fixed_registers_) == 0) return;
    fixed_registers_ |= bit;
    const u64 mask = low_bits(ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name));
    auto& gpr = record.gpr[std::countr_zero(bit)];
    gpr = (gpr & ~mask) | (value & mask);
}

u64 X86Case::pointer() {
    if (!calm_ && random_.one_in(40)) return random_.one_in(2) ? random_.integer() : Address{kCodePage};
    if (!calm_ && random_.one_in(20)) return Address{kDataPage} + kPageBytes * random_.below(2) - random_.below(32);
    return align_down(kDataPage + 1024 + random_.below(1024), alignment_);
}

void X86Case::aim_memory_operands(X86Instruction& instruction) {
    const auto& displacement = instruction.info.raw.disp;
    for (const ZydisDecodedOperand& operand : instruction.all_operands()) {
        if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) continue;
        if (operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB) tame_indices(instruction);
        faults_in_steps |= operand.size > 256 || operand.size == 224 || operand.size == 80 || operand.size == 112;
        set_register(operand.mem.base, pointer());
        set_register(operand.mem.index, align_down(random_.below(64) - 32, alignment_));
        if (!operand.mem.disp.has_displacement) continue;
        const bool is_relative = ZydisRegisterGetClass(operand.mem.base) == ZYDIS_REGCLASS_IP;
        u64 offset = gpr_bit(operand.mem.base) != 0 ? align_down(random_.below(256) - 128, alignment_) : pointer();
        if (is_relative) offset -= kEntry + size + instruction.info.length;
        instruction.patch(displacement.offset, displacement.size, offset);
    }
}

void X86Case::tame_indices(const X86Instruction& gather) {
    const size_t width = (gather.info.opcode & 1) != 0 ? 8 : 4;
    const size_t first = size_t{16} * ZydisRegisterGetId(gather.operands[1].mem.index);
    const auto index = [&] { return !calm_ && random_.one_in(60) ? random_.integer() : random_.below(64) - 32; };
    for (size_t at = first; at < first + 16; at += width) {
        put(record.fxsave, kXmm + at, width, index());
        put(record.ymm_high, at, width, index());
    }
    gathers.push_back(kEntry + size);
}

void X86Case::tame_operands(X86Instruction& instruction) {
    const ZydisDecodedInstruction& info = instruction.info;
    const auto& immediate = info.raw.imm[0];
    const ZydisRegister counter = long_mode_ ? ZYDIS_REGISTER_RCX : ZYDIS_REGISTER_ECX;
    if (immediate.is_relative) instruction.patch(immediate.offset, immediate.size, kPastTheCode + random_.below(20));
    if (info.meta.category == ZYDIS_CATEGORY_STRINGOP) {
        set_register(counter, random_.below(random_.one_in(4) ? 600 : 5));
        // CPUs differ in whether the upper halves of 32-bit index registers are cleared before the first iteration.
        for (const auto gpr : {x86::kRsi, x86::kRdi})
            record.gpr[gpr] &= low_bits(std::max<unsigned>(info.address_width, 32));
    }
    if (instruction.is({M(BT), M(BTS), M(BTR), M(BTC)}) &&
        instruction.operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER) {
        set_register(instruction.operands[1].reg.value, random_.below(2000) - 1000);
    }
    // As in a real stack, the frames that `enter` copies lie above the one it makes.
    if (instruction.is({M(ENTER), M(LEAVE)}))
        set_register(long_mode_ ? ZYDIS_REGISTER_RBP : ZYDIS_REGISTER_EBP, kDataPage + 3000 + random_.below(1200));
    // Some CPUs load part of the registers before a fault.
    if (instruction.is({M(POPA), M(POPAD)})) record.gpr[x86::kRsp] = kDataPage + random_.below(2000);
    if (instruction.is({M(ENTER)})) instruction.patch(immediate.offset, 16, random_.below(300));
    if (instruction.is({M(SHLD), M(SHRD)}) && info.operand_width == 16) {
        instruction.patch(immediate.offset, immediate.size, random_.below(17));
        record.gpr[x86::kRcx] &= ~u64{0x10};
    }
    faults_in_steps |=
        instruction.is({M(ENTER), M(CALL), M(MASKMOVQ), M(MASKMOVDQU), M(VMASKMOVDQU), M(VMASKMOVPS), M(VMASKMOVPD),
                        M(VPMASKMOVD), M(VPMASKMOVQ), M(CMPSB), M(CMPSW), M(CMPSD), M(CMPSQ)});
    if (instruction.is({M(POPF), M(POPFD), M(POPFQ)})) clear_bits(record.data, 0, 4, 0x0505'0505);  // AC and TF
}

void X86Case::tame_fpu(const X86Instruction& instruction) {
    const ZydisDecodedInstruction& info = instruction.info;
    uses_mmx |= std::any_of(instruction.operands, instruction.operands + info.operand_count, [](const auto& operand) {
        return operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
               ZydisRegisterGetClass(operand.reg.value) == ZYDIS_REGCLASS_MMX;
    });
    saves_mxcsr_mask |= instruction.is({M(FXSAVE), M(FXSAVE64)});
    if (instruction.is({M(LDMXCSR), M(VLDMXCSR)}))
        clear_bits(record.data, 0, 4, random_.one_in(8) ? 0x2'0000 : 0xffff'0000);
    if (instruction.is({M(FXRSTOR), M(FXRSTOR64)}))
        clear_bits(record.data, 8, 16, random_.one_in(8) ? 0x2'0000 : 0xffff'0000);
    if (instruction.is({M(DPPS), M(DPPD), M(VDPPS), M(VDPPD)})) {  // which NaN each lane gets is up to the maker
        clear_bits(record.data, 0, 1, 0x20);
        clear_bits(record.fxsave, kXmm, 1, 0x20);
        clear_bits(record.ymm_high, 0, 1, 0x20);
    }
    // Likewise whether one half's steps raise their exceptions before the other's.
    if (instruction.is({M(VDPPS)})) put(record.fxsave, kMxcsr, 2, random_.below(0x10000) | float_status::kMasks);
    if (is_estimate(instruction)) tame_approximation(instruction);
}

void X86Case::tame_approximation(const X86Instruction& instruction) {
    constexpr u32 kC1AndLastBitFlags = 0x200 | fp::kInexact | fp::kUnderflow;
    is_approximate = true;
    undefined_x87_status = kC1AndLastBitFlags;
    record.fxsave[kControlWord] |= fp::kInexact | fp::kUnderflow;
    if (instruction.is({M(F2XM1), M(FYL2XP1)})) {
        put(record.fxsave, kStack + 8, 2, random_.below(2) << 15 | (fp::Extended::kBias - 3 - random_.below(80)));
    }
}

std::optional<unsigned> X86Case::shift_count(const X86Instruction& instruction) const {
    const ZydisDecodedOperand& count = instruction.operands[instruction.is({M(SHLD), M(SHRD)}) ? 2 : 1];
    const unsigned mask = instruction.info.operand_width == 64 ? 63 : 31;
    const auto& immediate = instruction.info.raw.imm[0];
    if (count.type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return immediate.size != 0 ? instruction.bytes[immediate.offset] & mask : 1;
    if (written_registers_ & gpr_bit(ZYDIS_REGISTER_CL)) return std::nullopt;
    return record.gpr[x86::kRcx] & mask;
}

void X86Case::note_undefined(const X86Instruction& instruction) {
    const ZydisAccessedFlags& flags = *instruction.info.cpu_flags;
    u32 defined = flags.modified | flags.set_0 | flags.set_1;
    u32 undefined = flags.undefined;
    const ZydisInstructionCategory category = instruction.info.meta.category;
    if (category == ZYDIS_CATEGORY_STRINGOP) {
        ever_undefined_flags |= defined;  // at a fault ours are the last iteration's, and the host's are older
        defined = 0;                      // it may repeat zero times
    }
    if (category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE) {
        const auto count = shift_count(instruction);
        fixed_registers_ |= gpr_bit(ZYDIS_REGISTER_CL);
        undefined = (count == 1 ? 0 : u32{x86::kOverflow}) | (category == ZYDIS_CATEGORY_SHIFT ? u32{x86::kAdjust} : 0);
        if (instruction.is({M(SHL), M(SHR)}) && count.value_or(63) >= instruction.operands[0].size)
            undefined |= x86::kCarry;
        if (count.value_or(0) == 0) defined = 0;
        if (count == 0) undefined = 0;
    }
    undefined_flags = (undefined_flags & ~defined) | undefined;
    ever_undefined_flags |= undefined;

    const u32 codes = instruction.info.fpu_flags->undefined;
    undefined_x87_status |= (codes & 7) << 8 | (codes & ZYDIS_FPUFLAG_C3) << 11;
}

}  // namespace cpu::differential

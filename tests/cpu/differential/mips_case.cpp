#include "tests/cpu/differential/mips_case.hpp"

#include <algorithm>
#include <utility>

namespace cpu::differential {
namespace {

constexpr u32 kPastTheCode = 70;  // in words
// Few, so that neighbouring instructions share them.
constexpr std::array<u32, 6> kBusyRegisters{mips::kZero, mips::kV0, mips::kV1, mips::kA0, mips::kS0, mips::kRa};

u32 with_field(u32 word, unsigned low, u32 value) { return (word & ~(31U << low)) | value << low; }

}  // namespace

bool is_one_of(const mips::Row& row, std::string_view mnemonics) {
    return mnemonics.find(' ' + std::string(row.mnemonic) + ' ') != std::string_view::npos;
}

MipsCase::MipsCase(ByteOrder order, u32 mode, Random& random) : mode_(mode), random_(random) {
    std::fill(std::begin(record.code), std::end(record.code), kMipsFiller);
    for (unsigned i = 1; i < 32; ++i) record.gpr[i] = random.one_in(8) ? record.gpr[random.below(i)] : random.integer();
    record.hi = random.integer();
    record.lo = random.integer();

    const auto flavour = static_cast<Random::Flavour>(random.below(3));
    random.fill(flavour, record.data);
    for (unsigned i = 0; i < 32; ++i) {
        const size_t offset = mode & mips::kFr1Mode ? 8 * i : 4 * i;
        std::memcpy(&record.fpr[i], &record.data[offset], 4);
        if (mode & mips::kFr1Mode) std::memcpy(&record.fpr_high[i], &record.data[offset + 4], 4);
    }
    if (order == ByteOrder::Big) std::reverse(std::begin(record.data), std::end(record.data));

    // qemu does not trap on an exact tiny result as the manual asks, so underflow is never enabled.
    const u32 enables = random.one_in(5) ? random.below(32) & ~2 : 0;
    const u32 cause = random.below(32) & ~enables;
    record.fcsr = (random.below(u64{1} << 32) & (random.one_in(2) ? 0xfe80'007f : 0xfe80'0000)) |
                  enables << mips::fcsr::kEnablesShift | cause << mips::fcsr::kCauseShift;
}

void MipsCase::avoid_nans() {
    constexpr u32 kAnExponentBit = 1 << 29;
    for (u32& word : record.gpr) word &= ~kAnExponentBit;
    for (u32& word : record.fpr) word &= ~kAnExponentBit;
    for (u8& byte : record.data) byte &= ~(kAnExponentBit >> 24);
}

u32 MipsCase::random_word(const mips::Row& row) {
    u32 word =
        random_.one_in(2) ? random_.below(u64{1} << 32) : random_.below(1 << 16) << 16 | (random_.integer() & 0xffff);
    for (const unsigned low : {21, 16, 11, 6}) {
        if (random_.below(4) < (length == 0 || length > 12 ? 1 : 4))
            word = with_field(word, low, kBusyRegisters[random_.below(kBusyRegisters.size())]);
    }
    if (is_one_of(row, " jr jalr ")) word = with_field(word, 6, word & 16);  // the only hint is .hb
    if (is_one_of(row, " cfc1 ctc1 ")) word = with_field(word, 11, std::array{25, 26, 28, 31}[random_.below(4)]);
    return (word & ~row.pattern.mask) | row.pattern.value;
}

bool MipsCase::is_predictable(const mips::Row& row, mips::Word word) const {
    if (in_delay_slot && row.has_delay_slot) return false;
    if (is_one_of(row, " ext ")) return word.sa() + word.rd() < 32;
    if (is_one_of(row, " ins ")) return word.sa() <= word.rd();
    if (is_one_of(row, " jalr ")) return word.rs() != word.rd();
    if (is_one_of(row, " bltzal bgezal bltzall bgezall ")) return word.rs() != mips::kRa;
    if (is_one_of(row, " div divu ")) return length == 0 && record.gpr[word.rt()] != 0;
    if (is_one_of(row, " ctc1 ")) return length == 0;
    if (length > 12 && row.has_delay_slot) return false;

    const u32 opcode = word.field(26, 6);
    const bool is_double = opcode == 0x35 || opcode == 0x3d ||
                           is_one_of(row, " mfhc1 mthc1 ldxc1 sdxc1 cvt.d.s cvt.fmt.w ") ||
                           (opcode == 0x11 && word.rs() == 0x11) || (opcode == 0x13 && word.field(0, 1) != 0);
    const u32 low_register_bits = opcode == 0x11 ? 0x0001'0840 : opcode == 0x13 ? 0x0021'0840 : 0x0001'0000;
    const u32 other_fields = is_one_of(row, " movcf.fmt ") ? 0x1'0000 : 0;
    return (mode_ & mips::kFr1Mode) != 0 || !is_double || (word.bits & low_register_bits & ~other_fields) == 0;
}

void MipsCase::set_register(u32 number, u32 value) {
    if ((fixed_registers_ >> number & 1) == 0) record.gpr[number] = value;
    fixed_registers_ |= 1U << number;
}

bool MipsCase::append(const mips::Row& row) {
    mips::Word word{random_word(row)};
    const u32 opcode = word.field(26, 6);
    const bool is_indexed = opcode == 0x13 && word.field(5, 1) == 0;
    if ((opcode >= 0x20 || is_indexed) && length > 0) word.bits = with_field(word.bits, 21, mips::kSp);
    if (is_one_of(row, " jr jalr ") && length > 0) word.bits = with_field(word.bits, 21, mips::kT9);  // lest it loop
    if (!is_predictable(row, word)) return false;

    const u32 far_away = kEntry + 4 * (kPastTheCode + random_.below(100));
    if (opcode >= 0x20 || is_indexed) {
        const u32 offset = align_down(random_.below(512) - 256, random_.one_in(3) ? 1 : 8);
        set_register(word.rs(), random_.one_in(20) ? kCodePage + 256 : kDataPage + 8 * random_.below(512));
        if (is_indexed) set_register(word.rt(), offset);
        if (!is_indexed) word.bits = (word.bits & ~0xffff) | (offset & 0xffff);
    } else if (opcode == 2 || opcode == 3) {
        word.bits = opcode << 26 | (far_away >> 2 & low_bits(26));
    } else if (row.has_delay_slot && opcode == 0) {
        set_register(word.rs(), random_.one_in(8) ? random_.integer() & ~3 : far_away);
    } else if (row.has_delay_slot) {
        word.bits = (word.bits & ~0xffff) | ((random_.one_in(2) ? kPastTheCode : -kPastTheCode) & 0xffff);
    }
    // qemu ignores a write with reserved bits set, and FS leaves much to the implementation.
    if (is_one_of(row, " ctc1 ")) set_register(word.rt(), random_.integer() & (word.rd() == 25 ? 0xff : 0xfe81'fe7b));
    if (is_one_of(row, " madd.fmt msub.fmt nmadd.fmt nmsub.fmt rsqrt.fmt ")) disable_float_traps();  // two steps
    const bool was_in_delay_slot = std::exchange(in_delay_slot, row.has_delay_slot);
    record.code[length++] = word.bits;
    // qemu's sc compares addresses and values, which comes to the same as the manual's only straight after the ll.
    if (is_one_of(row, " ll ") && word.rt() != word.rs() && !was_in_delay_slot && random_.one_in(2)) {
        record.code[length++] = with_field(word.bits | 1 << 29, 16, mips::kV1);
    }
    return true;
}

}  // namespace cpu::differential

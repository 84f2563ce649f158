#include "tests/cpu/differential/mips_case.hpp"

#include <algorithm>
#include <cstring>

namespace cpu::differential {
namespace {

using mips::Assembly, mips::Decoded, mips::Encoding, mips::Entry, mips::OperandSpec, mips::Transfer;

// Few, so that neighbouring instructions share them.
constexpr std::array<u32, 6> kBusyRegisters{mips::kZero, mips::kV0, mips::kV1, mips::kA0, mips::kS0, mips::kRa};
constexpr size_t kLongCase = 12;

bool links(const Entry& entry) { return entry.mnemonic.find("al") != std::string_view::npos; }

bool has_even_registers(const Decoded& d) {
    const bool is_single = is_one_of(*d.entry, " lwc1 swc1 lwxc1 swxc1 mfc1 mtc1 cvt.s.w ") ||
                           (d.entry->field('f').width != 0 && d.field('f') == 0);
    return is_single || std::ranges::none_of(d.operands, [](const mips::Operand& operand) {
               return operand.kind == OperandSpec::kFpr && operand.value % 2 != 0;
           });
}

}  // namespace

Bytes mips_filler(Encoding encoding, ByteOrder order) {
    Bytes bytes(4);
    encode_integer(bytes, order,
                   encoding == Encoding::Classic   ? 0xd
                   : encoding == Encoding::Mips16e ? 0xe805'e805
                                                   : 0x4680'4680);
    return bytes;
}

MipsCase::MipsCase(const Traits& traits, Encoding encoding, u32 mode, Random& random)
    : traits_(traits), encoding_(encoding), mode_(mode), random_(random) {
    const Bytes filler = mips_filler(encoding, traits.byte_order);
    std::ranges::copy(filler, record.filler);
    for (size_t at = 0; at < sizeof(record.code); at += filler.size()) std::ranges::copy(filler, record.code + at);
    record.pc = kEntry + (encoding != Encoding::Classic);

    const auto integer = [&] { return random.integer() & low_bits(traits.model.width); };
    for (unsigned i = 1; i < 32; ++i) record.gpr[i] = random.one_in(8) ? record.gpr[random.below(i)] : integer();
    for (unsigned i = 0; i < (traits.model.has(kMipsDsp) ? 4 : 1); ++i) {
        record.lo[i] = integer();
        record.hi[i] = random.one_in(3) ? sign_extend(record.lo[i] >> 31, 1) & low_bits(traits.model.width) : integer();
    }
    if (traits.model.has(kMipsDsp) && traits.model.width == 32)
        record.dsp_control =
            random.below(u64{1} << 32) & mips::dsp::kAllFields & (random.one_in(4) ? ~0 : ~mips::dsp::kOverflows);

    random.fill(static_cast<Random::Flavour>(random.below(3)), record.data);
    const size_t size = mode & mips::kFr1Mode ? 8 : 4;
    for (unsigned i = 0; i < 32; ++i) std::memcpy(&record.fpr[i], &record.data[size * i], size);
    if (traits.byte_order == ByteOrder::Big) std::ranges::reverse(record.data);

    // qemu does not trap on an exact tiny result as the manual asks, so underflow is never enabled.
    const u32 enables = random.one_in(5) ? random.below(32) & ~2 : 0;
    const u32 cause = random.below(32) & ~enables;
    const u32 codes = traits.model.revision == Revision::MipsR6 ? 0 : 0xfe80'0000;
    record.fcsr = (random.below(u64{1} << 32) & (random.one_in(2) ? codes | 0x7f : codes)) |
                  enables << mips::fcsr::kEnablesShift | cause << mips::fcsr::kCauseShift;
}

void MipsCase::avoid_nans() {
    constexpr u64 kExponentBits = 0x2000'0000'2000'0000;
    for (auto& bits : record.gpr) bits &= ~kExponentBits;
    for (auto& bits : record.fpr) bits &= ~kExponentBits;
    for (u8& byte : record.data) byte &= ~0x20;
}

void MipsCase::use_words_alone() {
    const auto narrow = [&](auto& bits) { bits = sign_extend(bits, 32) & low_bits(traits_.model.width); };
    std::ranges::for_each(record.gpr, narrow);
    std::ranges::for_each(record.hi, narrow);
    std::ranges::for_each(record.lo, narrow);
}

void MipsCase::set_register(unsigned number, u64 value) {
    if ((fixed_registers_ >> number & 1) == 0) record.gpr[number] = value & low_bits(traits_.model.width);
    fixed_registers_ |= 1U << number;
}

void MipsCase::choose_fields(Assembly& assembly) {
    const Entry& entry = assembly.entry();
    for (const OperandSpec& spec : entry.operands()) {
        const bool is_register = spec.kind == OperandSpec::kGpr || spec.kind == OperandSpec::kFpr;
        if (is_register && spec.fields[0].width == 5 &&
            random_.below(4) < (code.empty() || code.size() > kLongCase ? 1 : 4))
            assembly.set_field(spec.fields[0], kBusyRegisters[random_.below(kBusyRegisters.size())]);
        if (spec.kind == OperandSpec::kNumber && random_.one_in(2))
            assembly.set_field(spec.fields[0], random_.integer());
    }
    if (entry.has_delay_slot()) assembly.set_field(entry.field('h'), 0);  // the only hint has a row of its own
    const bool has_views = traits_.model.revision != Revision::MipsR6;
    if (is_one_of(entry, " cfc1 ctc1 "))
        assembly.set_operand(1, std::array{26, 28, 31, 25}[random_.below(3 + has_views)]);
}

bool MipsCase::aim_access(Assembly& assembly) {
    const Entry& entry = assembly.entry();
    if (is_one_of(entry, " save restore ")) set_register(mips::kSp, kDataPage + 1024 + 8 * random_.below(64));
    if (entry.count > 0 && entry.operands().back().kind == OperandSpec::kData)
        return assembly.set_operand(entry.count - 1, static_cast<i64>(kEntry - 64 + 4 * random_.below(200)));
    if (!entry.syntax.ends_with(')')) return true;

    const size_t base = entry.count - 1, offset = entry.count - 2;
    if (!code.empty() && entry.specs[base].width == 5) assembly.set_operand(base, mips::kSp);
    const auto distance = static_cast<i64>(align_down(random_.below(512) - 256, random_.one_in(3) ? 1 : 8));
    // A short field keeps its random value.
    if (entry.specs[offset].kind == OperandSpec::kNumber && entry.specs[offset].width > 9)
        assembly.set_operand(offset, distance);
    const Decoded decoded = assembly.decoded();
    if (decoded.entry != &entry) return false;
    set_register(decoded[base].number(), random_.one_in(20) ? kCodePage + 256 : kDataPage + 8 * random_.below(512));
    if (decoded[offset].kind == OperandSpec::kGpr) set_register(decoded[offset].number(), distance);
    return true;
}

// Every target lies in the filler, before the code or past it.
bool MipsCase::aim_transfer(Assembly& assembly) {
    const Entry& entry = assembly.entry();
    if (entry.transfer == Transfer::None) return true;
    // In the other encoding the filler is no break. From before the code, jalx would run into that, and might loop.
    const bool goes_back = random_.one_in(2) && !is_one_of(entry, " jalx ");
    const Address place = goes_back ? kEntry - 4 - 4 * random_.below(16) : kEntry + 280 + 4 * random_.below(100);
    const Address target = place | (record.pc & 1);
    if (entry.count == 0 || is_one_of(entry, " jraddiusp ")) {
        set_register(mips::kRa, target);
        return code.empty();
    }
    const OperandSpec::Kind kind = entry.operands().back().kind;
    if (kind != OperandSpec::kGpr && kind != OperandSpec::kNumber)
        return assembly.set_operand(entry.count - 1, static_cast<i64>(target));

    // No other instruction writes t9, lest the case loop.
    const size_t index = entry.count - (kind == OperandSpec::kNumber ? 2 : 1);
    if (!code.empty() && (code.size() > 3 || !assembly.set_operand(index, mips::kT9))) return false;
    const Decoded decoded = assembly.decoded();
    if (decoded.entry != &entry) return false;
    const Address anywhere = random_.one_in(2) ? place : random_.integer() & 0x7fff'fffc;
    set_register(decoded[index].number(),
                 (random_.one_in(6) ? anywhere : target) - (kind == OperandSpec::kNumber ? decoded.last().value : 0));
    return true;
}

bool MipsCase::suits_slot(const Decoded& d) const {
    if (code.empty()) return true;
    const Entry& before = *code.back().entry;
    if (before.transfer <= Transfer::Compact) return true;
    // qemu refuses the last there, and finds addiupc's address as if it were MIPS16e's.
    if (d.is_transfer() || is_one_of(*d.entry, " movep lwm swm lwp swp sc scd addiupc pause ")) return false;
    // In a slot, a place is relative to the jump. qemu takes the second half of jal and jalx for that.
    const auto is_relative = [](const OperandSpec& operand) { return operand.kind == OperandSpec::kData; };
    if (before.size == 4 && (code.back().pc & 2) != 0 && std::ranges::any_of(d.entry->operands(), is_relative))
        return false;
    const bool takes_either = !links(before) && !(before.size == 4 && before.mnemonic.starts_with("jr"));
    return before.transfer == Transfer::DelayedShort ? d.size == 2 : d.size == 4 || takes_either;
}

bool MipsCase::is_predictable(const Decoded& d) const {
    const Entry& entry = *d.entry;
    if (code.size() > kLongCase && d.is_transfer()) return false;
    if (is_one_of(entry, " ext ins dext dextm dextu dins dinsm dinsu "))
        return d[3].value > 0 && d[2].value + d[3].value <= (entry.mnemonic[0] == 'd' ? 64 : 32);
    if (d.is_transfer() && links(entry) && d[0].kind == OperandSpec::kGpr)
        return d.last().kind == OperandSpec::kGpr && d.count() == 2 ? d[0].value != d[1].value
                                                                    : d[0].value != mips::kRa;
    if (is_one_of(entry, " div divu ddiv ddivu mod modu dmod dmodu "))
        return code.empty() && static_cast<u32>(record.gpr[d.last().number()]) != 0;
    if (is_one_of(entry, " ctc1 ")) return code.empty();
    if (is_one_of(entry, " lwm ")) return (d[0].value >> d[2].value & 1) == 0;
    if (is_one_of(entry, " lwp swp ")) return d[0].value != mips::kRa && d[0].value != d[2].value;
    // qemu skips the whole instruction, and so leaves DSPControl alone.
    if ((entry.sets & mips::kDsp) != 0 && d[0].kind == OperandSpec::kGpr && d[0].value == mips::kZero) return false;
    if (is_one_of(entry, " bovc bnvc ")) return d[0].value != mips::kZero;  // where qemu links
    if (is_one_of(entry, " balign ")) return d[2].value % 2 != 0;
    if (is_one_of(entry, " daui ")) return d[1].value != mips::kZero;
    const u64 position = record.dsp_control & mips::dsp::kPosition,
              size = (record.dsp_control & mips::dsp::kSizeCount) >> 7;
    if (is_one_of(entry, " insv ")) return code.empty() && size > 0 && position + size <= 32;
    if (is_one_of(entry, " mthlip ")) return code.empty() && position < 32;
    return (mode_ & mips::kFr1Mode) != 0 || has_even_registers(d);
}

void MipsCase::add(const Assembly& assembly) {
    std::ranges::copy(assembly.bytes(), record.code + (next_pc() - record.pc));
    code.push_back(assembly.decoded());
}

// qemu's sc compares addresses and values, which comes to the same as the manual's only straight after the ll.
void MipsCase::add_store_conditional(const Decoded& load) {
    for (const Entry& entry : mips::entries(encoding_)) {
        if (entry.mnemonic != (load.entry->mnemonic == "ll" ? "sc" : "scd") || entry.sets != load.entry->sets) continue;
        Assembly store(traits_, entry, next_pc(), 0);
        if (store.set_operand(0, mips::kV1) && store.set_operand(1, load[1].value) &&
            store.set_operand(2, load[2].value))
            add(store);
    }
}

bool MipsCase::append(const Entry& entry) {
    Assembly assembly(traits_, entry, next_pc(), static_cast<u32>(random_.below(u64{1} << 32)));
    choose_fields(assembly);
    if (entry.guard == Entry::Guard::Equal) assembly.set_field(entry.field('s'), assembly.decoded().bits >> 16);
    if (!aim_access(assembly) || !aim_transfer(assembly)) return false;
    const Decoded decoded = assembly.decoded();
    if (decoded.entry != &entry || !suits_slot(decoded) || !is_predictable(decoded)) return false;

    // qemu ignores a write with reserved bits set, and FS leaves much to the implementation.
    const u32 writable = traits_.model.revision == Revision::MipsR6 ? 0x0001'fe7b : 0xfe81'fe7b;
    if (is_one_of(entry, " ctc1 "))
        set_register(decoded[0].number(),
                     sign_extend(random_.integer() & (decoded[1].value == 25 ? 0xff : writable), 32));
    if (is_one_of(entry, " madd.<f> msub.<f> nmadd.<f> nmsub.<f> rsqrt.<f> "))
        record.fcsr &= ~(0x1f << mips::fcsr::kEnablesShift);  // these take two steps
    const bool is_in_slot = needs_slot();
    add(assembly);
    if (is_one_of(entry, " ll lld ") && decoded[0].value != decoded[2].value && !is_in_slot && random_.one_in(2))
        add_store_conditional(decoded);
    return true;
}

}  // namespace cpu::differential

#include "tests/cpu/differential/mips_campaign.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>

namespace cpu::differential {
namespace {

using mips::Entry;

enum Signal : u32 { kSigill = 4, kSigtrap = 5, kSigfpe = 8, kSigbus = 10, kSigsegv = 11 };

u64 signal_of(const Stop& stop, u64 hosts) {
    switch (stop.trap) {
        case Trap::Breakpoint:
        case Trap::Conditional: return hosts == kSigfpe ? kSigfpe : kSigtrap;  // the kernel goes by the code
        case Trap::Overflow:
        case Trap::Float: return kSigfpe;
        case Trap::GeneralProtection:
        case Trap::Misaligned: return stop.address >> 31 != 0 && hosts == kSigsegv ? kSigsegv : kSigbus;
        case Trap::Unmapped:
        case Trap::Protected: return kSigsegv;
        default: return kSigill;
    }
}

void swap_numbers(MipsRecord& record) {
    auto* bytes = reinterpret_cast<u8*>(&record);
    for (size_t at = 0; at < offsetof(MipsRecord, filler); at += 8) std::reverse(bytes + at, bytes + at + 8);
}

// The manual has a legacy quiet NaN pass through an operation, where qemu gives the default NaN.
u64 as_qemu_would(u64 ours, u64 qemus) {
    constexpr u64 kDefaultDouble = 0x7ff7'ffff'ffff'ffff, kDefaultSingle = 0x7fbf'ffff;
    if ((qemus & low_bits(63)) == kDefaultDouble && (ours >> 51 & 0xfff) == 0xffe && ours << 13 != 0) return qemus;
    for (const unsigned shift : {0, 32}) {
        const u64 single = ours >> shift & low_bits(31);
        if ((qemus >> shift & low_bits(31)) == kDefaultSingle && single > 0x7f80'0000 && single < kDefaultSingle + 1) {
            ours ^= (ours ^ qemus) & low_bits(32) << shift;
        }
    }
    return ours;
}

bool may_end_case(const Entry& entry) {
    return entry.transfer != mips::Transfer::None || (entry.mnemonic.starts_with('t') && !is_float(entry)) ||
           entry.mnemonic.find(".l") != std::string_view::npos || is_one_of(entry, " break sigrie luxc1 suxc1 ctc1 ");
}

// On MIPS64 the others are unpredictable unless their operands are words.
bool takes_any_value(const Entry& entry) {
    return (entry.sets & mips::k64Bit) != 0 || entry.transfer != mips::Transfer::None || entry.syntax.ends_with(')') ||
           is_one_of(entry,
                     " and or xor nor not andi ori xori slt sltu slti sltiu movz movn seleqz selnez sll sllv lui"
                     " mfhi mflo mthi mtlo teq tne tge tgeu tlt tltu teqi tnei tgei tgeiu tlti tltiu ");
}

bool may_widen(const Entry& entry) { return (entry.sets & mips::k64Bit) != 0 || is_one_of(entry, " auipc aluipc "); }

// qemu has a program and a stack mapped. Where one of several loads or stores faults, it has made the earlier ones.
bool is_comparable(const MipsCase& tried, const Stop& stop) {
    const bool moves_many = std::ranges::any_of(tried.code, [](const mips::Decoded& decoded) {
        return is_one_of(*decoded.entry, " save restore lwm swm lwp swp ");
    });
    const bool fetched_badly = stop.is(Trap::Misaligned) && stop.access == kExecute;
    return !in_oracle_image(stop.address) && stop.address - 0x3f00'0000 >= 0x200'0000 && !stop.is(Trap::Unsupported) &&
           !fetched_badly && !(moves_many && (stop.access & (kRead | kWrite)) != 0);
}

// The manual has these raise an Address Error like any other access. qemu 7.2 does so, and qemu 10 does not.
bool has_missed_misalignment(const MipsCase& tried, const Outcome& ours, const MipsRecord& qemu) {
    const Stop& stop = ours.stop;
    const Address pc = ours.state.pc;
    constexpr std::pair<const char*, u64> kUnchecked[] = {
        {" lhx ", 2}, {" ll lwx lwxc1 swxc1 ", 4}, {" lld ldx ldxc1 sdxc1 ", 8}};
    const auto is_misaligned = [&](const mips::Decoded& decoded) {
        return (decoded.pc == pc || stop.in_delay_slot) && std::ranges::any_of(kUnchecked, [&](const auto& row) {
                   return is_one_of(*decoded.entry, row.first) && stop.address % row.second != 0;
               });
    };
    return stop.is(Trap::Misaligned) && (qemu.signal != kSigbus || (qemu.pc | 1) != (pc | 1)) &&
           std::ranges::any_of(tried.code, is_misaligned);
}

MipsRows those_of(const MipsRows& rows, auto takes) {
    MipsRows taken;
    std::ranges::copy_if(rows, std::back_inserter(taken), [&](const Entry* entry) { return takes(*entry); });
    return taken;
}

}  // namespace

bool is_float(const Entry& entry) {
    return entry.syntax.find_first_of("%?") != std::string_view::npos || is_one_of(entry, " cfc1 ctc1 prefx ");
}

MipsRows rows_of(const MipsSetting& setting) {
    MipsRows rows;
    for (const Entry& entry : mips::entries(setting.encoding)) {
        if (entry.is_in(mips::sets_of(setting.model)) && setting.takes(entry)) rows.push_back(&entry);
    }
    return rows;
}

MipsCampaign::MipsCampaign(const MipsSetting& setting)
    : setting_(setting),
      architecture_(architecture(setting.model, setting.order)),
      rows_(rows_of(setting)),
      slot_rows_(
          those_of(rows_, [&](const Entry& entry) { return setting.model.width == 32 || takes_any_value(entry); })),
      engines_(architecture_, mips_filler(setting.encoding, setting.order)) {}

MipsCase& MipsCampaign::new_case() {
    if (batch_.size() > 2000) judge_batch();
    return batch_.emplace_back(architecture_.traits(), setting_.encoding, setting_.mode, random_);
}

void MipsCampaign::run_each_alone(int count) {
    for (const Entry* entry : rows_) {
        if (is_one_of(*entry, " sc scd ")) continue;  // each follows a linked load
        const int wanted = count * scale() * (is_float(*entry) ? 2 : 1);
        for (int made = 0, tries = 0; made < wanted; ++tries) {
            REQUIRE_MESSAGE(tries < 200 * wanted, fmt::format("no case can be made of {}", entry->syntax));
            MipsCase& each = new_case();
            if (!takes_any_value(*entry)) each.use_words_alone();
            if (!each.append(*entry)) {
                batch_.pop_back();
                continue;
            }
            while (each.needs_slot()) each.append(any_of(slot_rows_));
            ++made;
        }
    }
    judge_batch();
}

void MipsCampaign::run_sequences(bool of_floats, int count, unsigned longest) {
    const auto choose = [&](bool floats, bool words) {
        return those_of(rows_, [&](const Entry& entry) {
            const bool suits_width = words ? !may_widen(entry) : takes_any_value(entry) || is_float(entry);
            return is_float(entry) == floats && suits_width && !is_one_of(entry, " sc scd ") &&
                   (longest <= 12 || !may_end_case(entry));
        });
    };
    const std::array main{choose(of_floats, false), choose(of_floats, true)};
    const std::array others{choose(false, false), choose(false, true)};
    for (int i = 0; i < count * scale() && !main[1].empty(); ++i) {
        MipsCase& each = new_case();
        const bool words = setting_.model.width == 32 || random_.one_in(2);
        if ((setting_.mode & mips::kNan2008Mode) == 0 && of_floats) each.avoid_nans();  // see as_qemu_would()
        if (words) each.use_words_alone();
        for (const u64 length = 2 + random_.below(longest - 1); each.code.size() < length || each.needs_slot();)
            each.append(any_of(random_.one_in(6) && !others[words].empty() ? others[words] : main[words]));
    }
    judge_batch();
}

MipsRecord MipsCampaign::for_oracle(const MipsCase& tried) const {
    MipsRecord record = tried.record;
    if (setting_.uses_twins) {
        const Bytes filler = mips_filler(mips::Encoding::Classic, setting_.order);
        std::ranges::copy(filler, record.filler);
        for (size_t at = 0; at < sizeof(record.code); at += 4) std::ranges::copy(filler, record.code + at);
        for (const mips::Decoded& decoded : tried.code) {
            const auto twin = mips::classic_twin(architecture_.traits(), decoded);
            REQUIRE_MESSAGE(twin, describe(tried));
            if (twin) std::ranges::copy(twin->bytes(), record.code + (decoded.pc - record.pc));
        }
        record.pc = kEntry;
    }
    if (setting_.order == ByteOrder::Big) swap_numbers(record);
    return record;
}

// qemu gets only the cases that can be compared. It aborts at some misaligned jumps.
void MipsCampaign::judge_batch() {
    std::vector<std::pair<const MipsCase*, Outcome>> comparable;
    std::vector<MipsRecord> results;
    for (const MipsCase& each : batch_) {
        const MipsRecord& record = each.record;
        std::string problem;
        const Outcome outcome = engines_.run(initial_state(record), record.code, record.data, problem);
        if (!problem.empty()) FAIL_CHECK((describe(each) + problem));
        // A twin that reads the code page finds other bytes there.
        const bool reads_code = setting_.uses_twins && std::ranges::count(record.gpr, kCodePage + 256) != 0;
        if (!is_comparable(each, outcome.stop) || reads_code) continue;
        comparable.emplace_back(&each, outcome);
        results.push_back(for_oracle(each));
    }
    if (!results.empty()) {
        consult_oracle(fmt::format("{} '{}/{}'", setting_.qemu, ORACLE_FOLDER, setting_.oracle), results.data(),
                       results.size() * sizeof(MipsRecord));
    }
    if (setting_.order == ByteOrder::Big) std::ranges::for_each(results, swap_numbers);
    for (size_t i = 0; i < results.size(); ++i) {
        auto& [tried, outcome] = comparable[i];
        if (has_missed_misalignment(*tried, outcome, results[i])) continue;
        if (const std::string problem = compare(*tried, outcome, results[i]); !problem.empty())
            FAIL_CHECK((describe(*tried) + problem));
    }
    batch_.clear();
}

State MipsCampaign::initial_state(const MipsRecord& record) const {
    State state = architecture_.initial_state();
    state.pc = record.pc;
    state.mode = setting_.mode;
    mips::Registers& registers = mips::registers(state);
    std::ranges::copy(record.gpr, registers.gpr.begin());
    std::ranges::copy(record.hi, registers.hi.begin());
    std::ranges::copy(record.lo, registers.lo.begin());
    registers.dsp_control = record.dsp_control;
    for (unsigned i = 0; i < 32; ++i) mips::write_fpr(state, i, record.fpr[i]);
    mips::write_fcsr(state, record.fcsr);
    return state;
}

std::string MipsCampaign::compare(const MipsCase& tried, Outcome& ours, const MipsRecord& qemu) const {
    architecture_.note_trap(ours.state, ours.stop);
    const mips::Registers& registers = mips::registers(ours.state);
    const u64 beyond = ~low_bits(setting_.model.width);
    Differences differences;
    differences.check("signal", signal_of(ours.stop, qemu.signal), qemu.signal);
    // qemu drops a branch that can never be taken, and so names the slot itself.
    const auto branch = std::ranges::find(tried.code, ours.state.pc, &mips::Decoded::pc);
    const bool dropped = ours.stop.in_delay_slot && branch != tried.code.end() &&
                         qemu.pc == branch->pc + branch->size &&
                         (branch->count() == 1 || (*branch)[0].value == 0 || (*branch)[0].value == (*branch)[1].value);
    // It names the branch for a trap in a forbidden slot.
    const auto before = std::ranges::find(tried.code, qemu.pc, &mips::Decoded::pc);
    const bool follows = before != tried.code.end() && before->entry->transfer == mips::Transfer::Forbidding &&
                         ours.state.pc == qemu.pc + 4;
    if (!dropped && !follows) differences.check("pc", ours.state.pc, qemu.pc, beyond | u64{setting_.uses_twins});
    for (int i = 0; i < 32; ++i) {
        // A branch restarts after a fault in its delay slot, so it does not matter whether it has linked.
        const bool may_have_linked = ours.stop.in_delay_slot && qemu.gpr[i] - ours.state.pc <= 8;
        if (!may_have_linked) differences.check("gpr", registers.gpr[i], qemu.gpr[i], beyond, i);
    }
    for (int i = 0; i < 4; ++i) {
        differences.check("hi", registers.hi[i], qemu.hi[i], beyond, i);
        differences.check("lo", registers.lo[i], qemu.lo[i], beyond, i);
    }
    differences.check("dspctl", registers.dsp_control, qemu.dsp_control);
    differences.check_data(ours.data, qemu.data);
    if (std::ranges::any_of(tried.code, [](const mips::Decoded& decoded) { return is_float(*decoded.entry); }))
        compare_fpu(tried, ours, qemu, differences);
    return differences.text;
}

void MipsCampaign::compare_fpu(const MipsCase& tried, const Outcome& ours, const MipsRecord& qemu,
                               Differences& differences) const {
    const bool wrote_fcsr_and_trapped = ours.stop.is(Trap::Float) && is_one_of(*tried.code[0].entry, " ctc1 ");
    if (!wrote_fcsr_and_trapped) differences.check("fcsr", mips::read_fcsr(ours.state), qemu.fcsr);
    const bool wide = (setting_.mode & mips::kFr1Mode) != 0;
    for (int i = 0; i < 32; i += wide ? 1 : 2) {
        const u64 expected = wide ? qemu.fpr[i] : qemu.fpr[i + 1] << 32 | static_cast<u32>(qemu.fpr[i]);
        const u64 actual = mips::read_fpr(ours.state, i) | (wide ? 0 : mips::read_fpr(ours.state, i + 1) << 32);
        differences.check("fpr", setting_.mode & mips::kNan2008Mode ? actual : as_qemu_would(actual, expected),
                          expected, 0, i);
    }
}

std::string MipsCampaign::describe(const MipsCase& tried) const {
    std::string text;
    for (const mips::Decoded& decoded : tried.code) {
        const ByteView bytes = std::span(tried.record.code).subspan(decoded.pc - tried.record.pc);
        text += architecture_.disassemble(bytes, decoded.pc).text + "; ";
    }
    text += fmt::format("from fcsr {:x}, dspctl {:x}", tried.record.fcsr, tried.record.dsp_control);
    for (const mips::Operand& operand : tried.code[0].operands) {
        const unsigned number = operand.number();
        if (operand.kind == mips::OperandSpec::kGpr) text += fmt::format(", {:x}", tried.record.gpr[number]);
        if (operand.kind == mips::OperandSpec::kFpr) text += fmt::format(", {:x}", tried.record.fpr[number]);
        if (operand.kind == mips::OperandSpec::kAccumulator)
            text += fmt::format(", {:x}:{:08x}", tried.record.hi[number], tried.record.lo[number]);
    }
    return text + ":";
}

}  // namespace cpu::differential

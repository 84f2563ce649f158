// Random x86 instructions against the host CPU.
#ifdef HAS_X86_ORACLE
#include <doctest/doctest.h>
#include <fmt/core.h>

#ifdef EMUSTUB_JIT
#include <asmjit/x86.h>
#endif

#include <algorithm>
#include <set>

#include "cpu/x86/lifter.hpp"
#include "cpu/x86/state.hpp"
#include "tests/cpu/differential/x86_amd.hpp"
#include "tests/cpu/differential/x86_case.hpp"

namespace cpu::differential {
namespace {

constexpr size_t kBatchSize = 2000;

unsigned vector_of(const Stop& stop) {
    switch (stop.trap) {
        case Trap::Divide: return 0;
        case Trap::SingleStep: return 1;
        case Trap::Breakpoint: return stop.code;
        case Trap::Overflow: return 4;
        case Trap::Bounds: return 5;
        case Trap::IllegalInstruction: return 6;
        case Trap::StackSegment: return kStackFault;
        case Trap::GeneralProtection:
        case Trap::Halt: return kGeneralProtection;
        case Trap::Unmapped:
        case Trap::Protected: return kPageFault;
        case Trap::X87: return kX87Fault;
        case Trap::Float: return 19;
        default: return ~0U;
    }
}

u64 word_at(ByteView bytes, size_t offset, size_t size) {
    u64 word = 0;
    std::memcpy(&word, &bytes[offset], size);
    return word;
}

// These replace each estimate that is within the manual's error bounds with the host's.
void forgive_singles(std::span<u8> ours, ByteView theirs) {
    for (size_t at = 0; at < ours.size(); at += 4) {
        const auto a = static_cast<i64>(word_at(ours, at, 4));
        const auto b = static_cast<i64>(word_at(theirs, at, 4));
        const bool one_flushed = (a ^ b) >> 31 == 0 && ((a | b) & 0x7f7f'f000) == 0;
        if (std::abs(a - b) <= 3 << 11 || one_flushed) std::memcpy(&ours[at], &theirs[at], 4);
    }
}

void forgive_estimates(x86::FxsaveImage& ours, ByteView theirs) {
    const auto ordinal = [](ByteView image, size_t at) {
        return i128{word_at(image, at + 8, 2)} << 63 | (word_at(image, at, 8) & low_bits(63));
    };
    for (size_t at = 32; at < 160; at += 16) {
        const i128 distance = ordinal(ours, at) - ordinal(theirs, at);
        if (distance == 1 || distance == -1) std::memcpy(&ours[at], &theirs[at], 10);
    }
}

// Short sequences pair instructions up, and long ones make the JIT run out of registers.
enum class Length { Short, Long };

class Campaign {
public:
    explicit Campaign(bool long_mode)
        : long_mode_(long_mode),
          architecture_(architecture(long_mode ? kX86_64 : kI386)),
          engines_(architecture_, std::array<u8, 1>{kX86Filler}),
          instructions_(long_mode) {}

    void run_each_alone(X86Family family, size_t cases_per_opcode) {
        for (const ZydisMnemonic mnemonic : instructions_.mnemonics(family)) {
            const size_t count = cases_per_opcode * scale() * std::min<size_t>(instructions_.opcode_count(mnemonic), 6);
            for (size_t i = 0; i < count; ++i) start_case().append(instructions_.draw(mnemonic, random_));
        }
        judge_batch();
    }

    // `pick` gives the next mnemonic.
    template <class Pick>
    void run_sequences(int count, Length kind, Pick pick) {
        for (int i = 0; i < count * scale(); ++i) {
            X86Case& sequence = start_case(kind == Length::Long);
            for (u64 length = kind == Length::Long ? 40 : 2 + random_.below(5); length > 0 && !sequence.is_closed();) {
                length -= sequence.append(instructions_.draw(pick(), random_));
            }
        }
        judge_batch();
    }

    ZydisMnemonic any_of(const std::vector<ZydisMnemonic>& mnemonics) {
        return mnemonics[random_.below(mnemonics.size())];
    }
    ZydisMnemonic any_of(X86Family family) { return any_of(instructions_.mnemonics(family)); }
    Random& random() { return random_; }

    size_t judged = 0;
    size_t completed = 0;              // without a fault
    std::set<ZydisMnemonic> compared;  // those that ran first in such a case

    std::vector<ZydisMnemonic> condition_mnemonics() const {
        std::vector<ZydisMnemonic> mnemonics = instructions_.mnemonics(X86Family::Integer);
        std::erase_if(mnemonics, [](ZydisMnemonic mnemonic) {
            const std::string_view name = ZydisMnemonicGetString(mnemonic);
            return !name.starts_with("set") && !name.starts_with("cmov") && !name.starts_with('j');
        });
        return mnemonics;
    }

private:
    X86Case& start_case(bool calm = false) {
        if (batch_.size() == kBatchSize) judge_batch();
        return batch_.emplace_back(long_mode_, random_, calm);
    }

    void judge_batch() {
        std::vector<X86Record> results;
        for (const X86Case& each : batch_) results.push_back(each.record);
        consult_oracle(fmt::format("'{}/{}'", ORACLE_FOLDER, architecture_.traits().name), results.data(),
                       results.size() * sizeof(X86Record));
        for (size_t i = 0; i < batch_.size(); ++i) {
            const X86Record& record = batch_[i].record;
            std::string problem;
            Outcome outcome = engines_.run(initial_state(record), record.code, record.data, problem);
            if (!depends_on_host_layout(outcome.stop, results[i]) &&
                !depends_on_vendor(batch_[i], outcome, results[i])) {
                problem += compare(batch_[i], outcome, results[i]);
                if (outcome.stop.is(Trap::Halt)) compared.insert(batch_[i].mnemonic_at(kEntry));
            }
            if (!problem.empty()) FAIL_CHECK((describe(batch_[i]) + problem));
            completed += outcome.stop.is(Trap::Halt);
        }
        judged += batch_.size();
        batch_.clear();
    }

    State initial_state(const X86Record& record) const {
        State state = architecture_.initial_state();
        state.pc = kEntry;
        std::copy(std::begin(record.gpr), std::end(record.gpr), x86::registers(state).gpr.begin());
        x86::set_eflags(state, record.flags);
        x86::restore_fxsave(state, std::bit_cast<x86::FxsaveImage>(record.fxsave), long_mode_);
        x86::registers(state).ymm_high = std::bit_cast<std::array<Vector, 16>>(record.ymm_high);
        return state;
    }

    // The oracle has a stack and a program, and its host may have 57-bit addresses.
    bool depends_on_host_layout(const Stop& stop, const X86Record& host) const {
        const Address address = stop.address;
        if (vector_of(stop) != kPageFault) {
            return host.vector == kPageFault &&
                   sign_extend(host.fault_address, 48) != static_cast<i64>(host.fault_address);
        }
        return in_oracle_image(address) || (long_mode_ ? address >> 40 == 0x7f : address >= 0xf000'0000);
    }

    static bool depends_on_vendor(const X86Case& tried, const Outcome& ours, const X86Record& host) {
        // Some of Intel's CPUs raise this one's float exceptions even though its store faults.
        const bool has_bad_address = vector_of(ours.stop) >= kStackFault && vector_of(ours.stop) <= kPageFault;
        if (tried.mnemonic_at(ours.state.pc) == ZYDIS_MNEMONIC_VCVTPS2PH && has_bad_address) return true;
        const ByteView fpu = host.fxsave;
        const HostEnding theirs{{host.pc, tried.mnemonic_at(host.pc), host.vector},
                                tried.mnemonic_at(word_at(fpu, 8, 4)),
                                fp::unpack<fp::Extended>({word_at(fpu, 48, 8), static_cast<u16>(word_at(fpu, 56, 2))}),
                                word_at(fpu, 0, 2),
                                word_at(fpu, 2, 2),
                                word_at(fpu, 24, 4)};
        return ends_differently_on_amd_host({ours.state.pc, tried.mnemonic_at(ours.state.pc), vector_of(ours.stop)},
                                            theirs);
    }

    std::string compare(const X86Case& tried, Outcome& ours, X86Record& host) const {
        const unsigned vector = vector_of(ours.stop);
        const bool reports_next_pc = ours.stop.is(Trap::Breakpoint) || ours.stop.is(Trap::Overflow);
        const bool ran_to_end = host.pc == kEntry + tried.size;
        const bool faulted = !ours.stop.is(Trap::Halt);
        const bool faulted_midway = tried.faults_in_steps && faulted;
        architecture_.note_trap(ours.state, ours.stop);

        Differences differences;
        const bool either_could_be_first = faulted_midway && vector + host.vector == kPageFault + kGeneralProtection;
        if (!either_could_be_first) differences.check("vector", vector, host.vector);
        differences.check("pc", reports_next_pc ? ours.stop.next_pc : ours.state.pc, host.pc);
        if (vector == kPageFault && !faulted_midway)
            differences.check("address", ours.stop.address, host.fault_address);
        for (int i = 0; i < 16; ++i) differences.check("gpr", x86::registers(ours.state).gpr[i], host.gpr[i], 0, i);
        differences.check("flags", x86::eflags(ours.state), host.flags,
                          x86::kResume | (ran_to_end ? tried.undefined_flags : tried.ever_undefined_flags));
        x86::FxsaveImage fpu = x86::save_fxsave(ours.state, long_mode_);
        if (tried.uses_mmx && faulted && vector != kX87Fault) {
            std::memcpy(&fpu[2], &host.fxsave[2], 3);
            std::memcpy(&fpu[32], &host.fxsave[32], 128);
        }
        compare_fpu(tried, fpu, host.fxsave, differences);
        if (std::ranges::count(tried.gathers, host.pc) == 0) compare_vectors(tried, ours.state, host, differences);
        for (size_t at = 28; tried.saves_mxcsr_mask && at < kPageBytes; at += 16) {
            if (word_at(host.data, at, 4) == word_at(host.fxsave, 28, 4))
                std::memcpy(&ours.data[at], &host.data[at], 4);
        }
        if (!faulted_midway) differences.check_data(ours.data, host.data);
        return differences.text;
    }

    // Which of the last instruction's pointers and opcode are kept varies with the CPU's make and age.
    void compare_fpu(const X86Case& tried, x86::FxsaveImage ours, ByteView host, Differences& differences) const {
        if (tried.is_approximate) forgive_estimates(ours, host);
        const auto check = [&](std::string_view name, size_t at, size_t size, u64 ignored = 0, int index = -1) {
            differences.check(name, word_at(ours, at, size), word_at(host, at, size), ignored, index);
        };
        check("fcw", 0, 2);
        check("fsw", 2, 2, tried.undefined_x87_status);
        check("tags", 4, 1);
        if (word_at(host, 8, 4) != 0) check("fip", 8, 4);
        check("mxcsr", 24, 4);
        for (int i = 0; i < 8; ++i) {
            check("significand", 32 + 16 * i, 8, 0, i);
            check("exponent", 40 + 16 * i, 2, 0, i);
        }
    }

    void compare_vectors(const X86Case& tried, const State& state, const X86Record& host,
                         Differences& differences) const {
        const auto check = [&](std::string_view name, const std::array<Vector, 16>& registers, ByteView theirs) {
            auto ours = std::bit_cast<std::array<u8, sizeof registers>>(registers);
            if (tried.is_approximate) forgive_singles(ours, theirs);
            for (int i = 0; i < (long_mode_ ? 32 : 16); ++i) {
                differences.check(name, word_at(ours, size_t{8} * i, 8), word_at(theirs, size_t{8} * i, 8), 0, i);
            }
        };
        check("xmm half", x86::registers(state).xmm, ByteView(host.fxsave).subspan(160));
        check("upper ymm half", x86::registers(state).ymm_high, host.ymm_high);
    }

    std::string describe(const X86Case& tried) const {
        std::string text;
        for (unsigned at = 0; at < tried.size;) {
            const Disassembly line = architecture_.disassemble(ByteView(tried.record.code).subspan(at), kEntry + at);
            text += line.text + " (";
            for (unsigned i = 0; i < line.size; ++i) text += fmt::format("{:02x}", tried.record.code[at++]);
            text += "); ";
        }
        const ByteView fpu = tried.record.fxsave;
        return text + fmt::format("from flags {:x}, tags:fsw:fcw {:x}, mxcsr {:x}, st0 {:x}:{:x}:", tried.record.flags,
                                  word_at(fpu, 0, 5), word_at(fpu, 24, 4), word_at(fpu, 40, 2), word_at(fpu, 32, 8));
    }

    bool long_mode_;
    const Architecture& architecture_;
    Engines engines_;
    X86Instructions instructions_;
    Random random_;
    std::vector<X86Case> batch_;
};

// Writers and readers of the lazy flags, whose pairings are what a block's lifter simplifies.
std::vector<ZydisMnemonic> flag_mnemonics() {
    const std::string_view names =
        " add adc sub sbb cmp cmp test and or xor neg inc dec inc dec shl shr sar rol ror rcl rcr shld shrd mul imul "
        "bt bts"
        " bsf stc cmc sahf lahf xadd cmpxchg popcnt mov movzx movsx lea xchg not push pop comisd ptest fucomi ";
    std::vector<ZydisMnemonic> mnemonics;
    for (int i = 1; i <= ZYDIS_MNEMONIC_MAX_VALUE; ++i) {
        const std::string_view name = ZydisMnemonicGetString(static_cast<ZydisMnemonic>(i));
        if (names.find(fmt::format(" {} ", name)) != names.npos) mnemonics.push_back(static_cast<ZydisMnemonic>(i));
    }
    return mnemonics;
}

void check_rows_have_cases(const std::set<ZydisMnemonic>& compared) {
    std::vector<x86::Row> rows = x86::simd_rows();
    rows.insert(rows.end(), x86::bmi_rows().begin(), x86::bmi_rows().end());
    for (const x86::Row& row : rows) {
        const std::string_view name = ZydisMnemonicGetString(row.mnemonic);
        const bool has_oracle = host_has_sha() || !name.starts_with("sha");
        if (has_oracle && !compared.contains(row.mnemonic)) FAIL_CHECK(fmt::format("no case ran {} to its end", name));
    }
}

void run_all(bool long_mode) {
    constexpr std::array kFamilies{X86Family::Integer, X86Family::Simd, X86Family::Avx, X86Family::X87};
    Campaign campaign(long_mode);
    campaign.run_each_alone(X86Family::Integer, 25);
    campaign.run_each_alone(X86Family::Simd, 30);
    campaign.run_each_alone(X86Family::Avx, 50);
    campaign.run_each_alone(X86Family::X87, 50);
    if (long_mode) check_rows_have_cases(campaign.compared);
    for (const X86Family family : kFamilies) {
        campaign.run_sequences(1500, Length::Short, [&] {
            return campaign.any_of(campaign.random().one_in(5) ? X86Family::Integer : family);
        });
    }
    campaign.run_sequences(1500, Length::Short, [&] {  // SSE leaves the upper halves that AVX clears
        return campaign.any_of(campaign.random().one_in(2) ? X86Family::Simd : X86Family::Avx);
    });
    const auto writers = flag_mnemonics();
    const auto readers = campaign.condition_mnemonics();
    campaign.run_sequences(6000, Length::Short,
                           [&] { return campaign.any_of(campaign.random().one_in(3) ? readers : writers); });
    for (const X86Family family : kFamilies) {
        campaign.run_sequences(300, Length::Long, [&] {
            if (family != X86Family::Integer && !campaign.random().one_in(3)) return campaign.any_of(family);
            return campaign.any_of(campaign.random().one_in(4) ? readers : writers);
        });
    }
    CHECK(campaign.completed > campaign.judged / 2);
}

TEST_CASE("random i386 instructions end as on the host CPU, in every engine") { run_all(false); }
TEST_CASE("random x86-64 instructions end as on the host CPU, in every engine") { run_all(true); }

#ifdef EMUSTUB_JIT
TEST_CASE("random AES, PCLMUL and SHA instructions end the same when the JIT's host seems to lack them") {
    using Feature = asmjit::CpuFeatures::X86;
    auto& host = const_cast<asmjit::CpuInfo&>(asmjit::CpuInfo::host());
    const asmjit::CpuFeatures real = host.features();
    host.removeFeature(Feature::kAESNI, Feature::kPCLMULQDQ, Feature::kSHA);
    Campaign campaign(true);
    campaign.run_sequences(600, Length::Short, [&] {
        for (;;) {
            const ZydisMnemonic mnemonic = campaign.any_of(X86Family::Simd);
            const std::string_view name = ZydisMnemonicGetString(mnemonic);
            if (name.starts_with("aes") || name.starts_with("sha") || name.starts_with("pcl")) return mnemonic;
        }
    });
    host.features() = real;
    CHECK(campaign.completed > campaign.judged / 2);
}
#endif

}  // namespace
}  // namespace cpu::differential
#endif

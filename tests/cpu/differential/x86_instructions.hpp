#pragma once

#include <Zydis/Zydis.h>

#include <map>

#include "tests/cpu/differential/harness.hpp"

namespace cpu::differential {

struct X86Instruction {
    std::array<u8, ZYDIS_MAX_INSTRUCTION_LENGTH> bytes{};
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

    bool is(std::initializer_list<ZydisMnemonic> mnemonics) const;
    std::span<const ZydisDecodedOperand> all_operands() const { return {operands, info.operand_count}; }
    void patch(unsigned offset, unsigned bits, u64 value) {
        encode_integer(std::span(bytes).subspan(offset, bits / 8), ByteOrder::Little, value);
    }
};

bool host_cpu_has(const std::string& word);  // in /proc/cpuinfo
// It is no part of x86-64-v3, and older hosts cannot be its oracle.
bool host_has_sha();

enum class X86Family : u8 { Integer, Simd, Avx, X87 };

// Every instruction of x86-64-v3 that a test can run, found by decoding the opcode maps rather than from our tables.
class X86Instructions {
public:
    explicit X86Instructions(bool long_mode);

    const std::vector<ZydisMnemonic>& mnemonics(X86Family family) const { return families_.at(family); }
    size_t opcode_count(ZydisMnemonic mnemonic) const { return seeds_.at(mnemonic).size(); }
    // With random prefixes, registers, addressing form and immediates.
    X86Instruction draw(ZydisMnemonic mnemonic, Random& random) const;

private:
    struct Seed {
        u8 prefix;
        bool wide;
        u8 map;
        u8 opcode;
        u8 modrm;
        u16 vex_bits = 0;  // 128 or 256, if it has a VEX prefix
    };

    void consider_each_modrm(Seed seed);
    void consider(Seed seed);
    Bytes escape(Seed seed, u8 rex, u8 vex_register) const;
    bool decode(Bytes prefixes, const Bytes& escape, Seed seed, u64 tail, X86Instruction& instruction) const;

    bool long_mode_;
    ZydisDecoder decoder_;
    std::map<ZydisMnemonic, std::map<unsigned, std::vector<Seed>>> seeds_;  // by opcode
    std::map<X86Family, std::vector<ZydisMnemonic>> families_;
};

}  // namespace cpu::differential

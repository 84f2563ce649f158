#pragma once

#include <string>

#include "cpu/core.hpp"
#include "tests/cpu/differential/records.h"
#include "tests/cpu/float/operands.hpp"

// Random cases run here and on an oracle outside this project, and must end in the same state.
namespace cpu::differential {

using Page = std::array<u8, kPageBytes>;
constexpr Address kEntry = Address{kCodePage} + kEntryOffset;

// How many times the usual number of cases to run: $EMUSTUB_DIFFERENTIAL_SCALE, or 1.
int scale();

struct Outcome {
    State state;
    Stop stop;
    Page data;
};

// The interpreter, the JIT and a stepped run, side by side.
class Engines {
public:
    Engines(const Architecture& architecture, ByteView filler);

    // Runs to the first trap. `disagreement` is set unless all three agree on every bit.
    Outcome run(const State& start, ByteView code, ByteView data, std::string& disagreement);

private:
    Core interpreter_;
    Core jit_;
    Core stepped_;
};

// Has `command` run the records, which it replaces with their final states.
void consult_oracle(const std::string& command, void* records, size_t size);

// Whether the oracle's own program, rather than nothing, may lie at the address.
constexpr bool in_oracle_image(Address address) { return address - 0x1b5c'f000 < 0x4'0000; }

// Collects differences as text.
class Differences {
public:
    void check(std::string_view name, u64 actual, u64 expected, u64 ignored = 0, int index = -1);
    void check_data(ByteView actual, ByteView expected);
    std::string text;
};

// Seeded values, and pages full of them.
class Random : public fp::Operands {
public:
    enum Flavour : u8 { kIntegers, kSingles, kDoubles, kExtendeds, kText, kFlavourCount };

    Random();
    bool one_in(u64 chances) { return below(chances) == 0; }
    u64 integer();
    void fill(Flavour flavour, std::span<u8> bytes);

private:
    Vector vector(Flavour flavour);

    std::array<std::vector<Vector>, kFlavourCount> pools_;
};

}  // namespace cpu::differential

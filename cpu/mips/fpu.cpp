#include "cpu/mips/fpu.hpp"

namespace cpu::mips {

std::vector<Row> fpu_rows() {
    std::vector<Row> rows;
    for (const auto family : {fpu::arithmetic_rows(), fpu::transfer_rows()}) {
        rows.insert(rows.end(), family.begin(), family.end());
    }
    return rows;
}

namespace fpu {
namespace {

struct Place {
    ir::Slot slot;
    u8 word;  // 1 for the odd register of a pair
};

Place place_of(Lifter& lifter, Lane lane, unsigned index) {
    const u8 word = lifter.mode() & kFr1Mode ? 0 : index & 1;
    if (word == 0 || bits_of(lane) == 32) return {fpr_slot(index - word), word};
    require_wide_registers(lifter);
    return {fpr_slot(index - word), 0};
}

// Word i of the result is word words[i] of b:a.
Value pick_words(Value a, Value b, std::array<u8, 4> words) {
    std::array<u8, 16> bytes{};
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<u8>(words[i / 4] * 4 + i % 4);
    return a.builder->shuffle(a, b, bytes);
}

}  // namespace

void require_wide_registers(Lifter& lifter) {
    if ((lifter.mode() & kFr1Mode) == 0) lifter.ir().trap({Trap::IllegalInstruction});
}

Value read(Lifter& lifter, Lane lane, unsigned index) {
    const Place place = place_of(lifter, lane, index);
    const Value vector = lifter.ir().get(place.slot);
    return place.word == 0 ? vector : pick_words(vector, vector, {1, 1, 1, 1});
}

void write(Lifter& lifter, Lane lane, unsigned index, Value vector) {
    ir::Builder& ir = lifter.ir();
    const Place place = place_of(lifter, lane, index);
    if (bits_of(lane) == 64) return ir.put(place.slot, vector);
    const Value old = ir.get(place.slot);
    ir.put(place.slot, place.word == 0 ? pick_words(old, vector, {4, 1, 2, 3})
                                       : ir.vector(Op::VInterleaveLow, Lane::I32, old, vector));
}

Value read_bits(Lifter& lifter, Lane lane, unsigned index) {
    const Place place = place_of(lifter, lane, index);
    return lifter.ir().extract(integer_lane(lane), lifter.ir().get(place.slot), place.word);
}

void write_bits(Lifter& lifter, unsigned index, Value integer) {
    ir::Builder& ir = lifter.ir();
    if (integer.type == Type::I64) return write(lifter, Lane::I64, index, ir.vector_from(integer));
    const Place place = place_of(lifter, Lane::I32, index);
    ir.put(place.slot, ir.insert(Lane::I32, ir.get(place.slot), place.word, integer));
}

}  // namespace fpu
}  // namespace cpu::mips

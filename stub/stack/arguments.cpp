#include "stub/stack/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "targets/abi/frame.hpp"

namespace stub::stack {
namespace {

using targets::abi::Type;

std::string show_real(u64 bits, bool is_narrow) {
    const std::string text = is_narrow ? fmt::format("{}", std::bit_cast<float>(static_cast<u32>(bits)))
                                       : fmt::format("{}", std::bit_cast<double>(bits));
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string show_word(Inspector& inspector, u64 bits, const std::optional<std::string>& text) {
    constexpr i64 kLargestDecimal = 1'000'000;
    const i64 number = cpu::sign_extend(bits, bits >> 32 == 0 ? 32 : 64);
    const cpu::Region* region = inspector.machine.memory().find(bits);
    const auto& function = region != nullptr ? inspector.names.function_at(bits) : std::nullopt;
    const bool is_start = function && function->start == bits;
    if (text && !(is_start && (region->access & cpu::kExecute) != 0 && function->size != 0)) return *text;
    if (is_start) return "&" + function->name;
    // A small negative number may also be an address at the top of a 32-bit stack.
    constexpr i64 kErrors = 4096;
    const i64 lowest = region != nullptr ? -kErrors : -kLargestDecimal;
    return number > lowest && number < kLargestDecimal ? std::to_string(number) : fmt::format("{:#x}", bits);
}

// Narrows the value to its type, and shows it as that.
void give_type(Value& value, const Prototype::Scalar& type) {
    value.bits &= cpu::low_bits(8 * type.size);
    if (targets::abi::is_real(type.type)) {
        value.text = show_real(value.bits, type.type == Type::Float);
    } else if (!type.is_pointer) {
        value.text =
            type.is_signed ? std::to_string(cpu::sign_extend(value.bits, 8 * type.size)) : std::to_string(value.bits);
    }
}

}  // namespace

EntryValues::EntryValues(Inspector& inspector, size_t stack_words) : inspector_(inspector) {
    for (const Register which : inspector.followed_registers()) {
        Word& word = registers_[which] = {inspector.read(which)};
        if (inspector.may_carry_argument(which) && !inspector.is_float(which))
            word.text = inspector.names.text_at(word.bits);
    }
    for (size_t i = 0; i <= stack_words; ++i) {
        const u64 bits = inspector.word_at(of_register(inspector.sp) + i * inspector.word_size).value_or(0);
        words_.push_back({bits, inspector.names.text_at(bits)});
    }
}

Value EntryValues::in_register(Register which) const {
    const Word& word = registers_.at(which);
    // A float leaves the rest of its register clear, as a rule, and no common double does.
    const std::string text = inspector_.is_float(which) ? show_real(word.bits, word.bits >> 32 == 0)
                                                        : show_word(inspector_, word.bits, word.text);
    return {"", std::string(inspector_.name_of(which)), word.bits, text};
}

Value EntryValues::in_stack(u64 offset) const {
    Value value{.where = inspector_.dialect.spell(inspector_.name_of(inspector_.sp), static_cast<i64>(offset)),
                .text = "?"};
    if (const size_t index = offset / inspector_.word_size; index < words_.size()) {
        value.bits = words_[index].bits;
        value.text = show_word(inspector_, value.bits, words_[index].text);
    }
    return value;
}

std::vector<Value> EntryValues::by_behaviour(const Behaviour& behaviour, const Fit* fit) const {
    std::vector<Value> values;
    if (fit == nullptr) {
        for (const auto& [which, pc] : behaviour.registers) values.push_back(in_register(which));
        for (const auto& [offset, pc] : behaviour.words) values.push_back(in_stack(offset));
        return values;
    }
    for (const Register which : fit->registers) values.push_back(in_register(which));
    for (u64 i = 0; i < std::min<u64>(fit->stack_words, words_.size()); ++i) {
        const u64 offset = fit->first_stack_offset() + i * inspector_.word_size;
        Value& value = values.emplace_back(in_stack(offset));
        if (behaviour.half_words.contains(offset) && value.bits >> 32 != 0) {
            value.bits = static_cast<u32>(value.bits);
            value.text = show_word(inspector_, value.bits, std::nullopt);
        }
    }
    return values;
}

std::vector<Value> EntryValues::by_prototype(const Prototype& prototype,
                                             const targets::abi::Convention& convention) const {
    std::vector<Value> values;
    targets::abi::Layout layout(convention);
    for (const Prototype::Scalar& parameter : prototype.parameters) {
        const targets::abi::Place place = layout.next(parameter.type);
        const auto part = [&](size_t index) {
            return place.stack_offset ? in_stack(*place.stack_offset + index * inspector_.word_size)
                                      : in_register(inspector_.register_named(place.integer_registers[index]));
        };
        Value value =
            place.float_register.empty() ? part(0) : in_register(inspector_.register_named(place.float_register));
        if (place.float_register.empty() && place.size > inspector_.word_size) {
            const bool is_big = inspector_.machine.traits().byte_order == ByteOrder::Big;
            value.bits = is_big ? value.bits << 32 | part(1).bits : part(1).bits << 32 | value.bits;
        }
        value.name = parameter.name;
        give_type(value, parameter);
        values.push_back(std::move(value));
    }
    return values;
}

Value read_result(Inspector& inspector, const targets::abi::Convention& convention, const Prototype::Scalar* type) {
    const Type kind = type != nullptr ? type->type : Type::Word;
    const u64 bits = targets::abi::read_result(inspector.machine.core(), convention, kind);
    Value value{
        "",
        std::string(targets::abi::is_real(kind) ? convention.float_result_register : convention.result_registers[0]),
        bits, show_word(inspector, bits, inspector.names.text_at(bits))};
    if (type != nullptr) give_type(value, *type);
    return value;
}

std::optional<Value> guess_result(Inspector& inspector, const Origins& origins, Tick called_at) {
    const targets::abi::Convention& convention = inspector.convention;
    if (origins.is_written_since(inspector.result_register, called_at))
        return read_result(inspector, convention, nullptr);
    const Register real = inspector.register_named(convention.float_result_register);
    if (!origins.is_written_since(real, called_at)) return std::nullopt;
    const bool is_narrow = inspector.read(real) >> 32 == 0;
    const Prototype::Scalar type{.type = is_narrow ? Type::Float : Type::Double, .size = is_narrow ? 4U : 8U};
    return read_result(inspector, convention, &type);
}

}  // namespace stub::stack

#pragma once

#include <functional>
#include <optional>
#include <string>

#include "targets/abi/frame.hpp"
#include "targets/config/text.hpp"

// Calls as users type them. Each function that can fail throws a message that says what to write.
namespace targets::hooks {

constexpr u64 kLargestBuffer = 64 << 20;  // that is printed

// How to read what a function returns.
struct ResultType {
    enum class Form : u8 { Unsigned, Signed, Real, Text, Nothing };

    std::string_view name = "word";
    abi::Type type = abi::Type::Word;
    Form form = Form::Unsigned;
    unsigned bits = 0;  // 0 is all of the type
};

// FUNC(ARGUMENTS) [-> TYPE] [ABI]
struct CallText {
    std::string function;
    std::vector<std::string> arguments;
    std::vector<std::string> names;  // for each argument, the NAME of NAME=VALUE, or nothing
    ResultType result;
    std::string abi;
};
CallText parse_call(std::string_view text);

struct Argument {
    enum class Kind : u8 { Plain, Input, Output, Reference };  // the last three are passed by address

    Kind kind = Kind::Plain;
    abi::Scalar value;
    Bytes bytes;
    std::string name;            // by which later calls know the buffer
    size_t result_of = 0;        // the call, counting from 1, whose result takes the place of `value`
    bool is_input_size = false;  // that takes its place
};
std::optional<std::string> file_in(std::string_view argument);  // the PATH of file:PATH
using FindSymbol = std::function<std::optional<Address>(std::string_view)>;
Argument parse_argument(std::string_view text, const cpu::Memory& memory, const FindSymbol& find_symbol);
Argument parse_result(std::string_view text, const cpu::Memory& memory);  // what a hook returns; it names no symbol
// What a value puts into a buffer: a string with its NUL, bytes as they are, and a number as an int unless it is wider.
Bytes parse_contents(std::string_view text, const cpu::Memory& memory);

std::vector<std::string> split_arguments(std::string_view text);  // at the commas outside quotes and parentheses
std::string quoted(std::string_view text);                        // with C escapes for all but printable ASCII

}  // namespace targets::hooks

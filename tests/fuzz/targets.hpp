#pragma once

#include "cpu/types.hpp"

// Each takes any bytes, and may only return or throw std::runtime_error, which is how emustub refuses input.
namespace fuzz {

void packets(ByteView input);
void agent(ByteView input);
void call(ByteView input);

void intel_hex(ByteView input);
void s_record(ByteView input);
void uimage(ByteView input);
void program(ByteView input);
void object(ByteView input);
void symbols(ByteView input);
void nvram(ByteView input);
void recording(ByteView input);

void sysroot(ByteView input);
void stream(ByteView input);
void inspect(ByteView input);

void code(ByteView input);
void stack(ByteView input);

}  // namespace fuzz

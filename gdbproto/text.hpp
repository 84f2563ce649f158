#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gdbproto/types.hpp"

// The encodings that the protocol uses inside a packet.
namespace gdbproto {

inline ByteView as_bytes(std::string_view text) { return {reinterpret_cast<const Byte*>(text.data()), text.size()}; }
inline std::string_view as_text(ByteView bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

std::optional<Byte> hex_digit(char digit);
void append_hex(std::string& out, ByteView bytes);
std::string to_hex(ByteView bytes);
inline std::string to_hex(std::string_view text) { return to_hex(as_bytes(text)); }
std::optional<Bytes> from_hex(std::string_view digits);

// Binary data, in which the framing's own characters are sent as '}' and the character xor 0x20.
std::string escape(ByteView bytes);
std::optional<Bytes> unescape(std::string_view data);

std::string escape_xml(std::string_view text);

// For logs: anything but printable ASCII becomes \xNN.
std::string printable(std::string_view text);

}  // namespace gdbproto

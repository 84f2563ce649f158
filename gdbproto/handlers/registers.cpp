#include "gdbproto/handlers/handlers.hpp"

namespace gdbproto::handlers {
namespace {

void append_shown_register(std::string& out, Session& session, unsigned number) {
    session.frame ? append_frame_register(out, session, number) : append_register(out, session.target, number);
}

}  // namespace

// A gdb that was built without XML gives up on a `g` reply that is longer than it expects.
std::span<const Register> known_registers(const Session& session) {
    const Description& description = session.target.description();
    const size_t unknown = session.client.assumes_layout ? description.optional_registers : 0;
    return std::span(description.registers).first(description.registers.size() - unknown);
}

void append_register(std::string& out, Target& target, unsigned number) {
    Bytes value(target.description().registers[number].size);
    target.read_register(number, value);
    append_hex(out, value);
}

Reply read_registers(Session& session, Parser args) {
    if (!args.complete()) return Error::Malformed;
    std::string out;
    for (unsigned number = 0, count = known_registers(session).size(); number < count; ++number) {
        append_shown_register(out, session, number);
    }
    return out;
}

Reply write_registers(Session& session, Parser args) {
    const std::span<const Register> registers = known_registers(session);
    const Bytes values = args.hex_bytes();
    size_t size = 0;
    for (const Register& reg : registers) size += reg.size;
    if (!args.complete() || values.size() != size) return Error::Malformed;

    ByteView rest = values;
    for (unsigned number = 0; number < registers.size(); ++number) {
        // `G` has no way to leave out a read-only register, so a refusal is no error here.
        session.target.write_register(number, rest.first(registers[number].size));
        rest = rest.subspan(registers[number].size);
    }
    return Reply::ok();
}

Reply read_register(Session& session, Parser args) {
    const Description& description = session.target.description();
    const size_t count = known_registers(session).size();
    const Word number = args.number_up_to(count + description.unavailable_registers - 1);
    if (!args.complete()) return Error::Malformed;
    if (number >= count) return std::string(size_t{2} * description.pointer_size, 'x');
    std::string out;
    append_shown_register(out, session, number);
    return out;
}

Reply write_register(Session& session, Parser args) {
    const std::span<const Register> registers = known_registers(session);
    const Word number = args.number_up_to(registers.size() - 1);
    const Bytes value = args.expect("=").hex_bytes();
    if (!args.complete() || value.size() != registers[number].size) return Error::Malformed;
    return Reply::ok_or(session.target.write_register(number, value), Error::Refused);
}

}  // namespace gdbproto::handlers

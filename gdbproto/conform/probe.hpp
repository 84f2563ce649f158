#pragma once

#include <fmt/core.h>

#include <map>
#include <memory>

#include "gdbproto/conform/check.hpp"
#include "gdbproto/conform/layout.hpp"
#include "gdbproto/conform/wire.hpp"
#include "gdbproto/types.hpp"

namespace gdbproto::conform {

void require(bool holds, std::string_view otherwise);
void skip_unless(bool holds, std::string_view otherwise);
// Whether all of `text` fits a POSIX extended regular expression.
bool matches(const std::string& text, const std::string& pattern);
bool is_error(const std::string& reply);
bool is_stop(const std::string& reply);  // `S` or `T`
bool is_trap(const std::string& reply);
// Ids may be padded with zeros, and may leave out the process.
bool is_same_thread(const std::string& one, const std::string& other);
Word number(std::string_view hex);
std::string decoded(std::string_view hex);
// The `key:value;` pairs of a reply. Those of a stop reply follow its first three characters.
std::map<std::string, std::string> fields(std::string_view text);
std::map<std::string, std::string> stop_fields(const std::string& stop);

// What a check knows of the stub, and does to it. Memory is passed as bytes, and registers in hexadecimal.
class Probe {
public:
    // `dial` gives a new connection, or null. `cpu` may be empty.
    Probe(std::function<std::unique_ptr<Wire>()> dial, std::string cpu)
        : dial_(std::move(dial)), cpu_(std::move(cpu)) {}

    // Drops the connection, if there is one. False if the stub takes no other.
    bool connect();
    // Opens as gdb does, with `qSupported` and `?`.
    void greet(std::string_view offers = kGdbOffers);
    // Connects and greets again, and skips the check if the stub serves only one client.
    void reconnect();
    bool stop_acknowledging();
    bool connected() const { return wire_ != nullptr; }
    Wire& wire() { return *wire_; }

    // Gives the reply, leaving out console output.
    template <class... Args>
    std::string ask(fmt::format_string<Args...> format, Args&&... args) {
        wire_->send(fmt::format(format, std::forward<Args>(args)...));
        return reply();
    }
    // The same, but skips the check if the stub does not know the packet.
    template <class... Args>
    std::string ask_optional(fmt::format_string<Args...> format, Args&&... args) {
        std::string answer = ask(format, std::forward<Args>(args)...);
        skip_unless(!answer.empty(), "the packet is not supported");
        return answer;
    }
    std::string reply();
    void require_alive();

    bool offers(const std::string& feature) const;
    void need(const std::string& feature) const;
    void need_action(char action);  // of `vCont`
    size_t packet_size() const;
    std::string object(const std::string& name, const std::string& annex = "", size_t piece = 0x400);

    const RegisterLayout& layout();
    std::string get(const Slot& slot);
    bool set(const Slot& slot, const std::string& value);
    Word to_word(const std::string& value);
    std::string to_value(Word word);
    Address pc() { return to_word(get(pc_slot())); }
    Address sp() { return to_word(get(sp_slot())); }
    Slot pc_slot();
    Slot sp_slot();
    size_t word_size() { return pc_slot().size; }
    unsigned breakpoint_kind();
    std::string thread();
    std::vector<std::string> threads();
    // The process's id, or nothing where thread ids name none.
    std::string process();

    std::string read(Address address, size_t size);
    void write(Address address, std::string_view bytes);
    // 256 bytes of dead stack.
    Address scratch() { return (stack() & ~Address{0xff}) - 0x200; }
    // The stack pointer. Skips the check if there is no memory below it, as in a machine just reset.
    Address stack();
    Address unmapped() const;

    // With `vCont` where the stub has it, as debuggers do. Gives the stop reply.
    std::string step();
    // Calls `look`, then puts back the registers and the top of the stack, so that the same steps can be run again.
    void scout(const std::function<void()>& look);
    // Where the next steps will lead: that many addresses, all different, and none the present one.
    std::vector<Address> path(size_t steps);
    // Resumes, and skips the check if the program stops by itself at once.
    void let_run(const std::string& packet = "c");
    std::string interrupt();  // gives the stop reply
    // Moves the pc to one of the program's entries, or skips the check.
    void jump_to(const std::string& entry);

    std::string features;
    std::string first_stop;
    std::map<std::string, Address> entries;

private:
    bool big_endian();

    std::function<std::unique_ptr<Wire>()> dial_;
    std::string cpu_;
    std::unique_ptr<Wire> wire_;
    std::optional<RegisterLayout> layout_;
    std::optional<bool> big_endian_;
    std::string step_packet_;
};

}  // namespace gdbproto::conform

#include "gdbproto/conform/probe.hpp"

#include <algorithm>

#include "gdbproto/text.hpp"

namespace gdbproto::conform {
namespace {

constexpr size_t kPiece = 0x80;  // fits the smallest packets in use

Word in_order(const std::string& value, bool big_endian) {
    std::string bytes = decoded(value);
    if (!big_endian) std::reverse(bytes.begin(), bytes.end());
    return number(to_hex(bytes));
}

bool holds(const std::string& all, const Slot& slot) { return 2 * (slot.offset + slot.size) <= all.size(); }

}  // namespace

bool Probe::connect() {
    wire_.reset();
    wire_ = dial_();
    if (wire_) wire_->write("+");
    return connected();
}

void Probe::greet(std::string_view offers) {
    features = ask("qSupported:{}", offers);
    first_stop = ask("?");
}

void Probe::reconnect() {
    try {
        require(connect(), "refused");
        greet();
    } catch (const Failure&) {
        throw Skip{"the stub takes one connection"};
    }
}

bool Probe::stop_acknowledging() {
    if (wire_->acknowledging && offers("QStartNoAckMode")) wire_->acknowledging = ask("QStartNoAckMode") != "OK";
    return !wire_->acknowledging;
}

std::string Probe::reply() {
    while (true) {
        std::string answer = wire_->receive();
        if (!answer.starts_with('O') || !from_hex(answer.substr(1))) return answer;
    }
}

void Probe::require_alive() { require(is_stop(ask("?")), "the next packet, `?`, got no stop reply"); }

bool Probe::offers(const std::string& feature) const {
    return (";" + features + ";").find(";" + feature + "+;") != std::string::npos;
}

void Probe::need(const std::string& feature) const { skip_unless(offers(feature), feature + " is not advertised"); }

void Probe::need_action(char action) {
    skip_unless(matches(ask_optional("vCont?"), fmt::format(".*;{}(;.*)?", action)), "vCont lacks the action");
}

size_t Probe::packet_size() const {
    constexpr std::string_view kKey = "PacketSize=";
    const size_t at = features.find(kKey);
    skip_unless(at != std::string::npos, "PacketSize is not advertised");
    const std::string rest = features.substr(at + kKey.size());
    return number(rest.substr(0, rest.find(';')));
}

std::string Probe::object(const std::string& name, const std::string& annex, size_t piece) {
    constexpr size_t kLargest = 1 << 20;
    need("qXfer:" + name + ":read");
    std::string data;
    while (data.size() < kLargest) {
        const std::string answer = ask("qXfer:{}:read:{}:{:x},{:x}", name, annex, data.size(), piece);
        require(answer.starts_with('l') || (answer.starts_with('m') && answer.size() > 1),
                "an advertised object cannot be read");
        data += unescaped(answer.substr(1));
        if (answer[0] == 'l') return data;
    }
    throw Failure{"the object has no end"};
}

const RegisterLayout& Probe::layout() {
    if (!layout_) {
        RegisterLayout found;
        if (offers("qXfer:features:read")) {
            found = RegisterLayout::described([this](const std::string& name) { return object("features", name); });
        }
        layout_ = found.registers.empty() ? RegisterLayout::built_in(cpu_) : found;
    }
    skip_unless(!layout_->registers.empty(), "the stub describes no registers: give --arch or --program");
    return *layout_;
}

Slot Probe::pc_slot() {
    if (const std::optional<Slot>& slot = layout().pc) return *slot;
    throw Skip{"no register is known to be the pc"};
}

Slot Probe::sp_slot() {
    if (const std::optional<Slot>& slot = layout().sp) return *slot;
    throw Skip{"no register is known to be the stack pointer"};
}

std::string Probe::get(const Slot& slot) {
    std::string value = ask("p{:x}", slot.number);
    if (value.empty()) {
        const std::string all = ask("g");
        if (holds(all, slot)) value = all.substr(2 * slot.offset, 2 * slot.size);
    }
    require(value.size() == 2 * slot.size, "cannot read register " + slot.name);
    return value;
}

bool Probe::set(const Slot& slot, const std::string& value) {
    const std::string answer = ask("P{:x}={}", slot.number, value);
    if (!answer.empty()) return answer == "OK";
    std::string all = ask("g");
    return holds(all, slot) && ask("G{}", all.replace(2 * slot.offset, value.size(), value)) == "OK";
}

// A description does not give the byte order. The right one makes the pc point at memory.
bool Probe::big_endian() {
    if (!big_endian_) big_endian_ = RegisterLayout::built_in(cpu_).big_endian;
    if (!big_endian_) {
        const std::string value = get(pc_slot());
        const auto readable = [&](bool big) { return ask("m{:x},1", in_order(value, big)).size() == 2; };
        big_endian_ = !readable(false) && readable(true);
    }
    return *big_endian_;
}

Word Probe::to_word(const std::string& value) { return in_order(value, big_endian()); }

std::string Probe::to_value(Word word) {
    std::string bytes;
    for (size_t i = 0; i < word_size(); ++i, word >>= 8) bytes += static_cast<char>(word);
    if (big_endian()) std::reverse(bytes.begin(), bytes.end());
    return to_hex(bytes);
}

// The size of a breakpoint instruction.
unsigned Probe::breakpoint_kind() { return matches(layout().architecture, "(i386|x86).*") ? 1 : 4; }

std::string Probe::thread() {
    const std::string answer = ask_optional("qfThreadInfo");
    skip_unless(answer.starts_with('m'), "no thread is listed");
    return answer.substr(1, answer.find(',') - 1);
}

std::vector<std::string> Probe::threads() {
    std::vector<std::string> ids;
    std::string answer = ask_optional("qfThreadInfo");
    for (int parts = 0; answer != "l"; ++parts, answer = ask("qsThreadInfo")) {
        require(matches(answer, fmt::format("m{0}(,{0})*", "(p[0-9a-fA-F]+\\.)?[0-9a-fA-F]+")),
                "expected 'm' and thread ids, or 'l'");
        require(parts < 1000, "the list has no end");
        for (size_t at = 1; at != 0; at = answer.find(',', at) + 1)
            ids.push_back(answer.substr(at, answer.find(',', at) - at));
    }
    return ids;
}

std::string Probe::process() {
    const std::string answer = ask("qfThreadInfo");
    return answer.starts_with("mp") ? answer.substr(2, answer.find_first_of(".,") - 2) : "";
}

Address Probe::stack() {
    const Address top = sp();
    skip_unless(top >= 0x300 && !is_error(ask("m{:x},1", top - 0x300)), "there is no memory below the stack pointer");
    return top;
}

std::string Probe::read(Address address, size_t size) {
    std::string bytes;
    while (bytes.size() < size) {
        const std::string answer = ask("m{:x},{:x}", address + bytes.size(), std::min(size - bytes.size(), kPiece));
        require(!answer.empty() && !is_error(answer), "cannot read mapped memory");
        bytes += decoded(answer);
    }
    return bytes;
}

void Probe::write(Address address, std::string_view bytes) {
    for (size_t done = 0; done < bytes.size(); done += kPiece) {
        const std::string_view piece = bytes.substr(done, kPiece);
        require(ask("M{:x},{:x}:{}", address + done, piece.size(), to_hex(piece)) == "OK", "cannot write memory");
    }
}

Address Probe::unmapped() const {
    skip_unless(offers("qXfer:auxv:read"), "only in a process is address 0 known to be unmapped");
    return 0;
}

std::string Probe::step() {
    if (step_packet_.empty()) step_packet_ = matches(ask("vCont?"), ".*;s(;.*)?") ? "vCont;s" : "s";
    std::string stop = ask_optional("{}", step_packet_);
    skip_unless(!stop.starts_with('W'), "the program ends too soon");
    require(is_trap(stop), "a step did not end in SIGTRAP");
    return stop;
}

void Probe::scout(const std::function<void()>& look) {
    const Address bottom = stack() - 0x100;
    const std::string saved = read(bottom, 0x100 + word_size());
    const std::string before = ask("g");
    const Address start = pc();
    look();
    const std::string after = ask("g");
    for (const Slot& slot : layout().registers) {
        if (!holds(before, slot) || !holds(after, slot)) continue;
        const std::string value = before.substr(2 * slot.offset, 2 * slot.size);
        if (value != after.substr(2 * slot.offset, 2 * slot.size)) set(slot, value);
    }
    write(bottom, saved);
    skip_unless(pc() == start, "the pc cannot be set back");
}

std::vector<Address> Probe::path(size_t steps) {
    std::vector<Address> seen{pc()};
    scout([&] {
        while (seen.size() <= steps) {
            step();
            const Address here = pc();
            skip_unless(std::find(seen.begin(), seen.end(), here) == seen.end(), "the program is in a tight loop");
            seen.push_back(here);
        }
    });
    return {seen.begin() + 1, seen.end()};
}

void Probe::let_run(const std::string& packet) {
    constexpr int kWhileMs = 40;
    wire_->send(packet);
    if (!wire_->speaks_within(kWhileMs)) return;
    const std::string first = wire_->receive();
    skip_unless(first.starts_with('O'), "the program does not keep running");
}

std::string Probe::interrupt() {
    wire_->write("\x03");
    std::string stop = reply();
    require(is_stop(stop), "expected a stop reply");
    return stop;
}

void Probe::jump_to(const std::string& entry) {
    skip_unless(entries.contains(entry),
                "needs --program with a static " + entry + (entry == "_exit" ? ", or --exit-at" : ""));
    step();  // out of the system call that started it
    skip_unless(set(pc_slot(), to_value(entries.at(entry))), "the pc cannot be written");
}

}  // namespace gdbproto::conform

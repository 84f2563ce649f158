#include "targets/linux/terminals/line_discipline.hpp"

#include <cctype>

#include "cpu/digest.hpp"
#include "targets/linux/signals.hpp"

namespace targets::linux {
namespace {

using namespace tty;

constexpr u8 kDelete = 0x7f;

bool is_control(u8 byte) { return (byte < ' ' && byte != '\t' && byte != '\n') || byte == kDelete; }
bool is_in_word(u8 byte) { return std::isalnum(byte) != 0 || byte == '_' || byte > kDelete; }

}  // namespace

// As a new pty has it: 38400 baud, eight bits.
LineDiscipline::LineDiscipline()
    : mode_{{kReturnToNewline | kFlowControl, kProcessOutput | kAddReturn, 0xbf,
             kSignals | kCanonical | kEcho | kEchoErase | kEchoKill | kEchoControl | kEraseOnKill | kExtended},
            {3, 0x1c, kDelete, 0x15, 4, 0, 1, 0, 0x11, 0x13, 0x1a, 0, 0x12, 0xf, 0x17, 0x16}} {}

void LineDiscipline::set_mode(const files::TerminalMode& mode) {
    const bool was_canonical = is_canonical();
    mode_ = mode;
    is_stopped &= has(kInput, kFlowControl);
    if (was_canonical == is_canonical()) return;
    Bytes all;
    for (const Bytes& line : ready_) all.insert(all.end(), line.begin(), line.end());
    all.insert(all.end(), line_.begin(), line_.end());
    drop_input();
    if (!all.empty()) ready_.push_back(std::move(all));
}

void LineDiscipline::write(u8 byte) {
    if (has(kOutput, kProcessOutput) && byte == '\n' && has(kOutput, kAddReturn)) output.push_back('\r');
    output.push_back(has(kOutput, kProcessOutput) && byte == '\r' && has(kOutput, kOutputReturnToNewline) ? '\n'
                                                                                                          : byte);
}

void LineDiscipline::echo(u8 byte) {
    if (!has(kLocal, kEcho) || output.size() >= kOutputCapacity) return;
    if (!is_control(byte) || !has(kLocal, kEchoControl)) return write(byte);
    output.insert(output.end(), {'^', static_cast<u8>(byte ^ 0x40)});
}

void LineDiscipline::erase_one() {
    while (has(kInput, kUtf8) && line_.size() > 1 && (line_.back() & 0xc0) == 0x80) line_.pop_back();
    const int width = !is_control(line_.back()) ? 1 : has(kLocal, kEchoControl) ? 2 : 0;
    line_.pop_back();
    for (int i = 0; i < width && has(kLocal, kEcho) && output.size() < kOutputCapacity; ++i)
        output.insert(output.end(), {'\b', ' ', '\b'});
}

// False if the byte is no editing key.
bool LineDiscipline::edit(u8 byte) {
    const bool is_extended = has(kLocal, kExtended);
    if (is(byte, kErase) && !line_.empty() && !has(kLocal, kEchoErase)) {
        line_.pop_back();
        echo(byte);
    } else if (is(byte, kErase)) {
        if (!line_.empty()) erase_one();
    } else if (is(byte, kKill)) {
        while (!line_.empty() && has(kLocal, kEraseOnKill)) erase_one();
        if (std::exchange(line_, {}).empty()) return true;
        echo(byte);
        if (has(kLocal, kEchoKill)) echo('\n');
    } else if (is_extended && is(byte, kEraseWord)) {
        while (!line_.empty() && !is_in_word(line_.back())) erase_one();
        while (!line_.empty() && is_in_word(line_.back())) erase_one();
    } else if (is_extended && is(byte, kLiteral)) {
        is_literal_ = true;
        if (has(kLocal, kEcho) && has(kLocal, kEchoControl)) output.insert(output.end(), {'^', '\b'});
    } else if (is_extended && is(byte, kReprint) && has(kLocal, kEcho)) {
        for (const u8 shown : {byte, u8{'\n'}}) echo(shown);
        for (const u8 shown : line_) echo(shown);
    } else {
        return false;
    }
    return true;
}

void LineDiscipline::add(u8 byte) {
    echo(byte);
    if (is_canonical()) {
        if (line_.size() < kInputCapacity) line_.push_back(byte);
        return;
    }
    if (ready_.empty()) ready_.emplace_back();
    ready_.back().push_back(byte);
}

int LineDiscipline::type(u8 byte) {
    if (has(kInput, kStrip)) byte &= kDelete;
    if (std::exchange(is_literal_, false)) {
        add(byte);
        return 0;
    }
    if (has(kInput, kFlowControl) && (is(byte, kStart) || is(byte, kStop))) {
        is_stopped = !is(byte, kStart);
        return 0;
    }
    const int signal = !has(kLocal, kSignals) ? 0
                       : is(byte, kInterrupt) ? kSigInterrupt
                       : is(byte, kQuit)      ? kSigQuit
                       : is(byte, kSuspend)   ? kSigTerminalStop
                                              : 0;
    if (signal != 0) {
        if (!has(kLocal, kNoFlush)) drop_input();
        is_stopped = false;
        echo(byte);
        return signal;
    }
    if (byte == '\r' && has(kInput, kIgnoreReturn)) return 0;
    if (byte == '\r' ? has(kInput, kReturnToNewline) : byte == '\n' && has(kInput, kNewlineToReturn))
        byte ^= '\r' ^ '\n';
    if (is_canonical() && edit(byte)) return 0;
    const bool ends_line = byte == '\n' || is(byte, kEndOfLine) || is(byte, kEndOfLine2);
    if (!is_canonical() || !(ends_line || is(byte, kEnd))) {
        add(byte);
        return 0;
    }
    if (ends_line) line_.push_back(byte);
    if (ends_line) byte == '\n' && has(kLocal, kEchoNewline) ? write(byte) : echo(byte);
    ready_.push_back(std::exchange(line_, {}));
    return 0;
}

size_t LineDiscipline::available() const {
    size_t count = 0;
    for (const Bytes& line : ready_) count += line.size();
    return count;
}

Bytes LineDiscipline::read(u64 count) {
    if (ready_.empty()) return {};
    Bytes& first = ready_.front();
    const auto end = first.begin() + static_cast<i64>(std::min(count, first.size()));
    Bytes taken(first.begin(), end);
    first.erase(first.begin(), end);
    if (first.empty()) ready_.pop_front();
    return taken;
}

void LineDiscipline::drop_input() {
    ready_.clear();
    line_.clear();
}

void LineDiscipline::add_to(cpu::Digest& digest) const {
    digest.add(mode_.flags, mode_.characters, ready_, line_, output, is_literal_, is_stopped);
}

}  // namespace targets::linux

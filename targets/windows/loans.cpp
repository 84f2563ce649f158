#include "targets/windows/loans.hpp"

#include <algorithm>

#include "targets/config/text.hpp"
#include "targets/windows/buffers.hpp"
#include "targets/windows/files.hpp"

namespace targets::windows {
namespace {

// _IOREAD, _IOWRT, _IOEOF and _IOERR.
constexpr u32 kReading = 1, kWriting = 2, kAtEnd = 0x10, kHasError = 0x20;

Address buffer_of(int descriptor) { return kVariables + kFirstBuffer + descriptor * kBufferSize; }

// A copy of a FILE. Making and storing it is no access of the guest's, so it works in a call that has failed.
struct StreamFields {
    struct Field {
        size_t offset, size;
    };

    StreamFields(const Machine& machine, int descriptor)
        : word(machine.traits().word_size()), start(stream_of(word, descriptor)) {
        machine.memory().peek(start, bytes({0, stream_size(word)}));
    }

    std::span<u8> bytes(Field field) { return std::span(copy).subspan(field.offset, field.size); }
    u64 get(Field field) { return cpu::decode_integer(bytes(field), ByteOrder::Little); }
    void set(Field field, u64 value) { cpu::encode_integer(bytes(field), ByteOrder::Little, value); }
    void store(Machine& machine) { machine.memory().poke(start, bytes({0, stream_size(word)})); }

    size_t word;
    Address start;
    std::array<u8, stream_size(8)> copy{};
    Field next{0, word}, room{word, 4}, base{2 * word, word}, flags{3 * word, 4};
    Field locks{3 * word + 8, 4}, size{3 * word + 12, 4};
};

u64 used_part(StreamFields& fields, int descriptor, const OpenFile& file) {
    const u64 used = fields.get(fields.next) - buffer_of(descriptor);
    return used <= file.lent_size ? used : 0;
}

std::string peek_buffer(const Machine& machine, int descriptor, u64 size) {
    std::string bytes(size, '\0');
    machine.memory().peek(buffer_of(descriptor), {reinterpret_cast<u8*>(bytes.data()), bytes.size()});
    return bytes;
}

// As far as it is known what text mode makes of it.
std::string translate(std::string_view raw) {
    raw = raw.substr(0, raw.find(kControlZ));
    if (raw.ends_with('\r')) raw.remove_suffix(1);
    std::string text;
    text.reserve(raw.size() + 1);
    for (size_t end = 0; (end = raw.find("\r\n")) != std::string::npos; raw.remove_prefix(end + 1))
        text += raw.substr(0, end);
    return std::move(text += raw);
}

// How many bytes of the file the first `count` of that came from.
u64 untranslated_size(std::string_view raw, u64 count) {
    raw = raw.substr(0, 2 * count);
    for (size_t end = raw.find("\r\n"); end < count; end = raw.find("\r\n", end + 2)) ++count;
    return count;
}

// A program that needs a row for each call would waste a whole buffer each time, so it is lent little at first.
// A NUL follows, at which scanning stops.
u64 fill_buffer(ImportContext& call, int descriptor, OpenFile& file) {
    constexpr u64 kLeast = 32;
    const u64 wanted = std::clamp(4 * std::exchange(file.lately_read, 0), kLeast, kBufferSize - 1);
    const std::string_view raw = std::string_view(file.ahead).substr(file.taken, wanted);
    const std::string bytes = file.is_text ? translate(raw) : std::string(raw);
    call.machine.memory().poke(buffer_of(descriptor), as_bytes({bytes.c_str(), bytes.size() + 1}));
    return bytes.size();
}

void lend_buffer(ImportContext& call, int descriptor, OpenFile& file, Loan loan) {
    file.loan = loan;
    file.lent_size = loan == Loan::Input ? fill_buffer(call, descriptor, file) : kBufferSize - file.held.size();
    StreamFields fields(call.machine, descriptor);
    fields.set(fields.next, buffer_of(descriptor));
    fields.set(fields.base, buffer_of(descriptor));
    fields.set(fields.room, file.lent_size);
    fields.set(fields.flags, fields.get(fields.flags) | (loan == Loan::Input ? kReading : kWriting));
    fields.set(fields.size, loan == Loan::OutputWhileLocked ? 0 : kBufferSize);
    fields.store(call.machine);
}

// Old headers make feof and ferror macros that look there.
void show_indicators(ImportContext& call, int descriptor, OpenFile& file) {
    const u32 indicators = (file.at_end ? kAtEnd : 0) | (file.has_error ? kHasError : 0);
    if (std::exchange(file.shown_indicators, indicators) == indicators) return;
    StreamFields fields(call.machine, descriptor);
    fields.set(fields.flags, (fields.get(fields.flags) & ~(kAtEnd | kHasError)) | indicators);
    fields.store(call.machine);
}

}  // namespace

void take_back_buffer(ImportContext& call, int descriptor, OpenFile& file) {
    call.has_used_files = true;
    const Loan loan = std::exchange(file.loan, Loan::None);
    if (loan == Loan::None) return;
    StreamFields fields(call.machine, descriptor);
    const u64 used = used_part(fields, descriptor, file);
    if (const u64 locks = fields.get(fields.locks); locks != 0) {
        auto& [owner, count] = call.process.runtime_locks[kFirstStreamLock + descriptor];
        owner = call.process.selected;
        count += locks;
    }
    for (const auto field : {fields.next, fields.room, fields.base, fields.locks, fields.size}) fields.set(field, 0);
    fields.set(fields.flags, fields.get(fields.flags) & ~(kReading | kWriting));
    fields.store(call.machine);

    if (loan == Loan::Input) {
        file.taken += file.is_text ? untranslated_size(std::string_view(file.ahead).substr(file.taken), used) : used;
        file.lately_read += used;
    } else if (file.stream) {
        file.held += peek_buffer(call.machine, descriptor, used);
    } else if (const auto error = write_to_view(call, file, peek_buffer(call.machine, descriptor, used));
               error != files::kOk) {
        std::tie(file.has_error, file.write_error) = std::pair(true, error);
    }
}

void take_back_buffers(ImportContext& call) {
    for (auto& [descriptor, file] : call.process.open_files) take_back_buffer(call, descriptor, file);
}

// Guest code takes no real lock, so it must be the only thread.
void update_streams(ImportContext& call) {
    const bool may_lend = !call.failed() && call.process.threads.size() == 1;
    for (auto& [descriptor, file] : call.process.open_files) {
        if (&file == call.offer.file && may_lend && descriptor < kFirstStreams)
            lend_buffer(call, descriptor, file, call.offer.loan);
        show_indicators(call, descriptor, file);
    }
}

std::string peek_lent_output(const Machine& machine, int descriptor, const OpenFile& file) {
    if (file.loan == Loan::None || file.loan == Loan::Input) return "";
    StreamFields fields(machine, descriptor);
    return peek_buffer(machine, descriptor, used_part(fields, descriptor, file));
}

files::Error write_lent_output(const Machine& machine, const Process& process, files::View& copy, bool on_host) {
    Journal unkept(machine.state().tick);
    files::Error error = files::kOk;
    for (const auto& [descriptor, file] : process.open_files) {
        if (!file.is_in_view() || (file.handle.entry.writes == files::Writes::Through) != on_host) continue;
        const std::string bytes = peek_lent_output(machine, descriptor, file);
        if (bytes.empty()) continue;
        if (const auto end = write_at_offset(copy, files::Host(unkept), file, bytes); !end) error = end.error();
    }
    return error;
}

}  // namespace targets::windows

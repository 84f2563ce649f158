// Streams and descriptors.
#include <cstdio>

#include "targets/windows/buffers.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/imports/table.hpp"
#include "targets/windows/imports/text.hpp"

namespace targets::windows {
namespace {

using files::Error;

constexpr u64 kEnd = ~u64{0};
constexpr u64 kText = 0x4000, kBinary = 0x8000;

int take_descriptor(ImportContext& call) { return descriptor_of(call, call.word()); }
u64 status_of(ImportContext& call, Error error) { return error == files::kOk ? 0 : call.fail_errno(error); }

template <class T>
u64 value_of(ImportContext& call, const files::Result<T>& result) {
    return result ? *result : call.fail_errno(result.error());
}

bool is_text_by_default(ImportContext& call) { return call.load(address_of(CrtVariable::FileMode), 4) != kBinary; }

OpenFile with_lifetime(bool is_temporary, OpenFile file) {
    file.deletes = file.is_temporary = is_temporary;
    if (is_temporary) file.shares |= kMayDelete;
    return file;
}

u64 refuse_encoding(ImportContext& call) {
    call.abort("a file that is opened with a Unicode encoding is not emulated");
    return 0;
}

u64 open_stream(ImportContext& call, const std::string& path, const std::string& mode) {
    const auto has = [&](char letter) { return mode.find(letter) != std::string::npos; };
    if (mode.find_first_of("rwa") != 0) return call.fail_errno(Error::invalid_argument, 0);
    if (mode.find("ccs") != std::string::npos) return refuse_encoding(call);
    const files::OpenMode flags{.create = mode[0] != 'r', .exclusive = has('x'), .truncate = mode[0] == 'w'};
    const auto descriptor =
        open_file(call, path, flags,
                  with_lifetime(has('D'), {.reads = mode[0] == 'r' || has('+'),
                                           .writes = mode[0] != 'r' || has('+'),
                                           .appends = mode[0] == 'a',
                                           .is_text = has('t') || (!has('b') && is_text_by_default(call))}));
    return descriptor ? stream_of(call, *descriptor) : call.fail_errno(descriptor.error(), 0);
}

template <bool kIsWide>
u64 serve_fopen(ImportContext& call) {
    const std::string path = call.text(kIsWide);
    return open_stream(call, path, call.text(kIsWide));
}

// The new file gets the lowest free descriptor, which is the old one's in the usual case of a standard stream.
u64 serve_freopen(ImportContext& call) {
    const std::string path = call.text();
    const std::string mode = call.text();
    const int descriptor = take_descriptor(call);
    flush(call, find_file(call, descriptor));
    if (call.failed() || descriptor < 0) return 0;
    close_file(call, descriptor);  // which an earlier try of this call may have done
    if (const u64 stream = open_stream(call, path, mode); stream != stream_of(call, descriptor)) {
        if (stream == 0) return 0;
        auto file = call.process.open_files.extract(descriptor_of(call, stream));
        file.key() = descriptor;
        call.process.open_files.insert(std::move(file));
    }
    return stream_of(call, descriptor);
}

template <bool kIsWide>
u64 serve_open(ImportContext& call) {
    constexpr u64 kWriteOnly = 1, kAccess = 3, kAppend = 8, kTemporary = 0x40, kCreate = 0x100, kTruncate = 0x200,
                  kExclusive = 0x400, kUnicode = 0x7'0000, kMayBeWritten = 0x80;
    const std::string path = call.text(kIsWide);
    const u64 flags = call.word();
    const auto has = [&](u64 bit) { return (flags & bit) != 0; };
    if (has(kUnicode)) return refuse_encoding(call);
    if ((flags & kAccess) == kAccess || (has(kTruncate) && !has(kAccess | kCreate)))
        return call.fail_errno(Error::invalid_argument);
    files::OpenMode mode{.create = has(kCreate), .exclusive = has(kExclusive), .truncate = has(kTruncate)};
    if (mode.create && !(call.word() & kMayBeWritten)) mode.permissions = kReadOnlyPermissions;
    const OpenFile like{.reads = !has(kWriteOnly),
                        .writes = has(kAccess),
                        .appends = has(kAppend),
                        .is_text = has(kText) || (!has(kBinary) && is_text_by_default(call))};
    return value_of(call, open_file(call, path, mode, with_lifetime(has(kTemporary), like)));
}

// Programs that check nothing else learn here that their output was lost.
u64 serve_fflush(ImportContext& call) {
    const Address stream = call.word();
    Error error = files::kOk;
    for (auto& [descriptor, file] : call.process.open_files) {
        if (stream != 0 && descriptor != descriptor_of(call, stream)) continue;
        flush(call, find_file(call, descriptor));
        if (stream != 0 && !file.reads) offer_room(call, &file);
        if (!call.failed() && file.write_error != files::kOk) error = std::exchange(file.write_error, files::kOk);
    }
    return status_of(call, error);
}

u64 serve_fclose(ImportContext& call) {
    const int descriptor = take_descriptor(call);
    OpenFile* file = find_file(call, descriptor);
    flush(call, file);
    if (call.failed()) return 0;
    const Error lost = file != nullptr ? file->write_error : files::kOk;
    const Error error = close_file(call, descriptor);
    return status_of(call, error == files::kOk ? lost : error);
}

u64 put(ImportContext& call, OpenFile* file, std::string_view bytes, u64 result) {
    const Error error = write_stream(call, file, bytes);
    return error == files::kOk ? result : call.fail_errno(error);
}

u64 put_character(ImportContext& call) {
    const auto c = static_cast<char>(call.word());
    return put(call, take_stream(call), {&c, 1}, static_cast<u8>(c));
}

u64 serve_fputs(ImportContext& call) {
    const std::string text = call.text();
    return put(call, take_stream(call), text, 0);
}

u64 serve_fwrite(ImportContext& call) {
    const auto [start, size, count] = call.words<3>();
    return status_of(call, write_stream(call, take_stream(call), start, size * count)) == 0 && size != 0 ? count : 0;
}

u64 serve_write(ImportContext& call) {
    const auto [descriptor, start, size] = call.words<3>();
    const Error error = write_file(call, find_file(call, descriptor), start, static_cast<u32>(size));
    return error == files::kOk ? static_cast<u32>(size) : call.fail_errno(error);
}

u64 serve_perror(ImportContext& call) {
    const Address start = call.word();
    const std::string prefix = start == 0 ? "" : call.read_text(start);
    const auto error = static_cast<int>(call.load(call.errno_place(), 4));
    return put(call, find_file(call, 2), prefix + (prefix.empty() ? "" : ": ") + describe_errno(error) + '\n', 0);
}

files::Result<u64> read_into(ImportContext& call, OpenFile* file, Address start, u64 size, Input::Buffering buffering) {
    Input input(call, file, buffering);
    const std::string bytes = input.read(size);
    call.write(start, bytes);
    input.commit();
    return bytes.empty() ? files::Result<u64>(input.error()) : bytes.size();
}

u64 serve_fread(ImportContext& call) {
    const auto [start, size, count] = call.words<3>();
    if (size == 0 || count == 0) return 0;
    const auto done = read_into(call, take_stream(call), start, size * count, Input::Buffering::On);
    return done ? *done / size : call.fail_errno(done.error(), 0);
}

u64 serve_read(ImportContext& call) {
    const auto [descriptor, start, size] = call.words<3>();
    return value_of(call,
                    read_into(call, find_file(call, descriptor), start, static_cast<u32>(size), Input::Buffering::Off));
}

template <bool kTakesStream>
u64 get_character(ImportContext& call) {
    Input input(call, kTakesStream ? take_stream(call) : find_file(call, 0));
    const int c = input.get();
    input.commit();
    return c;
}

// A key, so Enter is CR.
u64 get_key(ImportContext& call) {
    const u64 c = get_character<false>(call);
    return c == '\n' ? '\r' : c;
}

template <bool kTakesStream>
u64 get_line(ImportContext& call) {
    const Address start = call.word();
    const i32 size = kTakesStream ? call.integer() : INT32_MAX;
    if (size <= 0) return 0;
    Input input(call, kTakesStream ? take_stream(call) : find_file(call, 0));
    const std::string line = input.read(size - 1, '\n');
    const bool has_ended = line.empty() && size > 1;
    if (!has_ended) call.write_text(start, kTakesStream ? line : line.substr(0, line.find('\n')));
    input.commit();
    return has_ended ? 0 : start;
}

u64 serve_ungetc(ImportContext& call) {
    const i32 c = call.integer();
    return c != EOF && put_back(take_stream(call), std::string(1, static_cast<char>(c))) ? static_cast<u8>(c) : kEnd;
}

u64 clear_end(OpenFile* file) {
    if (file != nullptr) file->at_end = false;
    return 0;
}

u64 clear_flags(OpenFile* file) {
    if (file != nullptr) file->has_error = false;
    return clear_end(file);
}

template <bool kIsLong>
u64 seek(ImportContext& call, OpenFile* file, u64 limit = INT64_MAX) {
    const i64 offset = kIsLong ? static_cast<i64>(call.next(abi::Type::Long)) : call.integer();
    clear_end(file);
    return value_of(call, seek_file(call, file, offset, call.integer(), limit));
}

template <bool kIsLong>
u64 seek_stream(ImportContext& call) {
    return seek<kIsLong>(call, take_stream(call)) == kEnd ? kEnd : 0;
}

template <bool kIsLong>
u64 seek_descriptor(ImportContext& call) {
    if (kIsLong) call.result_type = abi::Type::Long;
    return seek<kIsLong>(call, find_file(call, call.word()), kIsLong ? INT64_MAX : INT32_MAX);
}

template <bool kIsLong>
u64 tell(ImportContext& call) {
    if (kIsLong) call.result_type = abi::Type::Long;
    const auto position = tell_file(call, take_stream(call));
    return !kIsLong && *position > INT32_MAX ? call.fail_errno(Error::invalid_argument) : value_of(call, position);
}

u64 serve_rewind(ImportContext& call) {
    OpenFile* file = take_stream(call);
    return value_of(call, seek_file(call, file, 0, SEEK_SET)) + clear_flags(file);
}

u64 get_position(ImportContext& call) {
    const auto position = tell_file(call, take_stream(call));
    if (position) call.store(call.word(), 8, *position);
    return status_of(call, position.error());
}

u64 set_position(ImportContext& call) {
    OpenFile* file = take_stream(call);
    clear_end(file);
    return status_of(call, seek_file(call, file, static_cast<i64>(call.load(call.word(), 8)), SEEK_SET).error());
}

u64 set_mode(ImportContext& call) {
    OpenFile* file = find_file(call, call.word());
    if (file == nullptr) return call.fail_errno(Error::bad_file_descriptor);
    return std::exchange(file->is_text, call.integer() != kBinary) ? kText : kBinary;
}

u64 set_default_mode(ImportContext& call) {
    const u32 mode = call.integer();
    if (mode != kText && mode != kBinary) return call.fail_errno(Error::invalid_argument, EINVAL);
    call.store(address_of(CrtVariable::FileMode), 4, mode);
    return 0;
}

u64 serve_fdopen(ImportContext& call) {
    const i32 descriptor = call.integer();
    return find_file(call, descriptor) ? stream_of(call, descriptor) : call.fail_errno(Error::bad_file_descriptor, 0);
}

u64 get_handle(ImportContext& call) {
    const i32 descriptor = call.integer();
    return find_file(call, descriptor) ? handle_of(descriptor) : call.fail_errno(Error::bad_file_descriptor);
}

u64 serve_isatty(ImportContext& call) {
    const OpenFile* file = find_file(call, call.word());
    return file != nullptr && file->stream && file->stream->is_terminal();
}

u64 file_length(ImportContext& call) {
    call.result_type = abi::Type::Long;
    const OpenFile* file = find_file(call, call.word());
    return file != nullptr ? size_of_file(call, *file) : call.fail_errno(Error::bad_file_descriptor);
}

std::string take_path(ImportContext& call) { return to_guest_path(call, call.text()); }

u64 remove_path(ImportContext& call) { return status_of(call, remove_file(call, take_path(call))); }

u64 remove_folder(ImportContext& call) {
    return status_of(call, call.process.view.remove(call.host(), take_path(call), true));
}

u64 serve_rename(ImportContext& call) {
    const std::string from = call.text();
    return status_of(call, rename_file(call, from, call.text()));
}

u64 serve_access(ImportContext& call) {
    constexpr i32 kToWrite = 2;
    const std::string path = take_path(call);
    if ((call.integer() & kToWrite) && is_read_only(call, path)) return call.fail_errno(Error::permission_denied);
    return status_of(call, call.process.view.find(call.host(), path).error());
}

template <bool kIsWide>
u64 open_securely(ImportContext& call) {
    const Address out = call.word();
    call.probe(out, call.word_size(), cpu::kWrite);
    const Address stream = serve_fopen<kIsWide>(call);
    call.store_word(out, stream);
    return stream != 0 ? 0 : call.load(call.errno_place(), 4);
}

// The program's own buffer and size are not used: C lets a stream write sooner than it must.
u64 choose_buffering(ImportContext& call, OpenFile* file, bool is_unbuffered) {
    flush(call, file);
    if (file != nullptr && !call.failed()) file->is_unbuffered = is_unbuffered;
    return 0;
}

u64 serve_setbuf(ImportContext& call) {
    OpenFile* file = take_stream(call);
    return choose_buffering(call, file, call.word() == 0);
}

// On Windows, buffering by lines is full buffering.
u64 serve_setvbuf(ImportContext& call) {
    constexpr u32 kFull = 0, kNone = 4, kByLines = 0x40;
    OpenFile* file = take_stream(call);
    const auto [buffer, word, size] = call.words<3>();
    const auto mode = static_cast<u32>(word);
    const bool is_valid = mode == kNone || ((mode == kFull || mode == kByLines) && size >= 2 && size <= INT32_MAX);
    return file != nullptr && is_valid ? choose_buffering(call, file, mode == kNone)
                                       : refuse_parameter(call, EINVAL, kEnd);
}

// The places of _base, _ptr and _cnt.
u64 get_buffer_pointers(ImportContext& call) {
    const Address stream = call.word();
    for (const u64 field : {2, 0, 1})
        call.store_if_asked(call.word(), call.word_size(), stream + field * call.word_size());
    return 0;
}

constexpr Import kRows[] = {
    {"fopen", serve_fopen<false>},
    {"_wfopen", serve_fopen<true>},
    {"freopen", serve_freopen},
    {"_open", serve_open<false>},
    {"_wopen", serve_open<true>},
    {"fclose", serve_fclose},
    {"_close", [](ImportContext& call) { return status_of(call, close_file(call, call.integer())); }},
    {"fputc", put_character},
    {"fputs", serve_fputs},
    {"puts", [](ImportContext& call) { return put(call, find_file(call, 1), call.text() + '\n', 0); }},
    {"fwrite", serve_fwrite},
    {"_write", serve_write},
    {"perror", serve_perror},
    {"fread", serve_fread},
    {"_read", serve_read},
    {"fgetc", get_character<true>},
    {"_getch", get_key},
    {"_getche", get_key},
    {"fgets", get_line<true>},
    {"gets", get_line<false>},
    {"ungetc", serve_ungetc},
    {"fseek", seek_stream<false>},
    {"_fseeki64", seek_stream<true>},
    {"_lseek", seek_descriptor<false>},
    {"_lseeki64", seek_descriptor<true>},
    {"ftell", tell<false>},
    {"_ftelli64", tell<true>},
    {"rewind", serve_rewind},
    {"fgetpos", get_position},
    {"fsetpos", set_position},
    {"clearerr", [](ImportContext& call) { return clear_flags(take_stream(call)); }},
    {"fflush", serve_fflush},
    {"setbuf", serve_setbuf},
    {"setvbuf", serve_setvbuf},
    {"_fileno", [](ImportContext& call) -> u64 { return take_descriptor(call); }},
    {"_fdopen", serve_fdopen},
    {"_get_osfhandle", get_handle},
    {"_setmode", set_mode},
    {"_set_fmode", set_default_mode},
    {"_isatty", serve_isatty},
    {"_filelengthi64", file_length},
    {"remove", remove_path},
    {"_unlink", remove_path},
    {"_rmdir", remove_folder},
    {"rename", serve_rename},
    {"_mkdir",
     [](ImportContext& call) {
         return status_of(call, call.process.view.make_directory(call.host(), take_path(call), 0755));
     }},
    {"_access", serve_access},
    {"fopen_s", open_securely<false>},
    {"_wfopen_s", open_securely<true>},
    {"_get_stream_buffer_pointers", get_buffer_pointers},
};

}  // namespace

std::span<const Import> msvcrt_files() { return kRows; }

}  // namespace targets::windows

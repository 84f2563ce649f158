// Formatted input and output.
#include "targets/windows/buffers.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/imports/scan.hpp"
#include "targets/windows/imports/table.hpp"
#include "targets/windows/imports/text.hpp"

namespace targets::windows {
namespace {

constexpr u64 kFailed = ~u64{0};

// How a function takes its arguments. The UCRT's have options first, and a locale before their va_list.
enum Form : u8 { kPlain = 0, kWide = 1, kList = 2, kCommon = 4 | kList, kSecure = 8 };

template <unsigned kForm>
struct Arguments {
    static constexpr bool kIsWide = (kForm & kWide) != 0, kIsCommon = (kForm & kCommon) == kCommon;

    explicit Arguments(ImportContext& context) : call(context), options(kIsCommon ? call.next(abi::Type::Long) : 0) {}

    bool has(u64 option) const { return (options & option) != 0; }

    hooks::Varargs take_values() {
        if (kIsCommon) call.word();
        return (kForm & kList) != 0 ? hooks::from_va_list(call, call.word()) : hooks::rest_of(call);
    }

    std::string format() {
        const std::string pattern = call.text(kIsWide);
        const Dialect dialect = kIsCommon ? Dialect{kIsWide, has(4), has(8), has(0x10), has(0x20)} : Dialect{kIsWide};
        return format_text(call, pattern, take_values(), dialect);
    }

    u64 scan_from(OpenFile* file) {
        const std::string pattern = call.text(kIsWide);
        Input input(call, file);
        const int count = scan(call, input, pattern, take_values(),
                               {.is_wide = kIsWide,
                                .has_legacy_wide = !kIsCommon || has(2),
                                .takes_sizes = (kForm & kSecure) != 0 || has(1)});
        input.commit();
        return count;
    }

    ImportContext& call;
    u64 options;
};

template <unsigned kForm, bool kTakesStream>
u64 print(ImportContext& call) {
    Arguments<kForm> arguments(call);
    OpenFile* file = kTakesStream ? take_stream(call) : find_file(call, 1);
    const std::string text = arguments.format();
    const files::Error error = arguments.kIsWide ? write_wide(call, file, text) : write_stream(call, file, text);
    if (error != files::kOk) return call.fail_errno(error);
    return arguments.kIsWide ? encode(text, true).size() : text.size();
}

template <unsigned kForm>
u64 store(ImportContext& call) {
    const Address buffer = call.word();
    const Units text = encode(Arguments<kForm>(call).format(), kForm & kWide);
    write_units(call, buffer, text, kForm & kWide);
    return text.size();
}

template <unsigned kForm>
u64 measure(ImportContext& call) {
    return encode(Arguments<kForm>(call).format(), kForm & kWide).size();
}

// Unlike C's snprintf, the old one adds a NUL only if there is room, and fails if the text is cut.
template <unsigned kForm>
u64 store_bounded(ImportContext& call) {
    constexpr u64 kOldTermination = 1, kStandardSnprintf = 2;
    Arguments<kForm> arguments(call);
    const auto [buffer, size] = call.words<2>();
    const Units text = encode(arguments.format(), arguments.kIsWide);
    if (buffer == 0 && size == 0) return text.size();
    if (!arguments.kIsCommon || (arguments.has(kOldTermination) && !arguments.has(kStandardSnprintf))) {
        call.write(buffer, bytes_of((text + u'\0').substr(0, size), arguments.kIsWide));
        return text.size() > size ? kFailed : text.size();
    }
    if (size != 0) write_units(call, buffer, text.substr(0, size - 1), arguments.kIsWide);
    return text.size() < size || arguments.has(kStandardSnprintf) ? text.size() : kFailed;
}

// With a count, it may cut the text: to that count, or to the buffer if the count is _TRUNCATE.
template <unsigned kForm, bool kTakesCount>
u64 store_securely(ImportContext& call) {
    Arguments<kForm> arguments(call);
    const auto [buffer, size] = call.words<2>();
    u64 count = kTakesCount ? call.word() : kFailed;
    const Units text = encode(arguments.format(), arguments.kIsWide);
    if (buffer == 0 || size == 0) return refuse_parameter(call, EINVAL, kFailed);
    if (kTakesCount && count == cpu::low_bits(8 * call.word_size())) count = size - 1;
    const bool fits = std::min<u64>(text.size(), count) < size;
    write_units(call, buffer, text.substr(0, fits ? count : 0), arguments.kIsWide);
    return !fits ? refuse_parameter(call, ERANGE, kFailed) : text.size() > count ? kFailed : text.size();
}

template <unsigned kForm, bool kTakesStream>
u64 scan_file(ImportContext& call) {
    Arguments<kForm> arguments(call);
    return arguments.scan_from(kTakesStream ? take_stream(call) : find_file(call, 0));
}

template <unsigned kForm>
u64 scan_text(ImportContext& call) {
    Arguments<kForm> arguments(call);
    const Address start = call.word();
    const Units text = read_units(call, start, arguments.kIsWide, arguments.kIsCommon ? call.word() : kFailed);
    OpenFile file{.reads = true, .ahead = decode(text, arguments.kIsWide)};
    return arguments.scan_from(&file);
}

constexpr Import kRows[] = {
    {"printf_s", print<kPlain, false>},
    {"fprintf_s", print<kPlain, true>},
    {"_scprintf", measure<kPlain>},
    {"_snprintf_s", store_securely<kPlain, true>},
    {"vprintf", print<kList, false>},
    {"vfprintf", print<kList, true>},
    {"vprintf_s", print<kList, false>},
    {"vfprintf_s", print<kList, true>},
    {"vsprintf", store<kList>},
    {"_vscprintf", measure<kList>},
    {"_vsnprintf", store_bounded<kList>},
    {"vsprintf_s", store_securely<kList, false>},
    {"_vsnprintf_s", store_securely<kList, true>},
    {"scanf_s", scan_file<kSecure, false>},
    {"fscanf_s", scan_file<kSecure, true>},
    {"sscanf_s", scan_text<kSecure>},
    {"__stdio_common_vfprintf", print<kCommon, true>},
    {"__stdio_common_vfprintf_s", print<kCommon, true>},
    {"__stdio_common_vsprintf", store_bounded<kCommon>},
    {"__stdio_common_vsprintf_s", store_securely<kCommon, false>},
    {"__stdio_common_vsnprintf_s", store_securely<kCommon, true>},
    {"__stdio_common_vfscanf", scan_file<kCommon, true>},
    {"__stdio_common_vsscanf", scan_text<kCommon>},
    {"wprintf", print<kWide, false>},
    {"fwprintf", print<kWide, true>},
    {"wprintf_s", print<kWide, false>},
    {"fwprintf_s", print<kWide, true>},
    {"swprintf", store<kWide>},
    {"_scwprintf", measure<kWide>},
    {"_snwprintf", store_bounded<kWide>},
    {"swprintf_s", store_securely<kWide, false>},
    {"_snwprintf_s", store_securely<kWide, true>},
    {"vwprintf", print<kWide | kList, false>},
    {"vfwprintf", print<kWide | kList, true>},
    {"vwprintf_s", print<kWide | kList, false>},
    {"vfwprintf_s", print<kWide | kList, true>},
    {"vswprintf", store<kWide | kList>},
    {"_vscwprintf", measure<kWide | kList>},
    {"_vsnwprintf", store_bounded<kWide | kList>},
    {"vswprintf_s", store_securely<kWide | kList, false>},
    {"_vsnwprintf_s", store_securely<kWide | kList, true>},
    {"wscanf", scan_file<kWide, false>},
    {"fwscanf", scan_file<kWide, true>},
    {"swscanf", scan_text<kWide>},
    {"wscanf_s", scan_file<kWide | kSecure, false>},
    {"fwscanf_s", scan_file<kWide | kSecure, true>},
    {"swscanf_s", scan_text<kWide | kSecure>},
    {"__stdio_common_vfwprintf", print<kWide | kCommon, true>},
    {"__stdio_common_vfwprintf_s", print<kWide | kCommon, true>},
    {"__stdio_common_vswprintf", store_bounded<kWide | kCommon>},
    {"__stdio_common_vswprintf_s", store_securely<kWide | kCommon, false>},
    {"__stdio_common_vsnwprintf_s", store_securely<kWide | kCommon, true>},
    {"__stdio_common_vfwscanf", scan_file<kWide | kCommon, true>},
    {"__stdio_common_vswscanf", scan_text<kWide | kCommon>},
};

}  // namespace

std::span<const Import> msvcrt_stdio() { return kRows; }

}  // namespace targets::windows

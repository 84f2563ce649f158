// Paths, and what lies in folders.
#include <fnmatch.h>

#include <algorithm>
#include <bit>

#include "targets/config/text.hpp"
#include "targets/windows/error_codes.hpp"
#include "targets/windows/files.hpp"
#include "targets/windows/imports/rows.hpp"
#include "targets/windows/imports/text.hpp"

namespace targets::windows {
namespace {

constexpr u32 kFirstSearch = 0x20'0000;  // a handle

// A WIN32_FILE_ATTRIBUTE_DATA, with which a WIN32_FIND_DATA begins. False if there is no such file.
bool store_attributes(ImportContext& call, Address out, const std::string& path) {
    constexpr u64 kReadOnly = 1, kDirectory = 0x10, kArchive = 0x20, kSecondsTo1970 = 11'644'473'600;
    const auto entry = call.process.view.find(call.host(), path);
    if (!entry) return false;
    const files::Status status = *call.process.view.status(call.host(), *entry);
    const bool is_folder = entry->type == files::FileType::Directory;
    call.store(out, 4, is_folder ? kDirectory : kArchive | (is_read_only(call, path) ? kReadOnly : 0));
    for (const files::Time& time : {status.modified, status.accessed, status.modified})
        call.store(std::exchange(out, out + 8) + 4, 8,
                   (time.seconds + kSecondsTo1970) * 10'000'000 + time.nanoseconds / 100);
    call.store(out + 4, 8, is_folder ? 0 : std::rotl(status.size, 32));
    return true;
}

u64 get_attributes(ImportContext& call, bool is_wide) {
    const std::string path = to_guest_path(call, call.text(is_wide));
    if (store_attributes(call, call.words<2>()[1], path)) return 1;
    return call.fail(call.process.view.find(call.host(), parent_of(path)) ? kErrorFileNotFound : kErrorPathNotFound);
}

void store_found(ImportContext& call, Address out, const std::string& path, bool is_wide) {
    constexpr u64 kName = 44, kLongestName = 260, kShortName = 14;
    call.fill(out, kName + (kLongestName + kShortName) * unit_size(is_wide), 0);
    store_attributes(call, out, path);
    const std::string name = path.substr(path.rfind('/') + 1);
    write_units(call, out + kName, encode(name, is_wide).substr(0, kLongestName - 1), is_wide);
}

// Only * and ? are special, and a name need not have the dot of a final ".*".
bool matches(const std::string& pattern, const std::string& name) {
    std::string plain;
    for (const char c : pattern) plain += c == '[' ? "[[]" : std::string(1, c);
    const auto fits = [&](const std::string& text) { return fnmatch(plain.c_str(), text.c_str(), FNM_CASEFOLD) == 0; };
    return fits(name) || (pattern.ends_with(".*") && fits(name + '.'));
}

template <bool kIsExtended>
u64 find_first(ImportContext& call, bool is_wide) {
    const std::string wanted = call.text(is_wide);
    const Address out = call.words<1 + kIsExtended>().back();
    const size_t split = wanted.find_last_of("/\\:") + 1;
    const std::string folder = to_guest_path(call, wanted.substr(0, split) + '.');
    const auto entry = call.process.view.find(call.host(), folder);
    if (!entry || entry->type != files::FileType::Directory) return call.fail(kErrorPathNotFound, ~u64{0});
    std::vector<files::DirectoryEntry> listed = *call.process.view.list(call.host(), *entry);
    std::ranges::sort(listed, std::greater(), [](const files::DirectoryEntry& one) { return lower_case(one.name); });
    if (folder != "/") listed.insert(listed.end(), {{".."}, {"."}});
    std::vector<std::string> paths;
    for (const files::DirectoryEntry& one : listed) {
        if (matches(wanted.substr(split), one.name)) paths.push_back(folder + '/' + one.name);
    }
    if (paths.empty()) return call.fail(kErrorFileNotFound, ~u64{0});
    store_found(call, out, paths.back(), is_wide);
    paths.pop_back();
    auto& searches = call.process.searches.edit();
    if (call.failed() || searches.size() >= Process::kMaxFiles) return call.fail(kErrorTooManyOpenFiles, ~u64{0});
    u32 handle = kFirstSearch;
    while (searches.contains(handle)) handle += 4;
    searches[handle] = std::move(paths);
    return handle;
}

u64 find_next(ImportContext& call, bool is_wide) {
    auto& searches = call.process.searches.edit();
    const auto search = searches.find(call.integer());
    if (search == searches.end()) return call.fail(kErrorInvalidHandle);
    if (search->second.empty()) return call.fail(kErrorNoMoreFiles);
    store_found(call, call.word(), search->second.back(), is_wide);
    if (!call.failed()) search->second.pop_back();
    return 1;
}

u64 get_full_path(ImportContext& call, bool is_wide) {
    const std::string path = full_windows_path(call, call.text(is_wide));
    const auto [capacity, buffer, name_place] = call.words<3>();
    const u64 length = call.give_text(path, is_wide, buffer, capacity);
    const u64 name = encode(path.substr(0, path.rfind('\\') + 1), is_wide).size();
    if (length < static_cast<u32>(capacity))
        call.store_if_asked(name_place, call.word_size(), name == length ? 0 : buffer + name * unit_size(is_wide));
    return length;
}

template <bool kIsSystem>
u64 get_windows_folder(ImportContext& call, bool is_wide) {
    const auto [buffer, capacity] = call.words<2>();
    return call.give_text(kIsSystem ? "C:\\Windows\\System32" : "C:\\Windows", is_wide, buffer, capacity);
}

// Every path is on the one volume, which has no label.
u64 get_volume(ImportContext& call, bool is_wide) {
    constexpr u32 kSerial = 0x1234'5678, kLongestName = 255, kKeepsCaseAndUnicode = 6;
    const auto [root, label, label_size, serial, longest, flags, system, system_size] = call.words<8>();
    if (label != 0) call.give_text("", is_wide, label, label_size);
    if (system != 0) call.give_text("NTFS", is_wide, system, system_size);
    call.store_if_asked(serial, 4, kSerial);
    call.store_if_asked(longest, 4, kLongestName);
    call.store_if_asked(flags, 4, kKeepsCaseAndUnicode);
    return 1;
}

void fill(Rows& rows) {
    rows.add_both<get_attributes>("GetFileAttributesEx", 3);
    rows.add_both<find_first<false>>("FindFirstFile", 2);
    rows.add_both<find_first<true>>("FindFirstFileEx", 6);
    rows.add_both<find_next>("FindNextFile", 2);
    rows.add("FindClose", 1, [](ImportContext& call) {
        return call.process.searches.edit().erase(call.integer()) != 0 ? 1 : call.fail(kErrorInvalidHandle);
    });
    rows.add_both<get_full_path>("GetFullPathName", 4);
    rows.add_both<get_windows_folder<false>>("GetWindowsDirectory", 2);
    rows.add_both<get_windows_folder<true>>("GetSystemDirectory", 2);
    rows.add_both<get_volume>("GetVolumeInformation", 8);
}

}  // namespace

std::span<const Import> kernel32_folders() {
    static const Rows rows(fill);
    return rows.all();
}

}  // namespace targets::windows

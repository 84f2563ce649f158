// The registry.
#include "targets/config/text.hpp"
#include "targets/hooks/wide_text.hpp"
#include "targets/windows/error_codes.hpp"
#include "targets/windows/imports/rows.hpp"
#include "targets/windows/imports/text.hpp"

namespace targets::windows {
namespace {

constexpr u64 kMostBytes = 16 << 20, kBytesOfEntry = 64;

bool is_text(u32 type) { return type == 1 || type == 2 || type == 7; }  // REG_SZ, REG_EXPAND_SZ and REG_MULTI_SZ

// From the next argument. The roots, such as HKEY_CURRENT_USER, are named by their numbers.
std::optional<std::string> take_key(ImportContext& call) {
    constexpr u32 kFirstRoot = 0x8000'0000, kRoots = 7;
    const u32 handle = call.integer();
    if (handle - kFirstRoot < kRoots) return std::to_string(handle - kFirstRoot);
    const auto found = call.process.registry->handles.find(handle);
    return found != call.process.registry->handles.end() ? std::optional(found->second) : std::nullopt;
}

std::string take_name(ImportContext& call, bool is_wide) {
    const Address name = call.word();
    return name == 0 ? "" : lower_case(call.text_at(name, is_wide));
}

bool charge(ImportContext& call, u64 bytes) {
    if (call.failed() || call.process.registry->bytes + bytes + kBytesOfEntry > kMostBytes) return false;
    call.process.registry.edit().bytes += bytes + kBytesOfEntry;
    return true;
}

// A key exists if it or one below it was made. Windows has these from the start.
bool exists(const Registry& registry, const std::string& path) {
    const auto below = registry.keys.lower_bound(path + '\\');
    return path.size() == 1 || path.substr(1) == "\\software" || registry.keys.contains(path) ||
           (below != registry.keys.end() && below->first.starts_with(path + '\\'));
}

// `kSkipped` arguments lie between the name and the place for the handle.
template <bool kCreates, size_t kSkipped>
u64 open_key(ImportContext& call, bool is_wide) {
    constexpr u32 kFirstHandle = 0x10'0000;
    const auto parent = take_key(call);
    std::string path = parent.value_or("") + '\\' + take_name(call, is_wide);
    path.erase(path.find_last_not_of('\\') + 1);
    const Address out = call.words<kSkipped + 1>().back();
    if (!parent) return kErrorInvalidHandle;
    call.store_word(out, 0);
    const bool is_old = exists(*call.process.registry, path);
    if (!is_old && !kCreates) return kErrorFileNotFound;
    if (kCreates && kSkipped != 0) call.store_if_asked(call.word(), 4, is_old ? 2 : 1);
    if (!charge(call, path.size() * (is_old ? 1 : 2))) return kErrorNoSystemResources;
    Registry& registry = call.process.registry.edit();
    const u32 handle = registry.handles.empty() ? kFirstHandle : registry.handles.rbegin()->first + 4;
    registry.keys[registry.handles[handle] = path];
    call.store_word(out, handle);
    return 0;
}

u64 close_key(ImportContext& call) {
    Registry& registry = call.process.registry.edit();
    const i32 handle = call.integer();
    const auto closed = registry.handles.extract(handle);
    if (closed) registry.bytes -= closed.mapped().size() + kBytesOfEntry;
    return closed || handle < 0 ? 0 : kErrorInvalidHandle;
}

u64 remove_value(Registry& registry, const std::string& key, const std::string& name) {
    const auto old = registry.keys[key].extract(name);
    if (old) registry.bytes -= name.size() + old.mapped().second.size() + kBytesOfEntry;
    return old ? 0 : kErrorFileNotFound;
}

u64 set_value(ImportContext& call, bool is_wide) {
    const auto key = take_key(call);
    const std::string name = take_name(call, is_wide);
    const auto type = static_cast<u32>(call.words<2>()[1]);
    const Address data = call.word();
    const u32 size = call.integer();
    if (!key) return kErrorInvalidHandle;
    if (size > kMostBytes) return kErrorNoSystemResources;
    std::string bytes = call.read(data, size);
    if (is_text(type) && !is_wide) bytes = hooks::to_utf16(bytes);
    if (!charge(call, name.size() + bytes.size())) return kErrorNoSystemResources;
    remove_value(call.process.registry.edit(), *key, name);
    call.process.registry.edit().keys[*key][name] = {type, std::move(bytes)};
    return 0;
}

u64 query_value(ImportContext& call, bool is_wide) {
    const auto key = take_key(call);
    const std::string name = take_name(call, is_wide);
    const auto [reserved, type, data, size] = call.words<4>();
    if (!key) return kErrorInvalidHandle;
    const auto& keys = call.process.registry->keys;
    if (!keys.contains(*key) || !keys.at(*key).contains(name)) return kErrorFileNotFound;
    const auto& [kind, stored] = keys.at(*key).at(name);
    const std::string bytes = is_text(kind) && !is_wide ? hooks::from_utf16(stored) : stored;
    const bool fits = data == 0 || (size != 0 && bytes.size() <= call.load(size, 4));
    if (data != 0 && fits) call.write(data, bytes);
    call.store_if_asked(type, 4, kind);
    call.store_if_asked(size, 4, bytes.size());
    return fits ? 0 : kErrorMoreData;
}

u64 delete_value(ImportContext& call, bool is_wide) {
    const auto key = take_key(call);
    const std::string name = take_name(call, is_wide);
    return key && !call.failed() ? remove_value(call.process.registry.edit(), *key, name) : kErrorInvalidHandle;
}

u64 get_user_name(ImportContext& call, bool is_wide) { return give_name(call, "USERNAME", "user", is_wide, true); }

// RtlGenRandom, from which rand_s and std::random_device draw.
u64 generate_random(ImportContext& call) {
    constexpr u32 kMost = 1 << 20;
    const Address start = call.word();
    const u32 size = call.integer();
    if (size > kMost || !call.probe(start, size, cpu::kWrite)) return 0;
    const Bytes bytes = call.machine.journal().random(size);
    return call.write(start, std::string(bytes.begin(), bytes.end())), 1;
}

void fill(Rows& rows) {
    rows.add("SystemFunction036", 2, generate_random);
    rows.add_both<get_user_name>("GetUserName", 2);
    rows.add_both<open_key<false, 0>>("RegOpenKey", 3);
    rows.add_both<open_key<false, 2>>("RegOpenKeyEx", 5);
    rows.add_both<open_key<true, 0>>("RegCreateKey", 3);
    rows.add_both<open_key<true, 5>>("RegCreateKeyEx", 9);
    rows.add("RegCloseKey", 1, close_key);
    rows.add_both<set_value>("RegSetValueEx", 6);
    rows.add_both<query_value>("RegQueryValueEx", 6);
    rows.add_both<delete_value>("RegDeleteValue", 2);
}

}  // namespace

std::span<const Import> advapi32_functions() {
    static const Rows rows(fill);
    return rows.all();
}

}  // namespace targets::windows

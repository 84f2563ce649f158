#pragma once

#include <map>
#include <set>

#include "targets/files/view.hpp"
#include "targets/hooks/call.hpp"
#include "targets/image/pe.hpp"
#include "targets/windows/gui/desktop.hpp"
#include "targets/windows/name_index.hpp"
#include "targets/windows/objects.hpp"
#include "targets/windows/registry.hpp"
#include "targets/windows/thread.hpp"

namespace targets::windows {

struct Import;

constexpr int kPid = 4240;  // and the id of its first thread

// What stands in for the system's DLLs: an entry of code for each import, and then their variables.
constexpr Address kEntries = 0x7c80'0000;
constexpr u64 kEntrySize = 16;
constexpr u64 kMaxEntries = 1 << 16;
// An entry that is not served lies in the upper half, which cannot be read: the import may be data.
constexpr Address kUnservedEntries = kEntries + kMaxEntries / 2 * kEntrySize;
constexpr Address kVariables = kEntries + kMaxEntries * kEntrySize;
// The first entries are emustub's own.
constexpr Address kCallbackEntry = kEntries + kEntrySize;
constexpr Address kExitEntry = kEntries + 2 * kEntrySize;
constexpr Address kThreadEntry = kEntries + 3 * kEntrySize;
constexpr Address kDispatcherEntry = kEntries + 4 * kEntrySize;
constexpr Address kFirstTeb = 0x7ffd'd000;
constexpr Address kPeb = 0x7ffd'f000;

constexpr u64 kProcessHeap = 0x15'0000;  // a handle

// Major, minor, build and platform: Windows 8, as later ones tell a program with no manifest.
constexpr u32 kVersion[] = {6, 2, 9200, 2};

// In words, which makes them the same on both CPUs.
enum TebField : u8 {
    kHandlers,
    kStackBase,
    kStackLimit,
    kSelf = 6,
    kProcess = 8,
    kThread,
    kTlsVector = 11,
    kPebPointer,
    kLastError
};

// Past the end of Windows's own fields in the TEB; see dlls/crt/teb.hpp.
constexpr u64 kFiberValues = 0x1b00, kRuntimeData = 0x1f00;
constexpr u32 kFiberSlots = 128;

// Each has 16 bytes, but the last two.
enum class CrtVariable : u8 {
    Argc,
    Argv,
    Environment,
    CommandLine,
    WideArgv,
    WideEnvironment,
    WideCommandLine,
    FileMode,
    CommitMode,
    LongestCharacter,
    DivisionFlaw,
    ThreadLocale,
    NewMode,
    TypesPointer,
    Types,  // of EOF and of each character, in 16 bits
    Files = Types + 33
};
constexpr Address address_of(CrtVariable variable) { return kVariables + u64{16} * static_cast<u8>(variable); }

// A program or DLL in memory. One that has been unloaded leaves an empty one in its place, which gives its TLS index.
struct LoadedImage {
    bool is_empty() const { return base == 0; }

    std::string path;
    std::shared_ptr<const image::Pe> pe = std::make_shared<const image::Pe>();
    Address base = 0;
    Address record = 0;  // in the PEB's lists
    u32 references = 0;  // of LoadLibrary; with none, it stays for good
};

// What an import leads to.
struct ImportStub {
    std::string library;  // in lower case, with ".dll"
    std::string name;
    const Import* import = nullptr;  // null if it is not served
    bool knows_popped_bytes = true;
    bool is_imported = true;  // or else it is only in an export table
    Address code = 0;         // if that is guest code, which takes the entry's place
};

inline Address address_of(const ImportStub& entry, u64 index) {
    if (entry.code != 0) return entry.code;
    return (entry.import == nullptr && !entry.library.empty() ? kUnservedEntries : kEntries) + index * kEntrySize;
}

// What may be done to a file, numbered as the FILE_SHARE flags are.
enum Right : u8 { kMayRead = 1, kMayWrite = 2, kMayDelete = 4 };

// What a FILE's buffer is lent to guest code for; see loans.hpp.
enum class Loan : u8 { None, Input, Output, OutputWhileLocked };

// Handles, descriptors and FILEs are three names for these.
struct OpenFile {
    bool is_in_view() const { return !handle.entry.path.empty(); }
    bool is_seekable() const { return stream ? stream->is_seekable() : is_in_view(); }
    size_t unread() const { return ahead.size() - taken; }

    // With neither, it is like NUL.
    std::shared_ptr<files::HostStream> stream;
    files::Handle handle;
    u64 identity = 0;  // duplicates have the same, and share their offset

    bool reads = false;
    bool writes = false;
    bool deletes = false;
    u32 shares = kMayRead | kMayWrite;  // what others may do meanwhile
    bool appends = false;
    bool is_temporary = false;   // to be deleted once nothing has it open
    bool is_overlapped = false;  // each transfer names its offset
    bool is_text = false;        // its lines end in CR LF, and Ctrl-Z ends it

    u32 console_mode = 3;  // processed, and by lines or wrapped
    bool at_end = false;
    bool has_error = false;
    files::Error write_error = files::kOk;  // for the next fflush or fclose to report
    u64 offset = 0;                         // of the end of `ahead`; a stream's bookmark
    std::string ahead;
    size_t taken = 0;            // of `ahead`
    std::string held;            // in the buffer of its FILE
    bool is_unbuffered = false;  // by setvbuf

    Loan loan = Loan::None;
    u64 lent_size = 0;
    u64 lately_read = 0;                  // since the last loan began
    std::optional<u32> shown_indicators;  // in its FILE
};

struct Process {
    static constexpr int kMaxFiles = 512;
    static constexpr u64 kMaxImages = 256;

    hooks::Runtime runtime;
    files::View view;
    NameIndex names;
    std::string folder;
    files::Shared<std::vector<LoadedImage>> images;  // the program first
    files::Shared<std::vector<ImportStub>> entries;
    files::Shared<std::vector<std::string>> served_names;
    files::Shared<std::map<std::string, Address>> libraries;  // of the system, with their handles
    std::vector<size_t> to_attach;                            // images, each after those that it needs
    std::vector<size_t> attached;                             // likewise
    std::map<int, OpenFile> open_files;
    files::Shared<std::map<u32, std::vector<std::string>>> searches;  // of FindFirstFile: the paths left, the next last
    u64 files_opened = 0;
    std::map<ThreadId, WindowsThread> threads;
    ThreadId selected = kPid;
    ThreadId last_thread = kPid;
    SyncObjects objects;
    files::Shared<gui::Desktop> desktop;
    files::Shared<Registry> registry;
    u64 tls_slots = 0;                                       // a bit for each that is in use
    std::map<u32, Address> fiber_slots;                      // with their destructors
    std::set<Address> unnotified_images;                     // that want no word of threads
    std::vector<std::pair<u64, Address>> vectored_handlers;  // with their handles, in the order of their calls
    u64 last_vectored_handle = 0;
    Address exception_filter = 0;
    std::map<Address, std::pair<Address, u32>> function_tables;  // beside the images' own, with their bases and lengths
    std::vector<Address> at_exit;
    std::map<int, Address> signal_handlers;
    files::Shared<std::map<std::string, Address>> constants;
    std::map<Address, u64> allocations;  // of VirtualAlloc
    files::Shared<std::vector<std::string>> atoms;
    std::array<u64, 3> standard_handles{4, 8, 12};
    std::vector<Address> control_handlers;
    std::map<Address, std::pair<ThreadId, u32>> runtime_locks;  // their owners, and how often each has taken its own
    Address invalid_parameter_handler = 0;
    u32 error_mode = 0;
    HostTime start_time = 0;
};

}  // namespace targets::windows

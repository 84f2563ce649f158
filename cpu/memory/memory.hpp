#pragma once

#include <array>
#include <cstring>
#include <optional>

#include "cpu/code_source.hpp"
#include "cpu/memory/mmu.hpp"
#include "cpu/memory/occupancy.hpp"
#include "cpu/memory/watches.hpp"
#include "cpu/memory/write_tracker.hpp"

namespace cpu {

// Devices. Values are as the CPU's register holds them, whatever the byte order.
class Bus {
public:
    virtual ~Bus() = default;
    virtual std::optional<u64> read_device(Address address, unsigned size) = 0;  // nothing: no answer yet
    // Likewise from within a block, where only the state's pc and tick are right. Nothing: it has changed nothing, and
    // the instruction must run alone.
    virtual std::optional<u64> read_device_in_block(Address /*address*/, unsigned /*size*/) { return std::nullopt; }
    virtual bool write_device(Address address, unsigned size, u64 value) = 0;  // false: not taken yet
    virtual u8 peek_device(Address address) const = 0;                         // without side effects
};

// The files that regions map. Each gives fewer bytes than were asked for where the file ends.
class Pager {
public:
    virtual ~Pager() = default;
    virtual Bytes read_pages(FileId file, u64 offset, u64 size) = 0;
    virtual Bytes peek_pages(FileId file, u64 offset, u64 size) const = 0;  // without side effects
};

// Learns that bytes or rights changed where protect_code was asked for.
class CodeListener {
public:
    virtual ~CodeListener() = default;
    virtual void code_changed(Address page, bool by_write) = 0;
};

class Backing;
class Digest;
class SharedMemory;
class VirtualMemory;

// What the address spaces of one machine have in common.
struct Backplane {
    Recorder& recorder;
    SharedMemory& shared;
    Bus* bus = nullptr;
    Pager* pager = nullptr;
};

// The fastest first; see backing.hpp. The last is for memory behind an MMU, which has no window.
enum class WindowLayout : u8 { Narrow, Linear, Folded, Scattered, Physical };

// An address space of the guest. Every access goes through here, or, from generated code, through a window whose host
// protection this class keeps at least as strict: so the write tracker, the translations and the watches see every
// write. Behind an MMU its regions are physical, and a virtual address is taken as a debugger would see it.
class Memory final : public CodeSource, private WriteTracker::Store {
public:
    // `number` tells it from the machine's other spaces, and is not 0. A 64-bit one gets the `best` window, or the
    // next that is to be had.
    Memory(unsigned address_bits, ByteOrder order, const Backplane& backplane, u16 number,
           WindowLayout best = WindowLayout::Linear);
    ~Memory() override;

    // ---- Layout (layout.cpp). Bounds are whole pages. `map` replaces what was there; false if the host has no room.
    bool map(const Region& region);
    void unmap(Address start, u64 size);
    void protect(Address start, u64 size, Access access);  // skips holes
    void restore_layout(const Regions& regions);           // for going back, before Recorder::rewind
    void set_mirror(const Mirror& mirror) { mirror_ = mirror; }

    const Regions& regions() const { return regions_; }
    const Region* find(Address address) const;
    bool is_free(Address start, u64 size) const;
    // The highest, or lowest, free place within [low, high).
    std::optional<Address> find_free_down(u64 size, Address low, Address high, u64 alignment = kPageSize) const;
    std::optional<Address> find_free_up(u64 size, Address low, Address high, u64 alignment = kPageSize) const;
    const Mirror& mirror() const { return mirror_; }
    // The name that its region knows an address by.
    Address canonical(Address address) const { return virtual_ ? frame_of(address) : mirror_.canonical(address); }
    VirtualMemory* virtual_memory() const { return virtual_; }  // null without an MMU
    ByteOrder byte_order() const { return order_; }
    unsigned address_bits() const { return address_bits_; }

    // ---- On the guest's behalf (system calls, hooks): RAM only, rights apply, watches see it. All or nothing.
    u64 accessible(Address start, u64 size, Access access) const;  // how many bytes from the start have the rights
    bool read(Address start, std::span<u8> bytes);
    bool write(Address start, ByteView bytes);
    // As `read`, without a copy; good until memory next changes. Empty if they do not lie ready in one piece.
    ByteView view(Address start, u64 size);
    std::optional<u64> read_integer(Address address, unsigned size);
    bool write_integer(Address address, unsigned size, u64 value);
    std::optional<std::string> read_string(Address start, size_t limit);  // stops at NUL, or after `limit` bytes

    // ---- On a debugger's or loader's behalf: rights and watches do not apply.
    size_t peek(Address start, std::span<u8> bytes) const;  // how many bytes from the start are mapped
    std::optional<u64> peek_integer(Address address, unsigned size) const;
    bool poke(Address start, ByteView bytes);      // all or nothing
    bool can_poke(Address start, u64 size) const;  // RAM, and not of a file that is shared to be read only
    // Whole private pages become as they were when mapped. Gives the host's memory back.
    void reset(Address start, u64 size);
    // Whole pages, to a like region that was just mapped. What was never touched stays so.
    void copy_pages(Address from, Address to, u64 size);
    void add_to(Digest& digest) const;

    // ---- Forks (loans.cpp)
    bool copy_from(Memory& parent);  // into an empty one; false if the host has no room
    // Before it is destroyed: gives history and its borrowers a part of what it holds. True after the last part.
    bool clear_up_part();
    // In whole granules, of which the engine and history may add some. Its own are those that it has not borrowed.
    u64 touched_bytes() const { return tracker_.granules().size() * kGranuleSize; }
    u64 unwritten(Address start, u64 size) const;  // how many private bytes from the start lie outside those
    u64 own_bytes() const { return touched_bytes() - borrowed_.size() * kGranuleSize; }

    // ---- Pages of files (paging.cpp)
    u64 present(Address start, u64 size) const;    // how many bytes from the start are mapped, and need no paging in
    u64 untouched(Address start, u64 size) const;  // how many of one region's are absent pages, or only reserved
    bool page_in(Address start, u64 size);         // false if a page lies past the end of its file

    Watches& watches() { return watches_; }
    void set_watches(const std::vector<Watch>& watches);
    const Recorder& recorder() const { return backplane_.recorder; }

    // ---- For the engines
    size_t fetch(Address start, std::span<u8> bytes) const override;  // those that are executable and present
    bool is_mapped(Address address) const override { return find(address) != nullptr; }
    void listen(CodeListener& listener) { listener_ = &listener; }
    void protect_code(Address page);
    void follow_layout(Address page);  // reports all but writes
    WindowLayout window_layout() const;
    bool has_window() const;
    const u8* open_window();  // gives its origin, for generated code that is about to run
    bool in_window(Address address) const;
    bool suits(WindowLayout layout) const;  // as far as can be told without trying
    bool move_to(WindowLayout layout);      // false if no such window is to be had, or the regions do not fit it
    Bus* bus() const { return backplane_.bus; }
    bool transfer_with_bus(Address start, std::span<u8> bytes, Access access) const;  // false if a device has to wait

    // The host's address for an access within one page that needs no attention, else null.
    template <Access kAccess>
    u8* translate(Address address, unsigned size) {
        const TlbEntry& entry = tlb_[kAccess == kWrite][address / kPageSize % kTlbSize];
        if (entry.page == align_down(address + size - 1, kPageSize)) [[likely]] {
            return reinterpret_cast<u8*>(entry.to_host + address);
        }
        return refill(address, size, kAccess);
    }

private:
    friend class Loan;
    friend class SharedMemory;
    friend class VirtualMemory;

    static constexpr size_t kTlbSize = 1024;
    struct TlbEntry {
        Address page = 1;
        uintptr_t to_host = 0;
    };

    // layout.cpp
    bool admit(const Region& region);
    void split_at(Address address);
    void merge_around(Address start, Address end);
    void remove(Address start, Address end, bool holds_zeros = false);

    // window.cpp
    void open(Address start, Address end);
    void provide(Address start, Address end);
    bool make_readable(const Region& region, Address address);
    void copy_granule(Address granule, Granule& buffer, Backing& target);
    void release_pieces(Address start, Address end);

    // loans.cpp
    std::shared_ptr<Loan> lend(Address granule);
    bool read_borrowed(Address start, std::span<u8> bytes) const;  // within a granule; false if that is its own
    void recall_loans(Address start, Address end);
    std::shared_ptr<Loan> borrowed(Address granule) const override { return borrowed_.at(granule); }
    void end_loan(Address granule, bool keeps_contents) override;

    // access.cpp
    Address frame_of(Address address) const;
    u64 reach_of(const Region& region, Address address) const;
    void note_watches(Address start, u64 size, Access access);
    template <class Visit>
    u64 walk(Address start, u64 size, Visit visit) const;
    u8* host(const Region& region, Address address) const;
    u8* ready_bytes(Address start, u64 size, Access access) const;
    void copy_in(const Region& region, Address start, ByteView bytes);
    void copy_out(const Region& region, Address start, std::span<u8> bytes) const;
    u8* refill(Address address, unsigned size, Access access);
    void flush_tlb();

    // paging.cpp. A region's tracker knows an address by its place: itself, unless the region is shared.
    const WriteTracker& tracker_of(const Region& region) const;
    static Address place_of(const Region& region, Address address);
    bool has_page(const Region& region, Address address) const;
    bool page_in_around(const Region& region, Address address);
    void add_pages(const Region& region, Address start, ByteView bytes);

    // protection.cpp
    void apply_protection(Address start, Address end) override;
    void apply_protection(const Region& region, Address start, Address end);
    bool is_ready_for_store(const Region& region, Address page) const;
    void release_code(Address start, Address end, bool by_write);

    // tracking.cpp
    void prepare_store(const Region& region, Address start, Address end);
    void fill_huge_page(const Region& region, Address address);
    void populate_huge(Address start, Address end);
    bool is_in_history(Address granule) const override;
    void save(Address granule, Granule& contents) const override;
    bool still_holds(Address granule, const Granule& contents) const override;
    void restore(Address granule, const Granule* contents) override;
    WriteTracker::CopyBack copy_back(Address granule, const Granule* contents) override;

    unsigned address_bits_;
    ByteOrder order_;
    const Backplane& backplane_;
    Regions regions_;
    Occupancy occupancy_;  // by those
    std::unique_ptr<Backing> backing_;
    Mirror mirror_;
    VirtualMemory* virtual_ = nullptr;
    WriteTracker tracker_;  // of the private regions
    std::map<Address, std::shared_ptr<Loan>> borrowed_;
    std::map<Address, std::weak_ptr<Loan>> lent_;
    Watches watches_{mirror_};

    CodeListener* listener_ = nullptr;
    AddressSet code_pages_;
    AddressSet self_checked_pages_;

    bool tlb_in_use_ = false;
    std::array<std::array<TlbEntry, kTlbSize>, 2> tlb_;
};

}  // namespace cpu
